"""The features of a graph that has none of its own. They are made from its edges, and so change when those do."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from .edges import Edges
from .graph import FeatureArray, Graph, compact
from .normalization import normalized

DEGREE_CAP = 63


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
    codes = []
    for ends in edges.pairs[::-1] if edges.directed else [edges.pairs.ravel()]:
        codes.append(one_hot(np.minimum(np.bincount(ends, minlength=nodes), DEGREE_CAP), DEGREE_CAP + 1))
    return sp.hstack(codes, format="csr")


def _edge_means(edges: Edges, nodes: int) -> np.ndarray:
    """Each node's mean of its edges' features, which OGB's baselines use on ogbn-proteins."""
    columns = edges.attributes["edge_attr"].T
    sums = [sum(np.bincount(ends, column, nodes) for ends in edges.pairs) for column in columns]
    return np.stack(sums, axis=1) / np.bincount(edges.pairs.ravel(), minlength=nodes).clip(min=1)[:, None]


def one_hot(codes: np.ndarray, width: int) -> sp.csr_array:
    rows = len(codes)
    return sp.csr_array((np.ones(rows, np.float32), codes, np.arange(rows + 1)), shape=(rows, width))
