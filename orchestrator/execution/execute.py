"""Doing what a planner says is missing, on Ray or under --debug in this process, and telling trackers of each run."""

import copy
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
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
from nodebench.results.store.files import writing
from nodebench.results.store.records import Outcome
from nodebench.results.store.status import model_warning, topic_of
from nodebench.results.store.stored_cells import Row, StoredRun
from nodebench.results.tables.formats import printable

from .capacity import Capacity, allotted_memory, this_machine
from .options import ExecutionOptions, refuse_windows, usable_device
from .progress import Progress
from .ray import session as ray_session
from .ray.session import deferred_interrupts
from .run_queue import RunQueue
from .trainer import InFlight

OnRun = Callable[[Row], object]  # it gets a row of runs.csv, with the run's settings, axes and curves


def execute(planner: Planner, options: ExecutionOptions, on_run: OnRun | None = None) -> None:
    """Do the planner's missing runs. Each is stored as it ends, so that an interruption loses only the last moments."""
    if planner.runs:
        refuse_windows()
    name = planner.study.manifest.suite
    print(f"{name}: {planner.stored:,} runs stored, {planner.remaining:,} to do", file=sys.stderr, flush=True)
    for note in planner.notes:
        print(printable(note), file=sys.stderr)
    has_ray = options.address or ray_session.enclosing_cluster() or ray_session.is_started()
    on_this_machine = options.debug or not has_ray
    with planner.store:
        machine = _machine(planner, options) if planner.runs and on_this_machine else None
        planner.store_names()
        planner.store_scores()
        planner.store.add_manifest(planner.manifest())
        if not planner.runs:
            return
        try:
            with Progress(planner) as progress:
                queue = RunQueue(_Recorder(planner, progress, on_run).finish, planner.durations)
                queue.add(planner.runs)
                if machine and options.debug:
                    _in_this_process(planner, queue, progress, machine.device)
                elif not queue.done:
                    _on_ray(planner, queue, progress, options, machine)
        finally:
            planner.store.add_manifest(planner.manifest())  # now with the winners of any search


def _machine(planner: Planner, options: ExecutionOptions) -> Capacity:
    """This machine's capacity. Raises InputError if some run cannot fit."""
    all_needs = {recipe.needs for recipe in +planner.to_do()} | {run.recipe.needs for run in planner.runs}
    device = usable_device(options.device, in_this_process=options.debug)
    machine = this_machine(device, options.cpus, all_needs)
    for needs in all_needs:
        if not options.debug and not machine.allocations(needs):
            raise InputError(f"resources: {machine.refusal(needs)}.")
    warn_of_memory(+planner.to_do(), allotted_memory())
    return machine


def _in_this_process(planner: Planner, queue: RunQueue, progress: Progress, device: str) -> None:
    def show(run: Run, start: float, latest: EpochProgress) -> None:
        progress.show([InFlight(run, time.monotonic() - start, latest)])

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
            progress.show([InFlight(run, 0.0, None)])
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
            if runner.cuda_broken and not queue.done:
                warn("that error left CUDA unusable in this process. For the other runs, leave out --debug.")
                return
        queue.give_back(workload)


def _on_ray(
    planner: Planner, queue: RunQueue, progress: Progress, options: ExecutionOptions, machine: Capacity | None
) -> None:
    """On a private Ray for `machine` or, without one, on the Ray that is started or at the address."""
    address = options.address or ray_session.enclosing_cluster()
    device = machine.device if machine else options.device

    def tick(running: list[InFlight]) -> bool:
        progress.show(running)
        planner.checkpoint()
        return not interrupted()

    with ExitStack() as stack:
        interrupted = stack.enter_context(deferred_interrupts())
        janitor = stack.enter_context(ray_session.scratch())
        if machine:
            stack.enter_context(ray_session.private_ray(machine.nodes[0], janitor))
        elif address and not ray_session.is_started():
            stack.enter_context(ray_session.joined_ray(address))
        from .ray.tuner import TuneSession

        if not interrupted():
            TuneSession(planner.study, queue, device, tick, machine).run(janitor.folder)


class _Recorder:
    """Stores each outcome, and tells the user and the trackers of it."""

    def __init__(self, planner: Planner, progress: Progress, on_run: OnRun | None) -> None:
        self._planner, self._progress, self._on_run = planner, progress, on_run
        self._warned: set[object] = set()

    def finish(self, outcome: Outcome) -> list[Run]:
        """Returns the runs that the outcome makes possible."""
        record, cells = outcome.record, self._planner.cells_of(outcome.key)
        more = self._planner.finish(outcome)
        if any(run.key == outcome.key for run in more):  # its worker lacked a file, so it was not stored
            return more
        self._progress.statuses[record.status] += 1
        for text in record.warnings or ():
            self._warn_once((record.model, topic_of(text)), model_warning(record.model, text))
        if record.seed >= 0 and record.repeat >= 0:  # tuning runs are left out
            for cell in cells:
                self._track(outcome, cell)
        return more

    def _track(self, outcome: Outcome, cell: Cell) -> None:
        store = self._planner.store
        if self._planner.study.manifest.definition.get("track"):
            with writing(store.folder):
                write_events(store.folder, store, outcome.record, cell.graph_name, cell.row)
        try:
            if self._on_run:
                run = StoredRun(**vars(outcome.record), metric=cell.metric_name)
                row = run.row(cell.source.label, cell.label)
                row.update(perturbation=run.perturbation, settings=run.settings, train=run.train)
                row.update(axes=cell.axes, curves=outcome.arrays.get("curves"))
                self._on_run(copy.deepcopy(row))
        except (Exception, SystemExit) as error:
            text = f"on_run raised {type(error).__name__}: {error}. The run is stored, and the study goes on."
            self._warn_once(type(error), text)

    def _warn_once(self, topic: object, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(text)
