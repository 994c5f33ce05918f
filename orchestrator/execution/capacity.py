"""The nodes that there are to run on, and what a run can reserve on them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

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
        allocations = []  # a GPU's reserves no CPU, or CPU runs could fill its node and leave the GPU idle
        if self.device == "cuda" or whole_gpu or (self.device == "auto" and self._auto_uses_gpus):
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

    @property
    def _auto_uses_gpus(self) -> bool:
        """Whether `auto` uses GPUs: if some are up, or if the autoscaler can add no other kind of node."""
        only_gpus = bool(self.could_add) and all(node.gpu for node in self.could_add)
        return only_gpus or any(node.gpu for node in self.nodes)

    def _within_reach(self, allocation: Allocation) -> Allocation:
        """The allocation, with its guess at memory cut to what the largest node has."""
        able = [node.memory for node in self._hosts(allocation._replace(memory=0))]
        return allocation._replace(memory=min(allocation.memory, math.floor(max(able, default=0))))
