"""The built-in metrics: of decisions, of the order of the nodes, of probabilities, and of predicted numbers."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from .metric import METRICS, Metric, Undefined, loss_metric

BINS = 15  # as in Guo et al. 2017


class Counts(NamedTuple):
    """For each class or label: the nodes that are rightly given it, that have it, and that are given it."""

    hits: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray


def mean(values: np.ndarray) -> float:
    return float(values.mean())


def macro_f1(counts: Counts) -> float:
    """The mean F1 of the classes or labels. One that no node has or is given counts as 0."""
    return mean(2 * counts.hits / (counts.actual + counts.predicted).clip(min=1))


def micro_f1(counts: Counts) -> float:
    """The F1 of all decisions together."""
    return float(2 * counts.hits.sum() / max(counts.actual.sum() + counts.predicted.sum(), 1))


METRICS.add("accuracy", Metric("accuracy", score=mean, reads=("correct",), bounds=(0, 1)))
METRICS.add("balanced_accuracy", Metric("balanced accuracy", score=mean, reads=("recalls",), bounds=(0, 1)))
METRICS.add("macro_f1", Metric("macro-F1", score=macro_f1, reads=("counts",), bounds=(0, 1)))
METRICS.add("micro_f1", Metric("micro-F1", score=micro_f1, reads=("counts",), bounds=(0, 1)))


class Ranking(NamedTuple):
    """The sorted scores of the nodes that have one class or label, and of those that do not."""

    positive: np.ndarray
    negative: np.ndarray


def rankings(columns: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[Ranking]:
    """One for each pair of scores and a mask of the positives. As in OGB, those without both kinds are left out."""
    found = (Ranking(np.sort(scores[mask]), np.sort(scores[~mask])) for scores, mask in columns)
    return [ranking for ranking in found if len(ranking.positive) and len(ranking.negative)]


def roc_auc(positive: np.ndarray, negative: np.ndarray) -> float:
    """The chance that a positive node outscores a negative one, ties counting half."""
    below = negative.searchsorted(positive, "left") + negative.searchsorted(positive, "right")
    return float(below.mean() / (2 * len(negative)))


def average_precision(positive: np.ndarray, negative: np.ndarray) -> float:
    """The mean, over the positive nodes, of the precision among all nodes that score as high."""
    hits = len(positive) - positive.searchsorted(positive)
    false_alarms = len(negative) - negative.searchsorted(positive)
    return float((hits / (hits + false_alarms)).mean())


def _macro(score: Callable[[np.ndarray, np.ndarray], float], found: list[Ranking]) -> float:
    if not found:
        raise Undefined("it needs nodes with a class or label, and nodes without it")
    return sum(score(*ranking) for ranking in found) / len(found)


_over_labels = partial(Metric, reads=("rankings",), needs_variety=True, bounds=(0, 1))
METRICS.add("roc_auc", _over_labels("ROC AUC", score=partial(_macro, roc_auc)))
METRICS.add("average_precision", _over_labels("average precision", score=partial(_macro, average_precision)))


class Confidence(NamedTuple):
    """For each decision, the probability that the model gave it, and whether it was right."""

    probability: np.ndarray
    right: np.ndarray


def calibration_error(confidence: Confidence) -> float:
    """The gap between confidence and accuracy in bins of equal width, weighted by their sizes."""
    probability, right = confidence
    bins = np.ceil(np.nan_to_num(probability) * BINS).astype(int)
    return float(np.abs(np.bincount(bins, probability - right)).sum() / len(right))


def negative_log_likelihood(log_likelihoods: np.ndarray) -> float:
    return float(-log_likelihoods.mean())


_percent_loss = partial(loss_metric, scale=100, bounds=(0, 1))
METRICS.add("ece", _percent_loss("calibration error", score=calibration_error, reads=("confidence",)))
METRICS.add("nll", loss_metric("NLL", decimals=3, score=negative_log_likelihood, reads=("log_likelihoods",)))


class Column(NamedTuple):
    """The known `values` of one column of a target, and by how much the predictions miss them."""

    values: np.ndarray
    errors: np.ndarray


def r2(columns: list[Column]) -> float:
    if not all(np.ptp(column.values) for column in columns):
        raise Undefined("it needs nodes of different values")
    return float(np.mean([1 - np.mean(errors**2) / values.var() for values, errors in columns]))


def rmse(columns: list[Column]) -> float:
    return float(np.mean([np.sqrt(np.mean(column.errors**2)) for column in columns]))


def mae(columns: list[Column]) -> float:
    return float(np.mean([np.abs(column.errors).mean() for column in columns]))


METRICS.add("r2", Metric("R²", score=r2, reads=("columns",), needs_variety=True, bounds=(-math.inf, 1)))
METRICS.add("rmse", loss_metric("RMSE", decimals=4, score=rmse, reads=("columns",)))
METRICS.add("mae", loss_metric("MAE", decimals=4, score=mae, reads=("columns",)))
