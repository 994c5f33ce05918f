"""The table of settings, as the records of the runs have them."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

from nodebench.results.store.records import Settings, Status
from nodebench.results.store.stored_cells import Row, StoredCell, StoredRun, grouped, listing, show

from .table import ABOUT, Table, simple_table

MOST_VALUES = 4  # more are given as a range
# What can tell apart the cells of one row on one dataset.
FACETS: list[Callable[[StoredCell], str]] = [
    lambda cell: listing(cell.dataset_axes),
    lambda cell: f"{cell.split} split",
    lambda cell: cell.change or "unperturbed",
]


def settings_table(cells: list[StoredCell]) -> Table:
    used = {cell: used_settings(cell) for cell in cells if _trained(cell)}
    places: dict[StoredCell, str] = {}
    for members in grouped(used, lambda cell: (cell.row, cell.dataset)).values():
        places |= _places({cell: used[cell] for cell in members})
    records: list[Row] = []
    for members in grouped(used, lambda cell: (cell.row, *used[cell].values())).values():
        datasets = ", ".join(dict.fromkeys(places[cell] for cell in members))
        records.append({"model": members[0].row, "datasets": datasets, **used[members[0]], ABOUT: members})
    records.sort(key=lambda record: record["model"])
    caption = "The settings that the runs used, after defaults, preset, overrides and tuning."
    return simple_table("settings", "Settings", caption, records, {}, labels=5)


def used_settings(cell: StoredCell) -> dict[str, str]:
    """What a cell's runs were done with, by the columns of the table."""
    runs = _trained(cell)
    training = _shared([run.train | {"sampling": run.sampling} for run in runs])
    steps = [f"normalize={cell.normalize}"] if cell.normalize else []
    return {
        "settings": listing(_shared([run.settings for run in runs])),
        "training": listing(training),
        "preprocessing": ", ".join([*steps, *cell.transforms]) or "not recorded",
    }


def _trained(cell: StoredCell) -> list[StoredRun]:
    return [run for run in cell.runs if run.status in (Status.OK, Status.DIVERGED)]


def _shared(runs: list[Settings]) -> Settings:
    """Each key with its value, or with the values that the splits have chosen."""
    shared: Settings = {}
    for key in dict.fromkeys(key for run in runs for key in run):
        values: list[Any] = list({repr(run.get(key)): run.get(key) for run in runs}.values())
        if len(values) > MOST_VALUES and all(isinstance(value, int | float) for value in values):
            shared[key] = f"{show(min(values))} to {show(max(values))} by split"
        else:
            shared[key] = f"{' or '.join(map(show, values))} by split" if values[1:] else values[0]
    return shared


def _places(used: dict[StoredCell, dict[str, str]]) -> dict[StoredCell, str]:
    """A name for each cell of one row on one dataset, with as few facets as leave no name two sets of settings."""
    for count in range(len(FACETS) + 1):
        for facets in combinations(FACETS, count):
            names = {cell: ", ".join(facet(cell) for facet in facets) for cell in used}
            if len({(names[cell], *found.values()) for cell, found in used.items()}) == len(
                set(names.values())
            ):
                return {
                    cell: f"{cell.dataset} ({name})" if name else cell.dataset for cell, name in names.items()
                }
    return {cell: f"{cell.dataset} [{cell.suite}]" for cell in used}
