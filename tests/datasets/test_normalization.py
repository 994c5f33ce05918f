import numpy as np
import scipy.sparse as sp
from helpers import small_graph

from nodebench.datasets.features import normalized
from nodebench.datasets.graph import make_graph


def test_only_bags_of_words_are_normalised_unasked():
    words = make_graph(
        "g",
        np.eye(8)[:3] * [[1], [0], [1]] + np.eye(8)[[7]] * [[1], [0], [0]],
        np.arange(3),
        np.zeros((2, 0)),
    )
    assert normalized(words, "auto").features.sum(axis=1).tolist() == [1, 0, 1]
    assert normalized(signed := small_graph(), "auto") is signed


def test_noise_does_not_change_whether_features_are_normalised():
    words, rng = np.eye(8)[:4] + np.eye(8)[7], np.random.default_rng(0)
    words[3] = 0
    for x in (words, words + 1e-6 * rng.normal(size=words.shape), words * (1 + 1e-6)):
        features = normalized(make_graph("g", x, np.arange(4), np.zeros((2, 0))), "auto").features
        np.testing.assert_allclose(sp.csr_array(features).toarray(), words / 2, atol=1e-4)


def test_standard_gives_each_column_zero_mean_and_unit_variance():
    graph = make_graph("g", np.array([[1, 5], [3, 5], [8, 5]]), np.arange(3), np.zeros((2, 0)))
    x = normalized(graph, "standard").features
    np.testing.assert_allclose([x.mean(axis=0), x.std(axis=0)], [[0, 0], [1, 0]], atol=1e-6)
