"""How a graph reaches the workers, so that those on one node share one copy of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import ray

from nodebench.datasets import Graph, InputError
from nodebench.datasets.cache.graphs import open_graph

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
        if graph and graph.digest == identity:
            return graph.named(self.name)
        if self.stored is None:
            raise InputError(f"{self.folder} was deleted during the study. Run the same command again.")
        return ray.get(self.stored)
