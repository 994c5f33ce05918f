"""One layer's operators over drawn edges, and evaluation with all neighbours, a layer and a block at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from nodebench.models.base import Layered
from nodebench.models.ops import Features, Hop, Linear, PreparedGraph, SparseMatrix, linear
from nodebench.models.ops.dropout import relu_dropout_
from nodebench.models.ops.sparse import Pattern

from .neighbourhoods import Drawn, Neighbourhoods, in_blocks

HALVED_FROM = 1 << 28  # values; a larger matrix waits for the next layer in 16 bits, on a CPU


class Block(Hop):
    """A hop into the targets of some drawn edges, from `inputs` or, with None, from all nodes of the whole graph.

    Â has the degrees of the whole graph, and a node's sum over its drawn neighbours is scaled up to their full number,
    so it is an unbiased estimate. A mean is that of the drawn neighbours. With all of them, both are exact.

    `inputs` starts with the targets, and `columns` has each edge's source as a position in it.
    """

    def __init__(
        self,
        whole: PreparedGraph,
        drawn: Drawn,
        inputs: np.ndarray | None = None,
        columns: np.ndarray | None = None,
    ) -> None:
        super().__init__(whole, drawn.targets, inputs)
        self.graph = whole
        self._around = Neighbourhoods.of(whole)
        self._drawn = drawn
        self._columns = drawn.sources if columns is None else columns
        self._own_columns = drawn.targets if inputs is None else np.arange(len(drawn.targets))
        self._shape = (len(drawn.targets), whole.num_nodes if inputs is None else len(inputs))

    @cached_property
    def neighbour_mean(self) -> SparseMatrix:
        degrees = _or_one(self._around.drawn_degrees(self._drawn))
        return self._matrix(self._around.weights(self._drawn) / self._for_each_edge(degrees))

    @cached_property
    def loopless_adjacency(self) -> SparseMatrix:
        degrees = self._around.degrees
        of_targets = self._for_each_edge(_or_one(degrees[self._drawn.targets]))
        return self._matrix(
            self._scaled_weights / np.sqrt(of_targets * _or_one(degrees[self._drawn.sources]))
        )

    @cached_property
    def adjacency(self) -> SparseMatrix:
        own = self._looped_degrees(self._drawn.targets)
        both = self._for_each_edge(own) * self._looped_degrees(self._drawn.sources)
        return self._matrix(self._scaled_weights / np.sqrt(both), loops=1 / own)

    @cached_property
    def random_walk(self) -> SparseMatrix:
        own = self._looped_degrees(self._drawn.targets)
        return self._matrix(self._scaled_weights / self._for_each_edge(own), loops=1 / own)

    @cached_property
    def x(self) -> Features:
        return self.graph.x if self.inputs is None else self.graph.rows_of_x(self.inputs)

    @property
    def in_place(self) -> Hop:
        return Block(self.graph, self._drawn) if isinstance(self.graph.x, Tensor) else self

    def own(self, h: Features) -> Any:
        if self.inputs is None:
            return self.rows_of(h, self._own_columns)
        return h.part(self._own_columns) if isinstance(h, SparseMatrix) else h[: self._shape[0]]

    def rows_of(self, h: Features, nodes: np.ndarray) -> Features:
        """Some nodes' rows of the whole graph's features, or of a layer's values, which may be kept in 16 bits."""
        if isinstance(h, SparseMatrix):
            return self.graph.rows_of_x(nodes)
        return h.index_select(0, self._tensor(nodes)).float()

    def spread(self, matrix: SparseMatrix, h: Features, layer: Linear) -> Tensor:
        """A block has far fewer outputs than inputs, so the linear map comes last."""
        return layer(matrix @ h) if isinstance(h, Tensor) else super().spread(matrix, h, layer)

    def _subset(self, nodes: np.ndarray | None) -> None:
        """A batch draws its own masks of dropout, and not those of the whole graph."""

    def own_and_spread(self, matrix: SparseMatrix, h: Features, own: Linear, others: Linear) -> Tensor:
        """One sparse product puts each node beside its neighbours' sum, and one dense product maps both."""
        if not isinstance(h, Tensor):
            return super().own_and_spread(matrix, h, own, others)
        side_by_side = (self._after_own_rows(matrix) @ h).view(self._shape[0], 2 * h.shape[1])
        return linear(side_by_side, torch.cat([own.weight, others.weight]), own.bias)

    def relu_dropout_(self, h: Tensor, p: float, training: bool) -> Tensor:
        return relu_dropout_(h, p, training)

    def looped_edges(self) -> tuple[Pattern, None]:
        return self.adjacency.pattern, None

    @cached_property
    def _scaled_weights(self) -> np.ndarray:
        drawn = self._drawn
        scale = self._around.counts(drawn.targets) / _or_one(np.diff(drawn.starts))
        return self._around.weights(drawn) * self._for_each_edge(scale.astype(np.float32))

    def _looped_degrees(self, nodes: np.ndarray) -> np.ndarray:
        around = self._around
        return self.graph.cached("looped degrees", lambda: _or_one(around.degrees + around.lacks_loop))[nodes]

    def _for_each_edge(self, of_targets: np.ndarray) -> np.ndarray:
        return np.repeat(of_targets, np.diff(self._drawn.starts))

    def _matrix(self, values: np.ndarray, loops: np.ndarray | None = None) -> SparseMatrix:
        """`loops` has the entry of each target's self-loop, which is added unless the graph has one."""
        starts, columns = self._drawn.starts, self._columns
        if loops is not None:
            added = self._around.lacks_loop[self._drawn.targets]
            values = np.insert(values, starts[:-1][added], loops[added])
            columns = np.insert(columns, starts[:-1][added], self._own_columns[added])
            starts = starts + np.r_[0, added.cumsum()]
        return self._from_rows(values, columns, starts)

    def _after_own_rows(self, matrix: SparseMatrix) -> SparseMatrix:
        """The matrix with, above each of its rows, one that picks that row's own node."""
        entries = matrix.scipy
        firsts = entries.indptr[:-1]
        lengths = np.column_stack([np.ones_like(firsts), np.diff(entries.indptr)]).ravel()
        columns = np.insert(entries.indices, firsts, self._own_columns)
        return self._from_rows(np.insert(entries.data, firsts, 1), columns, np.r_[0, lengths.cumsum()])

    def _from_rows(self, values: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> SparseMatrix:
        entries = sp.csr_array((values, columns, starts.astype(np.int32)), (len(starts) - 1, self._shape[1]))
        device = self.graph.device
        return SparseMatrix(Pattern(entries, device), torch.from_numpy(values).to(device))


def _or_one(degrees: np.ndarray) -> np.ndarray:
    return np.where(degrees > 0, degrees, 1)


class LayerBlock(Block):
    """A hop from all nodes into a few. The blocks of a layer keep in `shared` what is computed at their inputs."""

    def __init__(self, whole: PreparedGraph, targets: np.ndarray, shared: dict[Any, Any]) -> None:
        super().__init__(whole, Neighbourhoods.of(whole).into(targets))
        self._shared = shared

    def at_inputs(self, function: Callable[[Any], Any], h: Features) -> Any:
        if function not in self._shared:
            blocks = (function(self.rows_of(h, nodes)) for nodes in in_blocks(np.arange(h.shape[0])))
            self._shared[function] = stacked(blocks, self.graph.num_nodes, may_halve=True)
        return self._shared[function]

    def spread(self, matrix: SparseMatrix, h: Features, layer: Linear) -> Tensor:
        """All blocks together have as many outputs as inputs, so the narrower side of the map is spread."""
        return (Hop if layer.narrows(h) else Block).spread(self, matrix, h, layer)

    def own_and_spread(self, matrix: SparseMatrix, h: Features, own: Linear, others: Linear) -> Tensor:
        return (Hop if others.narrows(h) else Block).own_and_spread(self, matrix, h, own, others)


def layer_by_layer(model: Layered, graph: PreparedGraph, nodes: np.ndarray, layers: int) -> Iterator[Tensor]:
    """The values after so many layers for `nodes`, block by block. Only one layer's are kept for all nodes."""
    *earlier, last = range(layers)
    h = graph.x
    for number in earlier:
        rows = (model.layer(number, block, h) for block in _blocks(graph))
        h = stacked(rows, graph.num_nodes, may_halve=True)
    return (model.layer(last, block, h) for block in _blocks(graph, nodes))


def smoothed(graph: PreparedGraph, exponents: tuple[int, ...], matrix: str) -> list[Tensor]:
    """`graph.powers`, without ever holding the whole matrix."""
    found = []
    x = graph.dense_x
    for exponent in range(exponents[-1] + 1):
        if exponent:
            x = stacked((getattr(block, matrix) @ x for block in _blocks(graph)), graph.num_nodes)
        if exponent in exponents:
            found.append(x)
    return found


def stacked(blocks: Iterable[Any], rows: int, may_halve: bool = False) -> Any:
    """`torch.cat`, without holding the blocks beside the result. Blocks that are tuples give a matrix for each part."""
    matrices: list[Tensor] = []
    at = 0
    for block in blocks:
        parts = block if isinstance(block, tuple) else [block]
        matrices = matrices or [_room_for(part, rows, may_halve) for part in parts]
        for matrix, part in zip(matrices, parts, strict=True):
            matrix[at : at + len(part)] = part
        at += len(parts[0])
    return tuple(matrices) if isinstance(block, tuple) else matrices[0]


def _room_for(block: Tensor, rows: int, may_halve: bool) -> Tensor:
    halved = may_halve and block.is_cpu and rows * block[0].numel() >= HALVED_FROM
    return block.new_empty((rows, *block.shape[1:]), dtype=torch.bfloat16 if halved else block.dtype)


def _blocks(graph: PreparedGraph, nodes: np.ndarray | None = None) -> Iterator[Block]:
    shared: dict[Any, Any] = {}
    for targets in in_blocks(np.arange(graph.num_nodes) if nodes is None else nodes):
        yield LayerBlock(graph, targets, shared)
