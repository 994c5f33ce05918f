"""A graph's edges with their direction, weights and attributes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

BLOCK = 1 << 20  # edges that are worked on at once, where all of them would take much memory


class InNeighbours(NamedTuple):
    """CSR by target: node v gathers from `sources[starts[v] : starts[v + 1]]`, which ascend.

    An undirected edge stands under both of its ends. The arrays are int32 where that fits.

    Attributes:
        edges: each entry's row in the edges' weights and attributes; None if there are neither.
    """

    starts: np.ndarray
    sources: np.ndarray
    edges: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Edges:
    """A set of edges. Each array has a row for each edge.

    Attributes:
        pairs: (2, edges) sources and targets. An undirected edge stands once, the smaller node first.
            Only a transform leaves self-loops or repeats.
        attributes: by name. `edge_attr` is the (edges, channels) matrix that PyG knows by that name.
    """

    pairs: np.ndarray
    directed: bool = False
    weights: np.ndarray | None = None
    attributes: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, pairs: np.ndarray, directed: bool, values: dict[str, np.ndarray]) -> "Edges":
        attributes = dict(values)
        return cls(pairs, directed, attributes.pop("edge_weight", None), attributes)

    def __len__(self) -> int:
        return self.pairs.shape[1]

    @property
    def attr_is_weights(self) -> bool:
        """Whether `edge_attr` is only another name for the weights, as after PyG's GDC."""
        edge_attr = self.attributes.get("edge_attr")
        return edge_attr is not None and self.weights is not None and np.array_equal(edge_attr, self.weights)

    @property
    def values(self) -> dict[str, np.ndarray]:
        """The attributes and any weights, by PyG's names."""
        return self.attributes if self.weights is None else self.attributes | {"edge_weight": self.weights}

    def select(self, which: np.ndarray) -> "Edges":
        """A copy of some edges, by a mask or by positions."""
        return self._changed(self.pairs[:, which], lambda array: array[which])

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Edges":
        """The edges with a function applied to each of their arrays."""
        return self._changed(change(self.pairs), change)

    def _changed(self, pairs: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> "Edges":
        return Edges.of(pairs, self.directed, {name: change(array) for name, array in self.values.items()})

    def with_added(self, pairs: np.ndarray, like: "Edges") -> "Edges":
        """These edges and `pairs`, sorted. A new edge has the median weight of `like`, and attributes of zero."""
        room = [(0, pairs.shape[1])]
        joined = np.hstack([self.pairs, pairs])
        edges = self._changed(joined, lambda array: np.pad(array, room + [(0, 0)] * (array.ndim - 1)))
        if edges.weights is not None and like.weights is not None:
            edges.weights[len(self) :] = np.median(like.weights) if len(like) else 1
        return edges.sorted()

    def sorted(self) -> "Edges":
        nodes = np.int64(self.pairs.max(initial=0)) + 1
        codes = self.pairs[0] * nodes + self.pairs[1]
        if self.values:
            return self.select(np.argsort(codes, kind="stable"))
        codes.sort()  # several times as quick as finding the order, which only values need
        return replace(self, pairs=np.stack(np.divmod(codes, nodes), dtype=self.pairs.dtype))

    def arcs(self) -> "Edges":
        """The edges as directed ones, with an undirected edge once in each direction."""
        if self.directed:
            return self
        back = self._without_loops()
        twice = self.select(np.r_[np.arange(len(self)), np.arange(len(self))[back]])
        return replace(twice, pairs=np.hstack([self.pairs, self.pairs[::-1, back]]), directed=True)

    def _without_loops(self) -> np.ndarray | slice:
        """An index of the edges that join two nodes. Where all do, it makes no copy."""
        joins_two = self.pairs[0] != self.pairs[1]
        return slice(None) if joins_two.all() else joins_two

    def matrix(self, nodes: int) -> sp.csr_array:
        """A, with a row for each target: `A @ h` gathers from the sources. Its entries are the weights, or ones."""
        values = np.ones(len(self), np.float32) if self.weights is None else self.weights
        return self._entries(values, nodes).tocsr()

    def _entries(self, values: np.ndarray, nodes: int) -> sp.coo_array:
        sources, targets = self.pairs.astype(np.int32)
        if not self.directed:
            back = self._without_loops()
            sources, targets = np.r_[targets[back], sources], np.r_[sources[back], targets]
            values = np.r_[values[back], values]
        return sp.coo_array((values, (targets, sources)), (nodes, nodes))

    def in_neighbours(self, nodes: int) -> InNeighbours:
        numbers = np.arange(len(self), dtype=np.int32) if self.values else np.ones(len(self), bool)
        entries = self._entries(numbers, nodes)
        entries.has_canonical_format = True  # so that repeats stay apart
        matrix = entries.tocsr()
        matrix.sort_indices()
        return InNeighbours(matrix.indptr, matrix.indices, matrix.data if self.values else None)


def simplify(
    arcs: Edges, nodes: int, directed: bool, keep_loops: bool = False
) -> tuple[Edges, dict[str, int]]:
    """Sorted edges without loops or repeats, and counts of what was removed or merged.

    The weights of repeats add up. Those of an edge's two directions are averaged, as are attributes that are floats.
    """
    codes = _codes(arcs.pairs, nodes, directed, keep_loops)
    order = np.argsort(codes, kind="stable") if arcs.values else codes[:0]
    codes.sort()
    loops = int(np.searchsorted(codes, 0))
    codes, order = codes[loops:], order[loops:]
    starts_arc = _starts_run(codes)
    codes >>= 1
    starts_edge = _starts_run(codes)
    cleaned = {
        "self_loops": loops,
        "repeated": int(np.count_nonzero(~starts_arc)),
        "reversed": int(np.count_nonzero(starts_arc & ~starts_edge)),
    }
    codes = codes[starts_edge]
    pairs = np.empty((2, len(codes)), np.int64)
    np.divmod(codes, nodes, out=(pairs[0], pairs[1]))

    def merged(array: np.ndarray, add_repeats: bool = False) -> np.ndarray:
        if array.dtype.kind != "f" or starts_edge.all():
            return array[order[starts_edge]]
        return _merged(_merged(array[order], starts_arc, add_repeats), starts_edge[starts_arc])

    weights = None if arcs.weights is None else merged(arcs.weights, add_repeats=True)
    attributes = {name: merged(array) for name, array in arcs.attributes.items()}
    return Edges(pairs, directed, weights, attributes), cleaned


def _codes(pairs: np.ndarray, nodes: int, directed: bool, keep_loops: bool) -> np.ndarray:
    """For each arc, twice (source × nodes + target), plus 1 if it had to be turned round. -1 for one to remove."""
    codes = np.empty(pairs.shape[1], np.int64)
    for at in range(0, len(codes), BLOCK):
        source, target = pairs[:, at : at + BLOCK].astype(np.int64)
        code = 2 * (source * nodes + target)
        if not directed:
            code = np.minimum(code, 2 * (target * nodes + source) + 1)
        codes[at : at + BLOCK] = code if keep_loops else np.where(source == target, -1, code)
    return codes


def _starts_run(values: np.ndarray) -> np.ndarray:
    """A mask of the values that differ from the one before."""
    mask = np.ones(len(values), bool)
    mask[1:] = values[1:] != values[:-1]
    return mask


def _merged(array: np.ndarray, starts_run: np.ndarray, add: bool = False) -> np.ndarray:
    """The mean or the sum of each run of rows."""
    if starts_run.all():
        return array
    bounds = np.append(np.flatnonzero(starts_run), len(array))
    merged = np.empty((len(bounds) - 1, *array.shape[1:]), array.dtype)
    for at in range(0, len(merged), BLOCK):
        part = bounds[at : at + BLOCK + 1]
        sums = np.add.reduceat(array[part[0] : part[-1]], part[:-1] - part[0], dtype=np.float64)
        merged[at : at + BLOCK] = sums if add else (sums.T / np.diff(part)).T
    return merged
