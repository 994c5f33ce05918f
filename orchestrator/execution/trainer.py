"""Doing a workload in short steps and in forked processes, so that no patch, crash or hang reaches another run."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from joblib.externals.loky import get_reusable_executor

from nodebench.datasets import Graph
from nodebench.models.code.files import Files
from nodebench.models.isolation import Crashed, Fork, Send, keep_clean_process
from nodebench.models.process_state import library_patches, noting_patches
from nodebench.models.time_limit import GRACE_SECONDS, over_time
from nodebench.orchestrator.planning.runs import Recipe, Run
from nodebench.orchestrator.training.process import prepare_to_fork, torch_settings
from nodebench.orchestrator.training.runner import Runner, describe_error
from nodebench.orchestrator.training.selection import SECONDS_BETWEEN_REPORTS, EpochProgress, ProgressReporter
from nodebench.results.store.records import Outcome, Status

from .run_queue import Workload

SMALL_GRAPH = 5_000_000  # edges and feature values; a larger graph is shared by forking again, and not copied
STEP_SECONDS = 0.25  # the longest that an outcome is held; a trip through Tune costs some milliseconds
MAX_HELD_BYTES = 1_000_000


class Job(NamedTuple):
    """A run for the forked process, or `only_checks` for it. `graph` is None if that process has it."""

    run: Run
    graph: Graph | None
    only_checks: bool


class Reply(NamedTuple):
    """The end of a job. A process that must do no other hands over the `findings` of its checks."""

    outcome: Outcome | None
    findings: dict[Any, Any] | None


class Purpose(NamedTuple):
    """Runs may share a fork only if this is equal."""

    own_code: str | None = None
    large_graph: str | None = None


class Trainer:
    """Does one run at a time, in a fork of this process, which itself imports no user's code and trains nothing.

    The built-in models share a fork. A user's model has its own for each choice of settings, and a new one for each
    run if it is seen to patch a library, so that its patches do not pile up. No fork is used again after a failure,
    which may have broken CUDA.

    On a GPU a fork takes as long to start as dozens of runs do. There a model has one for all its settings, and on
    small graphs the fork before this one is kept too, since a queue goes back and forth between models.

    Attributes:
        progress: the latest that the run in flight has reported.
    """

    def __init__(self, device: str) -> None:
        prepare_to_fork(device)
        self._device = device
        self._forks: dict[Purpose, Fork] = {}
        self._purpose = Purpose()
        self._graph: tuple[str, Graph] | None = None  # the present fork's, by its hash
        self._files: Files | None = None
        self._findings: dict[Any, Any] = {}
        self._job: Job | None = None
        self._started = 0.0
        self.progress: EpochProgress | None = None

    @property
    def run(self) -> Run | None:
        """The run in flight."""
        return self._job and self._job.run

    @property
    def seconds(self) -> float:
        """How long that has gone on."""
        return time.monotonic() - self._started

    def start(self, run: Run, files: Files, open_graph: Callable[[], Graph]) -> None:
        recipe = run.recipe
        if files is not self._files:  # the checks may have lacked one
            self.close()
            self._files, self._findings = files, {}
        is_new = self._graph is None or self._graph[0] != recipe.graph
        graph = open_graph() if is_new or self._graph is None else self._graph[1]
        is_large = graph.num_edges + graph.features.size > SMALL_GRAPH
        purpose = Purpose(_own_code(recipe, self._device), recipe.graph if is_large else None)
        if switches := purpose != self._purpose:
            keeps_last = self._device != "cpu" and not is_large and not self._purpose.large_graph
            self._end(self._forks.keys() - {purpose, self._purpose if keeps_last else purpose})
        self._graph, self._purpose = (recipe.graph, graph), purpose
        needs_graph = (is_new or switches) and purpose in self._forks
        self._send(Job(run, graph if needs_graph else None, bool(recipe.own_code)))

    def wait(self, seconds: float) -> Outcome | None:
        """The outcome of the run in flight, if it ends in that time. Raises Crashed if its process has."""
        assert self._job
        job, limit = self._job, self._job.run.recipe.needs.time_limit
        try:
            message = self._forks[self._purpose].receive(seconds)
        except Crashed:
            self._end([self._purpose])
            raise
        if isinstance(message, Reply):
            self._job = None
            if message.findings is not None:
                self._findings |= message.findings
                self._end([self._purpose])
            if job.only_checks:
                self._send(job._replace(graph=None, only_checks=False))
            return message.outcome
        self.progress = message or self.progress
        if self.seconds > limit + GRACE_SECONDS:
            self._end([self._purpose])
            return job.run.outcome(Status.FAILED, f"TimeoutError: {over_time(limit)}")
        return None

    def close(self) -> None:
        self._end(list(self._forks))

    def _end(self, purposes: Iterable[Purpose]) -> None:
        """End those forks, with any run in flight."""
        for purpose in purposes:
            self._forks.pop(purpose).close()
        self._job = None

    def _send(self, job: Job) -> None:
        if self._purpose not in self._forks:
            assert self._graph and self._files
            # Importing PyG starts CUDA's driver where there is a GPU, and then no fork can use that.
            if self._device == "cpu" and (job.run.recipe.own_code or job.run.recipe.transforms):
                with torch_settings(threads=1), noting_patches():
                    pass  # it imports PyG and lists what to watch: here once, and not in each fork
            in_fork = _InFork(self._device, self._graph[1], self._files, self._findings)
            self._forks[self._purpose] = Fork(in_fork.answer)
        self._job, self._started, self.progress = job, time.monotonic(), None
        self._forks[self._purpose].send(job)


def _own_code(recipe: Recipe, device: str) -> str | None:
    """What decides what users' code does to a run's process. On a GPU, that is taken to be the model alone."""
    if not recipe.own_code:
        return None
    if device != "cpu":
        return "" if recipe.code.built_in else f"{recipe.model} {recipe.code.revision}"
    model = None if recipe.code.built_in else (recipe.model, recipe.settings)
    return repr([recipe.own_code, model, [step.key for step in recipe.transforms]])


class _InFork:
    """The forked process's side."""

    def __init__(self, device: str, graph: Graph, files: Files, findings: dict[Any, Any]) -> None:
        self._graph = self._inherited = graph  # to let go of that one would be to speak for the parent to Ray
        self._runner = Runner(device, graph=lambda _: self._graph, files=lambda: files)
        self._runner.findings |= findings
        self._is_new = True

    def answer(self, job: Job, send: Send) -> None:
        self._graph = job.graph or self._graph
        runner, recipe = self._runner, job.run.recipe
        if self._is_new:
            self._is_new = False
            if recipe.own_code and (recipe.transforms or recipe.functions or runner.device.type == "cuda"):
                keep_clean_process()
            if runner.device.type == "cuda":
                torch.cuda.init()  # before a plugin can set CUDA_VISIBLE_DEVICES
        outcome = None
        if job.only_checks:
            runner.check(job.run)
        else:
            outcome = runner.run(job.run, ProgressReporter(send))
        is_spoilt = library_patches() or (outcome and outcome.record.status is Status.FAILED)
        send(Reply(outcome, runner.findings if is_spoilt else None))


def train_apart(run: Run, graph: Graph, files: Files, device: str) -> Outcome:
    """Do a run as a worker would, from a process that has imported users' code."""
    return get_reusable_executor(max_workers=1).submit(_train, run, graph, files, device).result()


def _train(run: Run, graph: Graph, files: Files, device: str) -> Outcome:
    with closing(Trainer(device)) as trainer:
        trainer.start(run, files, lambda: graph)
        try:
            while (outcome := trainer.wait(1.0)) is None:
                pass
        except Crashed as error:
            return run.outcome(Status.FAILED, str(error))
        return outcome


class InFlight(NamedTuple):
    """A run that has gone on for `seconds`, and its latest epoch if it has reported one."""

    run: Run
    seconds: float
    progress: EpochProgress | None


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
