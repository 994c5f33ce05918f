"""`verify`: a study's store against its suite, its report against its store, and a sample trained again."""

import base64
import gzip
import json
import math
import random
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from nodebench.errors import some
from nodebench.models.code.files import Files
from nodebench.models.process_state import library_patches
from nodebench.orchestrator.execution.trainer import train_apart
from nodebench.orchestrator.planning.cell_runs import CellRuns
from nodebench.orchestrator.training.runner import Runner
from nodebench.results import Results
from nodebench.results.report.writing import WRITTEN, write_report
from nodebench.results.store.records import Arrays, Outcome, RunRecord, Status
from nodebench.results.store.stored_cells import StoredCell, StoredRun

from .as_run import suites_as_run
from .checksums import changed_files, differing_lines, files_in, intact_files
from .installation import LIBRARIES
from .replanning import Problem, Replanning, run_of

# In points, for another kind of machine. docs/reproduction.md measures 8.2 for a run and 1.0 for a cell's mean.
MOST_FOR_A_RUN = 10.0
MOST_ON_AVERAGE = 1.0
ROUNDING = 1e-6
PAGE_DATA = re.compile(r'(?<=<script id="data" type="application/octet-stream">)[^<]*')
DRAWING = re.compile(r'<script id="plotly".*?</script>|data:application/pdf;base64,[^"]*', re.DOTALL)
T_SNE = b"node,class,x,y,panel\n"  # how the data of a figure begin whose points depend on the processor


@dataclass(frozen=True)
class Rerun:
    """A run's stored record, and the record and the saved `arrays` of training it again."""

    cell: StoredCell
    then: RunRecord
    now: RunRecord
    arrays: Arrays

    @property
    def same_machine(self) -> bool:
        """Whether both had one kind of CPU and the same libraries, which leaves no cause for a difference."""
        before = self.then.versions or {}
        after = self.now.versions or {}
        same_libraries = all(before.get(name) == after.get(name) for name in LIBRARIES)
        on_cpus = self.then.device == self.now.device == "cpu"
        return on_cpus and same_libraries and self.then.hardware == self.now.hardware

    @property
    def exact(self) -> bool:
        """Whether every score that both records have is the same, by every metric."""
        return self.now.status is Status.OK and all(
            math.isclose(then[name], now[name], rel_tol=ROUNDING, abs_tol=ROUNDING)
            for then, now in self._parts()
            for name in then.keys() & now.keys()
        )

    @property
    def gaps(self) -> list[float]:
        """How many points better each stored score is: on test nodes, on validation nodes, and under perturbations.

        A point is 0.01, or for a metric without an upper bound a hundredth of the new score.
        """
        scorer = self.cell.scorer
        pairs = [(then.get(self.cell.metric), now.get(self.cell.metric)) for then, now in self._parts()]
        bounded = scorer.in_percent or math.isfinite(scorer.bounds[1])
        return [
            100 * scorer.signed(then - now) / (1 if bounded else max(abs(now), ROUNDING))
            for then, now in pairs
            if then is not None and now is not None
        ]

    @property
    def agrees(self) -> bool:
        if self.same_machine:
            return self.exact and all(map(self._saved_the_same, self.arrays))
        return self.exact or max(map(abs, self.gaps), default=math.inf) <= MOST_FOR_A_RUN

    def _saved_the_same(self, kind: str) -> bool:
        then, now = self.cell.store.arrays(self.then.key, kind) or {}, self.arrays[kind]
        names = [name for name in then.keys() & now.keys() if name.startswith(("logits", "val_", "train_"))]
        return all(
            then[name].shape == now[name].shape
            and np.allclose(then[name], now[name], atol=1e-4, equal_nan=True)
            for name in names
        )

    def _parts(self) -> list[tuple[dict[str, float], dict[str, float]]]:
        parts = [(self.then.test or {}, self.now.test or {}), (self.then.val or {}, self.now.val or {})]
        perturbed = self.now.perturbed or {}
        parts += [(then, perturbed.get(name, {})) for name, then in (self.then.perturbed or {}).items()]
        return [*parts, (self.then.logged or {}, self.now.logged or {})]


def mean_gap(reruns: list[Rerun]) -> tuple[float, float]:
    """How many points better the stored test scores are on average, and the most that another machine explains."""
    gaps = [rerun.gaps[0] for rerun in reruns if rerun.gaps] or [0.0]
    return fmean(gaps), MOST_ON_AVERAGE + MOST_FOR_A_RUN / len(gaps)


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
        expected = made_again(shown, folder)
        intact = intact_files(folder)
        self.problems += report_problems(folder, expected, intact)
        if any(as_run.manifest.suite_file for as_run in suites):
            changed = changed_files(folder, intact, compared=expected)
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
    graph = planned.cell.sources[run.recipe.graph].graph
    device = "cuda" if record.device == "cuda" and torch.cuda.is_available() else "cpu"
    if library_patches():
        return train_apart(run, graph, files, device)
    return Runner(device, lambda _: graph, files=lambda: files).run(run)


def made_again(results: Results, folder: Path) -> dict[str, bytes]:
    """The files of the report by their names. Nothing is written to `folder`."""
    with tempfile.TemporaryDirectory() as temporary:
        write_report(results, [folder], temporary)
        names = json.loads(Path(temporary, WRITTEN).read_bytes())
        return {name: Path(temporary, name).read_bytes() for name in names}


def report_problems(folder: Path, expected: dict[str, bytes], intact: dict[str, bool]) -> Iterator[Problem]:
    """Each file must be the expected one. One that is as it was packed may differ as another machine's does."""
    redrawn: list[str] = []
    for name, content in expected.items():
        if not (folder / name).is_file():
            yield Problem("fault", f"{name} is missing. To write it anew: nodebench report {folder}")
        elif (found := (folder / name).read_bytes()) != content:
            is_picture = name.endswith((".png", ".pdf")) or content.startswith(T_SNE)
            lines = () if is_picture else differing_lines(_text(found, redrawn), _text(content, redrawn))
            where = some(lines, 3)
            if not where and (is_picture or name == "report.html") and not intact.get(name):
                where = "its bytes differ"
            if where:
                yield _differs(folder, name, where)
            elif is_picture:
                redrawn.append(name)
    if redrawn:
        yield Problem("note", f"this machine draws {some(redrawn)} otherwise. They are as they were packed.")
    present = [path.relative_to(folder) for part in ("tables", "figures") for path in files_in(folder / part)]
    if others := [path for path in present if path.as_posix() not in expected and path.name[0] != "."]:
        yield Problem("fault" if intact else "note", f"the store does not give {some(others)}.")


def _differs(folder: Path, name: str, where: str) -> Problem:
    advice = f"After report --set, give verify the same --set. To write it anew: nodebench report {folder}"
    return Problem("fault", f"{name} is not what the store gives: {where}. {advice}")


def _text(content: bytes, redrawn: list[str]) -> str:
    """A file's text. Of the page, that is without plotly and the PDFs, and with its data but for `redrawn` points."""
    text = DRAWING.sub("", content.decode(errors="replace"))
    with suppress(OSError, ValueError, EOFError, LookupError, zlib.error):  # no page, or a damaged one
        data = json.loads(gzip.decompress(base64.b64decode(PAGE_DATA.findall(text)[0])))
        for name in (name for name in redrawn if name.endswith(".csv")):
            del data["figures"][Path(name).stem]
        return PAGE_DATA.sub("", text, count=1) + json.dumps(data)
    return text
