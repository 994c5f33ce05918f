"""Parts of a graph for inductive runs, with features that are fitted on the training nodes alone."""

import warnings
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from .cleaning.raw import degree_features
from .graph import FeatureArray, Graph, compact
from .normalization import is_bag_of_words, normalized


def subgraph(graph: Graph, nodes: np.ndarray) -> Graph:
    """The graph on some sorted nodes, numbered anew. Nothing in it depends on any other node."""
    position = np.full(graph.num_nodes, -1)
    position[nodes] = np.arange(len(nodes))
    edges = graph.edge_set.select((position[graph.edges] >= 0).all(axis=0))
    part = replace(
        graph,
        features=compact(graph.features[nodes]),
        labels=graph.labels[nodes],
        masks=None,
        ids=None,
        attributes={name: values[nodes] for name, values in graph.attributes.items()},
    )
    return with_degrees(part.with_edges(replace(edges, pairs=position[edges.pairs])))


def with_degrees(graph: Graph) -> Graph:
    """A graph that has no features of its own gets those of its present edges."""
    if graph.scaling != "degrees":
        return graph
    return replace(graph, features=compact(degree_features(graph.edge_set, graph.num_nodes)))


def fitted(graph: Graph, train: np.ndarray) -> Graph:
    """The graph with the gaps in its features filled, and with those scaled, by what the `train` nodes show."""
    x = graph.features
    if graph.gaps is not None or graph.scaling == "graphland":
        x = _filled(graph, train)
    if graph.scaling == "standard":
        x = x if isinstance(x, np.ndarray) else x.toarray()
        mean = x[train].mean(axis=0, dtype=np.float64).astype(np.float32)
        spread = x[train].std(axis=0, dtype=np.float64).astype(np.float32)
        x = (x - mean) / np.where(spread > 0, spread, 1)
    graph = replace(graph, features=x, gaps=None)
    if graph.scaling == "rows" or (graph.scaling == "auto" and is_bag_of_words(x[train])):
        return normalized(graph, "rows")
    return graph


def _filled(graph: Graph, train: np.ndarray) -> FeatureArray:
    """Gaps get their column's mean or, as GraphLand's authors have it, its mode after a quantile transform."""
    from scipy.stats import mode
    from sklearn.preprocessing import QuantileTransformer

    rows, columns = np.empty((2, 0), int) if graph.gaps is None else graph.gaps
    width = max(
        graph.quantile_columns, columns.max(initial=-1) + 1
    )  # any one-hot columns after these stay sparse
    front = sp.csr_array(graph.features[:, :width]).toarray()
    front[rows, columns] = np.nan
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a column may have no value on any training node
        if count := graph.quantile_columns:
            quantiles = QuantileTransformer(
                n_quantiles=min(1000, len(train)), output_distribution="normal", subsample=None
            )
            front[:, :count] = quantiles.fit(front[train, :count]).transform(front[:, :count])
        if graph.scaling == "graphland":
            usual = mode(front[train], nan_policy="omit").mode
        else:
            usual = np.nanmean(front[train], axis=0)
    front = np.where(np.isnan(front), np.nan_to_num(usual), front)
    return compact(sp.hstack([sp.csr_array(front), sp.csr_array(graph.features[:, width:])], format="csr"))
