"""`plan` and `run`, for the command line and for Python alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from nodebench.errors import InputError
from nodebench.results import Report, report
from nodebench.results.store.files import Store

from .config.suite import Suite
from .execution.capacity import allotted_memory
from .execution.execute import OnRun, execute
from .execution.options import ExecutionOptions
from .inputs import check_output_folder
from .planning.memory_advice import warn_of_memory
from .planning.planner import Planner
from .study.study import make_study

SuiteLike = Suite | str | Path | dict[str, Any]

# By folder and name, for `load_model`: they may hold Python objects.
SUITES_RUN: dict[tuple[Path, str], Suite] = {}


@dataclass(frozen=True)
class Plan:
    """What `plan` returns. `cells` has a row for each table cell, with its `runs`, `stored` and `missing`.

    `tuning` counts those of the `runs` that are its search. `notes` say what searches and new metrics cost.
    """

    folder: Path
    cells: pd.DataFrame
    stored: int
    missing: int
    notes: list[str]


def plan(
    suite: SuiteLike,
    *,
    out: str | Path | None = None,
    datasets: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    seeds: int | None = None,
    plugins: Sequence[str | Path] = (),
    data_dir: str | Path | None = None,
    baselines: str | Path | None = None,
) -> Plan:
    """What `run` would do with the same arguments. Trains nothing, and writes nothing to `out`.

    It warns of runs that are not expected to fit in this machine's memory.
    """
    choice = {"datasets": datasets, "models": models, "seeds": seeds, "plugins": plugins}
    planner = prepare(suite, out, False, **choice, data_dir=data_dir, baselines=baselines)
    warn_of_memory(+planner.to_do(), allotted_memory())
    rows = [
        {
            "dataset": item.cell.graph_name,
            "split": str(item.cell.split),
            "model": item.cell.row,
            "perturbation": str(item.cell.perturbation or ""),
            "runs": item.total,
            "tuning": item.tuning_total,
            "stored": item.stored,
            "missing": item.total - item.stored,
        }
        for item in planner.cell_runs
    ]
    notes = _search_notes(planner) + planner.notes
    return Plan(planner.store.folder, pd.DataFrame(rows), planner.stored, planner.remaining, notes)


def _search_notes(planner: Planner) -> list[str]:
    within = [item for item in planner.cell_runs if item.tuning_total and len(item.cell.tuned_splits) > 1]
    notes = []
    if within:
        notes.append(
            "Each split has its own search, so that no winner is chosen on its test nodes: "
            f"{sum(len(item.cell.tuned_splits) for item in within):,} searches take "
            f"{sum(item.tuning_total for item in within):,} runs. A smaller budget or fewer seeds cost less."
        )
    for cell in (cell for cell in planner.study.cells if cell.lacked and not cell.like):
        notes.append(f"Of the searched keys, {cell.label} lacks {', '.join(cell.lacked)}.")
    return list(dict.fromkeys(notes))


def run(
    suite: SuiteLike,
    *,
    out: str | Path | None = None,
    datasets: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    seeds: int | None = None,
    plugins: Sequence[str | Path] = (),
    data_dir: str | Path | None = None,
    baselines: str | Path | None = None,
    address: str | None = None,
    cpus: int | None = None,
    device: str = "auto",
    debug: bool = False,
    on_run: OnRun | None = None,
) -> Report:
    """Do the runs that the store in `out` lacks, and write the report. The arguments are the command's flags.

    A Ray that is already started is used and left running. Raises InputError for bad input; a run that
    fails raises nothing, and is counted in the report's `failed`. `on_run` is called with a dict for each
    new row of runs.csv, once that is stored; an error in it gets a warning.
    """
    options = ExecutionOptions(address, cpus, device, debug)
    suite = as_suite(suite)
    if on_run is not None and not callable(on_run):
        raise InputError("on_run should be a function that takes one argument.")
    choice = {"datasets": datasets, "models": models, "seeds": seeds, "plugins": plugins}
    planner = prepare(suite, out, True, **choice, data_dir=data_dir, baselines=baselines)
    if "weights" in suite.save:
        SUITES_RUN[planner.store.folder.resolve(), suite.name] = suite
    execute(planner, options, on_run)
    return report(planner.store.folder)


def prepare(suite: SuiteLike, out: str | Path | None, will_write: bool = True, **choice: Any) -> Planner:
    """The study that a suite asks for, set against the store in `out`."""
    suite = as_suite(suite)
    for key in ("datasets", "models", "plugins"):
        if isinstance(choice.get(key), str | Path):
            choice[key] = [str(choice[key])]
    baselines = choice.pop("baselines", None)
    store = Store(output_folder(suite, out), baselines and Path(baselines).expanduser())
    if will_write:
        check_output_folder(store.folder, suite)
    return Planner(make_study(suite, store, **choice), store)


def as_suite(suite: SuiteLike) -> Suite:
    if isinstance(suite, dict):
        return Suite(**suite)
    return suite if isinstance(suite, Suite) else Suite.load(suite)


def output_folder(suite: Suite, out: str | Path | None) -> Path:
    return Path(out).expanduser() if out else Path("runs") / suite.name
