"""Noticing that a graph is several snapshots of one, in which a node stands more than once."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from .edges import Edges
from .graph import Graph
from .statistics import row_hashes

MIN_NODES = 10  # smaller parts are alike by chance
MIN_DEGREES = 4  # different ones; rings, stars and grids with fewer are alike without being one graph
DRIFT = 0.25  # of the distance to the next nearest node
DRIFT_SAMPLE = 300


def twins_of(graph: Graph) -> np.ndarray | None:
    """(2, pairs) of nodes that are one node in two snapshots, or None if the graph's two largest parts are none.

    The parts are the graphs that were joined, or else the connected components. Snapshots have most of the smaller
    one's nodes in common, by their features and labels, or in their order the same labels or most of the edges.
    """
    if is_joined := "graph" in graph.attributes and graph.attributes["graph"].ndim == 1:
        member = np.unique(graph.attributes["graph"], return_inverse=True)[1]
    else:
        member = connected_components(Edges(graph.edges).matrix(graph.num_nodes), directed=False)[1]
    largest = np.argsort(np.bincount(member, minlength=2), kind="stable")[-2:]
    small, large = (np.flatnonzero(member == part) for part in largest)
    if len(small) < max(MIN_NODES, len(large) / 10):
        return None
    labels = graph.labels.reshape(graph.num_nodes, -1).astype(np.float32)
    contents = (row_hashes(graph.features) + 3 * row_hashes(labels))[np.r_[small, large]]
    _, group, sizes = np.unique(contents, return_inverse=True, return_counts=True)
    shared, in_small, in_large = np.intersect1d(group[: len(small)], group[len(small) :], return_indices=True)
    twins = np.stack([small[in_small], large[in_large]])[:, sizes[shared] == 2]
    if not graph.features_from and 2 * twins.shape[1] > len(small):
        return twins
    if not graph.features_from and (drifted := _drifted(graph, small, large)) is not None:
        return drifted
    in_order = np.stack([small, large[: len(small)]])
    # Shifted by some places, labels that are sorted or take turns agree as well.
    shifted = (np.roll(labels[in_order[1]], shift, axis=0) for shift in range(MIN_NODES))
    agreeing = [(labels[small] == other).mean() for other in shifted]
    if len(small) >= 3 * MIN_NODES and agreeing[0] > 0.9 and max(agreeing[1:]) < 0.8:
        return in_order
    few, many = (
        nodes.searchsorted(graph.edges[:, np.isin(graph.edges[0], nodes)]) for nodes in (small, large)
    )
    if not few.size or not (is_joined or len(set(np.bincount(few.ravel()))) >= MIN_DEGREES):
        return None
    recurring = np.isin(few[0] * len(large) + few[1], many[0] * len(large) + many[1]).mean()
    by_chance = many.size / len(large) ** 2
    return in_order if recurring > (1 + by_chance) / 2 else None


def _drifted(graph: Graph, small: np.ndarray, large: np.ndarray) -> np.ndarray | None:
    """Some twins, if most nodes of one part have features far nearer to one node's in the other than to the next."""
    from sklearn.neighbors import NearestNeighbors

    some = small[:: 1 + len(small) // DRIFT_SAMPLE]
    search = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(graph.features[large])
    distances, nearest = search.kneighbors(graph.features[some])
    is_twin = distances[:, 0] < DRIFT * distances[:, 1]
    return np.stack([some, large[nearest[:, 0]]])[:, is_twin] if is_twin.mean() > 0.75 else None
