"""Choosing a run's best evaluation on the validation nodes, deciding when it stops, and reporting its progress."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.metrics import METRICS
from nodebench.datasets.targets import Target
from nodebench.datasets.targets.target import OfNodes
from nodebench.models.user.method import Evaluation
from nodebench.models.user.outputs import Logged
from nodebench.orchestrator.config.schema import Train

SECONDS_BETWEEN_REPORTS = 1.0


class EpochProgress(NamedTuple):
    """A run's latest epoch, with its validation `score` and the `seconds` of training so far.

    On batches, it may since have come to a `step` of the next epoch's `steps`.
    """

    epoch: int
    score: float | None
    seconds: float
    step: int = 0
    steps: int = 0

    @property
    def epochs_done(self) -> float:
        return self.epoch + self.step / max(self.steps, 1)


class ProgressReporter:
    """Sends a run's progress when a report is due. A run that is over within a second sends none."""

    def __init__(self, send: Callable[[EpochProgress], None]) -> None:
        self._send = send
        self._last = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._last > SECONDS_BETWEEN_REPORTS

    def send(self, progress: EpochProgress) -> None:
        self._send(progress)
        self._last = time.monotonic()


class Predictions(NamedTuple):
    """A model's outputs for the validation nodes. `of_all` has those for every node, if they came with them."""

    val: Tensor
    of_all: Tensor | None = None


class Selection:
    """Judges each evaluation of one run. It is never given a test label.

    `labels` are in the target's own units, as scores are. Outputs and losses are in the model's.

    Attributes:
        losses: the validation loss of each evaluation.
        best_epoch: counts evaluations from 1, and is None while none has had a finite loss.
        val_outputs, outputs: the best evaluation's, for the validation nodes and, if it had them, for every node.
        logged: the numbers that the model logged at the best evaluation.
        curves: values for each evaluation, by name. They are kept only with `keep_curves`.
        start: the time from which `seconds` are counted.
    """

    def __init__(
        self,
        labels: Tensor,
        target: Target,
        options: Train,
        metric: str,
        keep_curves: bool = False,
        reporter: ProgressReporter | None = None,
        of_nodes: OfNodes = None,
    ) -> None:
        self._of_nodes = of_nodes
        self._label_array = labels.cpu().numpy()
        self._labels = torch.as_tensor(target.in_model_units(self._label_array), device=labels.device)
        self._target = target
        self._loss = target.loss(self._labels)
        self._options = options
        self._metric_name = metric
        self._keep_curves = keep_curves
        self._curve_metrics = dict.fromkeys([*target.curve_metrics, metric] if keep_curves else ())
        self._reporter = reporter
        self._best_signed_score = -math.inf
        self._reported_score: float | None = None
        self.losses: list[float] = []
        self.best_epoch: int | None = None
        self.val_outputs = torch.empty(0)
        self.outputs: Tensor | None = None
        self.logged: Logged = {}
        self.curves: dict[str, list[float | np.ndarray]] = defaultdict(list)
        self.start = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.start

    def score(self, val_outputs: Tensor) -> float:
        """The validation score. It is NaN where the metric has no value, and so never the best."""
        return self._scores(val_outputs, [self._metric_name])[self._metric_name]

    def _scores(self, outputs: Tensor, metrics: Collection[str]) -> dict[str, float]:
        values = self._target.in_own_units(as_array(outputs))
        defined = metrics if np.isfinite(values).all() else ()
        found = self._target.scores(values, self._label_array, defined, self._of_nodes)
        return dict.fromkeys(metrics, math.nan) | found

    def loss(self, val_outputs: Tensor) -> Tensor:
        return self._loss(val_outputs, self._labels)

    def evaluate(
        self, predictions: Predictions, losses: Tensor | None = None, logged: Logged | None = None
    ) -> Evaluation:
        """Judge one evaluation, by its training and validation `losses`. A method tells neither."""
        # The epoch's first and only wait for the device: the stopping rule needs these on the host.
        train, val = (None, self.loss(predictions.val).item()) if losses is None else losses.tolist()
        self.losses.append(val)
        self._tell(predictions.val, train, val, logged or {})
        if train is not None and math.isnan(train) and math.isnan(val):
            return Evaluation(math.nan, val, best=False, stop=True)  # the weights are lost for good
        by_score = self._options.select == "score"
        score = self.score(predictions.val) if by_score or train is None else math.nan
        signed_score = METRICS[self._metric_name].signed(score) if by_score else -val
        wins_a_tie = signed_score == self._best_signed_score and self._options.ties == "last"
        best = math.isfinite((train or 0) + val) and (signed_score > self._best_signed_score or wins_a_tie)
        if best:
            self._best_signed_score = signed_score
            self.best_epoch = len(self.losses)
            self.val_outputs = predictions.val.clone()
            self.outputs = None if predictions.of_all is None else predictions.of_all.clone()
            self.logged = {name: value.clone() for name, value in (logged or {}).items()}
        return Evaluation(score, val, best, should_stop(self._options, self.losses, self.best_epoch or 0))

    def tell_step(self, step: int, steps: int) -> None:
        """Report a step within an epoch as progress."""
        if self._reporter and self._reporter.due:
            self._reporter.send(
                EpochProgress(len(self.losses), self._reported_score, self.seconds, step, steps)
            )

    def add_to_curves(self, values: Callable[[], Mapping[str, Tensor]]) -> None:
        if self._keep_curves:
            for name, value in values().items():
                self.curves[name].append(as_array(value).copy())

    def _tell(self, outputs: Tensor, train_loss: float | None, val_loss: float, logged: Logged) -> None:
        """Add an evaluation to the curves, and report it as progress. A curve has NaN where nothing was logged."""
        if self._keep_curves:
            values = {name: math.nan for name in self.curves if name.startswith("logged_")}
            values |= {} if train_loss is None else {"train_loss": train_loss}
            values |= {"val_loss": val_loss, "seconds": self.seconds}
            values |= {
                f"val_{name}": score for name, score in self._scores(outputs, self._curve_metrics).items()
            }
            values |= {f"logged_{name}": value.item() for name, value in logged.items()}
            for name, value in values.items():
                self.curves.setdefault(name, [math.nan] * (len(self.losses) - 1)).append(value)
        if self._reporter and self._reporter.due:
            score = self.score(outputs)
            self._reported_score = None if math.isnan(score) else score
            self._reporter.send(EpochProgress(len(self.losses), self._reported_score, self.seconds))


def should_stop(options: Train, val_losses: list[float], best_epoch: int) -> bool:
    window = options.window
    if len(val_losses) >= options.epochs:
        return True
    if options.stop == "moving-mean":
        return len(val_losses) > window and val_losses[-1] > sum(val_losses[-window - 1 : -1]) / window
    return options.stop == "patience" and len(val_losses) - best_epoch >= window


def as_array(outputs: Tensor) -> np.ndarray:
    return outputs.detach().float().cpu().numpy()
