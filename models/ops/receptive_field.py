"""Computing only the rows that some nodes' outputs depend on. With few labels, those are a small part of the graph."""

import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from .dense import Linear
from .dropout import Subset, dropout
from .prepared_graph import PreparedGraph
from .sparse import Features, Pattern, SparseMatrix

T = TypeVar("T", bound=Tensor | tuple[Tensor, ...])

MOST = 0.8  # a share of the nodes from which it is quicker to take them all


class Hop:
    """The graph's operators for one layer, from its `inputs` to its `outputs`. Each is some nodes, or None for all."""

    def __init__(self, graph: PreparedGraph, outputs: np.ndarray | None, inputs: np.ndarray | None) -> None:
        self.graph = weakref.proxy(graph)
        self.outputs, self.inputs = outputs, inputs
        self.attention: dict[int, Any] = {}  # what `attend` keeps, by its number of heads

    @cached_property
    def adjacency(self) -> SparseMatrix:
        return self._part(self.graph.adjacency)

    @cached_property
    def loopless_adjacency(self) -> SparseMatrix:
        return self._part(self.graph.loopless_adjacency)

    @cached_property
    def neighbour_mean(self) -> SparseMatrix:
        return self._part(self.graph.neighbour_mean)

    @cached_property
    def random_walk(self) -> SparseMatrix:
        return self._part(self.graph.random_walk)

    @cached_property
    def x(self) -> Features:
        """The features of the inputs."""
        return self.graph.x if self.inputs is None else self.graph.x[self._tensor(self.inputs)]

    @property
    def in_place(self) -> "Hop":
        """The same hop for a first layer that reads `x` only through `own` and `spread`. A batch's then copies none."""
        return self

    def at_inputs(self, function: Callable[[Any], T], h: Features) -> T:
        """function(h), which treats each row by itself. Evaluation in blocks computes it once for them all."""
        return function(h)

    def spread(self, matrix: SparseMatrix, h: Features, layer: Linear) -> Tensor:
        """matrix @ layer(h), for a linear map without a bias."""
        return matrix @ self.at_inputs(layer, h)

    def own_and_spread(self, matrix: SparseMatrix, h: Features, own: Linear, others: Linear) -> Tensor:
        """own(h) + matrix @ others(h), for the outputs."""
        return own(self.own(h)).add_(self.spread(matrix, h, others))

    def relu_dropout_(self, h: Tensor, p: float, training: bool) -> Tensor:
        return self.dropout(h.relu_(), p, training)

    def looped_edges(self) -> tuple[Pattern, Subset | None]:
        """Its edges with self-loops, and which of the whole graph's they are."""
        full = self.graph.adjacency.pattern
        pattern, origin = full.part(self.outputs, self.inputs)
        return pattern, Subset(origin.cpu().numpy(), len(full.indices))

    def own(self, h: Features) -> Any:
        """The rows of `h`, which has one for each input, that belong to the outputs."""
        if self.outputs is None:
            return h
        if h is vars(self).get("x"):
            return self._own_x
        return h[self._own] if isinstance(h, SparseMatrix) else h.index_select(0, self._own)

    def dropout(self, h: Tensor, p: float, training: bool) -> Tensor:
        """For the outputs' rows, the dropout that they would get in the whole graph."""
        return dropout(h, p, training, self._subset(self.outputs))

    def dropout_x(self, x: Features, p: float, training: bool) -> Features:
        """The same for the features of the inputs."""
        subset = self._subset(self.inputs)
        if isinstance(x, SparseMatrix) and subset and training and p:
            subset = self._feature_entries
        return dropout(x, p, training, subset)

    def _subset(self, nodes: np.ndarray | None) -> Subset | None:
        return None if nodes is None else Subset(nodes, self.graph.num_nodes)

    def _part(self, matrix: SparseMatrix) -> SparseMatrix:
        return matrix if self.outputs is None else matrix.part(self.outputs, self.inputs)

    @cached_property
    def _own(self) -> Tensor:
        assert self.outputs is not None
        return self._tensor(self.outputs if self.inputs is None else self.inputs.searchsorted(self.outputs))

    @cached_property
    def _own_x(self) -> Features:
        return self.x[self._own]

    @cached_property
    def _feature_entries(self) -> Subset:
        _, origin = self.graph.x.pattern.part(self.inputs)
        return Subset(origin.cpu().long().numpy(), len(self.graph.x.values))

    def _tensor(self, nodes: np.ndarray) -> Tensor:
        return torch.tensor(nodes, device=self.graph.device)


def whole(graph: PreparedGraph) -> Hop:
    return graph.cached("whole hop", lambda: Hop(graph, None, None))


def receptive_field(graph: PreparedGraph, nodes: Tensor | None, layers: int) -> list[Hop]:
    """A hop for each layer, first to last. The last one's outputs are `nodes`, in their order, or None for all.

    In a batch of sampled neighbours, None stands for the seeds.
    """
    if blocks := graph.blocks(nodes, layers):
        return blocks
    if nodes is None:
        return [whole(graph)] * layers

    def find() -> list[Hop]:
        hops: list[Hop] = []
        outputs = nodes.cpu().numpy()
        neighbours = graph.adjacency.scipy
        while outputs is not None and len(hops) < layers:
            reached = np.flatnonzero(np.bincount(neighbours[outputs].indices))
            hops.append(Hop(graph, outputs, reached if len(reached) < MOST * graph.num_nodes else None))
            outputs = hops[-1].inputs  # type: ignore[assignment]
        return [whole(graph)] * (layers - len(hops)) + hops[::-1]

    return graph.cached_for(nodes, layers, find)
