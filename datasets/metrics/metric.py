"""What a metric is, and the registry of metrics."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from nodebench.registry import Registry

Scores = TypeVar("Scores", float, np.ndarray)
OF_NODES = "of nodes: "  # among what a metric reads, this comes before `nodes` or the name of an attribute
IF_ANY = "if any, "  # and this before that, for an argument whose default is None


class Undefined(ValueError):
    """These labels or predictions give a metric no value, as nodes of one class give ROC AUC none."""


@dataclass(frozen=True)
class MetricStyle:
    """The direction and the format of a metric's scores: all that ranking and showing them takes.

    Attributes:
        title: its name in captions and on axes.
        higher_is_better: false for an error or a loss.
        scale: what a score is multiplied by where it is shown: 100 for percent, 1 to leave it as it is.
            Stores and CSV files hold unscaled scores.
        decimals: how many a table shows, unless the suite says otherwise.
        bounds: the lowest and the highest possible score, at which a figure's axis ends.
        ranked: false for a value that a model logs, of which neither more nor less is known to be better.
    """

    title: str
    higher_is_better: bool = True
    scale: float = 100.0
    decimals: int = 2
    bounds: tuple[float, float] = (-math.inf, math.inf)
    ranked: bool = True

    @property
    def in_percent(self) -> bool:
        return self.scale == 100

    def signed(self, score: Scores) -> Scores:
        """The score, signed so that larger is better. Signing it twice gives the score again."""
        return score if self.higher_is_better else -score

    def shown(self, score: Scores) -> Scores:
        """The score, or a difference or spread of scores, in the units of tables and figures."""
        return self.scale * score

    def format(self, score: float, decimals: int | None = None) -> str:
        """The score as text, in the units of tables and figures."""
        return f"{self.shown(score):.{self.decimals if decimals is None else decimals}f}"

    def brief(self, score: float) -> str:
        """The score as text for a sentence, with one decimal fewer than in a table."""
        return self.format(score, max(self.decimals - 1, 0))


@dataclass(frozen=True, kw_only=True)
class Metric(MetricStyle):
    """A way to score predictions. It applies to every kind of target whose `Answers` have what it reads.

    Attributes:
        reads: the attributes of a target's `Answers` that `score` takes, in order.
        needs_variety: whether it can be `Undefined`.
        own: a user's function, of which `score` is a call.
    """

    score: Callable[..., float]
    reads: tuple[str, ...]
    needs_variety: bool = False
    own: Callable[..., Any] | None = field(default=None, repr=False)


METRICS = Registry[Metric]("metric")
loss_metric = partial(Metric, higher_is_better=False, scale=1, bounds=(0, math.inf))
