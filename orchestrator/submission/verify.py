"""`verify`: training a sample of the stored runs again, with nothing written to the store."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch

from nodebench.errors import some
from nodebench.orchestrator.planning.cell_runs import CellRuns
from nodebench.orchestrator.planning.runs import Run
from nodebench.orchestrator.training.runner import Runner
from nodebench.results.store.records import RunRecord
from nodebench.results.store.stored_cells import StoredCell

from .agreement import Rerun
from .as_run import suites_as_run
from .replanning import Problem, replan


@dataclass
class Verification:
    """What can be trained again of a folder, and what is wrong without any training."""

    cells: dict[StoredCell, CellRuns] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    stored: int = 0

    @classmethod
    def of(cls, folder: Path, data_dir: Path | None) -> "Verification":
        found = cls()
        for as_run in suites_as_run(folder):
            replanning = replan(as_run, data_dir)
            found.cells |= replanning.cells
            found.problems += edited_runs(as_run.cells) + replanning.problems
            found.stored += len({run.key for cell in as_run.cells for run in cell.ok})
        return found

    def reruns(self, count: int) -> Iterator[Rerun]:
        """Train the sample, each run on the kind of device that stored it if this machine has one."""
        for cell, record in sample(self.cells, count):
            (run,) = (run for run in self.cells[cell].final if run.key == record.key)
            yield Rerun(cell, record, _train(self.cells[cell], run, record))


def edited_runs(cells: list[StoredCell]) -> list[Problem]:
    """A problem if any of the cells' records was changed after it was stored."""
    edited = {
        run.key: f"{cell.row} on {cell.graph_name} (seed {run.seed})"
        for cell in cells
        for run in (*cell.runs, *cell.tuning)
        if (record := cell.store.get(run.key)) and record.checksum not in (None, record.checksum_of_scores())
    }
    return (
        [Problem("code", f"stored scores were edited or damaged: {some(edited.values())}.")] if edited else []
    )


def sample(cells: dict[StoredCell, CellRuns], count: int) -> list[tuple[StoredCell, RunRecord]]:
    """The same runs each time. No cell gets a second before each has one, and models and graphs take turns."""
    generator = random.Random(0)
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


def _train(planned: CellRuns, run: Run, record: RunRecord) -> RunRecord:
    device = "cuda" if record.device == "cuda" and torch.cuda.is_available() else "cpu"
    runner = Runner(device, graph=lambda _: planned.cell.source.graph, code=lambda _: planned.model.code)
    return runner.run(run).record
