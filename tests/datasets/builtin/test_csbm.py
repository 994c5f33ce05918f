import math

import pytest

from nodebench.datasets import load
from nodebench.datasets.statistics import homophily


@pytest.mark.parametrize(
    ("phi", "expected"), [(-1, 0.039), (-0.5, 0.174), (0, 0.5), (0.25, 0.676), (1, 0.961)]
)
def test_csbm_has_its_expected_homophily_and_degree(phi, expected):
    graph = load("csbm", phi=phi, nodes=40_000, features=2)
    assert homophily(graph)[1] == pytest.approx(expected, abs=0.006)
    assert 2 * graph.num_edges / graph.num_nodes == pytest.approx(5, rel=0.015)


def test_csbm_features_have_the_papers_signal_and_noise():
    n, f = 2000, 800
    graph = load("csbm", phi=0, nodes=n, features=f)
    signed_mean = (graph.features * (2 * graph.labels - 1)[:, None]).mean(axis=0)
    assert n * (signed_mean**2).sum() == pytest.approx(math.sqrt(n / f * 4.25) + 1, rel=0.15)  # μ, plus noise
    assert graph.features.var() * f == pytest.approx(1, rel=0.01)


def test_csbm_depends_on_its_own_seed_alone():
    digests = [load("csbm", nodes=50, features=3, graph_seed=seed).digest for seed in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]
