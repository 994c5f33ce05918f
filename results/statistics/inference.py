"""Intervals, paired tests and ranks: small functions over arrays. docs/statistics.md gives the reasons."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

LEVEL, POWER = 0.05, 0.8
MAX_PAIRS = 1000


@cache
def t_quantile(degrees: int) -> float:
    return float(special.stdtrit(degrees, 1 - LEVEL / 2))


def half_width(values: np.ndarray | Sequence[float]) -> float | None:
    """Half of the mean's 95% Student interval. One value has none."""
    n = len(values)
    return t_quantile(n - 1) * float(np.std(values, ddof=1)) / math.sqrt(n) if n > 1 else None


class Overlap(NamedTuple):
    """The sizes of random splits of one graph: nodes used for fitting (training and validation) and for testing."""

    fit: float
    test: float


class Difference(NamedTuple):
    """The result of a paired test. `half_width` and `p` are None with fewer than two pairs.

    `spread` is the variance of one difference, and `shared` the part of the mean's that no number of pairs removes.
    """

    mean: float
    half_width: float | None
    p: float | None
    pairs: int
    spread: float = 0.0
    shared: float = 0.0


def paired_test(a: np.ndarray, b: np.ndarray, overlap: Overlap | None, accuracy: bool = False) -> Difference:
    """A two-sided paired t-test of a − b, with Nadeau and Bengio's correction if the splits overlap.

    Their term grows without bound as the test share nears 1. For accuracy it is capped by what it stands
    for: two models disagree on no more nodes than the two of them get wrong, or get right.
    """
    differences = a - b
    n = len(differences)
    mean = float(differences.mean())
    if n < 2:
        return Difference(mean, None, None, n)
    spread = float(differences.var(ddof=1))
    shared = 0.0
    if overlap:
        shared = spread * overlap.test / overlap.fit
        if accuracy:
            disagreement = min(float((a + b).mean()), float((2 - a - b).mean()))
            shared = min(shared, disagreement / sum(overlap) + spread * overlap.fit / overlap.test)
    variance = spread / n + shared
    if variance < 1e-20:
        # Equal differences say nothing of their spread, so only their common sign counts: the sign test.
        return Difference(mean, 0.0, 1.0 if abs(mean) < 1e-10 else 2.0 ** (1 - n), n)
    error = math.sqrt(variance)
    p = float(2 * special.stdtr(n - 1, -abs(mean) / error))
    return Difference(mean, t_quantile(n - 1) * error, p, n, spread, shared)


def pairs_needed(found: Difference, tests: int) -> int | None:
    """The number of pairs that gives 80% power for this difference, as one of `tests`. None if too many."""
    n = np.arange(found.pairs + 1, MAX_PAIRS + 1)
    level = LEVEL / tests
    if found.half_width:
        errors = special.stdtrit(n - 1, 1 - level / 2) + special.stdtrit(n - 1, POWER)
        enough = abs(found.mean) >= errors * np.sqrt(found.spread / n + found.shared)
    else:
        enough = (2.0 ** (1 - n) < level) & (abs(found.mean) >= 1e-10)
    return int(n[enough][0]) if enough.any() else None


def holm(p: Sequence[float]) -> np.ndarray:
    """P-values adjusted so that the chance of any false rejection stays at the level."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def mean_ranks(signed_scores: np.ndarray) -> np.ndarray:
    """Each model's mean rank, from (models, datasets) signed scores. The largest has rank 1, and ties share."""
    from scipy.stats import rankdata

    return rankdata(-signed_scores.round(10), axis=0).mean(axis=1)


def critical_difference(models: int, datasets: int) -> float:
    """The gap in mean rank that Nemenyi's test finds significant (Demšar 2006)."""
    from scipy.stats import studentized_range

    q = float(studentized_range.ppf(1 - LEVEL, models, math.inf))
    return q * math.sqrt(models * (models + 1) / (12 * datasets))
