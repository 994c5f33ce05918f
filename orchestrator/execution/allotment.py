"""The share of this machine that a local study may use."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

from nodebench.orchestrator.planning.runs import Needs

from .capacity import Allocation, Capacity


def allotted_cpus() -> int:
    """The number of cores, within the affinity mask, a container's quota and what Slurm has allotted."""
    slurm = _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")
    return min(joblib.cpu_count(), slurm) if slurm else joblib.cpu_count()


def allotted_memory(
    cgroup_root: Path = Path("/sys/fs/cgroup"), own_cgroup: Path = Path("/proc/self/cgroup")
) -> float:
    """The memory in GB, within the limits of Slurm and of the cgroups."""
    limits = [psutil.virtual_memory().total]
    if megabytes := _slurm_megabytes():
        limits.append(megabytes << 20)
    for folder in _memory_cgroups(cgroup_root, own_cgroup):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    return min(limits) / 1e9


def allotted_gpus() -> int:
    """The number of visible GPUs. A Slurm job that asked for no GPU has none, whatever it can see."""
    import torch

    if "SLURM_JOB_ID" in os.environ and "CUDA_VISIBLE_DEVICES" not in os.environ:
        return min(torch.cuda.device_count(), _slurm("GPUS_ON_NODE"))
    return torch.cuda.device_count()


def this_machine(device: str, cpus: int | None, needs: Collection[Needs]) -> Capacity:
    """What this machine offers to runs with these needs.

    A run on a GPU keeps its cores busy too. So each GPU first gets those that would fill it, or an equal part of
    all, and the others are for runs on the CPU.
    """
    cpus = cpus or allotted_cpus()
    memory = 0.8 * allotted_memory()
    if device == "cpu" or not (gpus := allotted_gpus()):
        return Capacity(device, (Allocation(cpus, 0, memory),))
    gpus = min(gpus, max(1, cpus // max(each.threads for each in needs)))
    to_fill_one = max(each.threads * int(1 / each.gpu + 1e-9) for each in needs)
    per_gpu = min(to_fill_one, cpus // gpus)
    return Capacity(device, (Allocation(cpus - per_gpu * gpus, gpus, memory),), cores_per_gpu=per_gpu)


def _slurm(name: str) -> int:
    """A number that Slurm tells its job, or 0."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdigit() else 0


def _slurm_megabytes() -> int:
    """The job's memory on this node, or 0. A site's default for each CPU may be set beside what the job asked for."""
    if per_node := _slurm("MEM_PER_NODE"):
        return per_node
    if (per_gpu := _slurm("MEM_PER_GPU")) and (gpus := _slurm("GPUS_ON_NODE") or allotted_gpus()):
        return per_gpu * gpus
    return _slurm("MEM_PER_CPU") * (_slurm("CPUS_ON_NODE") or allotted_cpus())


def _memory_cgroups(root: Path, own: Path) -> list[Path]:
    """The folders of this process's cgroup and of those around it."""
    folders = []
    with suppress(OSError):
        for _, controllers, group in (line.split(":", 2) for line in own.read_text().splitlines()):
            if not controllers or "memory" in controllers.split(","):
                inner = Path(group.lstrip("/"))
                folders += [root / controllers / part for part in (inner, *inner.parents)]
    return folders
