"""Metrics of a model's probabilities: the expected calibration error and the negative log-likelihood."""

from typing import NamedTuple

import numpy as np

from .metric import METRICS, loss_metric

BINS = 15  # as in Guo et al. 2017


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


ECE = loss_metric(
    "calibration error", scale=100, bounds=(0, 1), score=calibration_error, reads=("confidence",)
)
METRICS.add("ece", ECE)
METRICS.add("nll", loss_metric("NLL", decimals=3, score=negative_log_likelihood, reads=("log_likelihoods",)))
