"""Applying --datasets and --models to a suite's own lists."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from nodebench.datasets.builtin.catalogue import names as dataset_names
from nodebench.datasets.loading import is_path
from nodebench.errors import InputError, located, suggest
from nodebench.models.registry import find
from nodebench.orchestrator.config.schema import DatasetEntry, ModelEntry
from nodebench.orchestrator.config.suite import Suite
from nodebench.results.store.manifest import Manifest

from .expansion import Located
from .graph_sources import dataset_label
from .hyperparameters import model_spec

Flag = Sequence[str] | None  # the names after --datasets or --models, if it is given


class EntryList:
    """The suite's datasets or models, those that flags have added to them, and those chosen this time."""

    def __init__(
        self, suite: Suite, kind: str, flag: Flag, earlier: Manifest | None, also: Sequence[str] = ()
    ) -> None:
        self.suite, self.kind = suite, kind
        self.own = [Located(suite.place(kind, n), value) for n, value in enumerate(getattr(suite, kind))]
        self.all = list(self.own)
        self.added: list[str] = []
        if flag is not None and not flag:
            raise InputError(f"--{kind}: the list is empty.")
        chosen = [] if flag else list(self.own)
        for name in [*(flag or ()), *also]:
            with located(f"--{kind}"):
                chosen += self._named(name) or [self._add(name)]
        self.chosen = {entry.place for entry in chosen}
        for name in earlier.added[kind] if earlier else ():
            with suppress(InputError):  # its plugin or its file is gone, so its cells stay as stored
                if not self._named(name):
                    self._add(name)

    def label(self, entry: Located) -> str:
        if self.kind == "datasets":
            return dataset_label(entry.value, self.suite.folder)
        with located(entry.place):
            return entry.value.label or model_spec(entry.value).name

    def origins(self) -> dict[str, Literal["suite", "flag"]]:
        return {
            f"{self.kind}:{self.label(entry)}": "suite" if index < len(self.own) else "flag"
            for index, entry in enumerate(self.all)
        }

    def names(self) -> set[str]:
        return {name.lower() for entry in self.all for name in (entry.value.name, self.label(entry)) if name}

    def _named(self, name: str) -> list[Located]:
        path = self.kind == "datasets" and is_path(name, Path()) and Path(name).expanduser().resolve()
        return [
            entry
            for entry in self.all
            if name.lower() in (self.label(entry).lower(), (entry.value.name or "").lower())
            or (path and path == (self.suite.folder / (entry.value.path or entry.value.name or "")).resolve())
        ]

    def _add(self, name: str) -> Located:
        value: DatasetEntry | ModelEntry
        if self.kind == "models":
            value = ModelEntry(name=find(name).name)
        elif name.lower() in dataset_names():
            value = DatasetEntry(name=name)
        elif Path(name).expanduser().exists():
            name = str(Path(name).expanduser().resolve())
            value = DatasetEntry(path=self.suite.relative(name))
        else:
            known = sorted({*dataset_names(), *self.names()})
            raise InputError(f'"{name}" is neither a dataset nor an existing path. {suggest(name, known)}')
        self.added.append(name)
        self.all.append(Located(f"--{self.kind} {name}", value))
        return self.all[-1]
