"""Warnings about what a model is given: doubtful features from a transform, and stale or unread attributes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.cleaning.feature_checks import warn_of_features
from nodebench.datasets.graph import TEXT, Graph, once_per_graph
from nodebench.datasets.perturb import EDGE_KINDS, Perturbation
from nodebench.errors import some
from nodebench.models.code.shipping import Code
from nodebench.models.task import Task


def attribute_warnings(
    code: Code, task: Task, given: Graph, transformed: Graph, changes: Iterable[Perturbation]
) -> list[str]:
    """The warnings for a model that was trained on `transformed`, which is `given` after any transforms."""
    is_watched = code.built_in or code.plain or code.method  # a user's GraphModel reads the graph itself
    read = task.read if is_watched else set(transformed.attributes)
    after = transformed.attributes
    brought = [name for name, array in given.attributes.items() if _is_same(after.get(name), array)]
    added = [name for name in after if name not in brought]
    if code.built_in and "adj_t" in added and _holds_the_edges(after["adj_t"], transformed):
        added.remove("adj_t")  # it gets those edges as it gets any
    doubts = [] if transformed is given else _doubts(transformed)
    new = [doubt for doubt in doubts if doubt not in _doubts(given)]
    warnings = [f"after its transform, {doubt}. Mend that in the transform" for doubt in new]
    causes = sorted({change.kind for change in changes} - {"flip-labels"}) + ["inductive"] * given.inductive
    derived = [name for name in brought if name != TEXT or set(causes) - {*EDGE_KINDS, "inductive"}]
    if causes and (stale := [name for name in derived if name in read]):
        warnings.append(
            f"it reads {some(stale)}, which came with the graph and is not computed again under {some(causes)}. "
            "If that derives from the edges or features, the score is too high. Compute it with transform: instead"
        )
    if unread := [name for name in added if name not in read]:
        advice = "Take it as an argument of that name, or read it from data"
        if code.built_in:
            advice = "A built-in model reads x and the edges: append a PyG encoding to x with attr_name: null"
        warnings.append(f"its transform adds {some(unread)}, which it never reads. {advice}")
    return warnings


@once_per_graph
def _doubts(graph: Graph) -> list[str]:
    """What is said of a file with these features, without the advice, which is for a file."""
    said: list[str] = []
    warn_of_features(graph, [None] * graph.num_features, False, said.append)
    return [text.partition(". ")[0] for text in said]


def _is_same(new: object, old: np.ndarray) -> bool:
    """Whether an attribute is as it came, but for a transform's cast to float32."""
    is_alike = isinstance(new, np.ndarray) and new.shape == old.shape
    return new is old or (is_alike and np.allclose(np.asarray(new), old, rtol=1e-6, atol=0, equal_nan=True))


def _holds_the_edges(matrix: Any, graph: Graph) -> bool:
    edges = graph.edge_set.matrix(graph.num_nodes)
    return sp.issparse(matrix) and matrix.shape == edges.shape and abs(edges - matrix).max() < 1e-5
