"""A stored suite planned again from today's files, and all in which its store departs from that plan."""

from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.statistics import GraphFacts, describe
from nodebench.errors import InputError, located, some
from nodebench.models.code.discovery import files_of_plugin, load_plugins
from nodebench.models.code.files import Files
from nodebench.models.registry import MODELS
from nodebench.orchestrator.config.cited_file import read_cited
from nodebench.orchestrator.planning.cell_runs import CellRuns
from nodebench.orchestrator.planning.runs import Run
from nodebench.orchestrator.study.cell import Cell
from nodebench.orchestrator.study.entry_list import EntryList
from nodebench.orchestrator.study.expansion import SuiteExpander
from nodebench.orchestrator.study.graph_function import GraphFunction
from nodebench.orchestrator.study.hyperparameters import Hyperparameters
from nodebench.results.store import status
from nodebench.results.store.manifest import ManifestCell
from nodebench.results.store.records import RunRecord, Settings, Status
from nodebench.results.store.stored_cells import StoredCell

from .as_run import SuiteAsRun
from .checksums import differences, is_edited

RUN_AGAIN = "Undo the change, or run the suite again."
MOVED = "If the files have moved, give this command in the suite's folder."
NO_FILE = (
    "No plugin registers it. A class or function from a notebook or a script has to move into a file of its own, "
    "under @register or @register_method; name that under plugins:, and run the suite again."
)
FROM_PYTHON = "One that was passed from Python has to be saved to a file and named by its path."
FLAGS_CHANGE = ("name", "datasets", "models", "plugins", "seeds")  # keys of a suite
NOT_COMPARED = {"fingerprint", "names", "graph_warnings"}  # no number of a table depends on these
WITHOUT_KEYS = {"label", "model", "model_axes", "dataset", "dataset_axes", "split", "metric", "seeds"}

_CELL = TypeAdapter(ManifestCell)
_FACTS = TypeAdapter(GraphFacts)


class Problem(NamedTuple):
    """What `verify` finds. A `note` says what was not checked, and every other kind fails.

    `export` leaves out a `graph` that it was not asked for, and packs a study that is `unfinished`.
    """

    kind: Literal["fault", "graph", "unfinished", "note"]
    text: str
    dataset: str = ""


# Each is said once, of all the cells that have it.
EDITED = Problem("fault", "stored records were edited or damaged: {}.")
DELETED = Problem("fault", "the suite asks for {}, which the store does not list.")
ADDED = Problem("fault", "the suite does not give {}. If a flag added that, run the suite with it again.")
UNFINISHED = Problem("unfinished", "some runs of {} have no record. To pass verify, run the suite again.")
NOT_RUN = Problem("note", "the suite also has {}, which flags left out.")
OTHER_SEEDS = Problem("note", "flags set another number of runs than the suite: {}.")
EARLIER = Problem("note", "an earlier version stored {}, so only training shows a change to its code.")


