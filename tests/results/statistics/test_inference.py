from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from nodebench.datasets.metrics import METRICS
from nodebench.results.figures.ranks import cliques
from nodebench.results.statistics.inference import (
    Overlap,
    critical_difference,
    half_width,
    holm,
    mean_ranks,
    paired_test,
    pairs_needed,
)
from nodebench.results.statistics.leaderboard import Leaderboard

A, B = np.array([0.80, 0.82, 0.79, 0.85, 0.81]), np.array([0.78, 0.81, 0.79, 0.80, 0.77])


def test_the_interval_and_the_plain_test_are_scipys():
    low, high = stats.t.interval(0.95, 4, A.mean(), stats.sem(A))
    assert half_width(A) == pytest.approx((high - low) / 2) and half_width([0.5]) is None
    ours, theirs = paired_test(A, B, None), stats.ttest_rel(A, B)
    assert (ours.p, ours.mean + ours.half_width) == pytest.approx(
        (theirs.pvalue, theirs.confidence_interval().high)
    )


def test_nadeau_and_bengios_correction():
    t = (A - B).mean() / np.sqrt((1 / 5 + 20 / 80) * (A - B).var(ddof=1))
    assert paired_test(A, B, Overlap(fit=80, test=20)).p == pytest.approx(2 * stats.t.sf(t, 4))


def test_one_pair_ties_and_constant_gaps():
    assert paired_test(A[:1], B[:1], None).p is None
    assert paired_test(A, A, Overlap(80, 20), accuracy=True).p == 1
    assert paired_test(A, A - 0.01, None).p == 2 / 2**5


@pytest.mark.parametrize("test_share", [0.2, 0.5, 0.95])
def test_false_positives_stay_rare_when_splits_overlap(test_share):
    """Two equally good models, each right on its own random nodes of a graph that all ten splits share."""
    rng, nodes, trials = np.random.default_rng(0), 400, 600
    overlap, plain, corrected = Overlap(nodes * (1 - test_share), nodes * test_share), 0, 0
    for _ in range(trials):
        skill = rng.beta(
            0.8, 0.2, size=(2, 1, nodes)
        )  # the chance of being right on a node, whatever the split
        right = rng.random((2, 10, nodes)) < skill
        tested = rng.random((10, nodes)).argsort(axis=1) < overlap.test
        a, b = (right & tested).sum(axis=2) / overlap.test
        plain += paired_test(a, b, None).p < 0.05
        corrected += paired_test(a, b, overlap, accuracy=True).p < 0.05
    print(f"test share {test_share}: plain {plain / trials:.3f}, corrected {corrected / trials:.3f}")
    assert corrected / trials <= 0.06 < 0.12 < plain / trials


def test_a_real_gap_shows_even_on_a_sparse_split():
    noise = np.random.default_rng(0).normal(0, 0.015, (2, 10))
    assert paired_test(0.80 + noise[0], 0.75 + noise[1], Overlap(136, 2572), accuracy=True).p < 0.05


def test_among_equal_models_the_best_is_rarely_set_apart():
    class Equal:
        metric, scorer, ok = "accuracy", METRICS["accuracy"], [SimpleNamespace(sizes=[1, 1, 1])]

        def samples(self):
            return {(seed, 0): score for seed, score in enumerate(rng.normal(0.8, 0.01, 10))}

    rng, false_alarms = np.random.default_rng(0), 0
    for _ in range(500):
        false_alarms += min(Leaderboard([Equal() for _ in range(6)], corrected=True).p.values()) < 0.05
    assert 0 < false_alarms / 500 <= 0.06


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]).tolist() == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_ranks_and_the_critical_difference():
    assert mean_ranks(np.array([[0.9, 0.5], [0.8, 0.5], [0.1, 0.7]])).tolist() == [1.75, 2.25, 2]
    assert critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)  # Demšar 2006's worked example
    assert cliques([1, 1.5, 2.2, 4], gap=1) == [(0, 1), (1, 2)]


def test_the_seeds_that_would_do_find_the_difference_four_times_in_five():
    rng, few = np.random.default_rng(0), np.array([-1.0, 0, 1]) + 0.6
    n = pairs_needed(paired_test(few, np.zeros(3), None), tests=3)
    found = stats.ttest_1samp(rng.normal(0.6, 1, (2000, n)), 0, axis=1).pvalue < 0.05 / 3
    assert 0.77 < found.mean() < 0.86 and pairs_needed(paired_test(few - 0.6, np.zeros(3), None), 1) is None
