"""What a worker tells the driver in the middle of a step, when Tune passes nothing on."""

import pickle
from dataclasses import dataclass
from typing import Any

from nodebench.orchestrator.planning.runs import Run
from nodebench.orchestrator.training.epoch_progress import EpochProgress
from nodebench.results.store.records import Outcome

from .ray.internals import leave_note, read_note, remove_note


@dataclass(frozen=True)
class Notes:
    """One trial's notes. There is one of each kind, and it names its run, so that an old one is not mistaken."""

    trial: str

    def leave_progress(self, run: Run, progress: EpochProgress) -> None:
        self._leave("progress", run, progress)

    def progress(self, run: Run) -> EpochProgress | None:
        return self._read("progress", run)

    def leave_outcomes(self, first: Run, pickled: list[bytes]) -> None:
        self._leave("outcomes", first, pickled)

    def outcomes(self, first: Run) -> list[Outcome] | None:
        """What the step that began with `first` had finished when it became overdue. None if it has not said."""
        pickled = self._read("outcomes", first)
        return None if pickled is None else [pickle.loads(outcome) for outcome in pickled]

    def clear(self) -> None:
        for kind in ("progress", "outcomes"):
            remove_note(f"{self.trial}/{kind}")

    def _leave(self, kind: str, run: Run, content: object) -> None:
        leave_note(f"{self.trial}/{kind}", pickle.dumps({run.key: content}))

    def _read(self, kind: str, run: Run) -> Any:
        note = read_note(f"{self.trial}/{kind}")
        return pickle.loads(note).get(run.key) if note else None
