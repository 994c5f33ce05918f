"""Metrics of predicted numbers: R², RMSE and MAE, as means over the target's columns."""

import math
from typing import NamedTuple

import numpy as np

from .metric import METRICS, Metric, Undefined, loss_metric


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
