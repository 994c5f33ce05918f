"""Doing a queue's runs with Ray Tune: a searcher suggests each trial's runs, and a callback takes their outcomes."""

import logging
import os
import pickle
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from nodebench.errors import warn
from nodebench.orchestrator.execution.capacity import Allocation, Capacity
from nodebench.orchestrator.execution.dispatcher import Dispatcher
from nodebench.orchestrator.execution.run_queue import RunQueue
from nodebench.orchestrator.execution.trainer import InFlight
from nodebench.orchestrator.execution.version import fingerprint
from nodebench.orchestrator.study.study import Study

from . import internals
from .worker import SharedGraph, TrialWork, Worker

Tick = Callable[[list[InFlight]], bool]

SECONDS_TO_STOP = 20.0  # the longest wait for a worker that may hold finished runs
TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the dispatcher sets its own limit for each allocation
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the store is the checkpoint
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}
SECONDS_BEFORE_WARNING = 180.0
WHERE_TO_LOOK = "See ray status on the head node, or ray monitor with the cluster's YAML file."


class TuneSession(tune.Callback, tune.Stopper):
    """Runs a queue on Tune, to which it is the callback and the stopper."""

    def __init__(
        self, study: Study, queue: RunQueue, device: str, tick: Tick, machine: Capacity | None
    ) -> None:
        """Set up a session. `tick` gets the runs in flight, and says whether to go on.

        `machine` is given for a private Ray, whose workers can open this process's files.
        """
        sources = {key: source for cell in study.cells for key, source in cell.sources.items()}
        self._graph = cache(lambda identity: SharedGraph.of(sources[identity].graph, same_disk=bool(machine)))
        put = lru_cache(maxsize=1)(ray.put)
        self._files = lambda: put(study.files if machine else study.files.packed())
        self._tick = tick
        self._stopped_at: float | None = None
        self._error: Exception | None = None
        self._watch = WorkerWatch(internals.autoscaler_report)
        could_add = tuple(map(_allocation, internals.scalable_node_types()))

        def survey() -> Capacity:
            nodes = tuple(_allocation(node["Resources"]) for node in ray.nodes() if node["Alive"])
            return Capacity(device, nodes, could_add, machine.cores_per_gpu if machine else None)

        self.dispatcher = Dispatcher(queue, survey)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as nothing. Tune pickles its parts in order to resume, which the store makes needless."""
        return dict, ()

    def stop_all(self) -> bool:
        if self.dispatcher.queue.done or self._error is not None:
            return True
        if self._stopped_at is None:
            return False
        waited = time.monotonic() - self._stopped_at
        return self.dispatcher.has_all_ended_by(self._stopped_at) or waited > SECONDS_TO_STOP

    def run(self, folder: Path) -> None:
        """Do the queue's runs. Tune's own files go into `folder`."""
        search = tune.TuneConfig(
            search_alg=_Searcher(self),
            scheduler=_OldestFirst(),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        )
        options = tune.RunConfig(
            name="nodebench",
            storage_path=str(folder / "tune"),
            callbacks=[self],
            stop=self,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        )
        with mock.patch.dict(os.environ, TUNE_SETTINGS), internals.surviving_memory_kills(), _quiet():
            tune.Tuner(Worker, tune_config=search, run_config=options).fit()
        if self._error:
            raise self._error

    def next_config(self, trial: str) -> dict[str, Any] | None:
        """The config of a new trial, or None. Tune asks at each step, and once a second while it has no trial."""
        self._attempt(self.dispatcher.review)
        self._attempt(self._check_in)
        if self.stop_all() or self._stopped_at or (assignment := self.dispatcher.assign(trial)) is None:
            return None
        identities = {run.recipe.graph for run in assignment.workload.runs.values()}
        work = TrialWork(assignment.workload, {each: self._graph(each) for each in identities}, self._files())
        return {"allocation": assignment.allocation._asdict(), "version": fingerprint(), "work": work}

    def _check_in(self) -> None:
        running = self.dispatcher.in_flight()
        if not self._tick(running):
            self._stopped_at = self._stopped_at or time.monotonic()
        self._watch.note(len(running))

    def on_trial_start(self, trial: Trial, **info: Any) -> None:
        self._attempt(self.dispatcher.started, trial.trial_id)

    def on_trial_result(self, trial: Trial, result: dict, **info: Any) -> None:
        if report := result.pop("report", None):
            self._attempt(self.dispatcher.reported, trial.trial_id, pickle.loads(report))

    def on_trial_complete(self, trial: Trial, **info: Any) -> None:
        self._attempt(self.dispatcher.completed, trial.trial_id)
        trial.config["work"].release()

    def on_trial_error(self, trial: Trial, **info: Any) -> None:
        error = Path(trial.error_file).read_text() if trial.error_file else ""
        self._attempt(self.dispatcher.failed, trial.trial_id, error)
        trial.config["work"].release()

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Whether to stop one trial, which its worker decides."""
        return False

    def _attempt(self, action: Callable[..., object], *arguments: object) -> None:
        """Call `action` unless one has failed. An error, such as a full disk, is kept until Tune has ended."""
        try:
            if self._error is None:
                action(*arguments)
        except Exception as error:
            self._error = error


