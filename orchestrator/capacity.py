"""What there is to run on, and which shapes of worker a recipe can use there."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from .jobs import Needs
from .scheduler import Shape


@dataclass(frozen=True)
class Capacity:
    """The `nodes` that are up, and the kinds that an autoscaler `could_add`."""

    device: str
    nodes: tuple[Shape, ...]
    could_add: tuple[Shape, ...] = ()

    def wanted(self, needs: Needs, whole_gpu: bool = False) -> list[Shape]:
        """The GPU's shape first. It reserves no CPU, or CPU runs could fill its node and leave the GPU idle."""
        shapes = []
        if self.device == "cuda" or whole_gpu or (self.device == "auto" and self._auto_uses_gpus):
            shapes.append(Shape(0, 1.0 if whole_gpu else needs.gpu, needs.memory))
        if self.device != "cuda" and not whole_gpu:
            shapes.append(Shape(needs.threads, 0, needs.memory))
        return shapes if needs.memory_given else [self._within_reach(shape) for shape in shapes]

    def shapes(self, needs: Needs, whole_gpu: bool = False) -> list[Shape]:
        """Those of the wanted shapes that some node can hold."""
        nodes = (*self.nodes, *self.could_add)
        return [
            shape for shape in self.wanted(needs, whole_gpu) if any(shape.copies_in(node) for node in nodes)
        ]

    def workers(self, shape: Shape) -> int:
        return sum(shape.copies_in(node) for node in self.nodes)

    def refusal(self, needs: Needs, whole_gpu: bool = False) -> str:
        largest = Shape(
            *(max(amounts) for amounts in zip(Shape(0, 0, 0), *self.nodes, *self.could_add, strict=True))
        )
        return (
            f"a run needs {self.wanted(needs, whole_gpu)[-1]}, but no node has that (the most is "
            f"{largest.cpus:g} CPUs, {largest.gpu:g} GPUs, {largest.memory:.3g} GB). Change resources: or --device"
        )

    @property
    def _auto_uses_gpus(self) -> bool:
        """`auto` uses the GPUs that are up, and pays for more only if there could be nothing else."""
        only_gpus = bool(self.could_add) and all(node.gpu for node in self.could_add)
        return only_gpus or any(node.gpu for node in self.nodes)

    def _within_reach(self, shape: Shape) -> Shape:
        """A guess at memory never makes a run impossible: at worst it gets a node to itself."""
        able = [
            node.memory for node in (*self.nodes, *self.could_add) if shape._replace(memory=0).copies_in(node)
        ]
        return shape._replace(memory=min(shape.memory, math.floor(max(able, default=0))))


def allotted_cpus(
    cgroup_root: Path = Path("/sys/fs/cgroup"), own_cgroup: Path = Path("/proc/self/cgroup")
) -> int:
    """The least of the affinity mask, Slurm's allotment, and every enclosing cgroup's quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    slurm = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    if slurm.isdigit():
        limits.append(int(slurm))
    for folder in _cgroups(cgroup_root, own_cgroup, "cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                limits += [quota // period] if quota > 0 else []
    return max(1, min(limits))


def allotted_memory(
    cgroup_root: Path = Path("/sys/fs/cgroup"), own_cgroup: Path = Path("/proc/self/cgroup")
) -> float:
    """In GB."""
    limits = [psutil.virtual_memory().total]
    if (slurm := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit() and int(slurm):
        limits.append(int(slurm) << 20)
    for folder in _cgroups(cgroup_root, own_cgroup, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    return min(limits) / 1e9


def allotted_gpus() -> int:
    """Torch honours CUDA_VISIBLE_DEVICES. A Slurm job that asked for no GPU has none, whatever it can see."""
    import torch

    if "SLURM_JOB_ID" in os.environ and "CUDA_VISIBLE_DEVICES" not in os.environ:
        return min(torch.cuda.device_count(), int(os.environ.get("SLURM_GPUS_ON_NODE", 0)))
    return torch.cuda.device_count()


def this_machine(device: str, cpus: int | None) -> Shape:
    """Four runs share a GPU, and each keeps a core busy, so those cores are not offered to CPU runs."""
    cpus, gpus = cpus or allotted_cpus(), 0 if device == "cpu" else allotted_gpus()
    return Shape(max(0, cpus - 4 * gpus), gpus, 0.8 * allotted_memory())


def _cgroups(root: Path, own: Path, controller: str) -> list[Path]:
    folders = []
    with suppress(OSError):
        for _, controllers, group in (line.split(":", 2) for line in own.read_text().splitlines()):
            if not controllers or controller in controllers.split(","):
                inner = Path(group.lstrip("/"))
                folders += [root / controllers / part for part in (inner, *inner.parents)]
    return folders
