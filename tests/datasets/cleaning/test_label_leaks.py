"""An attribute is withheld by what it reveals of the labels."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp

from nodebench.datasets import load


class Example:
    """Communities that follow the classes, and features that tell something of them."""

    def __init__(self, classes=3, nodes=600, homophily=0.7, signal=1.0, is_sorted=False):
        self.rng = rng = np.random.default_rng(0)
        self.n = nodes
        self.y = (
            np.sort(rng.integers(classes, size=nodes)) if is_sorted else rng.integers(classes, size=nodes)
        )
        self.one_hot = np.eye(classes)[self.y]
        self.x = signal * self.one_hot @ rng.normal(size=(classes, 8)) / 2 + self.noise(8)
        pairs = rng.integers(nodes, size=(2, 40 * nodes))
        odds = np.where(self.y[pairs[0]] == self.y[pairs[1]], homophily * (classes - 1), 1 - homophily)
        pairs = pairs[:, rng.choice(len(odds), 5 * nodes, replace=False, p=odds / odds.sum())]
        self.u, self.v = pairs[:, pairs[0] != pairs[1]]
        links = sp.coo_array((np.ones(len(self.u)), (self.u, self.v)), (nodes, nodes))
        self.a = (links + links.T + sp.eye_array(nodes)).sign().toarray()
        self.degree = self.a.sum(axis=1)
        self.norm = self.a / np.sqrt(np.outer(self.degree, self.degree))
        self.test = rng.random(nodes) < 0.2

    def noise(self, *columns):
        return self.rng.normal(size=(self.n, *columns))

    def load(self, **arrays):
        np.savez("g.npz", **{"x": self.x, "y": self.y, "edge_index": [self.u, self.v]} | arrays)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            graph = load("g.npz", directed=False)
        return graph, "\n".join(str(warning.message) for warning in caught)


GRAPHS = {
    "usual": Example(),
    "two classes": Example(classes=2, homophily=0.4),
    "easy and sorted": Example(classes=5, homophily=0.9, signal=3, is_sorted=True),
}
LEAKS = {
    "copy": lambda g: g.y + 1,
    "renumbered": lambda g: np.array([70, -3, 0.5, 9, 1e6])[g.y],
    "coarser": lambda g: g.y % 2,
    "finer": lambda g: 4 * g.y + g.rng.integers(4, size=g.n),
    "y_test among -1": lambda g: np.where(g.test, g.y, -1),
    "y_test among 0": lambda g: g.y * g.test,
    "y_test among NaN": lambda g: np.where(g.test, g.y, np.nan),
    "one-hot y_test": lambda g: g.one_hot * g.test[:, None],
    "noisy y_test": lambda g: (g.one_hot + 0.05 * g.noise(1)) * g.test[:, None],
    "a tenth flipped": lambda g: np.where(g.rng.random(g.n) < 0.1, g.rng.permutation(g.y), g.y),
    "smoothed": lambda g: 0.9 * g.one_hot + 0.03,
    "noisy one-hot": lambda g: g.one_hot + 0.15 * g.rng.normal(size=g.one_hot.shape),
    "noisy number": lambda g: g.y + 0.1 * g.noise(),
    "noisy embedding": lambda g: g.rng.normal(size=(5, 16))[g.y] + 0.2 * g.noise(16),
    "diffused": lambda g: g.one_hot + 0.5 * g.norm @ g.one_hot,
    "one column of many": lambda g: np.c_[g.noise(20), g.y, g.noise(3)],
    "y_test among many": lambda g: np.c_[g.noise(20), g.one_hot * g.test[:, None]],
    "noisy among many": lambda g: np.c_[g.noise(100), g.y + 0.05 * g.noise()],
    "mask of a class": lambda g: g.y == 1,
    "mask of a class's test nodes": lambda g: (g.y == 1) & g.test,
    "edge: source": lambda g: g.y[g.u].astype(float),
    "edge: target's y_test": lambda g: np.where(g.test, g.y, -1)[g.v],
    "edge: noisy source": lambda g: (g.y + 0.05 * g.noise())[g.u],
    "edge: same class": lambda g: g.y[g.u] == g.y[g.v],
    "edge: sum": lambda g: np.c_[g.rng.random(len(g.u)), g.y[g.u] + g.y[g.v]],
}
HONEST = {
    "ids": lambda g: np.arange(g.n),
    "scaled ids": lambda g: np.arange(g.n) / g.n,
    "year": lambda g: 2000 + g.rng.integers(12, size=g.n) + g.y,
    "degree": lambda g: g.degree,
    "a mask": lambda g: g.test,
    "constant": lambda g: np.ones(g.n),
    "gaps": lambda g: np.where(g.test, np.nan, g.noise()),
    "eigenvectors": lambda g: np.linalg.eigh(g.norm)[1][:, -8:],
    "features": lambda g: g.x,
    "propagated": lambda g: g.norm @ g.x,
    "propagated twice": lambda g: g.norm @ g.norm @ g.x,
    "pagerank": lambda g: np.linalg.solve(np.eye(g.n) - 0.9 * g.norm, g.x),
    "words": lambda g: g.rng.random((g.n, 500)) < 0.2 * g.rng.random((5, 500))[g.y] ** 8,
    "edge: source's id": lambda g: g.u,
    "edge: norm": lambda g: 1 / g.degree[g.u],
    "edge: ends' features": lambda g: np.c_[g.x[g.u], g.x[g.v]],
    "edge: similarity": lambda g: (g.x[g.u] * g.x[g.v]).sum(axis=1),
    "edge: type": lambda g: g.rng.integers(3, size=len(g.u)),
}


@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize("leak", LEAKS)
def test_what_gives_away_labels_is_withheld(kind, leak):
    example = GRAPHS[kind]
    example.rng = np.random.default_rng(1)
    graph, said = example.load(extra=LEAKS[leak](example))
    assert '"extra" gives away labels' in said
    assert graph.digest == example.load()[0].digest


@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize("honest", HONEST)
def test_an_honest_attribute_stays(kind, honest):
    example = GRAPHS[kind]
    example.rng = np.random.default_rng(1)
    graph, said = example.load(extra=HONEST[honest](example))
    assert "extra" in graph.attributes | graph.edge_attributes and "gives away" not in said


def test_weights_that_tell_whether_two_nodes_share_a_class_are_withheld():
    g = GRAPHS["usual"]
    graph, said = g.load(edge_weight=np.where(g.y[g.u] == g.y[g.v], 1, 0.1))
    assert graph.edge_weights is None and '"edge_weight" gives away' in said


def test_a_copy_that_is_true_only_on_the_test_nodes_is_withheld():
    g = GRAPHS["usual"]
    val = ~g.test & (np.arange(g.n) % 5 == 0)
    extra = np.where(g.test, g.y, np.roll(g.y, 1))
    assert not g.load(extra=extra, train_mask=~g.test & ~val, val_mask=val, test_mask=g.test)[0].attributes


def test_a_copy_is_withheld_in_the_smallest_graph():
    graph, _ = GRAPHS["usual"].load(x=np.eye(4), y=[0, 1, 1, 0], edge_index=[[0], [1]], orig=[0, 1, 1, 0])
    assert not graph.attributes


def test_features_that_are_smoothed_until_they_tell_every_class_stay():
    nodes = np.arange(90)
    smooth = x = 2 * np.eye(3)[nodes % 3] + 0.3 * np.random.default_rng(0).normal(size=(90, 3))
    for _ in range(5):
        smooth = (smooth + np.roll(smooth, 3, axis=0) + np.roll(smooth, -3, axis=0)) / 3
    graph, _ = GRAPHS["usual"].load(x=x, y=nodes % 3, edge_index=[nodes, np.roll(nodes, 3)], smooth=smooth)
    assert (smooth.argmax(axis=1) == graph.labels).all() and "smooth" in graph.attributes


def test_a_few_labels_are_found_among_many_nodes():
    y = np.random.default_rng(0).integers(3, size=50_000)
    few = np.where(np.arange(len(y)) % 1000 == 0, y, -1)
    assert not GRAPHS["usual"].load(x=np.ones(len(y)), y=y, few=few)[0].attributes


def test_what_was_withheld_is_named_and_can_be_kept():
    g = GRAPHS["usual"]
    arrays = {"copy": g.y + 1, "edge_weight": np.where(g.y[g.u] == g.y[g.v], 1, 0.1)}
    graph, said = g.load(**arrays)
    assert (
        graph.withheld == ("copy", "edge_weight") and "keep: [copy]" in said and "keep: [edge_weight]" in said
    )
    graph = load("g.npz", directed=False, keep=["copy", "edge_weight"])
    assert (list(graph.attributes), graph.edge_weights is None, graph.withheld) == (["copy"], False, ())


def test_weights_that_a_threshold_turns_into_that_are_withheld_too():
    g = GRAPHS["usual"]
    noise, is_within = g.rng.random(len(g.u)), g.y[g.u] == g.y[g.v]
    assert g.load(edge_weight=noise + 1.1 * is_within)[0].withheld == ("edge_weight",)
    assert not g.load(edge_weight=noise + 0.5 * is_within)[0].withheld
