"""The arrays that every reader returns, and the one function that checks them and makes a Graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.edges import Edges, simplify
from nodebench.datasets.features import degree_features, following_edges
from nodebench.datasets.graph import Graph, compact
from nodebench.datasets.limits import check_size
from nodebench.datasets.readers.reader import ReadOptions
from nodebench.datasets.splits import held_out_parts
from nodebench.errors import InputError, located, some, warn

from .label_forms import LABEL_FORMS
from .label_leaks import leaking, why_withheld
from .labels import Warn, class_numbers

PARTS = ("train", "val", "test")

Matrix: TypeAlias = Any  # a NumPy array or any SciPy sparse one, which share no type


@dataclass(frozen=True)
class RawGraph:
    """A graph as its source had it, unchecked. Its nodes keep this order.

    Attributes:
        features: (nodes, features), dense or sparse. Without them, they are made from the edges.
        features_from: "degrees", or "edge_attr" for the mean of that over a node's edges.
        labels: (nodes,) numbers or text, or (nodes, columns) numbers.
        edges: (2, edges) sources and targets as node positions, with any repeats and self-loops.
        masks: for training, validation and test; each (nodes,), (splits, nodes) or (nodes, splits).
        ids: what the source calls each node, if not its position.
        place: where a message about these arrays should point. One about the edges goes to `edge_place`, if given.
        attributes, edge_values: further arrays with a row for each node or edge, by name, such as `edge_weight`.
        undirected: whether the source itself says that its edges have no direction.
        feature_names: the name of the table's column behind each feature, where there is one.
        gaps, quantile_columns: for an inductive graph, as `Graph` has them. The second is GraphLand's alone.
        target, metric: the kind of target and the metric that the source itself states.
        label_names: the names of the table's columns behind the labels.
    """

    features: Matrix | None
    labels: np.ndarray = field(default_factory=lambda: np.empty(0))
    edges: np.ndarray = field(default_factory=lambda: np.empty((2, 0), int))
    masks: Sequence[np.ndarray | None] = (None, None, None)
    ids: np.ndarray | None = None
    place: str = "graph"
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    edge_values: dict[str, np.ndarray] = field(default_factory=dict)
    undirected: bool = False
    metric: str = ""
    feature_names: Sequence[str | None] = ()
    gaps: np.ndarray | None = None
    quantile_columns: int | None = None
    target: str | None = None
    label_names: tuple[str, ...] = ()
    edge_place: str = ""
    features_from: str = "degrees"


def build_graph(name: str, raw: RawGraph, options: ReadOptions) -> Graph:
    """Check the arrays and make a Graph, with a warning for each change."""
    warn_here = warn_at(raw.place)
    directed = options.directed
    stated = options.target or raw.target
    target = stated or "class"
    with located(raw.place):
        read = LABEL_FORMS[stated] if stated else partial(class_numbers, confirmed=False)
        labels, class_names = read(raw.labels, options.unlabelled, warn_here)
        nodes = len(labels)
        check_size(nodes, raw.edges.size // 2)
        if directed and raw.undirected:
            raise InputError("its edges have no direction. Remove directed: true.")
        arcs = _arcs(raw, nodes)
        edges, cleaned = simplify(arcs, nodes, bool(directed))
        features = degree_features(edges, nodes) if raw.features is None else _features(raw.features, nodes)
        texts = {name: _coded(values) for name, values in raw.attributes.items() if values.dtype == object}
        graph = Graph(
            name,
            compact(features),
            labels,
            edges.pairs,
            masks=_masks(raw.masks, nodes),
            metric=raw.metric if target == raw.target else "",
            ids=np.arange(nodes) if raw.ids is None else raw.ids,
            class_names=class_names or raw.label_names,
            cleaned=cleaned,
            attributes=raw.attributes | {name: codes for name, (_, codes) in texts.items()},
            attribute_names={name: names for name, (names, _) in texts.items()},
            target_kind=target,
            scaling="none" if raw.quantile_columns is None else "graphland",
            quantile_columns=raw.quantile_columns or 0,
        )
        held_out = held_out_parts(graph, [*options.splits, "fixed"])
    withheld = leaking(graph, arcs, held_out, options.keep)
    for leak in withheld:
        warn_here(why_withheld(leak))
    if arcs.values.keys() & withheld:
        kept = {name: array for name, array in arcs.values.items() if name not in withheld}
        arcs = Edges.of(arcs.pairs, True, kept)
        edges = simplify(arcs, nodes, bool(directed))[0]
    warn_at_edges = warn_at(raw.edge_place or raw.place)
    _warn_of_edges(cleaned, edges, warn_at_edges)
    if directed is None and not raw.undirected:
        _warn_of_direction(arcs, edges, graph, warn_at_edges)
    attributes = {name: array for name, array in graph.attributes.items() if name not in withheld}
    graph = replace(graph, attributes=attributes, withheld=withheld, gaps=raw.gaps).with_edges(edges)
    if raw.features is not None:
        return graph
    if raw.features_from in edges.attributes:
        return following_edges(replace(graph, features_from=raw.features_from))
    if matrices := [name for name, array in attributes.items() if array.ndim == 2]:
        warn_here(f"the features are a code of the degree. If they are in {some(matrices)}, call that x.")
    return replace(graph, features_from="degrees")


def warn_at(place: str) -> Warn:
    return lambda message: warn(f"{place}: {message}")


def with_gaps_noted(raw: RawGraph) -> RawGraph:
    """The graph with zero for each NaN in its features, and those places in `gaps`. Inductive runs fill them."""
    if raw.features is None:
        return raw
    features = raw.features.copy()
    values = features.data if sp.issparse(features) else features
    if not (missing := np.isnan(values)).any():
        return raw
    gaps = np.stack(features.tocoo().coords)[:, missing] if sp.issparse(features) else np.argwhere(missing).T
    values[missing] = 0
    return replace(raw, features=features, gaps=gaps.astype(np.int64))


def _coded(texts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct texts, and each node's position among them. That is NaN for a node that has none."""
    given = np.array([isinstance(text, str) and text != "" for text in texts])
    names, positions = np.unique(texts[given].astype(str), return_inverse=True)
    codes = np.full(len(texts), np.nan)
    codes[given] = positions
    return names.tolist(), codes