class _Searcher(tune.search.Searcher):
    def __init__(self, session: TuneSession) -> None:
        super().__init__()
        self.session = session

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        return self.session.next_config(trial_id) or (self.FINISHED if self.session.stop_all() else None)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        """Do nothing: the callback is told of this too, and with the cause of an error."""


class _OldestFirst(FIFOScheduler):
    """Gives a free worker the oldest trial that has none.

    Tune's own choice would take the trial of a worker that is starting, and end that worker. While trials are
    shorter than a start, none would ever join.
    """

    def __init__(self) -> None:
        super().__init__()
        self.trials: list[Trial] = []

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self.trials.append(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        self.trials = [trial for trial in self.trials if trial.status == Trial.PENDING]
        return min(self.trials, key=partial(internals.has_worker, tune_controller), default=None)


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", module="ray")
        for logger in map(logging.getLogger, ("ray", "ray.tune", "ray.train", "ray.air")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


def _allocation(node: dict[str, float]) -> Allocation:
    return Allocation(int(node.get("CPU", 0)), node.get("GPU", 0), node.get("memory", 1e15) / 1e9)


class WorkerWatch:
    """Warns when no worker has been at work for some minutes, and again each time that the wait has doubled."""

    def __init__(self, status: Callable[[], str], clock: Callable[[], float] = time.monotonic) -> None:
        """Start the watch. `status` returns the autoscaler's own report."""
        self._status, self._clock = status, clock
        self._busy_at, self._patience = clock(), SECONDS_BEFORE_WARNING

    def note(self, busy_workers: int) -> None:
        if busy_workers:
            self._busy_at, self._patience = self._clock(), SECONDS_BEFORE_WARNING
        elif (waited := self._clock() - self._busy_at) > self._patience:
            self._patience *= 2
            warn(f"no worker has come in {waited / 60:.0f} minutes. {reason(self._status())} {WHERE_TO_LOOK}")


def reason(status: str) -> str:
    """The newest failure in an autoscaler's report, or else the nodes that it is waiting for."""

    def section(title: str) -> list[str]:
        found = re.search(rf"^{title}:\n((?: .*\n?)*)", status, re.MULTILINE)
        return [line.strip() for line in (found[1] if found else "").splitlines() if "(no " not in line]

    if failures := section("Recent failures"):
        # Ray's newer autoscaler leaves the cloud's own words out of its status, and only logs them.
        logged = re.findall(r"-- (Failed to launch \d+ nodes of type .*)", status)
        return f"The autoscaler says: {(logged[-1] if logged else failures[0])[:600].rstrip('.')}."
    if pending := section("Pending"):
        return f"The autoscaler is still starting {'; '.join(pending[:3])}."
    return "No node is being started: other jobs may hold them all, or max_workers may be reached."
