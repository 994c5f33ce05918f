"""The queue of runs: which a worker gets next, and what becomes of those whose worker is lost. Imports no Ray."""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from nodebench.orchestrator.planning.estimates import Durations
from nodebench.orchestrator.planning.memory_advice import with_advice
from nodebench.orchestrator.planning.runs import Recipe, Run
from nodebench.results.store.records import Outcome, Status

MAX_CRASHES = 3  # a run is blamed only when a process has died in it this often
MIN_SECONDS, MAX_SECONDS = 0.5, 5.0  # of work in one trial; a change of trial costs some tens of milliseconds
# As torch and CUDA's libraries word it. cuDNN and cuSOLVER report a handle that did not fit as an error of their own.
OUT_OF_GPU_MEMORY = re.compile(
    r"out of memory|OutOfMemory|ALLOC(ATION)?_FAILED|MemoryAllocation|insufficient.resources"
    r"|CU[A-Z]+_STATUS_(NOT_INITIALIZED|INTERNAL_ERROR)|unable to find (a valid cuDNN|an engine)",
    re.IGNORECASE,
)


class RunGroup(NamedTuple):
    """Queued runs that any one worker can do equally well."""

    recipe: Recipe
    whole_gpu: bool
    timed: bool


@dataclass(eq=False)
class Workload:
    """The runs of one trial that have no outcome yet, by key. After `seconds`, it gives up those not yet started."""

    runs: dict[str, Run]
    seconds: float

    @property
    def next_run(self) -> Run | None:
        return next(iter(self.runs.values()), None)


class RunQueue:
    """Hands out the unfinished runs in workloads, longest runs first.

    Workloads shrink with the work that is left, so that workers finish together. Timed runs go last, and alone.
    `finish` takes each run's last outcome, and returns the runs that it makes possible.
    """

    def __init__(self, finish: Callable[[Outcome], list[Run]], durations: Durations) -> None:
        self._finish, self._durations = finish, durations
        self._queued: dict[RunGroup, deque[Run]] = {}
        self._taken: set[Workload] = set()
        self._crashes: Counter[str] = Counter()
        self._whole_gpu: set[str] = set()

    @property
    def done(self) -> bool:
        return not self._queued and not any(workload.runs for workload in self._taken)

    def add(self, runs: Iterable[Run]) -> None:
        for run in runs:
            if run.recipe.skip:
                self.add(self._finish(run.outcome(Status.SKIPPED, run.recipe.skip)))
            else:
                self._queued.setdefault(self.group_of(run), deque()).append(run)

    def group_of(self, run: Run) -> RunGroup:
        return RunGroup(run.recipe, run.key in self._whole_gpu, run.timed)

    def ready(self) -> list[RunGroup]:
        """The groups that may start now."""
        untimed = [group for group in self._queued if not group.timed]
        return untimed if untimed or self._taken else list(self._queued)

    def take(self, fits: Callable[[RunGroup], bool], workers: int, shortest_first: bool = False) -> Workload:
        """Take runs from the ready groups that `fits` accepts. The workload must be given back in the end."""
        queued_seconds = sum(map(self.seconds_queued, self._queued))
        budget = min(max(queued_seconds / (4 * workers), MIN_SECONDS), MAX_SECONDS)
        groups = sorted(filter(fits, self.ready()), key=self._seconds, reverse=not shortest_first)
        workload = Workload({}, min(2 * budget, MAX_SECONDS))
        for group in groups:
            queued = self._queued[group]
            each = self._seconds(group)
            share = math.ceil(len(queued) / workers) if len(groups) == 1 else len(queued)
            for _ in range(share):
                if workload.runs and each > budget:
                    break
                run = queued.popleft()
                workload.runs[run.key] = run
                budget -= each
            if queued:
                break
            del self._queued[group]
        if workload.next_run and self._crashes[workload.next_run.key]:
            workload.seconds = 0.0  # it goes alone, so that no other's crash passes for its own
        self._taken.add(workload)
        return workload

    def seconds_queued(self, group: RunGroup) -> float:
        return self._seconds(group) * len(self._queued.get(group, ()))

    def _seconds(self, group: RunGroup) -> float:
        return self._durations.of(group.recipe)

    def report(self, workload: Workload, outcome: Outcome) -> None:
        run = workload.runs.pop(outcome.key)
        record = outcome.record
        if 0 < (record.gpu_share or 0) < 1 and OUT_OF_GPU_MEMORY.search(record.reason or ""):
            self._whole_gpu.add(run.key)
            self.add([run])
            return
        if record.status is Status.OK:
            self._durations.observe(run.recipe, record)
        elif record.reason:
            record.reason = with_advice(record.reason, run.recipe)
        self.add(self._finish(outcome))

    def give_back(self, workload: Workload) -> None:
        """Queue again the runs that a workload has left."""
        self._taken.discard(workload)
        self.release(workload, keeps=())

    def release(self, workload: Workload, keeps: Collection[str]) -> None:
        """Queue again a workload's runs, but for those with these keys."""
        self.add([workload.runs.pop(key) for key in list(workload.runs) if key not in keeps])

    def lost(self, workload: Workload, cause: str) -> None:
        """Record that a process died in the workload's next run, which is tried again unless that keeps happening."""
        if run := workload.next_run:
            self._crashes[run.key] += 1
            if self._crashes[run.key] >= MAX_CRASHES:
                self.report(workload, run.outcome(Status.FAILED, cause))
        self.give_back(workload)

    def abandon(self, group: RunGroup, reason: str) -> None:
        for run in self._queued.pop(group):
            self.add(self._finish(run.outcome(Status.FAILED, reason)))
