"""A graph's nodes in groups: by local homophily, by degree and by class."""

import numpy as np

from .graph import Graph, once_per_graph
from .targets.target import NodeGroups

HOMOPHILY_BINS = 5
MAX_CLASSES = 50


@once_per_graph
def node_groups(graph: Graph) -> dict[str, NodeGroups]:
    """The groups of each kind that the graph's target has. Direction does not count."""
    groups = {}
    if (counts := like_neighbours(graph)) is not None:
        groups["local-homophily"] = _by_homophily(*counts)
    groups["degree"] = _by_degree(np.bincount(graph.edges.ravel(), minlength=graph.num_nodes))
    if graph.num_classes <= MAX_CLASSES and "by: class" not in graph.target.unusable:
        groups["class"] = graph.target.groups(graph.labels)
    return groups


def like_neighbours(graph: Graph) -> tuple[np.ndarray, np.ndarray] | None:
    """How many of each node's labelled neighbours share its label, and how many it has. None for a regression."""
    ends = graph.edges[:, graph.labelled[graph.edges].all(axis=0)]
    if (likeness := graph.target.likeness(graph.labels, ends)) is None:
        return None
    alike = np.bincount(ends.ravel(), np.tile(likeness, 2), minlength=graph.num_nodes)
    return alike, np.bincount(ends.ravel(), minlength=graph.num_nodes)


def _by_homophily(alike: np.ndarray, labelled: np.ndarray) -> NodeGroups:
    """A node without a labelled neighbour is in none."""
    fifth = np.minimum(HOMOPHILY_BINS * alike // labelled.clip(min=1), HOMOPHILY_BINS - 1).astype(int)
    names = [f"{k / HOMOPHILY_BINS:g}–{(k + 1) / HOMOPHILY_BINS:g}" for k in range(HOMOPHILY_BINS)]
    return NodeGroups(names, np.where(labelled > 0, fifth, -1))


def _by_degree(degree: np.ndarray) -> NodeGroups:
    octave = np.where(degree > 0, np.ceil(np.log2(degree.clip(min=1))).astype(int) + 1, 0)
    return NodeGroups(
        ["0", "1", "2", *(f"{2**k + 1}–{2 ** (k + 1)}" for k in range(1, octave.max()))], octave
    )
