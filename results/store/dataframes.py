"""Stored results as DataFrames and arrays, or as another metric shows them, with the same epochs and winners."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nodebench.datasets.metrics import METRICS
from nodebench.errors import StoreError, some, suggest, warn

from .current import current_cells, qualify_datasets, qualify_labels, qualify_metrics, stored_runs
from .files import ARRAY_KINDS, Store
from .manifest import Manifest
from .records import Status
from .stored_cells import COSTS, IDENTITY, LOGGED, OUTCOME, Row, StoredCell, StoredRun, grouped, show

CHANGE = ["perturb_kind", "perturb_rate"]
USUAL_METRICS = ["accuracy", "average_precision", "macro_f1", "roc_auc"]  # they have columns in any study


class Results:
    """The stored runs of a study, as `load` returns them. Its public parts are `runs`, `perturbations` and `saved`."""

    def __init__(self, cells: list[StoredCell], suites: list[Manifest]) -> None:
        self.cells = cells
        self.suites = suites
        self.cited = list(dict.fromkeys(score for suite in suites for score in suite.cited))
        self.renamed: dict[str, str] = {}
        for suite in reversed(suites):
            self.renamed |= suite.definition.get("table", {}).get("names", {})
        self._axis_names = list(dict.fromkeys(name for cell in cells for name in cell.axes))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each finished or failed fit, as in runs.csv. Scores are unscaled: accuracy runs from 0 to 1."""
        metrics = sorted({cell.qualified(name) for cell in self.cells for name in stored_metrics([cell])})
        scores = dict.fromkeys(f"test_{name}" for name in (*USUAL_METRICS, *metrics))
        rows = [
            run.row(cell.dataset, cell.label)
            | {f"test_{cell.qualified(name)}": score for name, score in (run.test or {}).items()}
            | {"metric": cell.qualified(cell.metric), **run.logged_columns}
            | dict(zip(CHANGE, cell.perturbation or (None, None), strict=True))
            | axes
            for cell, axes in self._axes.items()
            for run in cell.runs
            if run.status is not Status.MISSING
        ]
        logged = logged_columns(self.cells)
        columns = [*IDENTITY, *OUTCOME, *scores, *logged, *CHANGE, *COSTS, *self._axis_names]
        integers = ["split_index", "epochs", "best_epoch", "parameters"]
        floats = ["val_score", "test_score", "train_seconds", "peak_memory_mb", "prepare_seconds"]
        types = dict.fromkeys(integers, "Int64") | dict.fromkeys(floats, float)
        return pd.DataFrame(rows, columns=columns).astype(types)

    @cached_property
    def perturbations(self) -> pd.DataFrame:
        """A row for each fit, perturbation and rate, as in perturbations.csv. Rate 0 is the clean graph."""
        curves = perturbation_curves(self.cells)
        rows = [
            run.row(cell.dataset, cell.label)
            | {"kind": kind, "when": when, "rate": rate, "test_score": score}
            | axes
            for cell, axes in self._axes.items()
            for kind, when, rate in curves[cell]
            for run in cell.ok
            if (score := perturbed_score(run, kind, when, rate)) is not None
        ]
        columns = [*IDENTITY, "metric", "kind", "when", "rate", "test_score", *self._axis_names]
        return pd.DataFrame(rows, columns=columns)

    def saved(self, key: str, kind: str) -> dict[str, np.ndarray]:
        """The `curves`, `predictions`, `embeddings` or `weights` of the run with this key."""
        if kind not in ARRAY_KINDS:
            raise StoreError(f'"{kind}" is not one of {", ".join(ARRAY_KINDS)}.')
        cell = next((cell for cell in self.cells if any(run.key == key for run in cell.runs)), None)
        if cell and (arrays := cell.arrays(key, kind)) is not None:
            return arrays
        for store in {cell.store for cell in self.cells}:  # the run may have left the tables
            if (arrays := store.arrays(key, kind)) is not None:
                return arrays
        raise StoreError(f"run {key} has no saved {kind}. Add save: [{kind}] to the suite and run it again.")

    @cached_property
    def _axes(self) -> dict[StoredCell, Row]:
        def scalar(value: Any) -> Any:
            return show(value) if isinstance(value, list | dict) else value

        return {cell: {name: scalar(cell.axes.get(name)) for name in self._axis_names} for cell in self.cells}


