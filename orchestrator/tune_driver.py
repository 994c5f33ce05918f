"""Running a scheduler's jobs as Ray Tune trials."""

import logging
import pickle
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import SearchAlgorithm

from ..datasets.errors import InputError
from . import ray_internals
from .capacity import Capacity
from .ray_session import environment
from .scheduler import Pack, Scheduler, Shape
from .study import Study
from .tune_worker import GRACE_SECONDS, Worker, over_time
from .version import fingerprint

PATIENCE_SECONDS = 30.0  # for a node to join, before its absence fails the runs that need it
MAX_FAILED_STARTS = 5
TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the dispatcher sets its own limit for each shape
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the store is the checkpoint
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}


class Dispatcher(tune.Callback):
    """Keeps a few empty trials of each useful shape pending, and fills each with a pack as it starts.

    Pending trials are what makes Tune reuse a worker, and what makes an autoscaler add a node.
    """

    def __init__(self, study: Study, scheduler: Scheduler, device: str, tick: Callable[[int], bool]) -> None:
        """`tick` is called often with the number of busy workers, and returns whether to go on."""
        self.scheduler, self.device, self.tick = scheduler, device, tick
        self.codes = {name: model.code for name, model in study.models.items()}
        sources = {cell.source.identity: cell.source for cell in study.cells}
        self.reference = cache(lambda identity: ray.put(sources[identity].graph))
        # Timed runs go one at a time, on one kind of device.
        self.alone = any("timing" in cell.save for cell in study.cells)
        self.pending: dict[str, Shape] = {}
        self.running: dict[str, tuple[Shape, Pack]] = {}
        self.heard_from: dict[str, float] = {}
        self.demand: Counter[Shape] | None = None  # queued jobs by shape; None when out of date
        self.error: Exception | None = None
        self.stopped, self.failed_starts = False, 0
        self.could_add = tuple(_shape(kind) for kind in ray_internals.scalable_node_types())
        self.all_possible_at = time.monotonic()
        self._survey_nodes()

    @property
    def finished(self) -> bool:
        return self.scheduler.done or self.stopped or self.error is not None

    def next_shape(self) -> Shape | None:
        if self.finished or (self.alone and (self.pending or self.running)):
            return None
        if self.demand is None:
            self.demand = self._survey_queue()
        pending = Counter(self.pending.values())
        for shape, jobs in self.demand.items():
            if pending[shape] < min(
                jobs, max(2, self.capacity.workers(shape) // 2, 32 * bool(self.could_add))
            ):
                return shape
        return None

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        with self._guarded():
            self.stopped = not self.tick(sum(bool(pack.jobs) for _, pack in self.running.values()))
            if time.monotonic() - self.surveyed_at > 2:
                self._survey_nodes()

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        shape, self.failed_starts = self.pending.pop(trial.trial_id), 0
        shapes = {shape, *self.pending.values(), *(other for other, _ in self.running.values())}
        pack = self.scheduler.take(
            lambda recipe, whole_gpu: shape in self._shapes(recipe.needs, whole_gpu),
            workers=1 if self.alone else max(1, self.capacity.workers(shape), len(self.running) + 1),
            shortest_first=not shape.gpu and any(other.gpu for other in shapes),  # GPUs get the long runs
        )
        self.running[trial.trial_id], self.heard_from[trial.trial_id] = (shape, pack), time.monotonic()
        references = {job.recipe.graph: self.reference(job.recipe.graph) for job in pack.jobs}
        codes = {job.recipe.model: self.codes[job.recipe.model] for job in pack.jobs}
        ray_internals.actor_of(trial).load_pack.remote(list(pack.jobs), pack.seconds, references, codes)
        self.demand = None

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any
    ) -> None:
        self.heard_from[trial.trial_id] = time.monotonic()
        if (outcome := result.pop("outcome", None)) and self.error is None:
            shape, pack = self.running[trial.trial_id]
            with self._guarded():
                self.scheduler.report(pack, pickle.loads(outcome), shape.gpu)

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        if trial.trial_id in self.running:
            self.scheduler.give_back(self.running.pop(trial.trial_id)[1])
        self.demand = None

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        report, self.demand = Path(trial.error_file).read_text() if trial.error_file else "", None
        if self.pending.pop(trial.trial_id, None):
            self.failed_starts += 1
            if self.failed_starts >= MAX_FAILED_STARTS:
                lines = [line for line in report.splitlines() if line.strip()]
                self.error = InputError(
                    f"the cluster's workers cannot start: {lines[-1] if lines else 'no cause given'}"
                )
            return
        pack = self.running.pop(trial.trial_id)[1]
        limit = pack.jobs[0].recipe.needs.time_limit if pack.jobs else 0.0
        hung = time.monotonic() - self.heard_from[trial.trial_id] >= limit + GRACE_SECONDS
        with self._guarded():
            self.scheduler.lost(pack, f"TimeoutError: {over_time(limit)}" if hung else _cause(report), hung)

    def _survey_nodes(self) -> None:
        nodes = tuple(_shape(node["Resources"]) for node in ray.nodes() if node["Alive"])
        self.capacity, self.surveyed_at = Capacity(self.device, nodes, self.could_add), time.monotonic()
        self._shapes = cache(lambda *need: self.capacity.shapes(*need)[: 1 if self.alone else None])
        self.demand = None
        impossible = [
            group[:2] for group in self.scheduler.waiting() if not self._shapes(group[0].needs, group[1])
        ]
        if not impossible:
            self.all_possible_at = self.surveyed_at
        elif self.could_add or self.surveyed_at - self.all_possible_at > PATIENCE_SECONDS:
            for recipe, whole_gpu in impossible:
                self.scheduler.abandon(recipe, whole_gpu, self.capacity.refusal(recipe.needs, whole_gpu))

    def _survey_queue(self) -> Counter[Shape]:
        demand = Counter[Shape]()
        for recipe, whole_gpu, jobs in self.scheduler.waiting():
            demand.update(dict.fromkeys(self._shapes(recipe.needs, whole_gpu), jobs))
        return Counter(
            dict(sorted(demand.items(), key=lambda item: (-item[0].gpu, -item[0].memory, -item[0].cpus)))
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Keep an error, such as a full disk, until Tune has released its workers."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error


class _Trials(SearchAlgorithm):
    """The dispatcher as Tune's source of trials."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher, self.count = dispatcher, 0

    def add_configurations(self, experiments: Any) -> None:
        self.spec = experiments[0].spec

    def is_finished(self) -> bool:
        return self.dispatcher.finished

    def next_trial(self) -> Trial | None:
        if not self.dispatcher.pending and not self.dispatcher.running:
            self.dispatcher.on_step_begin(0, [])  # with no trial at all, Tune waits here and takes no steps
        if (shape := self.dispatcher.next_shape()) is None:
            return None
        self.count += 1
        self.dispatcher.pending[f"{self.count:08d}"] = shape
        return Trial(
            self.spec["run"],
            config={"shape": list(shape), "fingerprint": fingerprint()},
            trial_id=f"{self.count:08d}",
            storage=self.spec["storage"],
            checkpoint_config=self.spec["checkpoint_config"],
        )


class _Stopper(tune.Stopper):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune pickles its stopper, for a resumption that the store makes needless."""
        return dict, ()

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.dispatcher.finished


def run_trials(dispatcher: Dispatcher, folder: Path) -> None:
    with environment(TUNE_SETTINGS), ray_internals.surviving_memory_kills(), _quiet():
        tune.run(
            Worker,
            name="nodebench",
            search_alg=_Trials(dispatcher),
            callbacks=[dispatcher],
            stop=_Stopper(dispatcher),
            reuse_actors=True,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            storage_path=str(folder / "tune"),
            raise_on_failed_trial=False,
            verbose=0,
        )
    if dispatcher.error:
        raise dispatcher.error


@contextmanager
def _quiet() -> Iterator[None]:
    loggers = {
        logger: logger.level for logger in map(logging.getLogger, ("ray", "ray.tune", "ray.train", "ray.air"))
    }
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="ray")
            yield
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)


def _shape(resources: dict[str, float]) -> Shape:
    return Shape(int(resources.get("CPU", 0)), resources.get("GPU", 0), resources.get("memory", 1e15) / 1e9)


def _cause(report: str) -> str:
    if "OutOfMemoryError" in report or "low on memory" in report:
        return (
            "Ray's memory monitor killed the worker: the node ran out of memory. Set resources: {memory: GB}"
        )
    if "node" in report and "died" in report and "worker process" not in report:
        return "the node that it ran on was lost, each time that it was tried"
    return (
        "the worker's process crashed each time: a segmentation fault, an exit call, or the system's "
        "out-of-memory killer. Run it with --debug to see the crash"
    )
