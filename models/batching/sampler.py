"""The three kinds of batch: sampled neighbours, random partitions, and nodes alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import torch

from nodebench.datasets.graph import Graph
from nodebench.datasets.sampling import stream
from nodebench.models.ops import PreparedGraph

from .batch_graph import BatchGraph, NeighbourBatch
from .neighbourhoods import Neighbourhoods

Kind = Literal["neighbor", "partition", "node"]
KINDS: tuple[str, ...] = get_args(Kind)
SAMPLE_NODES = 1000


class Sampling(NamedTuple):
    """A suite's `sampling`.

    Attributes:
        fanout: the neighbours that are drawn for a node at each hop, from the seeds outwards.
        all_neighbours: whether evaluation uses them all. Otherwise it goes by batches like those of training.
    """

    kind: Kind
    batch: int = 0
    fanout: tuple[int, ...] = ()
    parts: int = 0
    all_neighbours: bool = True

    @property
    def key(self) -> dict[str, object]:
        """The fields that are off their defaults, for a run's key."""
        return {
            name: value for name, value in self._asdict().items() if value != self._field_defaults.get(name)
        }

    def up_to(self, depth: int | None) -> "Sampling":
        """The same batches without the hops that a model of this depth does not reach."""
        return self._replace(fanout=self.fanout[:depth])


def epoch_batches(
    graph: PreparedGraph, sampling: Sampling, nodes: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[BatchGraph, np.ndarray]]:
    """Batches in which each of `nodes` is a seed once, each with its seeds' positions in `nodes`."""
    if sampling.kind == "partition":
        return _parts(graph, sampling.parts, nodes, rng)
    groups = np.split(rng.permutation(len(nodes)), _cuts(len(nodes), sampling.batch))
    return ((neighbour_batch(graph, nodes[group], sampling.fanout, rng), group) for group in groups)


def count_steps(sampling: Sampling, nodes: int) -> int:
    """The batches of an epoch over so many nodes, at most."""
    return sampling.parts or len(_cuts(nodes, sampling.batch)) + 1


def _cuts(nodes: int, batch: int) -> range:
    """Where one batch ends and the next begins. A single last node joins the one before, for a batch norm's sake."""
    return range(batch, nodes - 1 if batch > 1 else nodes, batch)


def neighbour_batch(
    graph: PreparedGraph, seeds: np.ndarray, fanout: Sequence[int], rng: np.random.Generator
) -> BatchGraph:
    kind = NeighbourBatch if fanout else BatchGraph
    return kind(graph, Neighbourhoods.of(graph).around(seeds, fanout, rng), len(seeds))


def part(graph: PreparedGraph, nodes: np.ndarray, seeds: int | None = None) -> BatchGraph:
    """The subgraph on some nodes, of which the first so many, or all, are the seeds."""
    return BatchGraph(graph, Neighbourhoods.of(graph).among(nodes), seeds or len(nodes))


def _parts(
    graph: PreparedGraph, parts: int, nodes: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[BatchGraph, np.ndarray]]:
    """All nodes are dealt into equal parts. A part without any of `nodes` is passed over."""
    position = np.full(graph.num_nodes, -1)
    position[nodes] = np.arange(len(nodes))
    for members in map(np.sort, np.array_split(rng.permutation(graph.num_nodes), parts)):
        is_seed = position[members] >= 0
        if len(seeds := members[is_seed]):
            yield part(graph, np.r_[seeds, members[~is_seed]], len(seeds)), position[seeds]


def sample_of(graph: PreparedGraph) -> BatchGraph:
    """A small part of a graph, the same each time, on which a model can be tried."""
    rng = stream("sample of a graph")
    seeds = rng.choice(graph.num_nodes, min(graph.num_nodes, SAMPLE_NODES), replace=False)
    near = Neighbourhoods.of(graph).around(seeds[: SAMPLE_NODES // 16], (3, 3), rng).drawn.targets
    others = np.setdiff1d(seeds, near)
    return part(graph, np.sort(np.r_[near, others][:SAMPLE_NODES]))


def sample_graph(graph: Graph) -> Graph:
    """The same of a graph that is not yet prepared."""
    bare = PreparedGraph(torch.empty(graph.num_nodes, 0), graph.edge_set, torch.device("cpu"))
    bare.in_neighbours = graph.in_neighbours
    sample = sample_of(bare)
    nodes = sample.nodes

    def at_nodes(values: Any) -> Any:
        if values.shape[:1] != (graph.num_nodes,):
            return values
        rows = values[nodes] if isinstance(values, np.ndarray) else values.tocsr()[nodes]
        rows = rows[:, nodes] if values.shape[1:2] == (graph.num_nodes,) else rows
        return rows if isinstance(rows, np.ndarray) else rows.asformat(values.format)

    return replace(
        graph.with_edges(sample.edge_set.sorted()),
        features=graph.features[nodes],
        labels=graph.labels[nodes],
        class_names=graph.target.names,
        masks=None,
        ids=None,
        attributes={name: at_nodes(values) for name, values in graph.attributes.items()},
    )
