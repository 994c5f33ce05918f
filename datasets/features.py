"""Scaling a graph's features, and making them from the edges of a graph that has none."""

import math
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import scipy.sparse as sp

from nodebench.errors import InputError, suggest

from .edges import Edges
from .graph import SPARSE_BELOW, FeatureArray, Graph, compact, dense
from .limits import check_size

Normalize = Literal["auto", "rows", "standard", "none"]

NOISE = 1e-3  # a value this near to 0 or 1 counts as that
DEGREE_CAP = 63


def normalized(graph: Graph, how: str, known: FeatureArray | None = None) -> Graph:
    """Scale the features: by each row's absolute sum (`rows`, and `auto` for bags of words), or to z-scores.

    `known` are the rows that decide what is done, if not the graph's own.
    """
    x = graph.features
    if how not in get_args(Normalize):
        raise InputError(f'normalize: there is no "{how}". {suggest(how, get_args(Normalize))}')
    if resolved(how, x if known is None else known) == "none":
        return graph
    if how == "standard":
        check_size(feature_values=math.prod(x.shape))
        x = dense(x)
        known = x if known is None else dense(known)
        mean = known.mean(axis=0, dtype=np.float64).astype(np.float32)
        spread = known.std(axis=0, dtype=np.float64).astype(np.float32)
        return replace(graph, features=(x - mean) / np.where(spread > 0, spread, 1))
    sums: np.ndarray = abs(x).sum(axis=1, dtype=np.float64).astype(np.float32)
    sums[sums <= (0.5 if how == "auto" else 0)] = 1  # a row with no word may still hold noise
    if isinstance(x, np.ndarray):
        return replace(graph, features=x / sums[:, None])
    values = x.data / np.repeat(sums, np.diff(x.indptr))
    return replace(graph, features=sp.csr_array((values, x.indices, x.indptr), shape=x.shape))


def resolved(how: str, x: FeatureArray) -> str:
    """What `auto` stands for with these features. Any other value stays."""
    return how if how != "auto" else "rows" if is_bag_of_words(x) else "none"


def is_bag_of_words(x: FeatureArray) -> bool:
    """Whether all values are 0 or 1, and most of them 0."""
    values = x if isinstance(x, np.ndarray) else x.data
    if values.min(initial=0) < -NOISE or values.max(initial=0) > 1 + NOISE:
        return False
    ones = np.count_nonzero(values > 1 - NOISE)
    return bool(ones == np.count_nonzero(values > NOISE) and 0 < ones < SPARSE_BELOW * math.prod(x.shape))


def following_edges(graph: Graph, trained_on: Graph | None = None) -> Graph:
    """The graph with any such features made anew. Their scaling is fitted on `trained_on`, or on itself."""
    if not graph.features_from:
        return graph
    known = None if trained_on is None or graph.scaling == "none" else _features(trained_on)
    return normalized(replace(graph, features=_features(graph)), graph.scaling, known)


def _features(graph: Graph) -> FeatureArray:
    make = degree_features if graph.features_from == "degrees" else _edge_means
    return compact(make(graph.edge_set, graph.num_nodes))


def degree_features(edges: Edges, nodes: int) -> sp.csr_array:
    """A one-hot code of the degree, capped; if directed, of both degrees."""
    ends = edges.pairs[::-1] if edges.directed else [edges.pairs.ravel()]
    degrees = (np.bincount(each, minlength=nodes).clip(max=DEGREE_CAP) for each in ends)
    return sp.hstack([one_hot(degree, DEGREE_CAP + 1) for degree in degrees], format="csr")


def _edge_means(edges: Edges, nodes: int) -> np.ndarray:
    """Each node's mean of its edges' features, which OGB's baselines use on ogbn-proteins."""
    columns = edges.attributes["edge_attr"].T
    sums = [sum(np.bincount(ends, column, nodes) for ends in edges.pairs) for column in columns]
    return np.stack(sums, axis=1) / np.bincount(edges.pairs.ravel(), minlength=nodes).clip(min=1)[:, None]


def one_hot(codes: np.ndarray, width: int) -> sp.csr_array:
    rows = len(codes)
    return sp.csr_array((np.ones(rows, np.float32), codes, np.arange(rows + 1)), shape=(rows, width))
