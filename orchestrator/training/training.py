"""What a run asks of the thing that it trains, be that a module under our loop or a method with its own."""

import statistics
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from nodebench.datasets.perturb import Perturbation
from nodebench.models.registry import ModelSpec
from nodebench.models.task import Task
from nodebench.orchestrator.config.schema import Train
from nodebench.results.store.records import RunRecord

from .run_data import RunData
from .selection import ProgressReporter, Selection

TIMED_PASSES = 30


class Training(ABC):
    """One model of one run. After `train`, it answers as it was at the selection's best evaluation."""

    prepare_seconds = 0.0  # before the first epoch, in building and pre-training

    def __init__(
        self, spec: ModelSpec, task: Task, data: RunData, options: Train, reporter: ProgressReporter | None
    ) -> None:
        self._spec = spec
        self._data = data
        self._options = options
        self._reporter = reporter
        self.selection = self._new_selection()
        selection = weakref.proxy(self.selection)  # so that the task holds no validation label
        self._task = replace(task, on_step=lambda step, steps: selection.tell_step(step, steps))
        self._prepare()

    def _new_selection(self) -> Selection:
        data = self._data
        metric, keep_curves = data.run.recipe.metric, "curves" in data.run.save
        return Selection(data.val.labels, data.target, self._options, metric, keep_curves, self._reporter)

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def train(self) -> None: ...

    @abstractmethod
    def outputs(self, change: Perturbation | None = None) -> np.ndarray:
        """The outputs for every node of the run's graph, after any change at test time."""

    @abstractmethod
    def embeddings(self) -> np.ndarray | None:
        """None if it has none. The logits never stand in for them."""

    @abstractmethod
    def timing(self) -> dict[str, float]:
        """The milliseconds of predicting the test nodes, and the whole graph."""

    @abstractmethod
    def warnings(self) -> list[str]: ...

    @abstractmethod
    def describe(self, record: RunRecord) -> None:
        """Fill in what only this kind of training knows of a finished run."""

    def weights(self) -> dict[str, np.ndarray]:
        return {}


def milliseconds(work: Callable[[], object], device: torch.device) -> float:
    """The median of some passes, after as many to warm up."""
    times = []
    for _ in range(2 * TIMED_PASSES):
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times[TIMED_PASSES:]), 4)
