"""Finding the attributes that give away labels, by what they reveal and never by their names.

Any labelled node may be held out, so they are looked at together, and then each held-out part by itself. Beside
exact copies there are two statistical tests: the class follows from a column's value, or a linear classifier
recovers it. Those take class numbers, so any target is cut into groups first. Each reads a bounded sample.
"""

import warnings
from collections.abc import Collection

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc

from nodebench.datasets.edges import Edges
from nodebench.datasets.graph import Graph, dense

from .label_copies import BY_CHANCE, MIN_GROUP, SAMPLE, copied_columns, sample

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


def leaking(graph: Graph, arcs: Edges, held_out: list[np.ndarray], keep: Collection[str]) -> tuple[str, ...]:
    """The names of what gives away labels, among the graph's attributes and those of its arcs as they were listed."""
    parts = [graph.labelled, *held_out]
    found = []
    for name, array in (graph.attributes | arcs.values).items():
        if name in keep or not array.size:
            continue
        values = array.reshape(len(array), -1)
        if not np.isfinite(values).all():
            values = np.where(np.isfinite(values), values, MISSING)
        if name in arcs.values:
            leaks = _edge_values_leak(graph, arcs.pairs, values, parts)
        else:  # a plain copy counts even in a graph that is too small for the tests
            leaks = np.array_equal(array, graph.labels) or _node_values_leak(graph, values, parts)
        if leaks:
            found.append(name)
    return tuple(found)


def why_withheld(name: str) -> str:
    return (
        f'"{name}" gives away labels that may be held out, so no model gets it. A model can ask for the training '
        f"labels as y. If it was not made from the labels, add keep: [{name}] to the dataset's entry."
    )


def _edge_values_leak(graph: Graph, pairs: np.ndarray, values: np.ndarray, parts: list[np.ndarray]) -> bool:
    """Whether they depend on the two ends' labels alone, or leak as an attribute of either end."""
    edges = np.random.default_rng(0).choice(len(values), min(len(values), EDGE_SAMPLE), replace=False)
    ends = pairs[:, edges]
    known = sample(np.flatnonzero(graph.labelled[ends].all(axis=0)), 10 * SAMPLE)
    touching = [held(part[ends[:, known]], axis=0) for part in parts for held in (np.all, np.any)]
    a, b = graph.labels[ends[:, known]]
    if a.ndim == 1:
        of_both = a * graph.num_classes + b
        if _separates(values[edges[known]], a == b):
            return True
    else:
        of_both = np.column_stack([np.abs(a - b), np.nansum((a - b) ** 2, axis=1), np.nansum(a * b, axis=1)])
        if (likeness := graph.target.likeness(graph.labels, ends[:, known])) is not None:
            of_both = np.column_stack([of_both, likeness])
    if len(known) and copied_columns(values[edges[known]], of_both, touching[0], touching[1:], CLOSE):
        return True
    for end in (*ends, ends.min(axis=0), ends.max(axis=0)):
        edge_of = np.full(graph.num_nodes, -1)
        edge_of[end] = edges  # one edge for each node, or an honest value such as its degree would repeat
        if _node_values_leak(graph, values[edge_of], [part & (edge_of >= 0) for part in parts]):
            return True
    return False


def _separates(values: np.ndarray, is_within: np.ndarray) -> bool:
    """Whether a threshold on some column tells all the edges within a class from all those between classes."""
    within, between = values[is_within], values[~is_within]
    if min(len(within), len(between)) < 4 * MIN_GROUP:
        return False
    is_apart = (within.min(axis=0) > between.max(axis=0)) | (within.max(axis=0) < between.min(axis=0))
    return bool(is_apart.any())


