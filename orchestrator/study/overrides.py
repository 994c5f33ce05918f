"""Overrides, which set hyperparameters for the cells that they match, and presets: files of them, or stored winners."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nodebench import models
from nodebench.datasets.splits import SplitRule
from nodebench.errors import InputError, located, some, suggest, warn
from nodebench.models.registry import ModelSpec
from nodebench.orchestrator.config.schema import Override, Settings
from nodebench.orchestrator.config.suite import Suite
from nodebench.orchestrator.config.validation_errors import validated
from nodebench.orchestrator.config.yaml_file import read_yaml
from nodebench.results.store.dataframes import load
from nodebench.results.store.files import Store
from nodebench.results.store.stored_cells import StoredCell, with_axes

from .cell import Chosen
from .graph_sources import GraphSource
from .hyperparameters import Hyperparameters, ModelVariant, checked


class Layer(NamedTuple):
    """Hyperparameters from one place, for some `seeds` or else for all."""

    values: Hyperparameters
    seeds: Sequence[int] = ()


def merged(layers: list[Layer], seed: int | None = None) -> Hyperparameters:
    """What the layers set for a seed, or for any, later ones winning."""
    values = Hyperparameters()
    for layer in layers:
        if seed is None or seed in layer.seeds or not layer.seeds:
            values |= layer.values
    return values


@dataclass(frozen=True)
class OverrideTarget:
    """What an override can match on. The dataset and the model are each a (label, name)."""

    dataset: tuple[str, str]
    model: tuple[str, str]
    split: SplitRule
    axes: Settings

    def matches(self, override: Override) -> bool:
        def is_among(wanted: list[str], own: tuple[str, str]) -> bool:
            names = {name.lower() for name in own[: 1 if override.exact else 2]}
            return not wanted or any(name.lower() in names for name in wanted)

        axes = {"inductive": False} | self.axes  # a transductive graph does not carry that axis
        return (
            is_among(override.dataset, self.dataset)
            and is_among(override.model, self.model)
            and (not override.split or any(self.split in entry.rules() for entry in override.split))
            and all(key in axes and axes[key] == value for key, value in override.where.items())
        )

    def layers(self, overrides: list[Override], name: str, spec: ModelSpec) -> list[Layer]:
        """Those of the overrides that match, in order."""
        matching = []
        for index, override in enumerate(overrides):
            if self.matches(override):
                with located(f"{name}[{index}]"):
                    values = checked(Hyperparameters(override.settings, override.train), spec)
                matching.append(Layer(values, override.seeds))
        return matching


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(models.__file__).parent.glob("presets/*.yaml"))}


def load_preset(suite: Suite) -> list[Override]:
    """A built-in preset by name, or a file of overrides beside the suite."""
    if suite.preset is None:
        return []
    known = presets()
    path = known.get(suite.preset.lower(), suite.folder / Path(suite.preset).expanduser())
    if not path.is_file():
        hint = suggest(suite.preset, known)
        raise InputError(f'there is no preset, file or output folder "{suite.preset}". {hint}')
    return list(validated(list[Override], read_yaml(path).values, path.name))


class StoredWinners:
    """The winners in the preset's `folder`, if it is one, by dataset, split, label and axes."""

    def __init__(self, suite: Suite) -> None:
        name = suite.preset or ""
        path = suite.folder / Path(name).expanduser()
        self.folder = path if name and name.lower() not in presets() and Store(path).exists else None
        cells = [cell for cell in load(path).cells if not cell.perturbation] if self.folder else []
        tuned = [cell for cell in cells if cell.search and not cell.search.has_no_winner]
        self._tuned = {f"{cell.title} ({cell.split})".lower(): cell for cell in tuned}
        self._place = suite.place("preset")
        self._taken: list[tuple[GraphSource, StoredCell]] = []
        self._without: dict[str, None] = {}

    def take(
        self, source: GraphSource, split: str, variant: ModelVariant
    ) -> tuple[list[Layer], Chosen | None]:
        """A cell's winners, and how they were chosen. The values of a new axis share those of the row without it."""
        if not self.folder:
            return [], None
        column = f"on {with_axes(source.label, source.axes)} ({split})"
        row = with_axes(variant.label, variant.axes_after(Hyperparameters()))
        titles = (f"{name} {column}".lower() for name in (row, variant.label))
        cell = next((self._tuned[title] for title in titles if title in self._tuned), None)
        if cell is None or cell.search is None:
            self._without[f"{variant.label} {column}"] = None
            return [], None
        if cell.model != variant.spec.name:
            raise InputError(
                f"preset: {cell.label} is a {cell.model} in {self.folder}, and a {variant.spec.name} here."
            )
        self._taken.append((source, cell))
        layers = []
        for seed, winner in enumerate(cell.search.winners):
            if winner is None:
                raise InputError(f"preset: the search for {row} {column} in {self.folder} is not finished.")
            values = checked(Hyperparameters(winner.settings, winner.train), variant.spec)
            layers.append(Layer(values, [seed] if _within_split(cell) else ()))
        return layers, "across_splits" if _within_split(cell) is False else "within_split"

    def check(self) -> None:
        """Once every cell has had its winners, say which had none, and which are not to be trusted."""
        place = f"{self._place}: {self.folder}"
        if self.folder and not self._taken:
            tuned = some(self._tuned) or "nothing"
            raise InputError(f"{place} has no winner for any cell of this suite. It has tuned {tuned}.")
        if self._without:
            warn(f"{place} has no winner for {some(self._without)}, which keep their own settings.")
        if any(_within_split(cell) is False for _, cell in self._taken):
            warn(
                f"{place} chose one winner for all splits, on validation nodes that are test nodes in some of them. "
                "The tables will say so. To avoid that, run that study again with within_split: true."
            )

    def check_graphs(self, sources: Collection[GraphSource]) -> None:
        """A split's winner is fair to that split alone, and a seed draws other nodes from another graph."""
        for source, cell in self._taken:
            if source in sources and _within_split(cell) and source.identity != cell.data_hash:
                raise InputError(
                    f"{self._place}: {cell.graph_name} is not the graph that {self.folder} was tuned on, so a split's "
                    "winner may have been chosen on its test nodes. Give it the same files and keys, or tune again."
                )


def _within_split(cell: StoredCell) -> bool | None:
    """Whether each split had its own winner. None for a single split, where that makes no difference."""
    return cell.search.within_split if cell.search and not cell.has_one_split else None
