"""Resolving a run's settings. Later wins: the model's defaults, the preset, the suite, the entry, overrides."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from .. import models
from ..datasets.errors import InputError, located, suggest
from ..datasets.splits import Rule
from ..models.registry import REGISTRY, ModelSpec, find
from .parsing import explain, read_yaml
from .schema import ModelEntry, Override, Train
from .suite import Suite

PRESETS = Path(models.__file__).parent / "presets"


@dataclass(frozen=True)
class Layer:
    """Model settings and training keys. `|` lays another on top."""

    settings: dict[str, Any] = field(default_factory=dict)
    train: dict[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Layer") -> "Layer":
        return Layer(self.settings | other.settings, self.train | other.train)


@dataclass(frozen=True)
class Variant:
    """A model entry at one value of each of its axes."""

    spec: ModelSpec
    label: str
    given: Layer
    axes: Layer


@dataclass(frozen=True)
class Place:
    """What an override can match on. The dataset and the model are each a (label, name)."""

    dataset: tuple[str, str]
    model: tuple[str, str]
    split: Rule
    axes: dict[str, Any]

    def matches(self, override: Override) -> bool:
        def is_among(wanted: list[str], own: tuple[str, str]) -> bool:
            names = {name.lower() for name in own[: 1 if override.exact else 2]}
            return not wanted or any(name.lower() in names for name in wanted)

        return (
            is_among(override.dataset, self.dataset)
            and is_among(override.model, self.model)
            and (not override.split or any(self.split in entry.rules() for entry in override.split))
            and all(key in self.axes and self.axes[key] == value for key, value in override.where.items())
        )


def model_spec(entry: ModelEntry) -> ModelSpec:
    if entry.model is None:
        return find(entry.name)
    registered = [spec for spec in REGISTRY.values() if spec.factory is entry.model]
    return registered[0] if registered else ModelSpec(entry.name, entry.model)


def variants(entry: ModelEntry, suite_train: dict[str, Any]) -> list[Variant]:
    spec, loose, train = model_spec(entry), entry.model_extra or {}, suite_train | entry.train
    for key in loose:
        if key in Train.model_fields and key not in spec.signature.names:
            raise InputError(
                f'"{key}" belongs under train, as in {{name: {spec.name}, train: {{{key}: ...}}}}.'
            )
        if key in entry.settings:
            raise InputError(f'"{key}" is given both by itself and under settings.')
    check_train(entry.train, lists=True)
    lists = {("settings", key): value for key, value in loose.items() if isinstance(value, list)}
    lists |= {("train", key): value for key, value in train.items() if isinstance(value, list)}
    if empty := [key for (_, key), values in lists.items() if not values]:
        raise InputError(f'"{empty[0]}" is an empty list.')
    found = []
    for values in itertools.product(*lists.values()):
        axes = Layer()
        for (part, key), value in zip(lists, values, strict=True):
            getattr(axes, part)[key] = value
        axes = checked(axes, spec)
        given = checked(Layer(loose | entry.settings, train) | axes, spec)
        found.append(Variant(spec, entry.label or spec.name, given, axes))
    return found


def checked(layer: Layer, spec: ModelSpec) -> Layer:
    settings = {key: spec.signature.check(key, value) for key, value in layer.settings.items()}
    return Layer(settings, check_train(layer.train))


def check_train(train: dict[str, Any], lists: bool = False) -> dict[str, Any]:
    """The same keys with validated values. With `lists`, each value of an axis is checked."""
    if lists:
        for key, values in train.items():
            for value in values if isinstance(values, list) else [values]:
                check_train({key: value})
        return train
    try:
        return Train(**train).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise InputError(explain(error, "train")) from None


def overlay(overrides: list[Override], name: str, place: Place, spec: ModelSpec) -> Layer:
    """All the overrides that match, as one layer."""
    layer = Layer()
    for index, override in enumerate(overrides):
        if place.matches(override):
            with located(f"{name}[{index}]"):
                layer |= checked(Layer(override.settings, override.train), spec)
    return layer


def resolved(layer: Layer, spec: ModelSpec) -> Layer:
    """Every setting and training key, with defaults where the layer is silent."""
    train = Train().model_dump() | check_train(spec.traits.train_defaults) | layer.train
    return Layer(spec.signature.resolve(layer.settings), train)


def load_preset(suite: Suite) -> list[Override]:
    """A built-in preset by name, or a file of overrides beside the suite."""
    if suite.preset is None:
        return []
    known = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    path = known.get(suite.preset.lower(), suite._folder / suite.preset)
    if not path.is_file():
        raise InputError(f'there is no preset or file "{suite.preset}". {suggest(suite.preset, known)}')
    try:
        return TypeAdapter(list[Override]).validate_python(read_yaml(path))
    except ValidationError as error:
        raise InputError(explain(error, path.name)) from None
