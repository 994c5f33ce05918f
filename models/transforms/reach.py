"""Warnings about what a model is given: doubtful features from a transform, and stale or unread attributes."""

from collections.abc import Collection, Iterable

import numpy as np

from nodebench.datasets.cleaning.feature_checks import warn_of_features
from nodebench.datasets.graph import Graph, once_per_graph
from nodebench.datasets.perturb import Perturbation
from nodebench.errors import some
from nodebench.models.code.shipping import Code
from nodebench.models.task import Task


def attribute_warnings(
    code: Code, task: Task, given: Graph, transformed: Graph, changes: Iterable[Perturbation]
) -> list[str]:
    """The warnings for a model that was trained on `transformed`, which is `given` after any transforms."""
    is_watched = code.built_in or code.plain or code.method  # a user's GraphModel reads the graph itself
    read = task.read if is_watched else set(transformed.attributes)
    brought = [
        name
        for name, array in transformed.attributes.items()
        if name in given.attributes and _is_same(array, given.attributes[name])
    ]
    added = [name for name in transformed.attributes if name not in brought]
    if code.built_in and "adj_t" in added:
        added.remove("adj_t")  # it gets those edges as it gets any
    if code.method:  # a module's use of these is tried out
        added += _added_to_edges(given, transformed, read, task.inputs)
    doubts = (
        [] if transformed is given else [each for each in _doubts(transformed) if each not in _doubts(given)]
    )
    warnings = [f"after its transform, {doubt}. Mend that in the transform" for doubt in doubts]
    kinds = sorted({change.kind for change in changes} - {"flip-labels"})
    stale = [name for name in brought if name in read]
    if stale and given.inductive:
        warnings.append(
            f"it reads {some(stale)}, which came with the graph. If that was computed on the whole graph, "
            "the held-out nodes reach training through it. Compute it with transform: instead"
        )
    if stale and kinds:
        warnings.append(
            f"it reads {some(stale)}, which came with the graph and is not computed again under {some(kinds)}. "
            "If that derives from the edges or features, the model looks more robust than it is. "
            "Compute it with transform: instead"
        )
    if unread := [name for name in added if name not in read]:
        advice = "Take it as an argument of that name, or read it from data"
        if code.built_in:
            advice = (
                "A built-in model reads x and the edges. To append a PyG encoding to x, set attr_name: null"
            )
        warnings.append(f"its transform adds {some(unread)}, which it never reads. {advice}")
    return warnings


@once_per_graph
def _doubts(graph: Graph) -> list[str]:
    """What is said of a file with these features, without the advice, which is for a file."""
    said: list[str] = []
    warn_of_features(graph, (), False, said.append)
    return [text.partition(". ")[0] for text in said]


def _is_same(a: np.ndarray, b: np.ndarray) -> bool:
    if a is b:
        return True
    return (
        isinstance(a, np.ndarray)
        and a.shape == b.shape
        and np.allclose(a, b, rtol=1e-6, atol=0, equal_nan=True)
    )


def _added_to_edges(
    given: Graph, transformed: Graph, read: Collection[str], inputs: Iterable[str]
) -> list[str]:
    names = [name for name in transformed.edge_attributes if name not in given.edge_attributes]
    forms = ["edge_weight", "adj_t", *inputs]
    if transformed.edge_set.attr_is_weights:
        names = [name for name in names if name != "edge_attr"]
        forms.append("edge_attr")
    if (
        given.edge_weights is None
        and transformed.edge_weights is not None
        and not any(f in read for f in forms)
    ):
        names.append("edge_weight")
    return names