class Replanning:
    """A stored suite against its plan.

    Attributes:
        cells: the plan of each stored cell that is as the suite asks.
        plugins: for each plugin, the user's Python files that it is made of.
        files: those that users' code reads. There are none if the suite cannot be read.
    """

    def __init__(self, as_run: SuiteAsRun, data_dir: Path | None) -> None:
        self.as_run = as_run
        self.cells: dict[StoredCell, CellRuns] = {}
        self.plugins: dict[Path, list[Path]] = {}
        self.problems: list[Problem] = []
        self._not_chosen = set(as_run.manifest.not_chosen)
        self._unplanned = {cell.id: cell for cell in as_run.cells}
        self._cells_with: dict[Problem, list[str]] = defaultdict(list)
        for cell in as_run.cells:
            for run in (*cell.runs, *cell.tuning):
                if any(map(is_edited, cell.store.records(run.key))):
                    self._cells_with[EDITED].append(f"{cell.title} (seed {run.seed})")
        try:
            self.files = Files(as_run.suite.folder)
            with self.files.in_use():
                self._plan(data_dir)
        except InputError as error:
            self.problems.append(Problem("fault", f"{error} {MOVED}"))
        for problem, names in self._cells_with.items():
            self.problems.append(problem._replace(text=problem.text.format(some(dict.fromkeys(names)))))
        self.problems = list(dict.fromkeys(self.problems))

    def _plan(self, data_dir: Path | None) -> None:
        """Each dataset is expanded alone, so that a missing graph costs only its own cells."""
        suite = self.as_run.suite
        if phrases := _other_keys(self.as_run):
            text = f"{suite.place()} is not as it was run: {some(phrases, 3)}."
            self.problems.append(Problem("fault", text))
        paths = [(suite.folder / Path(path).expanduser()).resolve() for path in suite.plugins]
        load_plugins(paths)
        self.plugins = {path: files_of_plugin(path) for path in paths}
        for stored in self.as_run.cells:
            if stored.model not in MODELS and "." not in stored.model and not stored.unavailable:
                raise InputError(f"the code of {stored.model} is missing. {NO_FILE}")
        expander = SuiteExpander(suite, data_dir)
        datasets, models = EntryList(suite, "datasets", None, None), EntryList(suite, "models", None, None)
        for dataset in datasets.all:
            label = datasets.label(dataset)
            path = dataset.value.path or dataset.value.arguments.get("root")
            if label in self.as_run.manifest.left_out and not (path and (suite.folder / path).exists()):
                self._lose_graph(Problem("note", f"the package does not have the graph {label}.", label))
                continue
            try:
                for cell in {cell.id: cell for cell in expander.cells([dataset], models.all)}.values():
                    self._compare(cell)
            except InputError as error:
                if not str(error).startswith(dataset.place):
                    raise
                text = f"the graph {label} is missing: {error} {MOVED} {FROM_PYTHON}"
                self._lose_graph(Problem("graph", text, label))
        for stored in self.as_run.cells:
            if stored.id in self._unplanned:
                self._cells_with[ADDED].append(stored.title)
            elif status.counts([stored])[Status.MISSING]:
                self._cells_with[UNFINISHED].append(stored.title)

    @property
    def functions(self) -> dict[str, GraphFunction]:
        """The functions that read its graphs, by label."""
        sources = (planned.cell.source for planned in self.cells.values())
        return {source.label: source.function for source in sources if source.function}

    def _lose_graph(self, problem: Problem) -> None:
        if lost := [cell for cell in self.as_run.cells if cell.dataset == problem.dataset]:
            self.problems.append(problem)
        for cell in lost:
            self._unplanned.pop(cell.id, None)

    def _compare(self, cell: Cell) -> None:
        chosen = cell.id not in self._not_chosen
        if (stored := self._unplanned.pop(cell.id, None)) is None:
            self._cells_with[DELETED if chosen else NOT_RUN].append(cell.title)
            return
        with located(cell.place):
            if cell.source.identity != stored.data_hash:
                text = f"the graph {stored.dataset} differs from the one that was trained on. {RUN_AGAIN}"
                self.problems.append(Problem("graph", text, stored.dataset))
                return
        if not chosen:  # an earlier invocation ran it, and may have asked for less
            if stored.expected != (asked := cell.seeds * cell.repeats):
                self._cells_with[OTHER_SEEDS].append(f"{cell.title} has {stored.expected} of {asked}")
            cell = as_its_invocation_asked(cell, stored)
        planned = plan_runs(stored, cell)
        if earlier := has_earlier_keys(stored, planned):
            self._cells_with[EARLIER].append(cell.label)
        changed = [] if earlier else _changed_code(stored, cell, self.files)
        faults = changed or _departures(stored, planned, partial=not chosen)
        self.problems += [Problem("fault", f"{fault}. {RUN_AGAIN}") for fault in faults]
        if not faults:
            self.cells[stored] = planned


