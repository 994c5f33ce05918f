"""`verify`: a study's store against its suite, its report against its store, and a sample trained again."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch

from nodebench.models.code.files import Files
from nodebench.models.patches import library_patches
from nodebench.orchestrator.execution.trainer import train_apart
from nodebench.orchestrator.planning.cell_runs import CellRuns
from nodebench.orchestrator.training.runner import Runner
from nodebench.results import Results
from nodebench.results.store.records import Outcome, RunRecord
from nodebench.results.store.stored_cells import StoredCell, StoredRun

from . import checksums, report_check
from .agreement import Rerun
from .as_run import suites_as_run
from .replanning import Problem, Replanning, run_of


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
            self.problems += replanning.problems
        self.stored = len({run.key for as_run in suites for cell in as_run.cells for run in cell.ok})
        expected = report_check.made_again(shown, folder)
        intact = checksums.intact_files(folder)
        if not intact and not all(as_run.manifest.resolved for as_run in suites):
            self.problems += report_check.earlier_report_problems(folder, expected)
            return
        self.problems += report_check.report_problems(folder, expected, intact)
        if any(as_run.manifest.suite_file for as_run in suites):
            changed = checksums.changed_files(folder, intact, compared=expected)
            self.problems += [Problem("fault", text) for text in changed]

    def reruns(self, count: int, seed: int) -> Iterator[Rerun]:
        """Train the sample, each run on the kind of device that stored it if this machine has one."""
        for cell, record in sample(self.cells, count, seed):
            plan = self.cells[cell]
            yield Rerun(cell, record, *_train(plan.cells[cell], record, plan.files))


def sample(cells: Iterable[StoredCell], count: int, seed: int) -> list[tuple[StoredCell, StoredRun]]:
    """Runs drawn at random. No cell gets a second before each has one, and users' models come first."""
    generator = random.Random(seed)
    turns = {
        (turn, cell.built_in, generator.random()): (cell, run)
        for cell in cells
        for turn, run in enumerate(generator.sample(cell.ok, len(cell.ok)))
    }
    by_key = {run.key: (cell, run) for _, (cell, run) in sorted(turns.items())}  # cells can share a run
    return list(by_key.values())[:count]


def _train(planned: CellRuns, record: RunRecord, files: Files) -> Outcome:
    """The run, done again. Once a plugin has patched a library, each model gets a process of its own, as it had."""
    run = run_of(planned, record)
    assert run is not None
    run = run._replace(save=run.save & {"curves", "predictions"})
    graph, code = planned.cell.sources[run.recipe.graph].graph, planned.model.code
    device = "cuda" if record.device == "cuda" and torch.cuda.is_available() else "cpu"
    if library_patches():
        return train_apart(run, graph, code, files, device)
    return Runner(device, lambda _: graph, lambda _: code, files=lambda: files).run(run)
