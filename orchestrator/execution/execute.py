"""Doing what a planner says is missing, on Ray or under --debug in this process, and telling trackers of each run."""

import copy
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from nodebench.errors import InputError, warn
from nodebench.models.process_state import library_patches
from nodebench.orchestrator.planning.memory_advice import warn_of_memory
from nodebench.orchestrator.planning.planner import Planner
from nodebench.orchestrator.planning.runs import Run
from nodebench.orchestrator.study.cell import Cell
from nodebench.orchestrator.training.runner import Runner
from nodebench.orchestrator.training.selection import EpochProgress, ProgressReporter
from nodebench.results.report.tensorboard import write_events
from nodebench.results.store.files import Store, writing
from nodebench.results.store.records import Outcome
from nodebench.results.store.status import model_warning, topic_of
from nodebench.results.store.stored_cells import Row, StoredRun, with_axes

from .capacity import Capacity, allotted_memory, this_machine
from .options import ExecutionOptions, refuse_windows, usable_device
from .progress import Progress
from .ray import session as ray_session
from .ray.session import deferred_interrupts
from .run_queue import RunQueue
from .trainer import InFlight

OnRun = Callable[[Row], object]  # it gets a row of runs.csv, with the run's settings, axes and curves


def execute(planner: Planner, options: ExecutionOptions, on_run: OnRun | None = None) -> None:
    """Do the planner's missing runs."""
    if planner.runs:
        refuse_windows()
    name = planner.study.manifest.suite
    print(f"{name}: {planner.stored:,} runs stored, {planner.remaining:,} to do", file=sys.stderr, flush=True)
    with planner.store:
        tensorboard = bool(planner.study.manifest.definition.get("track"))
        _execute(planner, options, Trackers(planner.store, tensorboard, on_run))


def _execute(planner: Planner, options: ExecutionOptions, trackers: "Trackers") -> None:
    """Do the runs, and store each result as it arrives, so that an interruption loses only the last moments."""
    address = options.address or (None if options.debug else ray_session.enclosing_cluster())
    on_this_machine = options.debug or not (address or ray_session.is_started())
    machine = None
    if planner.runs and on_this_machine:
        options = replace(options, device=usable_device(options.device, in_this_process=options.debug))
        machine = _machine(planner, options)
        warn_of_memory(+planner.to_do(), allotted_memory())
    planner.store_names()
    planner.store.add_manifest(planner.manifest())
    if not planner.runs:
        return

    warned: set[tuple[str, str]] = set()

    def finish(outcome: Outcome) -> list[Run]:
        cells = planner.cells_of(outcome.key)
        more = planner.finish(outcome)
        if any(run.key == outcome.key for run in more):  # its worker lacked a file, so it was not stored
            return more
        progress.count(outcome.record.status)
        for text in outcome.record.warnings or ():
            if (topic := (outcome.record.model, topic_of(text))) not in warned:
                warned.add(topic)
                warn(model_warning(outcome.record.model, text))
        trackers.tell(outcome, cells)
        return more

    queue = RunQueue(finish, planner.durations)
    progress = Progress(planner)
    try:
        with progress:
            queue.add(planner.runs)
            if options.debug:
                _in_this_process(planner, queue, progress, options.device)
            elif not queue.done:
                _on_ray(planner, queue, progress, replace(options, address=address, cpus=None), machine)
    finally:
        planner.store.add_manifest(planner.manifest())  # now with the winners of any search


def _machine(planner: Planner, options: ExecutionOptions) -> Capacity:
    """This machine's capacity. Raises InputError if some run cannot fit."""
    all_needs = {recipe.needs for recipe in +planner.to_do()} | {run.recipe.needs for run in planner.runs}
    machine = this_machine(options.device, options.cpus, all_needs)
    for needs in all_needs:
        if not options.debug and not machine.allocations(needs):
            raise InputError(f"resources: {machine.refusal(needs)}.")
    return machine


def _in_this_process(planner: Planner, queue: RunQueue, progress: Progress, device: str) -> None:
    def show(run: Run, start: float, latest: EpochProgress) -> None:
        progress.show(1, lambda: [InFlight(run, time.monotonic() - start, latest)])

    sources = {key: source for cell in planner.study.cells for key, source in cell.sources.items()}
    runner = Runner(
        "cpu" if device == "cpu" else "cuda",
        graph=lambda identity: sources[identity].graph,
        files=lambda: planner.study.files,
        echo=True,
    )
    while not queue.done:
        workload = queue.take(lambda group: True, workers=1)
        for run in list(workload.runs.values()):
            outcome = runner.run(run, ProgressReporter(partial(show, run, time.monotonic())))
            if outcome.record.traceback:
                progress.console.print(outcome.record.traceback)
            if patched := library_patches():
                raise InputError(
                    f"--debug: a plugin or a model has patched {', '.join(patched)}. In one process that would "
                    "change other runs' scores, so no more are stored. Leave out --debug, and each model gets a "
                    "process of its own."
                )
            queue.report(workload, outcome)
            progress.show(1, list)
            if runner.cuda_broken and not queue.done:
                warn(
                    "that error has left CUDA unusable in this process. For the other runs, leave out --debug."
                )
                return
        queue.give_back(workload)


def _on_ray(
    planner: Planner, queue: RunQueue, progress: Progress, options: ExecutionOptions, machine: Capacity | None
) -> None:
    """On a private Ray for `machine` or, without one, on the Ray that is started or at the address."""

    def tick(workers: int, in_flight: Callable[[], list[InFlight]]) -> bool:
        progress.show(workers, in_flight)
        planner.checkpoint()
        return not interrupted()

    with ExitStack() as stack:
        interrupted = stack.enter_context(deferred_interrupts())
        janitor = stack.enter_context(ray_session.scratch())
        if machine:
            stack.enter_context(ray_session.private_ray(machine.nodes[0], janitor))
        elif options.address and not ray_session.is_started():
            stack.enter_context(ray_session.joined_ray(options.address))
        from .ray.tuner import TuneSession

        if not interrupted():
            TuneSession(planner.study, queue, options.device, tick, machine).run(janitor.folder)


class Trackers:
    def __init__(self, store: Store, tensorboard: bool, on_run: OnRun | None) -> None:
        self._store = store
        self._tensorboard = tensorboard
        self._on_run = on_run
        self._errors: set[type] = set()

    def tell(self, outcome: Outcome, cells: list[Cell]) -> None:
        """Report a run once for each of the `cells` that have it. Tuning runs are left out."""
        record = outcome.record
        if record.seed < 0 or record.repeat < 0:
            return
        for cell in cells:
            if self._tensorboard:
                names = with_axes(cell.source.label, cell.source.axes), with_axes(cell.label, cell.model_axes)
                with writing(self._store.folder):
                    write_events(self._store.folder, self._store, record, *names)
            try:
                if self._on_run:
                    self._on_run(_described(outcome, cell))
            except (Exception, SystemExit) as error:
                if type(error) not in self._errors:
                    self._errors.add(type(error))
                    warn(
                        f"on_run raised {type(error).__name__}: {error}. The run is stored, and the study goes on."
                    )


def _described(outcome: Outcome, cell: Cell) -> Row:
    run = StoredRun(**vars(outcome.record), metric=cell.metric_name)
    row = run.row(cell.source.label, cell.label)
    row.update(perturbation=run.perturbation, settings=run.settings, train=run.train)
    row.update(axes=cell.axes, curves=outcome.arrays.get("curves"))
    return copy.deepcopy(row)