def _other_keys(as_run: SuiteAsRun) -> list[str]:
    """Where the suite's keys and cited scores are not the stored ones, by which the report goes."""
    manifest = as_run.manifest
    given, stored = (
        {key: value for key, value in keys.items() if manifest.resolved and key not in FLAGS_CHANGE}
        | {"cited": [asdict(score) | {"place": None} for score in scores]}
        for keys, scores in [
            (as_run.suite.written(), read_cited(as_run.suite)),
            (manifest.definition, manifest.cited),
        ]
    )
    return list(differences(given, stored))


def as_its_invocation_asked(cell: Cell, stored: StoredCell) -> Cell:
    """The cell with the stored one's choice of what is in no run's key."""
    tests = frozenset(Perturbation.parse(f"{kind}:{rate}") for kind, rate in stored.tests)
    return replace(cell, seeds=stored.seeds, repeats=stored.repeats, tests=tests, save=frozenset(stored.save))


def plan_runs(stored: StoredCell, cell: Cell) -> CellRuns:
    """The cell's runs, with its search done again on the stored validation scores."""
    planned = CellRuns(cell, shares_search=bool(cell.like and stored.search and not stored.search.total))
    if not has_earlier_keys(stored, planned):
        planned.advance(lambda run: _val_signed_score(stored, run))
        return planned
    for record in stored.ok:
        recipe = planned.recipe(Hyperparameters(record.settings, record.train), cell)
        planned.final.append(recipe.run(record.seed, record.repeat)._replace(tests=cell.tests))
    return planned


def has_earlier_keys(stored: StoredCell, planned: CellRuns) -> bool:
    """Whether version 0.3.0 or an earlier one stored runs of a user's code, which it hashed in another way."""
    return bool(planned.typical.own_code) and any(run.files is None for run in stored.ok)


def run_of(planned: CellRuns, record: RunRecord) -> Run | None:
    return {(run.seed, run.repeat): run for run in planned.final}.get((record.seed, record.repeat))


def _val_signed_score(cell: StoredCell, run: Run) -> float | None:
    """As the planner took it at the time: a run that failed has lost, and one without a record is still to do."""
    record = cell.store.get(run.key, cell.latest.files)
    return run.recipe.signed_val_score(record) if record else None


def _changed_code(stored: StoredCell, cell: Cell, files: Files) -> list[str]:
    metrics = cell.own_metrics.items()
    changed = [f"the metric {name}" for name, own in metrics if stored.revisions.get(name) != own.revision]
    edited = cell.function_revisions.items() - stored.function_revisions.items()
    changed += [f"the {name}" for name, _ in sorted(edited)]
    revisions = {run.revision for run in stored.ok if run.model == cell.model}
    if not all(revision.endswith(f"/{cell.facts.code.revision}") for revision in revisions):
        changed.append(f"the code of {cell.model}")
    for run in (*stored.runs, *stored.tuning):
        changed += [f"the file {name}" for name in files.changed(run.files)]
    return [f"{what} has changed since it was trained" for what in changed]


def _departures(stored: StoredCell, planned: CellRuns, partial: bool) -> list[str]:
    """How the cell's entry in the manifest, and its graph's, differ from those that planning gives."""
    compared = WITHOUT_KEYS if has_earlier_keys(stored, planned) else None

    def as_json(cell: ManifestCell, graph: GraphFacts) -> Settings:
        values = _CELL.dump_python(
            cell, mode="json", by_alias=True, include=compared, exclude=NOT_COMPARED, exclude_defaults=True
        )
        return values | {"facts": _FACTS.dump_python(graph, mode="json", exclude_defaults=True)}

    as_recorded = replace(stored, references=[(run.key, run.seed, run.repeat) for run in stored.runs])
    found = as_json(as_recorded, stored.graph)
    expected = as_json(planned.for_manifest(), describe(planned.cell.source.graph))
    phrases = list(differences(found, expected, partial=partial))
    if len({(run.seed, run.repeat) for run in stored.runs}) < len(stored.runs):
        phrases.append("a seed is listed twice")
    text = f"{stored.title} is not stored as the suite and its files ask: {some(phrases, 3)}"
    return [text] if phrases else []
