"""A batch as the graph that a model is handed."""

from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.edges import Edges
from nodebench.models.ops import Features, Hop, PreparedGraph, SparseMatrix

from .block import Block, smoothed
from .neighbourhoods import Sample


class BatchGraph(PreparedGraph):
    """Some nodes of a `whole` graph and the edges between them. Nothing is gathered until it is asked for.

    Attributes:
        nodes, n_id: their numbers in the whole graph. The first `batch_size` are the seeds, whose outputs are wanted.
        seeds: the seeds' numbers in the batch.
    """

    def __init__(self, whole: PreparedGraph, sample: Sample, batch_size: int) -> None:
        self.whole = whole
        self.device = whole.device
        self.nodes = sample.drawn.targets
        self.num_nodes = len(self.nodes)
        self.batch_size = batch_size
        self.seeds = torch.arange(batch_size, device=self.device)
        self.n_id = torch.from_numpy(self.nodes).to(self.device)
        self.origin = self.n_id if whole.origin is None else whole.origin[self.n_id]
        self.sample = sample
        self._cache = {}

    @cached_property
    def x(self) -> Features:  # type: ignore[override]
        return self.whole.rows_of_x(self.nodes)

    @cached_property
    def attributes(self) -> dict[str, Tensor]:  # type: ignore[override]
        return self.whole.attributes_at(self.n_id)

    @cached_property
    def edge_set(self) -> Edges:  # type: ignore[override]
        arcs = self._arcs()
        if self.whole.edge_set.directed:
            return arcs
        return replace(arcs.select(arcs.pairs[0] <= arcs.pairs[1]), directed=False)

    @property
    def edges(self) -> np.ndarray:  # type: ignore[override]
        return self.edge_set.pairs

    @cached_property
    def arcs(self) -> dict[str, Tensor]:
        """As PyG's loaders have them: sorted by target, and so hop by hop."""
        return self.as_tensors(self._arcs())

    def _arcs(self) -> Edges:
        drawn, columns, _ = self.sample
        pairs = np.stack([columns, drawn.rows])
        if drawn.edges is None:
            return Edges(pairs, directed=True)
        return replace(self.whole.edge_set.select(drawn.edges), pairs=pairs, directed=True)

    @property
    def row_counts(self) -> list[int]:
        within = [self.batch_size, *accumulate(self.sample.hops), self.num_nodes]
        return sorted(set(within), reverse=True)

    def powers(self, exponents: tuple[int, ...], matrix: str = "adjacency") -> list[Tensor]:
        """The batch's rows of those of the whole graph."""
        key = ("powers in blocks", exponents, matrix)
        of_all = self.whole.cached(key, lambda: smoothed(self.whole, exponents, matrix))
        return [x.index_select(0, self.n_id) for x in of_all]


class NeighbourBatch(BatchGraph):
    """The seeds and their sampled neighbours, in order of distance. Each edge leads towards the seeds."""

    @cached_property
    def edge_set(self) -> Edges:  # type: ignore[override]
        return self._arcs()

    def blocks(self, nodes: Tensor | None, layers: int) -> list[Hop] | None:
        """Each layer computes only the nodes that the seeds still depend on, which are the first so many."""
        if nodes is not None and nodes is not self.seeds:
            return None
        within = [*accumulate(self.sample.hops), *[self.num_nodes] * layers][: layers + 1]
        return [self._block(outputs, inputs) for inputs, outputs in pairwise(reversed(within))]

    def _block(self, outputs: int, inputs: int) -> Block:
        drawn = self.sample.drawn.head(outputs)
        return Block(self.whole, drawn, self.nodes[:inputs], self.sample.columns[: len(drawn.sources)])

    @cached_property
    def _all(self) -> Block:
        return self._block(self.num_nodes, self.num_nodes)

    @property
    def adjacency(self) -> SparseMatrix:  # type: ignore[override]
        return self._all.adjacency

    @property
    def loopless_adjacency(self) -> SparseMatrix:  # type: ignore[override]
        return self._all.loopless_adjacency

    @property
    def random_walk(self) -> SparseMatrix:  # type: ignore[override]
        return self._all.random_walk


def as_pyg_batch(graph: PreparedGraph, hops: int) -> dict[str, Any]:
    """What `NeighborLoader` tells of a batch. Any other graph counts as one whose further hops add nothing."""
    if isinstance(graph, NeighbourBatch):
        nodes = list(graph.sample.hops)
        edges = np.diff(graph.sample.drawn.starts[[0, *accumulate(nodes[:-1])]]).tolist()
    else:
        nodes = [graph.num_nodes, *[0] * hops]
        edges = [graph.edge_index.shape[1], *[0] * (hops - 1)]
    batch = graph if isinstance(graph, BatchGraph) else None
    return {
        "n_id": batch.n_id.clone() if batch else torch.arange(graph.num_nodes, device=graph.device),
        "batch_size": batch.batch_size if batch else graph.num_nodes,
        "num_sampled_nodes_per_hop": nodes,
        "num_sampled_edges_per_hop": edges,
    }
