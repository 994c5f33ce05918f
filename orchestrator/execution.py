"""Doing what a planner says is missing: on Ray, or in this process under --debug."""

import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch

from ..datasets.errors import InputError, InputWarning, suggest
from ..models.randomness import own_randomness
from ..models.registry import ModelSpec, restore
from ..models.sources import PLUGIN_PACKAGE
from . import ray_session
from .capacity import Capacity, this_machine
from .jobs import Job, Outcome
from .planning import Planner
from .progress import Progress
from .runner import Runner
from .scheduler import Scheduler

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Where:
    """Where runs are done. None of it is part of a run's key."""

    address: str | None = None
    cpus: int | None = None
    device: str = "auto"
    debug: bool = False

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise InputError(f'--device: there is no "{self.device}". {suggest(self.device, DEVICES)}')
        if self.cpus is not None and self.cpus < 1:
            raise InputError(f"--cpus: {self.cpus} should be at least 1.")
        if self.address and (self.debug or self.cpus):
            raise InputError("--address: a cluster has its own workers, so leave out --debug and --cpus.")


def execute(planner: Planner, where: Where, specs: dict[str, ModelSpec]) -> None:
    """Every result is in the store as soon as it arrives, so an interruption loses only the runs in flight."""
    address = where.address or (None if where.debug else ray_session.enclosing_cluster())
    on_this_machine = where.debug or not (address or ray_session.is_started())
    if planner.jobs and on_this_machine:
        _check_machine(planner.jobs, where)
    planner.store.add_manifest(planner.manifest())
    if not planner.jobs:
        return

    def finish(outcome: Outcome) -> list[Job]:
        progress.count(outcome.record["status"])
        if where.device == "cuda" and outcome.record.get("device") == "cpu":
            warnings.warn(
                "a node offers a GPU that torch cannot use, so its runs use its CPU.",
                InputWarning,
                stacklevel=1,
            )
        return planner.finish(outcome)

    scheduler = Scheduler(finish, planner.durations)
    progress = Progress(planner.remaining, lambda: scheduler.seconds_left() + planner.seconds_after_search())
    try:
        with progress:
            scheduler.add(planner.jobs)
            if where.debug:
                _in_this_process(planner, scheduler, progress, where.device, specs)
            elif not scheduler.done:
                _on_ray(planner, scheduler, progress, where, address)
    finally:
        planner.store.add_manifest(planner.manifest())  # now with the winners of any search


def _check_machine(jobs: list[Job], where: Where) -> None:
    machine = this_machine(where.device, where.cpus)
    if where.device == "cuda" and not machine.gpu:
        raise InputError(
            "--device cuda: torch finds no GPU here. Use --device cpu, or --address for a cluster."
        )
    capacity = Capacity(where.device, (machine,))
    for needs in {job.recipe.needs for job in jobs}:
        if not where.debug and not capacity.shapes(needs):
            raise InputError(f"resources: {capacity.refusal(needs)}.")


def _in_this_process(
    planner: Planner, scheduler: Scheduler, progress: Progress, device: str, specs: dict[str, ModelSpec]
) -> None:
    def model(name: str) -> ModelSpec:
        from_file = (specs[name].module or "").startswith(PLUGIN_PACKAGE)
        return restore(name, specs[name].code) if from_file else specs[name]

    sources = {cell.source.identity: cell.source for cell in planner.study.cells}
    on_gpu = device != "cpu" and torch.cuda.is_available()
    runner = Runner("cuda" if on_gpu else "cpu", lambda identity: sources[identity].graph, model)
    with own_randomness():
        while not scheduler.done:
            pack = scheduler.take(lambda *_: True, workers=1)
            while pack.jobs:
                outcome = runner.run(pack.jobs[0])
                if "traceback" in outcome.record:
                    progress.console.print(outcome.record["traceback"])
                scheduler.report(pack, outcome, gpu_share=0)
                progress.show(workers=1)


def _on_ray(
    planner: Planner, scheduler: Scheduler, progress: Progress, where: Where, address: str | None
) -> None:
    def tick(workers: int) -> bool:
        progress.show(workers)
        planner.checkpoint()
        return not interrupted()

    with ExitStack() as stack:
        interrupted = stack.enter_context(_deferred_interrupts())
        janitor = stack.enter_context(ray_session.scratch())
        if not ray_session.is_started():
            machine = this_machine(where.device, where.cpus)
            stack.enter_context(
                ray_session.joined_ray(address) if address else ray_session.private_ray(machine, janitor)
            )
        from .tune_driver import Dispatcher, run_trials

        dispatcher = Dispatcher(planner.study, scheduler, where.device, tick)
        if not interrupted() and not dispatcher.finished:
            run_trials(dispatcher, janitor.folder)


@contextmanager
def _deferred_interrupts() -> Iterator[Callable[[], bool]]:
    """Note Ctrl-C or SIGTERM, let Ray wind down, and only then raise KeyboardInterrupt."""
    received: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def note(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 2:
            raise KeyboardInterrupt

    def was_interrupted() -> bool:
        for number in signals:  # ray.init installs a handler of its own
            if signal.getsignal(number) is not note:
                signal.signal(number, note)
        return bool(received)

    before = {number: signal.signal(number, note) for number in signals}
    try:
        yield was_interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt
