"""Stored cells built again from today's files, and what keeps one from being the cell that was trained."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from nodebench.errors import InputError, some
from nodebench.models.code.discovery import files_of_plugin, load_plugins
from nodebench.models.code.shipping import Code, code_of
from nodebench.models.registry import find
from nodebench.models.transforms.finding import modules_named
from nodebench.orchestrator.planning.cell_runs import CellRuns
from nodebench.orchestrator.planning.runs import Run
from nodebench.orchestrator.study import keys
from nodebench.orchestrator.study.cell import Cell
from nodebench.orchestrator.study.entry_list import EntryList
from nodebench.orchestrator.study.expansion import Located, SuiteExpander
from nodebench.orchestrator.study.hyperparameters import Hyperparameters
from nodebench.orchestrator.study.study import ModelFacts
from nodebench.results.store.records import RunRecord
from nodebench.results.store.stored_cells import StoredCell

from .as_run import SuiteAsRun

RUN_AGAIN = "Undo the change, or run the suite again."
NO_FILE = (
    "No plugin registers it. A class or function from a notebook or a script has to move into a file of its own, "
    "under @register or @register_method; name that under plugins:, and run the suite again."
)
OLD_STORE = (
    "This store does not say where its suite's files are. Run the suite again with its flags, which records that "
    "and keeps the stored runs, or give this command in the suite's folder."
)
MOVED = "If the files have moved, give this command in the suite's folder."


class Problem(NamedTuple):
    """Why some cells cannot be trained again. `left out` is a graph that a package lacks on purpose."""

    kind: Literal["code", "graph", "left out"]
    text: str
    dataset: str = ""


class Rebuilt(NamedTuple):
    """A stored cell, the same from today's files, and its finished runs with their records."""

    stored: StoredCell
    cell: Cell
    code: Code
    runs: list[tuple[Run, RunRecord]]


@dataclass
class Rebuilding:
    """What came of rebuilding a suite. `codes` has its models, and `files` the Python files of its plugins."""

    cells: list[Rebuilt] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    codes: list[Code] = field(default_factory=list)
    files: dict[Path, list[Path]] = field(default_factory=dict)


def rebuild(as_run: SuiteAsRun, data_dir: Path | None) -> Rebuilding:
    """Build each cell that has a finished run, and check that its runs have the keys that are stored."""
    result = Rebuilding()
    finished = [cell for cell in as_run.cells if cell.ok]
    whereabouts = MOVED if as_run.manifest.sources else OLD_STORE
    try:
        suite = as_run.suite
        paths = list(map(Path, suite.plugins))
        with_transforms = {name for model in suite.models for name in modules_named(model.transform)}
        load_plugins(paths, with_transforms)
        result.files = {path: files_of_plugin(path) for path in paths}
        expander = SuiteExpander(suite, data_dir, paths)
    except InputError as error:
        return Rebuilding(problems=[Problem("code", f"{error} {whereabouts}")])
    changed = set()
    for name, cell in {cell.model: cell for cell in finished}.items():
        if not (code := _code_named(name, cell)):
            advice = NO_FILE if as_run.manifest.sources else f"{NO_FILE} {OLD_STORE}"
            return Rebuilding(problems=[Problem("code", f"the code of {name} is missing. {advice}")])
        result.codes.append(code)
        if _stored_revision(cell) != f"{keys.ENGINE_REVISION}/{code.revision}":
            changed.add(name)
            cause = "it or a file that it imports was edited, or another version of nodebench stored its runs"
            result.problems.append(Problem("code", f"the code of {name} has changed: {cause}. {RUN_AGAIN}"))
    datasets = EntryList(suite, "datasets", None, None)
    models = EntryList(suite, "models", None, None).all
    for dataset in datasets.all:
        label = datasets.label(dataset)
        wanted = {cell.id: cell for cell in finished if cell.dataset == label and cell.model not in changed}
        if label in as_run.manifest.left_out and not _has_files(dataset, suite.folder):
            result.problems.append(
                Problem("left out", f"the package does not have the graph {label}.", label)
            )
        elif wanted:
            _rebuild_column(result, expander, dataset, models, wanted, whereabouts)
    if not result.problems and (lost := {*finished} - {each.stored for each in result.cells}):
        names = some(sorted(f"{cell.row} on {cell.graph_name}" for cell in lost))
        result.problems.append(Problem("code", f"the stored suite no longer gives {names}. {RUN_AGAIN}"))
    result.problems = list(dict.fromkeys(result.problems))
    return result


def _stored_revision(cell: StoredCell) -> str:
    record = cell.store.get(cell.ok[0].key)
    assert record is not None
    return record.revision


def _code_named(name: str, cell: StoredCell) -> Code | None:
    """The code that has this name now. A user's class that was called GCN is not the built-in model."""
    try:
        code = code_of(find(name))
    except InputError:
        return None
    was_built_in = len(_stored_revision(cell)) < 16  # a user's has a hash
    return None if code.built_in and not was_built_in else code


def _has_files(dataset: Located, folder: Path) -> bool:
    path = dataset.value.path or dataset.value.arguments.get("root")
    return bool(path) and (folder / path).exists()


def _rebuild_column(
    result: Rebuilding,
    expander: SuiteExpander,
    dataset: Located,
    models: list[Located],
    wanted: dict[str, StoredCell],
    whereabouts: str,
) -> None:
    """Add one dataset's cells. Each dataset is expanded alone, so that a missing graph costs only its own."""
    label = next(iter(wanted.values())).dataset
    try:
        for _, _, cell in expander.expand([dataset], models):
            if stored := wanted.pop(cell.id, None):
                found = _compared(stored, cell, expander, whereabouts)
                if isinstance(found, Problem):
                    result.problems.append(found)
                else:
                    result.cells.append(found)
            if not wanted:
                return  # the checks that end an expansion are for a whole suite
    except InputError as error:
        if str(error).startswith(dataset.place):
            result.problems.append(_missing_graph(label, error, whereabouts))
        else:
            result.problems.append(Problem("code", f"{error} {whereabouts}"))


def _missing_graph(label: str, error: InputError, whereabouts: str) -> Problem:
    advice = "One that was passed from Python has to be saved to a file and named by its path."
    return Problem("graph", f"the graph {label} is missing: {error} {whereabouts} {advice}", label)


def _compared(stored: StoredCell, cell: Cell, expander: SuiteExpander, whereabouts: str) -> Rebuilt | Problem:
    try:
        graph_hash = cell.source.identity
    except InputError as error:
        return _missing_graph(stored.dataset, error, whereabouts)
    if graph_hash != stored.data_hash:
        text = f"the graph {stored.dataset} differs from the one that was trained on. {RUN_AGAIN}"
        return Problem("graph", text, stored.dataset)
    for name, own in cell.own_metrics.items():
        if stored.revisions.get(name, own.revision) != own.revision:
            return Problem("code", f"the code of the metric {name} has changed. {RUN_AGAIN}")
    code = expander.codes[cell.model]
    planned = CellRuns(cell, ModelFacts.of(expander.specs[cell.model], code))
    runs = []
    for row in stored.ok:
        record = stored.store.get(row.key)
        assert record is not None
        run = planned.recipe(Hyperparameters(record.settings, record.train), cell).run(row.seed, row.repeat)
        if run.key != row.key:
            what = "a transform or a setting" if cell.transforms else "a setting"
            return Problem("code", f"{what} of {stored.label} has changed since it was trained. {RUN_AGAIN}")
        runs.append((run._replace(tests=cell.tests), record))
    return Rebuilt(stored, cell, code, runs)
