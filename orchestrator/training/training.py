"""What a run asks of the thing that it trains, be that a module under our loop or a method with its own."""

import weakref
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from nodebench.datasets.perturb import Perturbation
from nodebench.models.task import Task
from nodebench.orchestrator.config.schema import Train

from .epoch_progress import ProgressReporter
from .run_data import RunData
from .selection import Selection


def new_selection(data: RunData, options: Train, reporter: ProgressReporter | None) -> Selection:
    run = data.run
    return Selection(data.val.labels, data.target, options, run.recipe.metric, "curves" in run.save, reporter)


class Training(ABC):
    """One model of one run. After `train`, it answers as it was at the selection's best evaluation.

    Attributes:
        prepare_seconds: spent before the first epoch, in building and pre-training.
        evaluations: how often a method has asked for a validation score.
        sampled_evaluation: whether its predictions come from batches, and not from all neighbours.
    """

    selection: Selection
    prepare_seconds: float = 0.0
    evaluations: int | None = None
    accelerated: bool = False
    sampled_evaluation: bool = False

    def reporting_steps(self, task: Task) -> Task:
        """The task, with its batches reported as progress. It shares what is noticed with `task`."""
        if task.sampling is None:
            return task
        training = weakref.proxy(self)  # so that a finished run is freed at once
        return replace(task, on_step=lambda step, steps: training.selection.tell_step(step, steps))

    @abstractmethod
    def train(self) -> None: ...

    @abstractmethod
    def outputs(self, change: Perturbation | None = None) -> np.ndarray:
        """The outputs for every node of the run's graph, after any change at test time."""

    @abstractmethod
    def embeddings(self) -> np.ndarray: ...

    @abstractmethod
    def timing(self) -> dict[str, float]:
        """The milliseconds of predicting the test nodes, and the whole graph."""

    @abstractmethod
    def warnings(self) -> list[str]: ...

    def parameters(self) -> int | None:
        return None

    def diagnostics(self) -> dict[str, list[float]]:
        return {}

    def weights(self) -> dict[str, np.ndarray]:
        return {}

    def changed_attributes(self) -> dict[str, bool | int | float | str]:
        """The flags and counters of its layers that training has changed, which its weights do not hold."""
        return {}
