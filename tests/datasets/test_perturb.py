import numpy as np
import pytest
from helpers import small_graph

from nodebench.datasets import load
from nodebench.datasets.edges import Edges
from nodebench.datasets.perturb import Perturbation


def test_perturbations_have_their_rates():
    graph = load("csbm", nodes=2000, features=1, degree=20)
    before = set(map(tuple, graph.edges.T))
    kept, fewer, corrupted = (
        set(map(tuple, Perturbation(*args).apply(graph, 0).pairs.T))
        for args in [("drop", 0.25), ("drop", 0.5), ("corrupt", 0.1)]
    )
    assert fewer < kept < before and len(kept) / len(before) == pytest.approx(0.75, abs=0.01)
    assert len(corrupted - before) == pytest.approx(0.1 * 2000**2 / 4, rel=0.03)
    assert len(before - corrupted) / len(before) == pytest.approx(0.05, abs=0.006)
    assert Perturbation("drop", 1).apply(graph, 0).pairs.size == 0


def test_perturbations_keep_direction_weights_and_attributes_with_their_edges():
    pairs = np.stack(np.nonzero(np.random.default_rng(0).random((60, 60)) * (1 - np.eye(60)) > 0.9))
    codes = (60 * pairs[0] + pairs[1]).astype(np.float32)
    graph = small_graph(nodes=60).with_edges(Edges(pairs, True, codes, {"edge_attr": codes[:, None]}))
    for kind in ("drop", "corrupt"):
        edges = Perturbation(kind, 0.3).apply(graph, 0)
        old = np.isin(now := 60 * edges.pairs[0] + edges.pairs[1], codes)
        assert edges.directed and 0 < old.sum() < len(codes) and (np.diff(now) > 0).all()
        assert (edges.weights[old] == now[old]).all() and (
            edges.attributes["edge_attr"][:, 0] == now * old
        ).all()
    added = edges.pairs[:, ~old]
    assert (added[0] > added[1]).mean() == pytest.approx(0.5, abs=0.1) and len(set(edges.weights[~old])) == 1


def test_flipped_labels_are_that_share_and_always_wrong():
    graph, nodes = small_graph(nodes=300), np.arange(100, 300)
    few, many = (Perturbation("flip-labels", rate).training_labels(graph, nodes, 0) for rate in (0.1, 0.4))
    wrong = few != graph.labels[nodes]
    assert (wrong.sum(), (many != graph.labels[nodes]).sum()) == (20, 80) and (few == many)[wrong].all()
    assert (graph.labels == np.arange(300) % 3).all()


@pytest.mark.parametrize("sparse", [True, False])
def test_masking_zeroes_that_share_of_the_values(sparse):
    graph = small_graph(sparse, nodes=1000)
    masked = Perturbation("mask-features", 0.3).changed(graph, 0)
    before, after = (each.to_pyg().x for each in (graph, masked))
    assert after.count_nonzero() / before.count_nonzero() == pytest.approx(0.7, abs=0.03)
    assert ((after == before) | (after == 0)).all()
