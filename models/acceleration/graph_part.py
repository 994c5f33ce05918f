"""A small part of a graph, and a model's state cut down to fit it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from nodebench.models.ops.prepared_graph import PreparedGraph

from .deferred import Deferred

SMALL = 64  # nodes
LARGE = 25_000  # nodes, for a model that does not run on a small part
MOST_EDGES = 600_000
LONG = 65_536  # a longer axis goes with the graph's size, as that of a kept list of nearest neighbours does


def parts_of(graph: PreparedGraph, small_only: bool = False) -> Iterator[PreparedGraph]:
    """Two small parts and a large one, each made when it is asked for. A small graph is its own only part."""
    yield _part(graph, SMALL, 0)
    if graph.num_nodes > SMALL:
        yield _part(graph, SMALL, 0.5)
        if not small_only:
            yield _part(graph, LARGE, 0)


def _part(graph: PreparedGraph, size: int, start: float) -> PreparedGraph:
    """A copy of about `size` nodes: the ends of consecutive edges, from the share `start` of the list on."""
    edges = graph.edge_set
    nodes = np.arange(min(size, graph.num_nodes))
    if graph.num_nodes > size and len(edges):
        ends = edges.pairs[:, int(start * len(edges)) :][:, : 8 * size].T.ravel()
        first_seen = np.sort(np.unique(ends, return_index=True)[1])
        nodes = np.sort(ends[first_seen[:size]])
    inside = np.zeros(graph.num_nodes, bool)
    inside[nodes] = True
    edges = edges.select(np.flatnonzero(inside[edges.pairs[0]] & inside[edges.pairs[1]])[:MOST_EDGES])
    edges = replace(edges, pairs=np.searchsorted(nodes, edges.pairs))
    rows = torch.from_numpy(nodes)
    x = graph.x[rows]
    if x.shape[1] == graph.num_nodes:  # a feature for each node
        x = x[:, rows] if isinstance(x, Tensor) else x.part(np.arange(len(nodes)), nodes)
    return PreparedGraph(x, edges, graph.device, graph.attributes_at(rows))


def _lengths(graph: PreparedGraph) -> list[int]:
    """What an axis may count: the graph's arcs, without and with self-loops, its features or its nodes."""
    arcs = len(graph.edge_set) * (1 if graph.edge_set.directed else 2)
    return [arcs, arcs + graph.num_nodes, graph.x.shape[1], graph.num_nodes]


class Cut:
    """Makes copies that fit a part of a graph, of what a model keeps for each node or edge of the whole.

    Any values will do for a comparison, so the first rows are kept, and node numbers wrap around.
    """

    def __init__(self, whole: PreparedGraph, part: PreparedGraph) -> None:
        self._all_nodes, self._nodes = whole.num_nodes, part.num_nodes
        self._lengths = dict(zip(_lengths(whole), _lengths(part), strict=True))
        self._is_whole = _lengths(whole) == _lengths(part)

    def number(self, value: int) -> int:
        return self._nodes if value == self._all_nodes else value

    def array(self, values: np.ndarray) -> np.ndarray:
        values = np.array(values[tuple(slice(self._length(each)) for each in values.shape)], values.dtype)
        if values.dtype in (np.int32, np.int64) and values.size > 1 and not self._is_whole:
            values[values >= self._nodes] %= self._nodes
        return values

    def tensor(self, tensor: Tensor) -> Tensor:
        if is_lazy(tensor):
            return type(tensor)(requires_grad=tensor.requires_grad)  # type: ignore[call-arg]
        shape = list(map(self._length, tensor.shape))
        if isinstance(tensor, Deferred):  # whose values could be too many to compute
            return torch.rand(shape, dtype=torch.float32)
        values = tensor.detach()
        if values.layout != torch.strided:
            entries = values.to_sparse_coo().coalesce()
            inside = (torch.tensor(shape[: entries.sparse_dim()]) > entries.indices().T).all(dim=1)
            values = torch.sparse_coo_tensor(entries.indices()[:, inside], entries.values()[inside], shape)
            values = values.coalesce().to_sparse(layout=tensor.layout)
        elif values.dtype in (torch.int32, torch.int64):
            values = torch.from_numpy(self.array(np.from_dlpack(values)))
        else:
            values = values[tuple(map(slice, shape))].clone()
        if isinstance(tensor, nn.Parameter):
            return nn.Parameter(values, tensor.requires_grad)
        return values.requires_grad_(tensor.requires_grad)

    def _length(self, length: int) -> int:
        if length in self._lengths or self._is_whole or length <= LONG:
            return self._lengths.get(length, length)
        return min(length, 4 * self._nodes)
