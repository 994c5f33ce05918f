"""Which of a graph's direction, weights and edge attributes a model makes no use of."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nodebench.datasets.edges import Edges
from nodebench.datasets.sampling import stream

from .one_epoch import one_epoch
from .probe import Probe


def ignored_by(probe: Probe) -> list[str]:
    """What a model ignores of the edges. A built-in one declares that, and a user's is tried on changed edges."""
    edges = probe.graph.edge_set
    rng = stream("edge use")
    changes: dict[str, Callable[[], Edges]] = {}
    if edges.directed:
        changes["direction"] = lambda: replace(edges, pairs=edges.pairs[::-1]).sorted()
    if (weights := edges.weights) is not None:
        changes["weights"] = lambda: _reweighted(
            edges, weights * rng.uniform(0.1, 1, len(edges)).astype(np.float32)
        )
    if any(name != "edge_attr" or not edges.attr_is_weights for name in edges.attributes):
        changes["edge attributes"] = lambda: replace(
            edges, attributes={name: _other(array, rng) for name, array in edges.attributes.items()}
        )
    if probe.code.built_in:
        declared = (*probe.code.built_in.ignores, "edge attributes")
        return [aspect for aspect in changes if aspect in declared]
    if probe.code.method:  # only a whole run of it could tell
        return []
    if "adj_t" in probe.graph.attributes:  # a transform's, which these changes would not reach
        return []
    ignored = []
    for aspect, change in changes.items():
        try:
            before, after = (
                one_epoch(replace(probe, graph=probe.graph.with_edges(each))) for each in (edges, change())
            )
        except Exception:
            continue  # its runs will say what is wrong, if anything is
        if before.keys() == after.keys() and all(
            (before[name] - after[name]).norm() <= 1e-5 * before[name].norm() for name in before
        ):
            ignored.append(aspect)
    return ignored


def _reweighted(edges: Edges, weights: np.ndarray) -> Edges:
    alias = {"edge_attr": weights} if edges.attr_is_weights else {}
    return replace(edges, weights=weights, attributes=edges.attributes | alias)


def _other(array: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Other values of the same kind. Integers may be codes, so they are only shuffled."""
    return rng.permutation(array) + (rng.random(array.shape, np.float32) if array.dtype.kind == "f" else 0)
