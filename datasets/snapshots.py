"""Noticing that a graph is several snapshots of one, in which a node stands more than once."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from .edges import Edges
from .graph import Graph
from .statistics import row_hashes

MIN_NODES = 10  # smaller parts are alike by chance
MIN_DEGREES = 4  # different ones; rings, stars and grids with fewer are alike without being one graph
MIN_COPIES = 0.1  # of all the nodes


class _Part(NamedTuple):
    """A part's nodes in order, and its edges between their positions in that order."""

    nodes: np.ndarray
    edges: np.ndarray


def originals_of(graph: Graph) -> np.ndarray | None:
    """For each node, a number that it shares with itself in the other snapshots. None if there are no snapshots.

    The parts are the graphs that were joined, or else the connected components. Each is compared with the next
    in size: by its nodes' features and labels, and failing that by its edges.
    """
    is_joined = "graph" in graph.attributes and graph.attributes["graph"].ndim == 1
    if is_joined:
        member = np.unique(graph.attributes["graph"], return_inverse=True)[1]
    else:
        member = connected_components(Edges(graph.edges).matrix(graph.num_nodes), directed=False)[1]
    if np.count_nonzero(np.bincount(member) >= MIN_NODES) < 2:
        return None
    labels = graph.labels.reshape(graph.num_nodes, -1).astype(np.float32)
    contents = row_hashes(graph.features) + 3 * row_hashes(labels)
    originals = np.arange(graph.num_nodes)
    for small, large in pairwise(_parts(graph, member)):
        first, second = _same_contents(small.nodes, large.nodes, contents)
        if not graph.features_from and 2 * len(first) > len(small.nodes):
            originals[second] = originals[first]
        elif _same_edges(small, large, is_joined):
            originals[large.nodes[: len(small.nodes)]] = originals[small.nodes]
    return originals if np.mean(originals != np.arange(graph.num_nodes)) >= MIN_COPIES else None


def _parts(graph: Graph, member: np.ndarray) -> list[_Part]:
    """The parts that are large enough, by size."""
    sizes = np.bincount(member)
    nodes = np.split(np.argsort(member, kind="stable"), sizes.cumsum()[:-1])
    edges = graph.edges[:, member[graph.edges[0]] == member[graph.edges[1]]]
    ends = np.bincount(member[edges[0]], minlength=len(sizes)).cumsum()[:-1]
    edges_of = np.split(edges[:, np.argsort(member[edges[0]], kind="stable")], ends, axis=1)
    large = [at for at in np.argsort(sizes, kind="stable") if sizes[at] >= MIN_NODES]
    return [_Part(nodes[at], nodes[at].searchsorted(edges_of[at])) for at in large]


def _same_contents(a: np.ndarray, b: np.ndarray, contents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of `a` and of `b` that are equal to each other, and to no further node of either."""
    _, group, sizes = np.unique(contents[np.r_[a, b]], return_inverse=True, return_counts=True)
    shared, in_a, in_b = np.intersect1d(group[: len(a)], group[len(a) :], return_indices=True)
    return a[in_a[sizes[shared] == 2]], b[in_b[sizes[shared] == 2]]


def _same_edges(small: _Part, large: _Part, is_joined: bool) -> bool:
    """Whether over half of the smaller one's edges recur, beyond those that would by chance."""
    nodes = len(large.nodes)
    if not small.edges.size or not (is_joined or len(set(np.bincount(small.edges.ravel()))) >= MIN_DEGREES):
        return False
    recurring = np.isin(*(part.edges[0] * nodes + part.edges[1] for part in (small, large))).mean()
    density = large.edges.size / (nodes * (nodes - 1))
    return bool(recurring > (1 + density) / 2)
