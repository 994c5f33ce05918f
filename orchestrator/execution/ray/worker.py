"""The Trainable, a worker that Tune reuses from trial to trial, and the graphs that those on one node share."""

import pickle
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

import ray
from ray import tune

from nodebench.datasets import Graph, InputError
from nodebench.datasets.cache.graphs import open_graph
from nodebench.models.devices import gpu_problem
from nodebench.models.isolation import Fork
from nodebench.orchestrator.execution.capacity import Allocation
from nodebench.orchestrator.execution.run_queue import Workload
from nodebench.orchestrator.execution.trainer import Steps, Trainer
from nodebench.orchestrator.execution.version import fingerprint
from nodebench.orchestrator.planning.runs import Run

LARGE_EDGES = 1_000_000  # from here on, neighbour lists are worth sharing too


@dataclass(frozen=True)
class SharedGraph:
    """A graph's folder in the cache, if it has one, and its place in Ray's object store. Both give read-only arrays."""

    name: str
    folder: Path | None
    stored: ray.ObjectRef | None

    @classmethod
    def of(cls, graph: Graph, same_disk: bool) -> Self:
        """`same_disk` says that every worker can open the driver's files."""
        if graph.cache_folder and same_disk:
            return cls(graph.name, graph.cache_folder, None)
        if graph.num_edges >= LARGE_EDGES:
            _ = graph.in_neighbours
        return cls(graph.name, graph.cache_folder, ray.put(graph))

    def open(self, identity: str) -> Graph:
        graph = open_graph(self.folder) if self.folder else None
        if graph and graph.identity == identity:
            return graph.named(self.name)
        if self.stored is None:
            raise InputError(f"{self.folder} was deleted during the study. Run the same command again.")
        return ray.get(self.stored)


@dataclass(repr=False)
class TrialWork:
    """The part of a trial's config that says what to do: its runs, their graphs by hash, and the `Files`."""

    workload: Workload
    graphs: dict[str, SharedGraph]
    files: ray.ObjectRef | None

    def __deepcopy__(self, memo: object) -> Self:
        """Make no copy: Tune asks for several, and this can hold hundreds of runs."""
        return self

    def release(self) -> None:
        """Let go of the graphs and files: Tune keeps a finished trial's config, and writes it out at the end."""
        self.graphs, self.files = {}, None


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        allocation = Allocation(**config["allocation"])
        bundle = {"CPU": allocation.cpus, "GPU": allocation.gpu, "memory": int(allocation.memory * 1e9)}
        return tune.PlacementGroupFactory([{name: amount for name, amount in bundle.items() if amount}])

    def setup(self, config: dict[str, Any]) -> None:
        if (theirs := config["version"]) != fingerprint():
            raise RuntimeError(f"version mismatch: the driver has {theirs}, a node has {fingerprint()}")
        self.gpu_share = config["allocation"]["gpu"]
        self.gpu_problem = None
        if self.gpu_share:
            with closing(Fork(lambda _, send: send(gpu_problem() or ""))) as fork:  # CUDA must not start here
                self.gpu_problem = fork.ask("Does the GPU work?")
        self.trainer = Trainer("cuda" if self.gpu_share and not self.gpu_problem else "cpu")
        self.fetch = lru_cache(maxsize=1)(ray.get)
        self.node = ray.get_runtime_context().get_node_id()[:8]
        self.reset_config(self.config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.work: TrialWork = new_config.pop("work")  # or it would travel back with every result
        self.steps = Steps(self.work.workload, self.trainer, self._start)
        return True

    def step(self) -> dict[str, Any]:
        report = self.steps.step()
        for record, _ in report.outcomes:
            record.node = self.node
            record.gpu_share = self.gpu_share or None
            if self.gpu_problem:
                record.warn(f"it ran on a CPU, as torch cannot use its worker's GPU ({self.gpu_problem})")
        # Tune copies a result several times, which is cheap for bytes.
        return {"report": pickle.dumps(report), "done": self.steps.done}

    def cleanup(self) -> None:
        self.trainer.close()

    def _start(self, run: Run) -> None:
        work, recipe = self.work, run.recipe
        open_graph = partial(work.graphs[recipe.graph].open, recipe.graph)
        self.trainer.start(run, self.fetch(work.files), open_graph)
