"""Scores of predictions, between 0 and 1."""

from typing import Literal

import numpy as np

Metric = Literal["accuracy", "roc_auc", "macro_f1"]


def accuracy(logits: np.ndarray, labels: np.ndarray) -> float:
    return float((logits.argmax(axis=1) == labels).mean())


def macro_f1(logits: np.ndarray, labels: np.ndarray) -> float:
    """The mean F1 over the classes that occur among the labels or the predictions."""
    predicted, classes = logits.argmax(axis=1), logits.shape[1]
    hits = np.bincount(labels[predicted == labels], minlength=classes)
    sizes = np.bincount(labels, minlength=classes) + np.bincount(predicted, minlength=classes)
    return float((2 * hits[sizes > 0] / sizes[sizes > 0]).mean())


def roc_auc(logits: np.ndarray, labels: np.ndarray) -> float:
    """The chance that a node of class 1 outscores one of class 0, ties counting half."""
    margin = logits[:, 1] - logits[:, 0]
    negative, positive = np.sort(margin[labels == 0]), margin[labels == 1]
    if not len(negative) or not len(positive):
        raise ValueError("ROC AUC needs nodes of both classes, and this part of the split has one class")
    below = np.searchsorted(negative, positive, "left") + np.searchsorted(negative, positive, "right")
    return float(below.mean() / (2 * len(negative)))


METRICS = {"accuracy": accuracy, "macro_f1": macro_f1, "roc_auc": roc_auc}


def all_scores(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Every metric that is defined for these labels."""
    binary = logits.shape[1] == 2 and labels.min() < labels.max()
    return {name: score(logits, labels) for name, score in METRICS.items() if binary or name != "roc_auc"}
