"""Finding the attributes that give away labels, by what they reveal and never by their names.

Any labelled node may be held out, so they are looked at together, and then each held-out part by itself. Beside
exact copies there are two statistical tests: the class follows from a column's value, or a linear classifier
recovers it. Those take class numbers, so any target is cut into groups first. Each reads a bounded sample.
"""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc

from nodebench.datasets.edges import Edges
from nodebench.datasets.graph import Graph, dense

from .label_copies import BY_CHANCE, MIN_GROUP, SAMPLE, columns_set_by_class, copied_columns, sample

EDGE_SAMPLE = 2_000_000
CLOSE = 0.98  # the correlation of a noisy copy of a number
STATISTICAL_PARTS = 5  # the others get only the exact test, which is far quicker
DOMINANT = 0.8  # a class with this share of the nodes has many an honest flag to itself
# Shares of the labels that are recovered, beyond those that a guess gets right.
EXACT = 0.98
NOISY_COPY = 0.8
LINEAR = 0.9
OWN_CLASS_SHARE = 0.2  # of the variance that a node's features and neighbours leave unexplained
MISSING = -0.123  # stands for NaN, and is no class's code


def leaking(
    graph: Graph, arcs: Edges, held_out: Sequence[np.ndarray], keep: Collection[str]
) -> tuple[str, ...]:
    """The names of what gives away labels, among the graph's attributes and those of its arcs as they were listed."""
    parts = [graph.labelled, *held_out]
    of_nodes = [
        name
        for name, array in graph.attributes.items()
        if name not in keep and array.size and _node_attribute_leaks(graph, _as_matrix(array), parts)
    ]
    of_edges = [
        name
        for name, array in arcs.values.items()
        if name not in keep
        and array.size
        and _edge_attribute_leaks(graph, arcs.pairs, _as_matrix(array), parts)
    ]
    return (*of_nodes, *of_edges)


def why_withheld(name: str) -> str:
    return (
        f'"{name}" gives away labels that may be held out, so no model gets it. A model can ask for the training '
        f"labels as y. If it was not made from the labels, add keep: [{name}] to the dataset's entry."
    )


def _node_attribute_leaks(graph: Graph, values: np.ndarray, parts: list[np.ndarray]) -> bool:
    """Whether it leaks. An exact copy counts even in a graph that is too small for the other tests."""
    rows = sample(np.flatnonzero(graph.labelled))
    classes = graph.as_classes.labels[rows]
    count = len(np.unique(classes))
    distinct = {len(np.unique(each, axis=0)) for each in (values[rows], np.c_[classes, values[rows]])}
    if len(rows) > count > 1 and distinct == {count}:
        return True
    return _leaks(graph, values, np.ones(graph.num_nodes, dtype=bool), parts)


def _edge_attribute_leaks(
    graph: Graph, pairs: np.ndarray, values: np.ndarray, parts: list[np.ndarray]
) -> bool:
    """Whether it depends on the two ends' labels alone, or leaks as an attribute of either end."""
    edges = np.random.default_rng(0).choice(len(values), min(len(values), EDGE_SAMPLE), replace=False)
    ends = pairs[:, edges]
    labelled = graph.labelled[ends].all(axis=0)
    for number, part in enumerate(parts):
        for touching in (part[ends].all(axis=0), part[ends].any(axis=0))[: 2 if number else 1]:
            inside, others = (sample(np.flatnonzero(labelled & side)) for side in (touching, ~touching))
            rows = np.r_[inside, others]
            if len(inside) and _follows_ends(graph, ends[:, rows], values[edges[rows]], len(inside)):
                return True
    for end in (*ends, ends.min(axis=0), ends.max(axis=0)):
        edge_of = np.full(graph.num_nodes, -1)
        edge_of[end] = edges  # one edge for each node, or an honest value such as its degree would repeat
        if _leaks(graph, values[edge_of], edge_of >= 0, parts):
            return True
    return False


def _follows_ends(graph: Graph, ends: np.ndarray, values: np.ndarray, inside: int) -> bool:
    """Whether the first `inside` of these edges have values that are made from the labels of both of their ends."""
    classes = graph.as_classes
    forms = [classes.labels[ends[0]] * classes.num_classes + classes.labels[ends[1]]]
    if inside == len(values) and columns_set_by_class(values, forms[0]).size:
        return True
    if graph.labels.ndim == 2:
        a, b = graph.labels[ends]
        each = np.hstack([np.abs(a - b), a - b, a + b, a * b])
        likeness = graph.target.likeness(graph.labels, ends)
        totals = [np.nansum(form, axis=1) for form in (np.abs(a - b), (a - b) ** 2, a * b)]
        forms.append(np.column_stack([each, *totals, *([] if likeness is None else [likeness])]))
    rows = np.arange(len(values))
    return any(copied_columns(values, form, rows >= 0, [rows < inside], CLOSE) for form in forms)


