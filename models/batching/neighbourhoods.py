"""Drawing edges from a graph's lists of in-neighbours, in time that depends on those drawn and not on the graph."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nodebench.models.ops import PreparedGraph

ALL = -1  # a fan-out that takes every neighbour, as in PyG
BLOCK = 8192  # nodes whose edges are taken at once, where those of all would take much memory


class Drawn(NamedTuple):
    """Some of the edges into some nodes: `targets[i]` gathers from `sources[starts[i] : starts[i + 1]]`.

    Attributes:
        edges: each one's row in the graph's weights and edge attributes; None if it has neither.
    """

    targets: np.ndarray
    starts: np.ndarray
    sources: np.ndarray
    edges: np.ndarray | None

    @property
    def rows(self) -> np.ndarray:
        """Each edge's position in `targets`."""
        return np.repeat(np.arange(len(self.targets)), np.diff(self.starts))

    def head(self, count: int) -> "Drawn":
        """The edges into the first targets."""
        end = self.starts[count]
        edges = None if self.edges is None else self.edges[:end]
        return Drawn(self.targets[:count], self.starts[: count + 1], self.sources[:end], edges)

    def where(self, kept: np.ndarray) -> "Drawn":
        positions = np.flatnonzero(kept)
        edges = None if self.edges is None else self.edges[positions]
        return Drawn(self.targets, positions.searchsorted(self.starts), self.sources[positions], edges)


def _joined(parts: Sequence[Drawn]) -> Drawn:
    targets = np.concatenate([part.targets for part in parts])
    starts = _starts(np.concatenate([np.diff(part.starts) for part in parts]))
    sources = np.concatenate([part.sources for part in parts])
    edges = [part.edges for part in parts if part.edges is not None]
    return Drawn(targets, starts, sources, np.concatenate(edges) if edges else None)


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.r_[0, counts.cumsum()]


def in_blocks(nodes: np.ndarray) -> list[np.ndarray]:
    return [nodes[at : at + BLOCK] for at in range(0, len(nodes), BLOCK)]


class Sample(NamedTuple):
    """A batch's nodes and edges.

    Attributes:
        drawn: its targets are the batch's nodes, seeds first.
        columns: each edge's source, as a position among those nodes.
        hops: the number of seeds, and then that of the nodes which each hop has added. Empty if no hop was made.
    """

    drawn: Drawn
    columns: np.ndarray
    hops: list[int]


class Neighbourhoods:
    """Draws from one graph's edges."""

    def __init__(self, graph: PreparedGraph) -> None:
        from nodebench.models.ops import loops

        self._loops = loops
        self._lists = graph.in_neighbours
        self._weights = graph.edge_set.weights
        self._place = np.full(graph.num_nodes, -1, np.int32)  # in the batch that is being drawn

    @staticmethod
    def of(graph: PreparedGraph) -> "Neighbourhoods":
        return graph.cached("neighbourhoods", lambda: Neighbourhoods(graph))

    def counts(self, nodes: np.ndarray) -> np.ndarray:
        """How many edges lead into each node."""
        return (self._lists.starts[nodes + 1] - self._lists.starts[nodes]).astype(np.int64)

    def into(self, targets: np.ndarray, fanout: int = ALL, seed: int = 0) -> Drawn:
        """`fanout` different edges into each target, or all if it has no more. Every such set is equally likely."""
        lists = self._lists
        lengths = self.counts(targets) if fanout else np.zeros_like(targets)
        counts = lengths if fanout == ALL else np.minimum(lengths, fanout)
        entries = self._loops.draw(lists.starts[targets].astype(np.int64), lengths, counts, seed)
        edges = None if lists.edges is None else lists.edges.take(entries)
        return Drawn(targets, _starts(counts), lists.sources.take(entries), edges)

    def around(self, seeds: np.ndarray, fanout: Sequence[int], rng: np.random.Generator) -> Sample:
        """Neighbour sampling. Each node has its edges drawn once, in the hop after the one that reaches it."""
        frontiers = [seeds]
        parts = []
        columns = []
        self._place[seeds] = np.arange(len(seeds))
        for count in [*fanout, 0]:
            parts.append(self.into(frontiers[-1], count, int(rng.integers(2**63))))
            places, new = self._loops.number(parts[-1].sources, self._place, sum(map(len, frontiers)))
            columns.append(places)
            frontiers.append(new)
        drawn = _joined(parts)
        self._place[drawn.targets] = -1
        hops = [len(part.targets) for part in parts]
        return Sample(drawn, np.concatenate(columns), hops if fanout else [])

    def among(self, nodes: np.ndarray) -> Sample:
        """All edges between some nodes."""
        self._place[nodes] = np.arange(len(nodes))
        blocks = map(self.into, in_blocks(nodes))
        drawn = _joined([block.where(self._place[block.sources] >= 0) for block in blocks])
        columns = self._place[drawn.sources]
        self._place[nodes] = -1
        return Sample(drawn, columns, [])

    def weights(self, drawn: Drawn) -> np.ndarray:
        if self._weights is None:
            return np.ones(len(drawn.sources), np.float32)
        return self._weights[drawn.edges].astype(np.float32)

    def drawn_degrees(self, drawn: Drawn) -> np.ndarray:
        """For each target, the sum of the sizes of its drawn edges' weights."""
        if self._weights is None:
            return np.diff(drawn.starts).astype(np.float32)
        return np.bincount(drawn.rows, abs(self.weights(drawn)), len(drawn.targets)).astype(np.float32)

    @cached_property
    def degrees(self) -> np.ndarray:
        """The same for every node, over all of its edges."""
        if self._weights is None:
            return np.diff(self._lists.starts).astype(np.float32)
        blocks = map(self.into, in_blocks(np.arange(len(self._place))))
        return np.concatenate([self.drawn_degrees(block) for block in blocks])

    @cached_property
    def lacks_loop(self) -> np.ndarray:
        """A mask of the nodes to which no transform has given a self-loop."""
        return ~self._loops.has_loop(self._lists.starts, self._lists.sources)
