"""A trial's steps. Each is short however long its runs are, since Tune passes on nothing until a step ends."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from nodebench.models.isolation import Crashed
from nodebench.orchestrator.planning.runs import Run
from nodebench.orchestrator.training.epoch_progress import SECONDS_BETWEEN_REPORTS, EpochProgress
from nodebench.orchestrator.training.runner import describe_error
from nodebench.results.store.records import Outcome, Status

from .run_queue import Workload
from .trainer import Trainer

STEP_SECONDS = 0.25  # the longest that an outcome is held; a trip through Tune costs some milliseconds
MAX_HELD_BYTES = 1_000_000


@dataclass(repr=False)
class StepReport:
    """What a step of so many `seconds` tells the driver.

    Attributes:
        run_seconds, progress: of the run in flight, which is the first without an outcome.
        keeps: the keys of the runs that the worker will still end, once it has given up the others.
        crashed: the process of the first run without an outcome has died.
    """

    outcomes: list[Outcome] = field(default_factory=list)
    seconds: float = 0.0
    run_seconds: float = 0.0
    progress: EpochProgress | None = None
    keeps: list[str] | None = None
    crashed: bool = False


class Steps:
    """Works through a workload. `start` hands a run to the trainer, which goes on with it between steps."""

    def __init__(self, workload: Workload, trainer: Trainer, start: Callable[[Run], None]) -> None:
        self._runs = deque(workload.runs.values())
        self._seconds = workload.seconds
        self._deadline = float("inf")
        self._trainer, self._start = trainer, start

    @property
    def done(self) -> bool:
        return not self._runs and not self._trainer.run

    def step(self) -> StepReport:
        report, trainer, began, held = StepReport(), self._trainer, time.monotonic(), 0
        while not self.done and held < MAX_HELD_BYTES:
            left = began + (STEP_SECONDS if report.outcomes else SECONDS_BETWEEN_REPORTS) - time.monotonic()
            try:
                outcome = trainer.wait(max(left, 0)) if trainer.run else self._start_next()
            except Crashed:
                report.crashed = True
                self._runs.clear()
                break
            if time.monotonic() >= self._deadline:  # other workers may be free, or could be added
                self._runs.clear()
                report.keeps = [trainer.run.key] if trainer.run else []
            if outcome:
                report.outcomes.append(outcome)
                held += sum(array.nbytes for arrays in outcome.arrays.values() for array in arrays.values())
            if left <= 0 and not outcome:
                break
        if trainer.run:
            report.run_seconds, report.progress = trainer.seconds, trainer.progress
        report.seconds = time.monotonic() - began
        return report

    def _start_next(self) -> Outcome | None:
        """Returns the outcome of a run that cannot start, as when its graph's files are gone."""
        run = self._runs.popleft()
        self._deadline = min(self._deadline, time.monotonic() + self._seconds)
        try:
            self._start(run)
        except Exception as error:
            return run.outcome(Status.FAILED, describe_error(error))
        return None
