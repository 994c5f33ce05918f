"""The nodes that there are to run on, this machine's share among them, and what a run can reserve."""

import math
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import joblib
import psutil

from nodebench.orchestrator.planning.runs import Needs


class Allocation(NamedTuple):
    """What a worker reserves, or what a node has. `memory` is in GB."""

    cpus: int
    gpu: float
    memory: float

    def __str__(self) -> str:
        parts = [(self.cpus, "CPUs"), (self.gpu, "GPU"), (self.memory, "GB of memory")]
        return " and ".join(f"{amount:g} {unit}" for amount, unit in parts if amount)

    def copies_in(self, node: "Allocation") -> int:
        return int(min(have / want + 1e-9 for have, want in zip(node, self, strict=True) if want))


@dataclass(frozen=True)
class Capacity:
    """The `nodes` that are up, and the kinds that an autoscaler `could_add`.

    `cores_per_gpu` bounds the threads of the runs that share a GPU. A cluster's nodes are left to their owner.
    """

    device: str
    nodes: tuple[Allocation, ...]
    could_add: tuple[Allocation, ...] = ()
    cores_per_gpu: int | None = None

    def wanted(self, needs: Needs, whole_gpu: bool = False) -> list[Allocation]:
        """The allocations that would suit a run, the GPU's first."""
        can_add_only_gpus = bool(self.could_add) and all(node.gpu for node in self.could_add)
        auto_uses_gpus = can_add_only_gpus or any(node.gpu for node in self.nodes)
        allocations = []  # a GPU's reserves no CPU, or CPU runs could fill its node and leave the GPU idle
        if self.device == "cuda" or whole_gpu or (self.device == "auto" and auto_uses_gpus):
            allocations.append(Allocation(0, 1.0 if whole_gpu else self._gpu_share(needs), needs.memory))
        if self.device != "cuda" and not whole_gpu:
            allocations.append(Allocation(needs.threads, 0, needs.memory))
        return allocations if needs.memory_given else list(map(self._within_reach, allocations))

    def _gpu_share(self, needs: Needs) -> float:
        """What a run asks for, or more if that would leave room for more runs than there are cores."""
        if self.cores_per_gpu is None:
            return needs.gpu
        most_runs = max(1, self.cores_per_gpu // needs.threads)
        return max(needs.gpu, 10_000 // most_runs / 10_000)  # Ray counts in ten-thousandths

    def allocations(self, needs: Needs, whole_gpu: bool = False) -> list[Allocation]:
        """The wanted allocations that some node can hold."""
        return [allocation for allocation in self.wanted(needs, whole_gpu) if self._hosts(allocation)]

    def _hosts(self, allocation: Allocation) -> list[Allocation]:
        """The nodes, up or not, that can hold an allocation."""
        return [node for node in (*self.nodes, *self.could_add) if allocation.copies_in(node)]

    def workers(self, allocation: Allocation) -> int:
        return sum(allocation.copies_in(node) for node in self.nodes)

    def refusal(self, needs: Needs, whole_gpu: bool = False) -> str:
        largest = Allocation(*map(max, zip(Allocation(0, 0, 0), *self.nodes, *self.could_add, strict=True)))
        return (
            f"a run needs {self.wanted(needs, whole_gpu)[-1]}, but no node has that (the most is "
            f"{largest.cpus:g} CPUs, {largest.gpu:g} GPUs, {largest.memory:.3g} GB). Change resources: or --device"
        )

    def _within_reach(self, allocation: Allocation) -> Allocation:
        """The allocation, with its guess at memory cut to what the largest node has."""
        able = [node.memory for node in self._hosts(allocation._replace(memory=0))]
        return allocation._replace(memory=min(allocation.memory, math.floor(max(able, default=0))))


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
