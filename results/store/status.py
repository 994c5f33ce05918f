"""How far a study has come, what its driver is doing just now, and what went wrong."""

import socket
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil
from pydantic import TypeAdapter

from nodebench.errors import MINOR, some

from .files import write_file
from .records import Status
from .stored_cells import StoredCell, grouped

FILE = ".live.json"
STALE_AFTER = 120.0  # seconds, for a driver on another machine


class FailureGroup(NamedTuple):
    """The runs that ended one way for one reason."""

    status: Status
    reason: str
    runs: int
    cells: list[StoredCell]
    traceback: str | None
    output: str | None

    def __str__(self) -> str:
        where = dict.fromkeys(cell.title for cell in self.cells)
        return f"{self.runs} {self.status}: {self.reason} [{some(where, 4)}]"


def counts(cells: list[StoredCell]) -> Counter[Status]:
    """Runs by status, tuning runs included. A run that two cells share counts once."""
    runs = {run.key: run.status for cell in cells for run in (*cell.runs, *cell.tuning, *cell.failed_refits)}
    unlisted = sum(cell.expected - len(cell.runs) for cell in cells)
    unlisted += sum(cell.search.total - len(cell.tuning) for cell in cells if cell.search)
    return Counter(runs.values()) + Counter({Status.MISSING: unlisted})


def summary(cells: list[StoredCell]) -> str:
    found = counts(cells)
    others = "".join(f", {n:,} {status}" for status, n in sorted(found.items()) if status is not Status.OK)
    return f"{found[Status.OK]:,} of {found.total():,} runs are done{others}."


def unavailable_notes(cells: list[StoredCell]) -> list[str]:
    names = list(dict.fromkeys(f"{cell.label} on {cell.dataset}" for cell in cells if cell.unavailable))
    note = (
        f"Shown as last run: {some(names, 4)}. The latest command did not name their plugin or graph, "
        "so these results may be out of date. To update them, name it again with --plugin or --datasets."
    )
    return [note] if names else []


def model_warning(model: str, warning: str) -> str:
    return f"{model}: {warning}{'' if warning.endswith('?') else '.'}"


def topic_of(warning: str) -> str:
    """What a model is warned of only once. A minor finding ends with details that differ between its rows."""
    return MINOR + warning.removeprefix(MINOR).partition(": ")[0] if warning.startswith(MINOR) else warning


def ignored_notes(cells: list[StoredCell]) -> list[str]:
    """A line for each graph's direction, weights or edge attributes that some models make no use of."""
    labels: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for cell in cells:
        for aspect in dict.fromkeys(aspect for run in cell.ok for aspect in run.ignores or ()):
            labels[aspect, cell.dataset][cell.label] = None
    return [
        f"These models ignore the {aspect} of {dataset}: {', '.join(these)}."
        for (aspect, dataset), these in labels.items()
    ]


def collapse_notes(cells: list[StoredCell]) -> list[str]:
    """A line for the cells that have runs with one answer for all test nodes, whose scores are a trivial baseline's."""
    where = defaultdict(list)
    for cell in (cell for cell in cells if not cell.perturbation):
        for answer, runs in Counter(run.collapse for run in cell.ok if run.collapse).items():
            where[answer].append(f"{cell.title} ({runs} of {len(cell.ok)} runs)")
    return [f"These models predict {answer} for every test node: {some(where[answer])}." for answer in where]


def model_notes(cells: list[StoredCell]) -> list[str]:
    """What the runs of users' models warned of, and rows whose different settings made no difference."""
    findings: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)  # by model and topic, then by label
    for cell in cells:
        for text in dict.fromkeys(text for run in cell.runs for text in run.warnings or ()):
            findings[cell.model, topic_of(text)].setdefault(cell.label, text)
    found = []
    for (model, _), texts in findings.items():
        (label, text), *others = texts.items()
        found.append(model_warning(model if others else label, text))
    first: dict[tuple[object, ...], StoredCell] = {}
    for cell in cells:
        losses = tuple(run.val_loss for run in cell.ok)
        if losses and all(losses):  # a loss of zero can be reached in many ways
            outcome = (cell.model, cell.graph_name, cell.split, cell.perturbation, losses)
            same = first.setdefault(outcome, cell)
            if differing := [key for key, value in cell.settings.items() if value != same.settings.get(key)]:
                question = f"Does {' or '.join(differing)} have any effect?"
                found.append(f"{same.row} and {cell.row} have exactly the same validation losses. {question}")
    return sorted(dict.fromkeys(found), key=lambda note: f": {MINOR}" in note)


def failures(cells: list[StoredCell]) -> list[FailureGroup]:
    every = ((cell, run) for cell in cells for run in (*cell.runs, *cell.tuning, *cell.failed_refits))
    ended = [(cell, run) for cell, run in every if run.status not in (Status.OK, Status.MISSING)]
    found = []
    for cause, members in grouped(ended, lambda pair: (pair[1].status, pair[1].reason or "")).items():
        theirs, runs = zip(*members, strict=True)
        count = len({run.key for run in runs})
        found.append(FailureGroup(*cause, count, list(theirs), runs[0].traceback, runs[0].output))
    return sorted(found, key=lambda failure: (failure.status is not Status.FAILED, -failure.runs))


@dataclass
class LiveState:
    """A running study's progress: the counts and the time left in `summary`, and a line for each run."""

    summary: str
    running: list[str]
    pid: int
    host: str = field(default_factory=socket.gethostname)
    written: float = field(default_factory=time.time)

    def write(self, folder: Path) -> None:
        with suppress(OSError):  # the store reports a full disk
            write_file(folder / FILE, _STATE.dump_json(self))

    @staticmethod
    def remove(folder: Path) -> None:
        with suppress(OSError):
            (folder / FILE).unlink()

    @staticmethod
    def read(folder: Path) -> "LiveState | None":
        """The state of the study in `folder`, or None if no driver is at work there."""
        with suppress(OSError, ValueError, psutil.Error):
            state = _STATE.validate_json((folder / FILE).read_bytes())
            if state.host != socket.gethostname():
                return state if time.time() - state.written < STALE_AFTER else None
            driver = psutil.Process(state.pid)
            if driver.create_time() < state.written + 5 and driver.status() != psutil.STATUS_ZOMBIE:
                return state
        return None


_STATE = TypeAdapter(LiveState)
