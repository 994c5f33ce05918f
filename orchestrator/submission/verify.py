"""`verify`: a study's store against its suite, its report against its store, and a sample trained again."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import torch

from nodebench.errors import InputError, some
from nodebench.models.code.files import Files
from nodebench.models.patches import library_patches
from nodebench.orchestrator.config.cited_file import read_cited
from nodebench.orchestrator.execution.trainer import train_apart
from nodebench.orchestrator.planning.cell_runs import CellRuns
from nodebench.orchestrator.training.runner import Runner
from nodebench.results import Results
from nodebench.results.store.records import RunRecord
from nodebench.results.store.stored_cells import StoredCell

from . import checksums, report_check
from .agreement import Rerun
from .as_run import SuiteAsRun, is_package, suites_as_run
from .differences import differences
from .replanning import Problem, Replanning, run_of

FLAGS_CHANGE = ("name", "datasets", "models", "plugins", "seeds")  # keys of a suite


class Verification:
    """What is wrong with a folder without any training, and what can be trained again. It writes nothing there.

    Attributes:
        cells: each stored cell that is as its suite asks, with that suite's plan.
        stored: the number of finished runs, without those of tuning.
    """

    def __init__(self, folder: Path, shown: Results, data_dir: Path | None) -> None:
        """`shown` has the folder's results, as its report should show them."""
        suites = suites_as_run(folder)
        self.cells: dict[StoredCell, Replanning] = {}
        self.problems: list[Problem] = []
        for as_run in suites:
            replanning = Replanning(as_run, data_dir)
            self.cells |= dict.fromkeys(replanning.cells, replanning)
            faults = [*_other_keys(as_run), *checksums.edited_records(as_run.cells)]
            self.problems += [Problem("fault", text) for text in faults] + replanning.problems
        self.stored = len({run.key for as_run in suites for cell in as_run.cells for run in cell.ok})
        expected = report_check.made_again(shown, folder)
        intact = checksums.intact_files(folder)
        if not intact and not all(as_run.manifest.resolved for as_run in suites):
            self.problems += report_check.earlier_report_problems(folder, expected)
            return
        self.problems += report_check.report_problems(folder, expected, intact)
        if is_package(folder):
            self.problems += [
                Problem("fault", text) for text in checksums.changed_files(folder, intact, expected)
            ]

    def reruns(self, count: int, seed: int) -> Iterator[Rerun]:
        """Train the sample, each run on the kind of device that stored it if this machine has one."""
        for cell, record in sample(self.cells, count, seed):
            plan = self.cells[cell]
            yield Rerun(cell, record, _train(plan.cells[cell], record, plan.files))


def _other_keys(as_run: SuiteAsRun) -> Iterator[str]:
    """Where the keys and the cited scores that the report goes by are not the suite's."""
    with suppress(InputError):  # the plan names a suite that cannot be read
        stored = {key: value for key, value in as_run.manifest.definition.items() if key not in FLAGS_CHANGE}
        given = {key: value for key, value in as_run.suite.written().items() if key not in FLAGS_CHANGE}
        if as_run.manifest.resolved and (phrases := list(differences(given, stored))):
            yield f"{as_run.suite.place()} is not the suite that was run: {some(phrases, 3)}."
        try:
            cited = [read_cited(as_run.suite), as_run.manifest.cited]
        except InputError as error:
            yield str(error)
            return
        in_file, in_store = ([asdict(score) | {"place": None} for score in scores] for scores in cited)
        if phrases := list(differences(in_store, in_file, "cited")):
            yield f"the stored scores of other papers are not those of {as_run.suite.cited}: {some(phrases, 3)}."


def sample(cells: Iterable[StoredCell], count: int, seed: int) -> list[tuple[StoredCell, RunRecord]]:
    """Runs drawn at random. No cell gets a second before each has one, and models and graphs take turns."""
    generator = random.Random(seed)
    left = [(cell, generator.sample(cell.ok, len(cell.ok))) for cell in cells]
    generator.shuffle(left)
    taken: Counter[tuple[str, str]] = Counter()

    def groups(cell: StoredCell) -> list[tuple[str, str]]:
        return [("cell", cell.id), ("model", cell.model), ("graph", cell.graph_name), ("row", cell.row)]

    chosen: dict[str, tuple[StoredCell, RunRecord]] = {}
    while len(chosen) < count and (left := [(cell, runs) for cell, runs in left if runs]):
        cell, runs = min(
            left, key=lambda item: (*(taken[group] for group in groups(item[0])), item[0].built_in)
        )
        record = runs.pop()
        chosen.setdefault(record.key, (cell, record))
        taken.update(groups(cell))
    return list(chosen.values())


def _train(planned: CellRuns, record: RunRecord, files: Files) -> RunRecord:
    """The run's new record. Once a plugin has patched a library, each model gets a process of its own, as it had."""
    run = run_of(planned, record)
    assert run is not None
    run = run._replace(save=frozenset())
    graph, code = planned.cell.source.graph, planned.model.code
    device = "cuda" if record.device == "cuda" and torch.cuda.is_available() else "cpu"
    if library_patches():
        return train_apart(run, graph, code, files, device).record
    return Runner(device, lambda _: graph, lambda _: code, files=lambda: files).run(run).record