def _node_values_leak(graph: Graph, values: np.ndarray, parts: list[np.ndarray]) -> bool:
    """Whether a (nodes, columns) matrix leaks on one of the parts. The first has all the nodes that count."""
    classes, width = graph.as_classes, values.shape[1]
    row_codes = np.einsum("ij,j->i", values, np.random.default_rng(0).random(width))
    for nodes in filter(len, map(np.flatnonzero, parts[:STATISTICAL_PARTS])):
        rows, sizes = sample(nodes), np.bincount(classes.labels[nodes])
        for column in (row_codes, *values.T) if width > 1 else (row_codes,):
            for chosen in _all_and_filled(column, nodes, rows):
                if _class_follows(column[chosen], classes.labels[chosen], sizes, width):
                    return True
        for chosen in _all_and_filled(row_codes, nodes, rows):
            if _classifier_recovers(classes, values, chosen):
                return True
    rows = sample(np.flatnonzero(parts[0]))
    for label in graph.labels[rows].T if graph.labels.ndim == 2 else ():
        # Equal to a node's own number far more often than to another's.
        columns, label = values[rows].astype(np.float32).T, label.astype(np.float32)
        own, other = columns == label, columns == np.roll(label, 1)
        if (own.sum(axis=1) > 10 * (1 + other.sum(axis=1))).any():
            return True
    filled = parts[0] & (row_codes != np.median(row_codes))  # they may be too few to be sampled
    has, share = (graph.labels[filled] == 1).all(axis=0), (graph.labels[graph.labelled] == 1).mean(axis=0)
    if np.any(has & (share <= DOMINANT) & (share ** filled.sum() < BY_CHANCE / share.size)):
        return True  # it marks some of the nodes that have one of several labels
    return bool(copied_columns(values, graph.labels, parts[0], [*parts, filled], CLOSE))


def _classifier_recovers(graph: Graph, matrix: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a linear classifier finds the classes in it, and not because the graph shows them anyway."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.feature_selection import SelectKBest
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    labels = graph.labels
    rows = rows[np.bincount(labels[rows])[labels[rows]] >= MIN_GROUP]
    classes = labels[rows]
    values = matrix[rows].astype(float)
    columns = np.flatnonzero(~_are_ids(values, graph.num_nodes) & (values != values[:1]).any(axis=0))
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
    scores = matrix[:, columns[few.get_support()]] @ (classifier.coef_ / model[1].scale_).T
    return _own_class_share(graph, scores, rows) > OWN_CLASS_SHARE


def _own_class_share(graph: Graph, scores: np.ndarray, rows: np.ndarray) -> float:
    """How much a node's class tells of its scores, once its features and its neighbours are known.

    It is near zero for what was computed from those, such as propagated features or a positional encoding.
    """
    from sklearn.feature_selection import f_classif
    from sklearn.preprocessing import normalize

    classes = graph.labels[rows]
    with warnings.catch_warnings(action="ignore"):  # of constant columns
        telling = np.argsort(-np.nan_to_num(f_classif(graph.features[rows], classes)[0]))
    x = dense(graph.features[:, telling[: min(64, len(rows) // 20)]])
    links = Edges(graph.edges).matrix(graph.num_nodes).sign()
    known = [np.ones((len(rows), 1)), x[rows]]
    for hops in (links, links + sp.eye_array(graph.num_nodes)):
        mean = normalize(hops, "l1")
        known += [mean[rows] @ x, mean[rows] @ (mean @ x)]
    known.append(normalize(links[rows], "l1") @ scores)

    def unexplained(blocks: list[np.ndarray]) -> float:
        inputs = np.hstack(blocks, dtype=float)
        weights, _, rank, _ = np.linalg.lstsq(inputs, scores[rows])
        return np.square(scores[rows] - inputs @ weights).sum() / max(1, len(rows) - rank)

    own_class = classes[:, None] == np.unique(classes)
    without_class = unexplained(known)
    if without_class < unexplained([own_class]) / 2:
        return 0  # the graph explains the scores better than the class does
    return 1 - unexplained([*known, own_class]) / max(without_class, 1e-30)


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
    class_size = min(sizes[np.unique(guesses)].sum(), SAMPLE)
    if len(column) < min(0.5, width / 1000) * class_size:
        return False
    is_significant = bdtrc(hits - 1, trials, chance) < BY_CHANCE / width
    return is_significant and hits / trials - chance >= needed * (1 - chance)