def _warn_of_edges(cleaned: dict[str, int], edges: Edges, warn_here: Warn) -> None:
    if cleaned["self_loops"]:
        warn_here(f"{cleaned['self_loops']:,} self-loops are removed. Models that want them add their own.")
    if cleaned["repeated"]:
        added = "" if edges.weights is None else ", and their weights added"
        warn_here(f"{cleaned['repeated']:,} repeated edges are merged{added}.")
    if edges.weights is not None and (negative := np.count_nonzero(edges.weights < 0)):
        warn_here(
            f"{negative:,} of the {len(edges):,} edges have negative weights, down to {edges.weights.min():g}. "
            "A model that normalises by weighted degree, as GCNConv does, can then give NaN. "
            "Unless yours is made for signed graphs, make them positive or leave the weights out."
        )


def _warn_of_direction(arcs: Edges, edges: Edges, graph: Graph, warn_here: Warn) -> None:
    choice = "Add directed: true to keep direction, or directed: false if there is none."
    if one_way := len(edges) - graph.cleaned["reversed"]:
        warn_here(
            f"the graph is made undirected: {one_way:,} of its {len(edges):,} edges are listed in one "
            f"direction only. {choice}"
        )
    elif arcs.values:
        given = simplify(arcs, graph.num_nodes, directed=True)[0]
        merged = edges.arcs().sorted()
        if not all(map(np.allclose, given.values.values(), merged.values.values())):
            change = "the values of an edge's two directions are merged"
            warn_here(f"the graph is made undirected, so {change}. {choice}")


def _arcs(raw: RawGraph, nodes: int) -> Edges:
    pairs = _edges(raw.edges, nodes)
    values = {}
    for name, array in raw.edge_values.items():
        if name == "edge_weight":
            array = array.ravel().astype(np.float32)
        values[name] = array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        if len(array) != pairs.shape[1]:
            raise InputError(f"{name} has {len(array):,} values for {pairs.shape[1]:,} edges.")
        if (bad := np.argwhere(~np.isfinite(array))).size:
            raise InputError(f"{name} of edge {bad[0, 0]} is {array[tuple(bad[0])]}. Fill it in.")
    arcs = Edges.of(pairs, True, values)
    return replace(arcs, weights=None) if np.all(arcs.weights == 1) else arcs


def _edges(edges: np.ndarray, nodes: int) -> np.ndarray:
    if not edges.size:
        return np.empty((2, 0), dtype=np.int64)
    if edges.ndim != 2 or len(edges) != 2:
        raise InputError(
            f"the edges must be pairs of node numbers, but have shape {edges.shape}. An edge_index has two rows."
        )
    if edges.dtype.kind not in "iu" and (edges.dtype.kind != "f" or (edges % 1 != 0).any()):
        raise InputError(f"the edges must be whole node numbers, but they are {edges.dtype}.")
    if (wrong := np.flatnonzero(((edges < 0) | (edges >= nodes)).any(axis=0))).size:
        raise InputError(
            f"edge {wrong[0]} joins {edges[0, wrong[0]]} and {edges[1, wrong[0]]}, "
            f"but the nodes are numbered 0 to {nodes - 1}."
        )
    return edges.astype(np.int64, copy=False)


def _features(features: Matrix, nodes: int) -> Matrix:
    if features.ndim == 1:
        features = features[:, None]
    if features.ndim != 2 or features.shape[0] != nodes or not features.shape[1]:
        raise InputError(f"the features have shape {features.shape}, but there are {nodes} labels.")
    if features.dtype.kind not in "biuf":
        raise InputError(f"the features must be numbers, but they are {features.dtype}.")
    check_size(feature_values=features.size)
    with np.errstate(over="ignore"):
        features = features.astype(np.float32, copy=False)
    if not np.isfinite(features.data if sp.issparse(features) else features).all():
        entries = sp.coo_array(features)
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        raise InputError(
            f"feature {entries.col[first]} of node {entries.row[first]} is {entries.data[first]}. "
            "Fill it in, or remove the feature."
        )
    return features


def _masks(masks: Sequence[np.ndarray | None], nodes: int) -> np.ndarray | None:
    if all(mask is None for mask in masks):
        return None
    rows = []
    for part, mask in zip(PARTS, masks, strict=True):
        if mask is None:
            raise InputError(f"the {part} mask is missing. Give all three masks, or none.")
        if mask.ndim not in (1, 2) or nodes not in mask.shape or not np.isin(mask, (0, 1)).all():
            raise InputError(f"the {part} mask must be true or false for each of the {nodes} nodes.")
        rows.append(np.atleast_2d(mask if mask.shape[-1] == nodes else mask.T).astype(bool))
    if len({len(row) for row in rows} - {1}) > 1:
        raise InputError("the train, val and test masks hold different numbers of splits.")
    stacked = np.stack(np.broadcast_arrays(*rows), axis=1)
    if (overlap := np.argwhere(stacked.sum(axis=1) > 1)).size:
        split, node = overlap[0]
        parts = " and ".join(compress(PARTS, stacked[split, :, node]))
        raise InputError(f"the masks overlap: in split {split}, node {node} is in {parts}.")
    return stacked
