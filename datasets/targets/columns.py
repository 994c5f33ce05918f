"""What multi-label and regression targets share: a row of numbers for each node, with NaN for a missing entry."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from .target import Target

if TYPE_CHECKING:
    from torch import Tensor


class ColumnTarget(Target):
    """A target whose labels have the shape of the outputs. A node is labelled if any of its entries is known."""

    @staticmethod
    def width_of(labels: np.ndarray) -> int:
        return labels.shape[1]

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        return ~np.isnan(labels).all(axis=1)

    def strata(self, labels: np.ndarray) -> list[np.ndarray]:
        return [np.ones(len(labels), dtype=bool)]

    def wrong_labels(self, labels: np.ndarray, of_all: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each training node, the labels of another one."""
        steps = rng.integers(1, max(len(labels), 2), size=len(labels))
        return labels[(np.arange(len(labels)) + steps) % len(labels)]

    def hidden(self, nodes: "Tensor", labels: "Tensor", count: int) -> "Tensor":
        return labels.new_full((count, self.width), math.nan).index_copy_(0, nodes, labels)

    def as_rows(self, nodes: "Tensor", labels: "Tensor", like: "Tensor") -> "Tensor":
        return self.hidden(nodes, labels, len(like))

    def collapse(self, outputs: np.ndarray) -> str:
        return "" if np.ptp(outputs, axis=0).any() else "the same values"


def mean_of_known(losses: "Tensor", labels: "Tensor") -> "Tensor":
    """The mean of the losses of the entries that have a label. It never waits for the device."""
    known = ~labels.isnan()
    return losses.where(known, 0).sum() / known.sum().clamp(min=1)


def spread_mean(rows: "Tensor", spread: Callable[["Tensor", float, float], "Tensor"]) -> "Tensor":
    """Each node's mean of the known entries, weighted by how much of each reaches it, or else their plain mean."""
    weights = spread((~rows.isnan()).to(rows.dtype), -math.inf, math.inf)
    means = spread(rows.nan_to_num(), -math.inf, math.inf) / weights
    return means.where(weights > 1e-30, rows.nanmean(dim=0).nan_to_num())
