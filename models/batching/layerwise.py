"""Evaluating with all neighbours, one layer after another, and within a layer a block of nodes at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodebench.models.base import Layered
from nodebench.models.ops import Features, Hop, Linear, PreparedGraph, SparseMatrix

from .block import Block
from .neighbourhoods import Neighbourhoods, in_blocks

HALVED_FROM = 1 << 28  # values; a larger matrix waits for the next layer in 16 bits, on a CPU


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


def smoothed(graph: PreparedGraph, exponents: tuple[int, ...]) -> list[Tensor]:
    """ÂᵏX for each of some ascending exponents, without ever holding Â."""
    found = []
    x = graph.dense_x
    for exponent in range(exponents[-1] + 1):
        if exponent:
            x = stacked((block.adjacency @ x for block in _blocks(graph)), graph.num_nodes)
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
