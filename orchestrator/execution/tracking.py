"""Telling trackers of each run that the store has taken: TensorBoard, and the user's `on_run`."""

import copy
from collections.abc import Callable

from nodebench.errors import warn
from nodebench.orchestrator.study.cell import Cell
from nodebench.results.report.tensorboard import write_events
from nodebench.results.store.files import Store, writing
from nodebench.results.store.records import Outcome
from nodebench.results.store.stored_cells import Row, StoredRun, with_axes

OnRun = Callable[[Row], object]  # it gets a row of runs.csv, with the run's settings, axes and curves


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
