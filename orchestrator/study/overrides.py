"""Overrides, which set hyperparameters for the cells that they match, and presets, which are files of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nodebench import models
from nodebench.datasets.splits import SplitRule
from nodebench.errors import InputError, located, suggest
from nodebench.models.registry import ModelSpec
from nodebench.orchestrator.config.schema import Override, Settings
from nodebench.orchestrator.config.suite import Suite
from nodebench.orchestrator.config.validation_errors import validated
from nodebench.orchestrator.config.yaml_file import read_yaml

from .hyperparameters import Hyperparameters, checked

PRESETS = Path(models.__file__).parent / "presets"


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
    return {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}


def load_preset(suite: Suite) -> list[Override]:
    """A built-in preset by name, or a file of overrides beside the suite."""
    if suite.preset is None:
        return []
    known = presets()
    path = known.get(suite.preset.lower(), suite.folder / suite.preset)
    if not path.is_file():
        raise InputError(
            f'there is no preset, file or output folder "{suite.preset}". {suggest(suite.preset, known)}'
        )
    return list(validated(list[Override], read_yaml(path).values, path.name))
