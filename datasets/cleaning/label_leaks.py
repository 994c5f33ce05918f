"""Finding the attributes that give away labels, by what they reveal and never by their names.

The split is chosen later, so any labelled node may be held out. There are three tests: a column depends on
the class alone, the class follows from a column's value, or a linear classifier recovers it. They take class
numbers, so any target is cut into groups first. Each reads a bounded sample.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc

from nodebench.datasets.edges import Edges
from nodebench.datasets.graph import FeatureArray, Graph, dense
from nodebench.datasets.targets.classes import UNLABELLED

SAMPLE = 3000  # nodes
EDGE_SAMPLE = 2_000_000
MIN_GROUP = 5  # fewer nodes than this agree by chance
BY_CHANCE = 1e-3
DOMINANT = 0.8  # a class with this share of the nodes has many an honest flag to itself
# Shares of the labels that are recovered, beyond those that a guess gets right.
EXACT = 0.98
NOISY_COPY = 0.8
LINEAR = 0.9
OWN_CLASS_SHARE = 0.2  # of the variance that a node's features and neighbours leave unexplained
MISSING = -0.123  # stands for NaN, and is no class's code


def leaking(graph: Graph, arcs: Edges) -> tuple[str, ...]:
    """The names of what gives away labels, among the graph's attributes and those of its arcs as they were listed."""
    of_nodes = [name for name, array in graph.attributes.items() if _node_attribute_leaks(graph, array)]
    of_edges = [
        name for name, a in arcs.values.items() if _edge_attribute_leaks(graph.as_classes, arcs.pairs, a)
    ]
    return (*of_nodes, *of_edges)


def why_withheld(name: str) -> str:
    return (
        f'"{name}" gives away labels that may be held out, so no model gets it. A model can ask for '
        "the training labels as y. If it was not made from the labels, make it part of the features."
    )


def columns_set_by_class(values: FeatureArray, classes: np.ndarray) -> np.ndarray:
    """The columns that vary, but never within a class."""
    _, first, number, sizes = np.unique(classes, return_index=True, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(sizes[number] >= MIN_GROUP)
    if not len(rows) or 2 * len(rows) < len(classes):
        return rows[:0]
    varies = (values[rows] != values[np.full_like(rows, rows[0])]).sum(axis=0)
    varies_within_class = (values[rows] != values[first[number[rows]]]).sum(axis=0)
    return np.flatnonzero((varies > 0) & (varies_within_class == 0))


def copied_labels(graph: Graph, values: FeatureArray) -> np.ndarray:
    """The columns that are a label itself, of a target whose groups would blur that."""
    rows = sample(np.flatnonzero(graph.labelled))
    return graph.target.copies(values[rows], graph.labels[rows])


def sample(rows: np.ndarray, size: int = SAMPLE) -> np.ndarray:
    """At most `size` of the rows, in order, and the same ones each time."""
    return rows if len(rows) <= size else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def _node_attribute_leaks(graph: Graph, array: np.ndarray) -> bool:
    """Whether it leaks. An exact copy counts even in a graph that is too small for the statistical tests."""
    if copied_labels(graph, values := _as_matrix(array)).size:
        return True
    graph = graph.as_classes
    rows = sample(np.flatnonzero(graph.labels != UNLABELLED))
    classes, first, number = np.unique(graph.labels[rows], return_index=True, return_inverse=True)
    typical = values[rows[first]]
    is_set_by_class = len(rows) > len(classes) > 1 and (values[rows] == typical[number]).all()
    if is_set_by_class and len(set(map(tuple, typical))) == len(classes):
        return True
    return _NodeAttribute(graph, values, np.ones(graph.num_nodes, dtype=bool)).leaks()


def _edge_attribute_leaks(graph: Graph, pairs: np.ndarray, array: np.ndarray) -> bool:
    """Whether it depends on the two ends' classes alone, or leaks as an attribute of either end."""
    if not len(array):
        return False
    values = _as_matrix(array)
    edges = np.random.default_rng(0).choice(len(array), min(len(array), EDGE_SAMPLE), replace=False)
    sources, targets = pairs[:, edges]
    known = sample(
        np.flatnonzero((graph.labels[sources] != UNLABELLED) & (graph.labels[targets] != UNLABELLED))
    )
    class_pairs = graph.labels[sources[known]] * graph.num_classes + graph.labels[targets[known]]
    if columns_set_by_class(values[edges[known]], class_pairs).size:
        return True
    for ends in (sources, targets, np.minimum(sources, targets), np.maximum(sources, targets)):
        edge_of = np.full(graph.num_nodes, -1)
        edge_of[ends] = edges  # one edge for each node, or an honest value such as its degree would repeat
        if _NodeAttribute(graph, values[edge_of], edge_of >= 0).leaks():
            return True
    return False


def _as_matrix(array: np.ndarray) -> np.ndarray:
    matrix = array.reshape(len(array), -1)
    return matrix if np.isfinite(matrix).all() else np.where(np.isfinite(matrix), matrix, MISSING)


@dataclass(frozen=True)
class _NodeAttribute:
    """A (nodes, columns) matrix, whose rows count only where `present` is true."""

    graph: Graph
    values: np.ndarray
    present: np.ndarray

    def leaks(self) -> bool:
        labelled = self.present & (self.graph.labels != UNLABELLED)
        parts = [labelled]
        if self.graph.masks is not None:
            parts += [labelled & held_out for held_out in self.graph.masks[0, 1:]]
        return any(self._leaks_on(np.flatnonzero(part)) for part in parts if part.any() and self.values.size)

    def _leaks_on(self, nodes: np.ndarray) -> bool:
        labels = self.graph.labels
        width = self.values.shape[1]
        rows = sample(nodes)
        if columns_set_by_class(self.values[rows], labels[rows]).size:
            return True
        sizes = np.bincount(labels[nodes])
        row_codes = np.einsum("ij,j->i", self.values, np.random.default_rng(0).random(width))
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
    # Among many columns, as of words, a rare one follows the class with no help from the labels.
    if len(column) < min(0.5, width / 1000) * min(sizes[np.unique(guesses)].sum(), SAMPLE):
        return False
    is_significant = bdtrc(hits - 1, trials, chance) < BY_CHANCE / width
    return is_significant and hits / trials - chance >= needed * (1 - chance)
