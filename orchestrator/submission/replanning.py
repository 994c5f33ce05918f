"""A stored suite planned again from today's files, and what keeps a cell from being the one that was trained."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from nodebench.errors import InputError, located, some
from nodebench.models.code.discovery import files_of_plugin, load_plugins
from nodebench.models.registry import MODELS
from nodebench.models.transforms.finding import modules_named
from nodebench.orchestrator.planning.cell_runs import CellRuns
from nodebench.orchestrator.study.cell import Cell
from nodebench.orchestrator.study.entry_list import EntryList
from nodebench.orchestrator.study.expansion import SuiteExpander
from nodebench.orchestrator.study.hyperparameters import Hyperparameters
from nodebench.orchestrator.study.study import ModelFacts
from nodebench.results.store.stored_cells import StoredCell

from .as_run import SuiteAsRun

RUN_AGAIN = "Undo the change, or run the suite again."
MOVED = "If the files have moved, give this command in the suite's folder."
NO_FILE = (
    "No plugin registers it. A class or function from a notebook or a script has to move into a file of its own, "
    "under @register or @register_method; name that under plugins:, and run the suite again."
)
FROM_PYTHON = "One that was passed from Python has to be saved to a file and named by its path."


class Problem(NamedTuple):
    """Why some cells cannot be trained again. `left out` is a graph that a package lacks on purpose."""

    kind: Literal["code", "graph", "left out"]
    text: str
    dataset: str = ""


@dataclass
class Replanning:
    """The plan of each stored cell that is as its suite asks, and the Python files of each plugin."""

    cells: dict[StoredCell, CellRuns] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    files: dict[Path, list[Path]] = field(default_factory=dict)


def replan(as_run: SuiteAsRun, data_dir: Path | None) -> Replanning:
    """Plan each cell that has a finished run, and check that its runs have the keys that are stored."""
    result = Replanning()
    try:
        suite = as_run.suite
        paths = [(suite.folder / Path(path).expanduser()).resolve() for path in suite.plugins]
        load_plugins(paths, {name for model in suite.models for name in modules_named(model.transform)})
        result.files = {path: files_of_plugin(path) for path in paths}
        for name in (
            cell.model for cell in as_run.cells if cell.model not in MODELS and "." not in cell.model
        ):
            raise InputError(f"the code of {name} is missing. {NO_FILE}")
        _add_cells(result, as_run, SuiteExpander(suite, data_dir, paths))
    except InputError as error:
        result.problems.append(Problem("code", f"{error} {MOVED}"))
    if not result.problems and (lost := [c for c in as_run.cells if c.ok and c not in result.cells]):
        names = some(f"{cell.row} on {cell.graph_name}" for cell in lost)
        result.problems.append(Problem("code", f"the stored suite no longer gives {names}. {RUN_AGAIN}"))
    result.problems = list(dict.fromkeys(result.problems))
    return result


def _add_cells(result: Replanning, as_run: SuiteAsRun, expander: SuiteExpander) -> None:
    """Each dataset is expanded alone, so that a missing graph costs only its own cells."""
    datasets = EntryList(expander.suite, "datasets", None, None)
    models = EntryList(expander.suite, "models", None, None).all
    for dataset in datasets.all:
        label = datasets.label(dataset)
        wanted = {cell.id: cell for cell in as_run.cells if cell.dataset == label and cell.ok}
        cells = (cell for _, _, cell in expander.expand([dataset], models))
        try:
            while wanted and (cell := next(cells, None)):
                if stored := wanted.pop(cell.id, None):
                    planned = CellRuns(
                        cell, ModelFacts.of(expander.specs[cell.model], expander.codes[cell.model])
                    )
                    result.problems += (changes := _changes(stored, cell, planned))
                    result.cells |= {} if changes else {stored: planned}
        except InputError as error:
            if not str(error).startswith(dataset.place):
                raise
            missing = Problem("graph", f"the graph {label} is missing: {error} {MOVED} {FROM_PYTHON}", label)
            left_out = Problem("left out", f"the package does not have the graph {label}.", label)
            result.problems.append(left_out if label in as_run.manifest.left_out else missing)


def _changes(stored: StoredCell, cell: Cell, planned: CellRuns) -> list[Problem]:
    with located(cell.place):
        if cell.source.identity != stored.data_hash:
            text = f"the graph {stored.dataset} differs from the one that was trained on. {RUN_AGAIN}"
            return [Problem("graph", text, stored.dataset)]
    changed = [
        f"the metric {name}"
        for name, own in cell.own_metrics.items()
        if stored.revisions.get(name) != own.revision
    ]
    for record in stored.ok:
        run = planned.recipe(Hyperparameters(record.settings, record.train), cell).run(
            record.seed, record.repeat
        )
        planned.final.append(run._replace(tests=cell.tests))
        if run.key != record.key:
            same_code = record.revision.endswith(f"/{cell.revision}")
            changed.append(
                f"a transform or a setting of {stored.label}" if same_code else f"the code of {cell.model}"
            )
    return [Problem("code", f"{what} has changed since it was trained. {RUN_AGAIN}") for what in changed]
