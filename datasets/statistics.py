"""A graph's sizes, homophily and groups of nodes, and an audit of what could make a score misleading."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nodebench.errors import InputError

from .edges import Edges
from .graph import FeatureArray, Graph, once_per_graph
from .splits import NAMES, make_split
from .targets.target import NodeGroups

HOMOPHILY_BINS = 5
MAX_CLASSES = 50


@once_per_graph
def homophily(graph: Graph) -> tuple[float | None, float | None]:
    """Node and edge homophily over the edges between labelled nodes; None without such edges, or classes or labels.

    Direction and weights do not count: each arc is an edge of both of its ends.
    """
    if (counts := like_neighbours(graph)) is None or not counts[1].any():
        return None, None
    alike, degree = counts
    return float((alike[degree > 0] / degree[degree > 0]).mean()), float(alike.sum() / degree.sum())


@dataclass(frozen=True)
class GraphFacts:
    """A graph's sizes and homophily. `labelled` counts nodes, and in a directed graph `edges` counts arcs.

    `classes` counts the classes or labels that occur, and a regression `target` has None.
    `fixed_splits` counts the splits that came with it.
    """

    nodes: int
    edges: int
    features: int
    classes: int | None
    labelled: int
    node_homophily: float | None
    edge_homophily: float | None
    directed: bool = False
    weighted: bool = False
    target: str = "class"
    fixed_splits: int | None = None


def describe(graph: Graph) -> GraphFacts:
    return GraphFacts(
        graph.num_nodes,
        graph.num_edges,
        graph.num_features,
        len(graph.classes) or None,
        int(graph.labelled.sum()),
        *homophily(graph),
        graph.directed,
        graph.edge_weights is not None,
        graph.target_kind,
        None if graph.masks is None else len(graph.masks),
    )


def audit(graph: Graph) -> dict[str, Any]:
    """`describe`, with class balance, isolated and duplicate nodes, and the splits of seed 0."""
    sizes = graph.target.sizes(graph.labels[graph.labelled])
    matrix = Edges(graph.edges).matrix(graph.num_nodes)
    connected = np.diff(matrix.indptr) > 0
    # Platonov et al. 2023 found such twins in Chameleon and Squirrel: they leak labels across splits.
    twins = row_hashes(matrix) + 3 * row_hashes(graph.labels.reshape(graph.num_nodes, -1).astype(np.float32))
    _, group_sizes = np.unique(twins[connected & graph.labelled], return_counts=True)
    return {
        "name": graph.name,
        **asdict(describe(graph)),
        "metric": graph.metric,
        "class_sizes": sizes,
        "isolated_nodes": int((~connected).sum()),
        "duplicate_nodes": int((group_sizes - 1).sum()),
        "duplicate_features": graph.num_nodes - len(np.unique(row_hashes(graph.features))),
        "cleaned_edges": graph.cleaned,
        "splits": _audit_splits(graph, list(sizes)),
    }


def _audit_splits(graph: Graph, classes: list[str]) -> dict[str, Any]:
    found: dict[str, dict[str, Any]] = {}
    for rule in NAMES:
        try:
            parts = make_split(graph, rule, 0).parts
        except InputError:
            continue  # the graph came without this split
        present = {part: graph.target.sizes(graph.labels[nodes]) for part, nodes in parts.items()}
        absent = {part: [name for name in classes if name not in present[part]] for part in parts}
        found[rule] = {part: len(nodes) for part, nodes in parts.items()}
        found[rule] |= {"absent_classes": {part: lost for part, lost in absent.items() if lost}}
    return found


def row_hashes(matrix: FeatureArray) -> np.ndarray:
    """A 64-bit hash of each row of a float32 matrix."""
    from pandas.util import hash_array

    salts = hash_array(np.arange(1, matrix.shape[1] + 1, dtype=np.uint64))
    if isinstance(matrix, np.ndarray):
        blocks = np.array_split(matrix, matrix.size // 1_000_000 + 1)
        return np.concatenate([hash_array(block.view(np.uint32) + salts).sum(axis=1) for block in blocks])
    running = np.cumsum(hash_array(matrix.data.view(np.uint32) + salts[matrix.indices]))
    return np.diff(np.insert(running, 0, 0)[matrix.indptr])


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
    ranges = [f"{2**k + 1}–{2 ** (k + 1)}" for k in range(1, octave.max())]
    return NodeGroups(["0", "1", "2", *ranges], octave)