def load(*folders: str | Path) -> Results:
    """The current runs of one or more output folders. Of two copies of a cell, the fuller one counts."""
    if not folders:
        raise StoreError("name at least one output folder.")
    cells: dict[tuple[str, str, str, str], StoredCell] = {}
    suites: dict[str, Manifest] = {}
    for folder in folders:
        store = Store(Path(folder).expanduser())
        found, manifests = current_cells(store) if store.exists else ([], [])
        if not manifests:
            raise StoreError(
                f"{folder}: there are no stored results here. Name the --out of a run, such as runs/NAME."
            )
        histories = grouped(manifests, lambda manifest: manifest.suite)  # the newest manifest of each
        for cell in found:
            if len(folders) > 1 and len(manifests) == 1:
                cell.suite = str(folder)
            elif len(copies := [each.id for each in reversed(histories[cell.suite])]) > 1:
                cell.suite += f", store {copies.index(cell.latest.id) + 1}"
            place = (cell.id, cell.data_hash, cell.metric, cell.fingerprint)
            cells[place] = max(cell, cells.get(place, cell), key=lambda copy: len(copy.ok))
        for name, newest in histories.items():
            citing = filter(None, [suites.get(name), *newest])
            suites[name] = replace(newest[0], cited=[score for each in citing for score in each.cited])
    merged = list(cells.values())
    qualify_metrics(merged)
    qualify_labels(merged)
    qualify_datasets(merged)
    return Results(merged, list(suites.values()))


def perturbation_curves(cells: list[StoredCell]) -> dict[StoredCell, list[tuple[str, str, float]]]:
    """The (kind, when, rate) points that each cell supplies. A clean cell starts each curve at rate 0."""
    points = {}
    for members in grouped(cells, lambda cell: (cell.graph_name, cell.split, cell.row)).values():
        trained = dict.fromkeys(cell.perturbation[0] for cell in members if cell.perturbation)
        for cell in members:
            if cell.perturbation:
                points[cell] = [(cell.perturbation[0], "train", cell.perturbation[1])]
            else:
                tested = sorted({(kind, "test", at) for kind, rate in cell.tests for at in (0.0, rate)})
                points[cell] = tested + [(kind, "train", 0.0) for kind in trained]
    return points


def perturbed_score(run: StoredRun, kind: str, when: str, rate: float) -> float | None:
    if when == "test" and rate:  # a logged value has none
        return run.score_in((run.perturbed or {}).get(f"{kind}:{float(rate)!r}"))
    return run.test_score


def stored_metrics(cells: list[StoredCell]) -> list[str]:
    return sorted({name for cell in cells for run in cell.ok for name in run.test or ()})


def logged_columns(cells: list[StoredCell]) -> list[str]:
    return sorted({name for cell in cells for run in cell.ok for name in run.logged_columns})


def stored_names(cells: list[StoredCell]) -> dict[str, str]:
    """What a table or a figure can name, each with the `metric` that it means. A metric hides a logged value."""
    logged = {column.removeprefix(LOGGED).lower(): column for column in logged_columns(cells)}
    logged |= {column.lower(): column for column in logged.values()}
    return logged | {name: name for name in stored_metrics(cells)}


def scored_by(cell: StoredCell, metric: str) -> StoredCell:
    """The cell under that metric. A run that is older than the metric counts as missing."""
    if metric == cell.metric:
        return cell
    scored = replace(cell, metric=metric, as_run=cell.as_run or cell)
    scored.runs = stored_runs(cell.store, cell.references, scored, cell.latest)
    return scored


def those_scored_by(cells: list[StoredCell], name: str) -> list[StoredCell]:
    """Under a metric or a logged value, those of the cells that can have it. There are none if no run has it."""
    if not (metric := stored_names(cells).get(name.lower())):
        return []
    return [scored_by(cell, metric) for cell in cells if _knows(cell, metric)]


def _knows(cell: StoredCell, metric: str) -> bool:
    """Whether the metric is built in, or is one that the cell's suite names or that its model logs."""
    built_in = metric in METRICS and not METRICS[metric].own
    return built_in or metric in cell.own_metrics or metric in logged_columns([cell])


def all_scored_by(cells: list[StoredCell], metric: str) -> list[StoredCell]:
    """The cells under that metric. A graph on which no run has it keeps its own, with a warning."""
    having = [cell for cell in cells if metric in stored_metrics([cell])]
    if not having:
        raise StoreError(
            f'no stored run has a score by "{metric}". {suggest(metric, stored_metrics(cells))} '
            "To add a metric, list it under table.metrics and run the suite again."
        )
    graphs = {cell.graph_name for cell in having}
    if others := dict.fromkeys(cell.graph_name for cell in cells if cell.graph_name not in graphs):
        warn(f"no run on {some(others)} has a score by {metric}, so their own metric is shown.")
    rescored = {cell for cell in cells if cell.graph_name in graphs and _knows(cell, metric)}
    shown = [scored_by(cell, metric) if cell in rescored else cell for cell in cells]
    qualify_datasets(shown)
    return shown
