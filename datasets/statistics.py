"""Sizes, homophily, and an audit of what could make a score misleading."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nodebench.errors import InputError

from .edges import Edges
from .graph import FeatureArray, Graph, once_per_graph
from .slices import like_neighbours
from .splits import NAMES, make_split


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
    salts = _mix(np.arange(1, matrix.shape[1] + 1, dtype=np.uint64))
    if isinstance(matrix, np.ndarray):
        blocks = np.array_split(matrix, matrix.size // 1_000_000 + 1)
        return np.concatenate([_mix(block.view(np.uint32) + salts).sum(axis=1) for block in blocks])
    running = np.cumsum(_mix(matrix.data.view(np.uint32) + salts[matrix.indices]))
    return np.diff(np.insert(running, 0, 0)[matrix.indptr])


def _mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
