"""`register_metric`: a user's function as a metric."""

import inspect
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from nodebench.errors import InputError
from nodebench.registry import Function

from .metric import IF_ANY, METRICS, OF_NODES, Metric, MetricStyle, Undefined

# What a function can ask for, and the names under which it can. Those with a y are scikit-learn's.
SYNONYMS = {
    "labels": "labels y_true",
    "predictions": "predictions y_pred",
    "probabilities": "probabilities y_score y_proba y_prob",
    "outputs": "logits outputs",
}
ARGUMENTS = {name: what for what, names in SYNONYMS.items() for name in names.split()}
RARER_NAMES = {"y1": "labels", "y2": "predictions", "labels_true": "labels", "labels_pred": "predictions"}


def register_metric(
    name: str,
    *,
    higher_is_better: bool = True,
    title: str | None = None,
    percent: bool = False,
    decimals: int | None = None,
) -> Callable[[Function], Function]:
    """A decorator that makes a function a metric that suites can name. Registering a name again replaces it.

    The function asks by name for arrays with a row for each scored node, and returns one number:
    `labels` (or `y_true`), `predictions` (or `y_pred`), `probabilities`, `logits`, `nodes` (their numbers),
    and any attribute of the graph.

    Args:
        title: its name in captions and on axes.
        percent: whether tables and figures show it multiplied by 100.
        decimals: how many a table shows: by default 2 of a percentage, and otherwise 4.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
        raise InputError('give a name of letters, digits, _ or -, as in @register_metric("mcc").')
    if name.lower().startswith("logged_"):
        raise InputError(f'"{name}" is how tables name a value that a model logs. Choose another name.')
    if name.lower() in METRICS and not METRICS[name.lower()].own:
        raise InputError(f'the metric name "{name}" is already taken by a built-in metric. Choose another.')
    decimals = (2 if percent else 4) if decimals is None else decimals
    style = MetricStyle(title or name, higher_is_better, 100.0 if percent else 1.0, decimals)

    def decorate(function: Function) -> Function:
        METRICS[name.lower()] = own_metric(function, style)
        return function

    return decorate


def own_metric(function: Callable[..., Any], style: MetricStyle) -> Metric:
    reads = _reads(function)
    from_scikit_learn = bool(_name_in_scikit_learn(function))

    def score(*arrays: np.ndarray) -> float:
        given = {name: array.copy() for name, array in zip(reads, arrays, strict=True) if array is not None}
        if from_scikit_learn and arrays[0].ndim == 1:  # of two classes, it wants one column
            given = {name: each[:, 1] if each.shape[1:] == (2,) else each for name, each in given.items()}
        value = function(**given)
        is_number = value is not None and not np.ndim(value)
        if is_number and math.isfinite(value):
            return float(value)
        error = Undefined if is_number else ValueError  # a correlation has no value at a constant epoch
        raise error(f"the metric {style.title} returned {value!r:.60}, not one finite number")

    return Metric(**vars(style), score=score, reads=tuple(reads.values()), own=function)


def _reads(function: Callable[..., Any]) -> dict[str, str]:
    """The arguments that a function asks for, each with the attribute of `Answers` or of the nodes that it gets."""
    known = ARGUMENTS | (RARER_NAMES if _name_in_scikit_learn(function) else {})
    parameters = dict(inspect.signature(function).parameters)
    if parameters.keys() & {"y_true", "y1"}:  # scikit-learn's `labels` is then a list of the classes
        parameters = {name: p for name, p in parameters.items() if name != "labels" or p.default is p.empty}
    needed = [name for name, p in parameters.items() if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    reads = {name: known.get(name, OF_NODES + name) for name in parameters if name in known or name in needed}
    if "log_loss" in _name_in_scikit_learn(function):  # its y_pred is, or was, its name for probabilities
        return {"y_true": "labels", list(reads)[1]: "probabilities"}
    if not _name_in_scikit_learn(function):
        optional = [name for name, p in parameters.items() if p.default is None and name not in reads]
        reads |= {name: IF_ANY + OF_NODES + name for name in optional}
    return reads


def _name_in_scikit_learn(function: Callable[..., Any]) -> str:
    """The name of a function of scikit-learn's, perhaps with some arguments fixed. Empty for any other."""
    function = getattr(function, "func", function)
    return function.__name__ if getattr(function, "__module__", "").startswith("sklearn.") else ""