def _leaks(graph: Graph, values: np.ndarray, present: np.ndarray, parts: list[np.ndarray]) -> bool:
    """Whether a (nodes, columns) matrix leaks, of which only the rows that are `present` count."""
    parts = [part & present for part in parts]
    if not parts[0].any():
        return False
    attribute = _NodeAttribute(graph.as_classes, values, present)
    rows = sample(np.flatnonzero(parts[0]))
    codes, counts = np.unique(attribute.row_codes[rows], return_counts=True)
    filled = parts[0] & (attribute.row_codes != codes[counts.argmax()])  # they may be too few to be sampled
    return bool(
        columns_set_by_class(values[rows], graph.as_classes.labels[rows]).size
        or copied_columns(values, graph.labels, parts[0], [*parts, filled], CLOSE)
        or (graph.labels.ndim == 2 and _flags_a_label(values[rows], graph.labels[rows]))
        or any(attribute.leaks_on(np.flatnonzero(part)) for part in parts[:STATISTICAL_PARTS] if part.any())
    )


def _flags_a_label(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether some column is positive only for nodes that have one label, as a `y_test` among zeros is."""
    flags = (values > 0).T.astype(float)
    hits, misses = flags @ (labels == 1), flags @ (np.nan_to_num(labels, nan=1) != 1)
    having = (labels == 1).sum(axis=0)
    share = having / (~np.isnan(labels)).sum(axis=0).clip(min=1)
    is_significant = share**hits < BY_CHANCE / hits.size
    return bool(
        (
            (misses == 0) & is_significant & ~_is_rare(hits, having, values.shape[1]) & (share <= DOMINANT)
        ).any()
    )


def _is_rare(count: Any, class_size: Any, width: int) -> Any:
    """Among many columns, as of words, one that is filled this seldom follows a class with no help from the labels."""
    return count < min(0.5, width / 1000) * class_size


def _as_matrix(array: np.ndarray) -> np.ndarray:
    matrix = array.reshape(len(array), -1)
    return matrix if np.isfinite(matrix).all() else np.where(np.isfinite(matrix), matrix, MISSING)


@dataclass(frozen=True)
class _NodeAttribute:
    """A (nodes, columns) matrix, whose rows count only where `present` is true."""

    graph: Graph
    values: np.ndarray
    present: np.ndarray

    @cached_property
    def row_codes(self) -> np.ndarray:
        """A number for each row, which is equal for equal rows."""
        return np.einsum("ij,j->i", self.values, np.random.default_rng(0).random(self.values.shape[1]))

    def leaks_on(self, nodes: np.ndarray) -> bool:
        labels, row_codes = self.graph.labels, self.row_codes
        width = self.values.shape[1]
        rows = sample(nodes)
        sizes = np.bincount(labels[nodes])
        for column in (row_codes, *self.values.T) if width > 1 else (row_codes,):
            for chosen in _all_and_filled(column, nodes, rows):
                if _class_follows(column[chosen], labels[chosen], sizes, width):
                    return True
        return any(map(self._classifier_recovers, _all_and_filled(row_codes, nodes, rows)))

    def _classifier_recovers(self, rows: np.ndarray) -> bool:
        """Whether a linear classifier finds the classes in it, and not because the graph shows them anyway."""
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        from sklearn.feature_selection import SelectKBest
        from sklearn.model_selection import cross_val_predict
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        labels = self.graph.labels
        rows = rows[np.bincount(labels[rows])[labels[rows]] >= MIN_GROUP]
        classes = labels[rows]
        values = self.values[rows].astype(float)
        columns = np.flatnonzero(~_are_ids(values, self.graph.num_nodes) & (values != values[:1]).any(axis=0))
        if len(rows) < 4 * MIN_GROUP or len(np.unique(classes)) < 2 or not len(columns):
            return False
        # Labels show in a few columns, whereas honest evidence is spread over many.
        few = SelectKBest(k=min(2 * len(np.unique(classes)), len(columns)))
        classifier = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-4)
        model = make_pipeline(few, StandardScaler(), classifier)
        with warnings.catch_warnings(action="ignore"):  # of constant columns
            predicted = cross_val_predict(model, values[:, columns], classes, cv=3)
            if np.sum(predicted != classes) > (1 - LINEAR) * (len(rows) - np.bincount(classes).max()):
                return False
            model.fit(values[:, columns], classes)
        scores = self.values[:, columns[few.get_support()]] @ (classifier.coef_ / model[1].scale_).T
        return self._own_class_share(scores, rows) > OWN_CLASS_SHARE

    def _own_class_share(self, scores: np.ndarray, rows: np.ndarray) -> float:
        """How much a node's class tells of its scores, once its features and its neighbours are known.

        It is near zero for what was computed from those, such as propagated features or a positional encoding.
        """
        from sklearn.feature_selection import f_classif

        graph = self.graph
        classes = graph.labels[rows]
        with warnings.catch_warnings(action="ignore"):  # of constant columns
            telling = np.argsort(-np.nan_to_num(f_classif(graph.features[rows], classes)[0]))
        x = dense(graph.features[:, telling[: min(64, len(rows) // 20)]])
        links = Edges(graph.edges).matrix(graph.num_nodes).sign()
        known = [np.ones((len(rows), 1)), x[rows]]
        for hops in (links, links + sp.eye_array(graph.num_nodes)):
            mean = _row_means(hops)
            known += [mean[rows] @ x, mean[rows] @ (mean @ x)]
        known.append(_row_means(links[rows] * self.present) @ scores)

        def unexplained(blocks: list[np.ndarray]) -> float:
            inputs = np.hstack(blocks, dtype=float)
            weights, _, rank, _ = np.linalg.lstsq(inputs, scores[rows])
            return np.square(scores[rows] - inputs @ weights).sum() / max(1, len(rows) - rank)

        own_class = classes[:, None] == np.unique(classes)
        without_class = unexplained(known)
        if without_class < unexplained([own_class]) / 2:
            return 0  # the graph explains the scores better than the class does
        return 1 - unexplained([*known, own_class]) / max(without_class, 1e-30)


def _row_means(matrix: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(sp.diags_array(1 / np.maximum(matrix.sum(axis=1), 1)) @ matrix)


def _are_ids(values: np.ndarray, nodes: int) -> np.ndarray:
    """Which columns only number the nodes. They would predict the classes of nodes that are sorted by class."""
    steps = np.diff(np.sort(values, axis=0), axis=0)
    is_numbering = (steps >= 1).all(axis=0) & (steps.sum(axis=0) < 2 * nodes)
    return is_numbering | (np.diff(values, axis=0) >= 0).all(axis=0)


def _all_and_filled(column: np.ndarray, nodes: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """The sample `rows`; and one of the `nodes` without the commonest value, which may stand for "not given"."""
    values, counts = np.unique(column[rows], return_counts=True)
    if 20 * counts.max() < len(rows):
        return [rows]
    filled = nodes[(column != values[counts.argmax()])[nodes]]
    return [rows, sample(filled)] if len(filled) else [rows]


def _class_follows(column: np.ndarray, classes: np.ndarray, sizes: np.ndarray, width: int) -> bool:
    """Whether nodes with the same value have the same class. `sizes` are the classes' among all the nodes."""
    values, group = np.unique(column, return_inverse=True)
    num_classes = int(np.count_nonzero(sizes))
    trials = len(column) - len(values)  # each value's first node only shows which class it stands for
    if not trials or len(values) > max(num_classes + 1, len(column) / MIN_GROUP):
        return False
    counts = sp.coo_array((np.ones(len(group), int), (group, classes))).toarray()
    guesses = counts.argmax(axis=1)
    hits = counts.max(axis=1).sum() - len(values)
    chance = np.average(sizes[guesses] / sizes.sum(), weights=counts.sum(axis=1) - 1)
    needed = NOISY_COPY if 1 < len(values) == num_classes == len(set(guesses)) else EXACT
    if len(set(guesses)) == 1 and chance > DOMINANT:
        return False
    if _is_rare(len(column), min(sizes[np.unique(guesses)].sum(), SAMPLE), width):
        return False
    is_significant = bdtrc(hits - 1, trials, chance) < BY_CHANCE / width
    return is_significant and hits / trials - chance >= needed * (1 - chance)
