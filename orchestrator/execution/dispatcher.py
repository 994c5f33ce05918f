"""The dispatcher, which decides what trials Tune should have. Imports no Ray: `tuner` connects it to Tune."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from nodebench.errors import InputError
from nodebench.orchestrator.planning.runs import Recipe

from .capacity import Allocation, Capacity
from .run_queue import RunGroup, RunQueue, Workload
from .trainer import InFlight, StepReport

SECONDS_BETWEEN_REVIEWS = 2.0
PATIENCE_SECONDS = 30.0  # for a node to join, before its absence fails the runs that need it
SECONDS_BEFORE_MOVING = 10.0  # about what a new worker takes to start
SECONDS_TO_KEEP_A_KIND = 120.0  # the most that a cell may add to a study by keeping to one kind of device
MAX_FAILED_STARTS = 5
PENDING_FOR_AUTOSCALER = 32
CRASHED = (
    "the worker's process crashed each time: a segmentation fault, an exit call, or the system's "
    "out-of-memory killer. Run it with --debug to see the crash"
)


@dataclass
class Assignment:
    """What one trial reserves and does.

    Attributes:
        heard_at: when it was made, started, or last ended a step.
        known_until: every run that had ended by then has been reported.
    """

    allocation: Allocation
    workload: Workload
    heard_at: float
    known_until: float = -math.inf
    latest: StepReport = field(default_factory=StepReport)


class Dispatcher:
    """Keeps a few trials pending for each allocation that suits `queue` and the nodes that `survey` finds.

    A pending trial is what makes Tune reuse a worker, and what makes an autoscaler add a node.
    """

    def __init__(
        self, queue: RunQueue, survey: Callable[[], Capacity], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.queue = queue
        self._survey = survey
        self._clock = clock
        self.pending: dict[str, Assignment] = {}
        self.running: dict[str, Assignment] = {}
        self._demand: set[Allocation] | None = None  # those that ready runs can use; None when out of date
        self._on_gpu: dict[Recipe, bool] = {}  # the kind of device that each began on
        self._failed_starts = 0
        self._reviewed_at = -math.inf
        self._all_possible_at = clock()
        self.review()

    def in_flight(self) -> list[InFlight]:
        return [
            InFlight(run, assignment.latest.run_seconds, assignment.latest.progress)
            for assignment in self.running.values()
            if (run := assignment.workload.next_run)
        ]

    def has_all_ended_by(self, moment: float) -> bool:
        """Whether no worker can still be holding a run that had ended by that moment."""
        return all(each.known_until >= moment or not each.workload.runs for each in self.running.values())

    def assign(self, trial: str) -> Assignment | None:
        """The work of a new trial, or None if enough are pending for now."""
        if (allocation := self._most_wanted()) is None:
            return None
        gpus_at_work = any(other.allocation.gpu for other in (*self.pending.values(), *self.running.values()))
        workload = self.queue.take(
            lambda group: allocation in self._allocations(group),
            workers=max(self._capacity.workers(allocation), len(self.running), 1),
            shortest_first=gpus_at_work and not allocation.gpu,  # GPUs get the long runs
        )
        self.pending[trial] = Assignment(allocation, workload, self._clock())
        self._note_kind(self.pending[trial])
        self._demand = None
        return self.pending[trial]

    def started(self, trial: str) -> None:
        self.running[trial] = self.pending.pop(trial)
        self.running[trial].heard_at = self._clock()
        self._note_kind(self.running[trial])
        self._failed_starts = 0

    def reported(self, trial: str, report: StepReport) -> None:
        """Take a step's report, but for the outcomes of runs that were withdrawn just as the trial started."""
        assignment = self.running[trial]
        workload = assignment.workload
        assignment.known_until = assignment.heard_at + report.seconds
        assignment.heard_at, assignment.latest = self._clock(), report
        while report.outcomes:
            if (outcome := report.outcomes.pop(0)).key in workload.runs:
                self.queue.report(workload, outcome)
        if report.crashed:
            self.queue.lost(workload, CRASHED)
        elif report.keeps is not None and len(workload.runs) > len(report.keeps):
            self.queue.release(workload, report.keeps)
            self._demand = None

    def completed(self, trial: str) -> None:
        self.queue.give_back(self.running.pop(trial).workload)
        self._demand = None

    def failed(self, trial: str, error: str) -> None:
        """Handle a worker that died or failed to start. `error` is Ray's account of it."""
        self._demand = None
        if trial in self.pending:
            self.queue.give_back(self.pending.pop(trial).workload)
            self._failed_starts += 1
            if self._failed_starts >= MAX_FAILED_STARTS:
                cause = error.strip().rpartition("\n")[2] or "no cause given"
                raise InputError(f"the cluster's workers cannot start: {cause}")
            return
        self.queue.lost(self.running.pop(trial).workload, _cause(error))

    def review(self) -> None:
        """Every few seconds, allow for the nodes that have come and gone."""
        if self._clock() - self._reviewed_at < SECONDS_BETWEEN_REVIEWS:
            return
        self._capacity = self._survey()
        self._reviewed_at = self._clock()
        self._demand = None
        self._possible = cache(self._capacity.allocations)
        self._withdraw_stranded_work()
        impossible = [group for group in self.queue.ready() if not self._allocations(group)]
        if not impossible:
            self._all_possible_at = self._reviewed_at
        elif self._capacity.could_add or self._reviewed_at - self._all_possible_at > PATIENCE_SECONDS:
            for group in impossible:
                self.queue.abandon(group, self._capacity.refusal(group.recipe.needs, group.whole_gpu))

    def _allocations(self, group: RunGroup) -> list[Allocation]:
        """The allocations that a group can use.

        Timed runs all keep to one kind of device. Others keep to the kind that their recipe began on, unless that
        would take long.
        """
        possible = self._possible(group.recipe.needs, group.whole_gpu)
        if group.timed or len(possible) < 2:
            return possible[:1]
        for allocation in possible:
            if bool(allocation.gpu) == self._on_gpu.get(group.recipe):
                affordable = SECONDS_TO_KEEP_A_KIND * self._capacity.workers(allocation)
                if self.queue.seconds_queued(group) < affordable:
                    return [allocation]
        return possible

    def _note_kind(self, assignment: Assignment) -> None:
        for run in assignment.workload.runs.values():
            self._on_gpu.setdefault(run.recipe, bool(assignment.allocation.gpu))

    def _most_wanted(self) -> Allocation | None:
        """The next trial's allocation: GPUs first, then the largest, and last one whose runs were withdrawn."""
        if self._demand is None:
            self._demand = {each for group in self.queue.ready() for each in self._allocations(group)}
        pending = Counter(assignment.allocation for assignment in self.pending.values())
        least = PENDING_FOR_AUTOSCALER if self._capacity.could_add else 2
        stalled = {each.allocation for each in self.pending.values() if not each.workload.runs}
        running = Counter(assignment.allocation for assignment in self.running.values())

        def has_too_few(allocation: Allocation) -> bool:
            """One for each worker that could start, and some for those that will be done before they have."""
            workers = self._capacity.workers(allocation)
            return pending[allocation] < max(workers - running[allocation], 0) + max(least, workers // 2)

        wanted = filter(has_too_few, self._demand)
        return min(wanted, key=lambda a: (a in stalled, -a.gpu, -a.memory, -a.cpus), default=None)

    def _withdraw_stranded_work(self) -> None:
        """Take back the runs of a pending trial whose kind of node is gone, or which an idle other kind could do."""
        pending = {assignment.allocation for assignment in self.pending.values()}
        running = Counter(assignment.allocation for assignment in self.running.values())
        for assignment in self.pending.values():
            waited = self._clock() - assignment.heard_at > SECONDS_BEFORE_MOVING
            for group in set(map(self.queue.group_of, assignment.workload.runs.values())):
                if waited and not running[assignment.allocation]:  # another job may hold that kind of node
                    self._on_gpu.pop(group.recipe, None)
                possible = self._allocations(group)
                idle = any(a not in pending and running[a] < self._capacity.workers(a) for a in possible)
                if assignment.allocation not in possible or (idle and waited):
                    self.queue.give_back(assignment.workload)


def _cause(error: str) -> str:
    if "OutOfMemoryError" in error or "low on memory" in error:
        return "Ray's memory monitor killed it: the node ran out of memory. Set resources: {memory: GB}"
    if "node" in error and "died" in error and "worker process" not in error:
        return "the node that it ran on was lost, each time that it was tried"
    return CRASHED
