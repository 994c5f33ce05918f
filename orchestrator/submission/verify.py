"""`verify`: a study's store against its suite, its report against its store, and a sample trained again."""

import base64
import gzip
import json
import math
import random
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from nodebench.errors import some
from nodebench.models.process_state import library_patches
from nodebench.orchestrator.execution.trainer import train_apart
from nodebench.orchestrator.training.runner import Runner
from nodebench.results import Results
from nodebench.results.report.writing import make_report
from nodebench.results.store.records import Arrays, Outcome, RunRecord, Status
from nodebench.results.store.stored_cells import StoredCell, StoredRun

from .checksums import FILE_LIST, changed_files, differing_lines, files_in, intact_files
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
    """A run's stored record, and the record and the saved `arrays` of training it again.

    Attributes:
        repeats: false if training it twice here gave two results, as torch's sparse products do on a GPU.
    """

    cell: StoredCell
    then: RunRecord
    now: RunRecord
    arrays: Arrays
    repeats: bool = True

    @property
    def same_machine(self) -> bool:
        """Whether both had one kind of processor, libraries and order of sums, so that nothing may differ."""
        before, after = self.then.versions or {}, self.now.versions or {}
        same_libraries = all(before.get(name) == after.get(name) for name in LIBRARIES)
        in_fixed_order = self.repeats and all(
            each.device == "cpu" or each.replayed for each in (self.then, self.now)
        )
        return in_fixed_order and same_libraries and self.then.hardware == self.now.hardware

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


def reruns_of(plans: list[Replanning], count: int, seed: int) -> Iterator[Rerun]:
    """Train a sample of the planned runs, each on the kind of device that stored it if possible."""
    plan_of = {cell: plan for plan in plans for cell in plan.cells}
    for cell, record in sample(plan_of, count, seed):
        rerun = Rerun(cell, record, *_train(plan_of[cell], cell, record))
        if record.device != "cpu" and rerun.same_machine and not rerun.agrees:
            once, twice = rerun.now, _train(plan_of[cell], cell, record).record
            rerun = replace(rerun, repeats=(once.val, once.test) == (twice.val, twice.test))
        yield rerun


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


def _train(plan: Replanning, cell: StoredCell, record: RunRecord) -> Outcome:
    """The run, done again. Once a plugin has patched a library, each model gets a process of its own, as it had."""
    run = run_of(plan.cells[cell], record)
    assert run is not None
    run = run._replace(save=run.save & {"curves", "predictions"})
    graph = plan.cells[cell].cell.sources[run.recipe.graph].graph
    device = "cuda" if record.device == "cuda" and torch.cuda.is_available() else "cpu"
    if library_patches():
        return train_apart(run, graph, plan.files, device)
    return Runner(device, lambda _: graph, files=lambda: plan.files).run(run)


def file_problems(folder: Path, shown: Results, is_package: bool) -> Iterator[Problem]:
    """Each file must be the one that `shown` gives. One that is as packed may differ as another machine's does."""
    expected, intact = make_report(shown, folder).files, intact_files(folder)
    anew = f"To write it anew: nodebench report {folder}"
    redrawn: list[str] = []
    for name, content in expected.items():
        if not (folder / name).is_file():
            yield Problem("fault", f"{name} is missing. {anew}")
        elif (found := (folder / name).read_bytes()) != content:
            is_picture = name.endswith((".png", ".pdf")) or content.startswith(T_SNE)
            lines = () if is_picture else differing_lines(_text(found, redrawn), _text(content, redrawn))
            where = some(lines, 3)
            if not where and (is_picture or name == "report.html") and not intact.get(name):
                where = "its bytes differ"
            if where:
                advice = f"After report --set, give verify the same --set. {anew}"
                yield Problem("fault", f"{name} is not what the store gives: {where}. {advice}")
            elif is_picture:
                redrawn.append(name)
    if redrawn:
        yield Problem("note", f"this machine draws {some(redrawn)} otherwise. They are as they were packed.")
    present = [path.relative_to(folder) for part in ("tables", "figures") for path in files_in(folder / part)]
    if others := [path for path in present if path.as_posix() not in expected and path.name[0] != "."]:
        yield Problem("fault" if intact else "note", f"the store does not give {some(others)}.")
    if is_package and not intact:
        yield Problem("fault", f"the package has lost its list of files, {FILE_LIST}.")
    elif is_package and (changed := [name for name in changed_files(folder, intact) if name not in expected]):
        yield Problem("fault", f"files were edited, deleted or added after the export: {some(changed)}.")


def _text(content: bytes, redrawn: list[str]) -> str:
    """A file's text. Of the page, that is without plotly and the PDFs, and with its data but for `redrawn` points."""
    text = DRAWING.sub("", content.decode(errors="replace"))
    with suppress(OSError, ValueError, EOFError, LookupError, zlib.error):  # no page, or a damaged one
        data = json.loads(gzip.decompress(base64.b64decode(PAGE_DATA.findall(text)[0])))
        for name in (name for name in redrawn if name.endswith(".csv")):
            del data["figures"][Path(name).stem]
        return PAGE_DATA.sub("", text, count=1) + json.dumps(data)
    return text
