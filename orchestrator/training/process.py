"""The process that trains: its settings, and what a record says of it."""

import importlib.metadata
import os
import platform
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import torch

from nodebench.results.store.records import RunRecord

from .memory import keep_freed_memory


@contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    """Set the threads, and flush denormals: weight decay drives unused weights there, where arithmetic is slow."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


def hide_gpus() -> None:
    """Keep torch from seeing a GPU, or its Adam would start CUDA even for a model on the CPU."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def prepare_to_fork(device: str) -> None:
    """Set up a process whose forks will train."""
    keep_freed_memory()
    # Or an import that asks for a GPU would start CUDA here.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    if device == "cpu":
        hide_gpus()
    _versions()  # once, and not in each fork


def cuda_recovers() -> bool:
    """Free what a failed run held on the GPU. After a device-side assert, every CUDA call of the process raises."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
    except RuntimeError:
        return False
    return True


def note_machine(record: RunRecord, device: torch.device) -> None:
    record.device = device.type
    record.host = socket.gethostname()
    record.versions = _versions()
    record.hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else processor()


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "torch": str(torch.__version__)}
    for package in ("nodebench", "torch_geometric", "numpy", "scipy", "ray"):
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


@cache
def processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
