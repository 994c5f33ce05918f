"""Parts of a graph, and for inductive runs the features that are fitted on the training nodes alone."""

import warnings
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from .edges import Edges
from .features import normalized
from .graph import FeatureArray, Graph, compact, dense
from .node_text import with_words_of


def subgraph(graph: Graph, nodes: np.ndarray) -> Graph:
    """The graph on some sorted nodes, numbered anew. They keep their ids, and their features as they are."""
    position = np.full(graph.num_nodes, -1)
    position[nodes] = np.arange(len(nodes))
    edges = graph.edge_set.select((position >= 0)[graph.edges].all(axis=0))
    gaps = graph.gaps
    return replace(
        graph.with_edges(replace(edges, pairs=position[edges.pairs])),
        features=compact(graph.features[nodes]),
        labels=graph.labels[nodes],
        masks=None if graph.masks is None else graph.masks[:, :, nodes],
        gaps=None if gaps is None else np.stack([position[gaps[0]], gaps[1]])[:, position[gaps[0]] >= 0],
        twins=None,
        ids=nodes if graph.ids is None else graph.ids[nodes],
        attributes={name: values[nodes] for name, values in graph.attributes.items()},
    )


def largest_component_of(graph: Graph) -> Graph:
    """The connected component with the most nodes, whatever the edges' direction."""
    count, component = connected_components(Edges(graph.edges).matrix(graph.num_nodes), directed=False)
    largest = np.flatnonzero(component == np.bincount(component).argmax())
    return subgraph(graph, largest) if count > 1 else graph


def fitted(graph: Graph, train: np.ndarray) -> Graph:
    """The graph with its words weighted, its gaps filled and its features scaled, by what the `train` nodes show."""
    graph = with_words_of(graph, train)
    if graph.gaps is not None or graph.scaling == "graphland":
        graph = replace(graph, features=_filled(graph, train), gaps=None)
    if graph.scaling == "graphland" or graph.features_from:
        return graph
    return normalized(graph, graph.scaling, graph.features[train])


def _filled(graph: Graph, train: np.ndarray) -> FeatureArray:
    rows, columns = np.empty((2, 0), int) if graph.gaps is None else graph.gaps
    width = max(graph.quantile_columns, columns.max(initial=-1) + 1)  # later one-hot columns stay sparse
    front = np.array(dense(graph.features[:, :width]))
    front[rows, columns] = np.nan
    front = without_gaps(front, train, graph.quantile_columns, by_mode=graph.scaling == "graphland")
    return compact(sp.hstack([sp.csr_array(front), sp.csr_array(graph.features[:, width:])], format="csr"))


def without_gaps(x: np.ndarray, train: np.ndarray, quantile_columns: int, by_mode: bool) -> np.ndarray:
    """Turn the first columns into normal quantiles, and give each NaN its column's mean or mode over `train`."""
    from scipy.stats import mode
    from sklearn.preprocessing import QuantileTransformer

    with warnings.catch_warnings(action="ignore"):  # a column may have no value on any training node
        if count := quantile_columns:
            steps = min(1000, len(train))
            quantiles = QuantileTransformer(n_quantiles=steps, output_distribution="normal", subsample=None)
            x[:, :count] = quantiles.fit(x[train, :count]).transform(x[:, :count])
        usual = mode(x[train], nan_policy="omit").mode if by_mode else np.nanmean(x[train], axis=0)
    return np.where(np.isnan(x), np.nan_to_num(usual), x)
