"""A study's progress and its time left: a live bar on a terminal, plain lines elsewhere, and a file for `status`."""

import math
import os
import sys
import time
from collections import Counter, deque
from datetime import timedelta
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from nodebench.orchestrator.planning.estimates import Durations, usual_epochs
from nodebench.orchestrator.planning.planner import Planner
from nodebench.orchestrator.planning.runs import Recipe
from nodebench.results.store.records import Status
from nodebench.results.store.status import LiveState
from nodebench.results.tables.formats import printable

from .trainer import STEP_SECONDS, InFlight

SECONDS_BETWEEN_UPDATES = 1.0
SECONDS_BETWEEN_LINES = 10.0
UPDATES_REMEMBERED = 30  # the workers are the most that were busy in these
RUNS_SHOWN = 8


class Progress:
    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self.folder = planner.store.folder.absolute()  # a user's code reports from the suite's folder
        self.total = planner.remaining
        self.statuses = Counter[Status]()
        self.console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.live = Live(console=self.console, transient=True, auto_refresh=False)
        self.busy = deque[int](maxlen=UPDATES_REMEMBERED)
        self.started = self.updated = self.printed = time.monotonic()

    def __enter__(self) -> Self:
        if self.console.is_terminal or self.console.is_jupyter:
            self.live.start()
        self._publish("starting workers", [])
        return self

    def __exit__(self, *_: object) -> None:
        self.live.stop()
        LiveState.remove(self.folder)
        self.console.print(f"{self._counts()} in {_clock(time.monotonic() - self.started)}")

    def show(self, running: list[InFlight]) -> None:
        if time.monotonic() - self.updated < SECONDS_BETWEEN_UPDATES:
            return
        self.busy.append(len(running))
        running = sorted(running, key=lambda flight: -flight.seconds)
        state = "waiting for a worker"
        if running:
            seconds = time_left(self.planner.to_do(), running, self.planner.durations, max(self.busy))
            state = f"ETA {_clock(seconds)}"
        lines = [self._describe(flight) for flight in running[:RUNS_SHOWN]]
        if len(running) > RUNS_SHOWN:
            lines.append(f"and {len(running) - RUNS_SHOWN} more")
        self._publish(state, lines)
        self.updated = time.monotonic()

    def _publish(self, state: str, running: list[str]) -> None:
        summary = f"{self._counts()}, {state}"
        LiveState(summary, running, os.getpid()).write(self.folder)
        if self.live.is_started:
            texts = (Text(line, no_wrap=True, overflow="ellipsis") for line in (summary, *running))
            bar = ProgressBar(self.total, self.statuses.total(), 40)
            self.live.update(Group(bar, Text(), *texts), refresh=True)
        elif time.monotonic() - self.printed > SECONDS_BETWEEN_LINES:
            self.printed = time.monotonic()
            self.console.print("; ".join([summary, *running[:2]]))

    def _describe(self, flight: InFlight) -> str:
        run, progress = flight.run, flight.progress
        cell = next(iter(self.planner.cells_of(run.key)), None)
        cell = cell.searched if cell and run.tuning else cell
        row = cell.row if cell else run.recipe.model
        seed = "tuning" if run.tuning else f"seed {run.seed}"
        text = f"{row} on {run.recipe.dataset}, {seed}, {_clock(flight.seconds)}"
        if progress:
            text += f": epoch {math.ceil(progress.epochs_done)}/{run.recipe.train.epochs}"
            if progress.steps:
                text += f", step {progress.step}/{progress.steps}"
            if progress.score is not None:
                text += f", validation {run.recipe.scorer.format(progress.score, 2)}"
        return printable(text)

    def _counts(self) -> str:
        trouble = ", ".join(f"{n} {status}" for status, n in self.statuses.items() if status is not Status.OK)
        return f"{self.statuses.total():,}/{self.total:,} runs" + (f" ({trouble})" if trouble else "")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def time_left(to_do: Counter[Recipe], running: list[InFlight], durations: Durations, workers: int) -> float:
    """The seconds that `workers` need for the runs `to_do`, which include those that are `running`."""
    waiting = to_do - Counter(flight.run.recipe for flight in running)
    rests = [_rest_of(flight, durations) for flight in running]
    each = {recipe: durations.of(recipe) for recipe in waiting}
    for flight, rest in zip(running, rests, strict=True):
        if flight.seconds > 2 * max(durations.of(flight.run.recipe), STEP_SECONDS):  # so go by its own pace
            each[flight.run.recipe] = flight.seconds + rest
    work = sum(rests) + sum(count * each[recipe] for recipe, count in waiting.items())
    return max([work / workers, *rests])


def _rest_of(flight: InFlight, durations: Durations) -> float:
    """The seconds that a run has left. One that is past its usual epochs is given a third as many again."""
    recipe, progress = flight.run.recipe, flight.progress
    if progress is None:
        return max(durations.of(recipe) - flight.seconds, 0.0)
    done = progress.epochs_done
    epochs = min(recipe.train.epochs, max(usual_epochs(recipe.train), done * 4 / 3))
    return (epochs - done) * progress.seconds / done
