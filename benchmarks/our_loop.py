"""nodebench's own training loop, without a study around it."""

import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

from problems import Problem
from timing import Side

from nodebench.models import GraphModel, PreparedGraph
from nodebench.models.user.method import Evaluation
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.training.loop import FullBatch, Validation, fit
from nodebench.orchestrator.training.optimizer import Optimizer
from nodebench.orchestrator.training.replay.driver import FIRST_REPLAYED, Replayer
from nodebench.orchestrator.training.selection import Selection


class _Paused(Selection):
    """Stops the loop after `left` more epochs, and notes when."""

    left = 0
    paused_at = 0.0

    def evaluate(self, *args: Any) -> Evaluation:
        judgement = super().evaluate(*args)
        self.left -= 1
        self.paused_at = self.seconds
        return judgement._replace(stop=self.left == 0)


class _Continued(Replayer):
    """Goes on with its epochs in each call of the loop."""

    _results: Iterator[list[Any]] | None = None

    def results(self, *args: Any) -> Iterator[list[Any]]:
        self._results = self._results or super().results(*args)
        return self._results


def in_our_loop(
    model: GraphModel, prepared: PreparedGraph, problem: Problem, replay: bool = True, **keys: Any
) -> Side:
    """The epochs of one run that goes on and on. Those before a replay, and the last comparison, are left out."""
    graph, train, val = problem
    options = Train(**keys | {"stop": "never", "epochs": sys.maxsize})
    optimizer = Optimizer(model, options, graph.target, train.labels)
    selection = _Paused(val.labels, graph.target, options, "accuracy")
    replayer = _Continued(model, prepared) if replay else None

    def side(epochs: int) -> float:
        selection.left = epochs
        with mock.patch("nodebench.orchestrator.training.loop.confirm_acceleration", lambda _: None):
            start = selection.seconds
            fit(
                model,
                FullBatch(prepared, train, Validation(prepared, val.nodes, val.nodes)),
                optimizer,
                selection,
                replayer,
            )
        return selection.paused_at - start

    if replay:
        side(FIRST_REPLAYED)
    return side
