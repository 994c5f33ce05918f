"""A model's settings and training keys, checked, and expanded along their axes."""

import inspect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nodebench.errors import InputError, located, suggest
from nodebench.models.batching import Sampling
from nodebench.models.registry import MODELS, ModelSpec, find
from nodebench.models.task import MATRICES
from nodebench.models.transforms.finding import find_transforms, names_a_transform
from nodebench.models.transforms.step import Transforms
from nodebench.orchestrator.config.schema import ModelEntry, SamplingEntry, Settings, Train
from nodebench.orchestrator.config.validation_errors import explain

from .keys import ALWAYS_HASHED


@dataclass(frozen=True)
class Hyperparameters:
    """Some or all of a model's settings and of the keys of `train`. In `a | b`, the values of `b` win."""

    settings: Settings = field(default_factory=dict)
    train: Settings = field(default_factory=dict)

    def __or__(self, other: "Hyperparameters") -> "Hyperparameters":
        return Hyperparameters(self.settings | other.settings, self.train | other.train)


@dataclass(frozen=True)
class ModelVariant:
    """A model's entry at one value of each of its axes. `given` is all that the entry sets, `axes` included.

    `sets_sampling` is whether the entry has a `sampling` of its own, which may be None.
    """

    spec: ModelSpec
    label: str
    given: Hyperparameters
    axes: Hyperparameters
    inputs: dict[str, str]
    accelerate: bool
    transforms: Transforms = ()
    sampling: Sampling | None = None
    sets_sampling: bool = False

    def axes_after(self, overrides: Hyperparameters) -> Settings:
        """The axes that are left after `overrides`. One that fixes an axis's value removes that axis."""
        axes = {key: value for key, value in self.axes.settings.items() if key not in overrides.settings}
        for key, value in self.axes.train.items():
            if key not in overrides.train:
                axes[f"train_{key}" if key in axes else key] = value
        return axes


def model_spec(entry: ModelEntry) -> ModelSpec:
    if entry.model is None:
        return find(entry.name)
    registered = [spec for spec in MODELS.values() if spec.factory is entry.model]
    return (
        registered[0]
        if registered
        else ModelSpec(entry.name, entry.model, method=_takes_evaluate(entry.model))
    )


def _takes_evaluate(model: Any) -> bool:
    return inspect.isfunction(model) and "evaluate" in inspect.signature(model).parameters


def variants(
    entry: ModelEntry, suite_train: Settings, like: ModelSpec | None = None, plugins: Sequence[Path] = ()
) -> list[ModelVariant]:
    """An entry's variants: one for each combination of its axes. One without a name is of the model `like`."""
    spec = like or model_spec(entry)
    loose = entry.model_extra or {}
    train = suite_train | entry.train
    if entry.name and "like" in entry.model_fields_set:
        if "like" not in spec.signature.names and not spec.signature.takes_any:
            raise InputError("give name or like, not both. With like, the model is that of the other row.")
        loose = loose | {"like": entry.like}
    options = {
        key: getattr(entry, key)
        for key in ("inputs", "accelerate", "transform", "sampling")
        if key in entry.model_fields_set
    }
    loose = loose | {key: options.pop(key) for key in list(options) if key in spec.signature.names}
    if "transform" in options and spec.signature.takes_any and _is_a_setting(options["transform"]):
        loose = loose | {"transform": options.pop("transform")}
    if spec.signature.takes_any and not _is_sampling(options.get("sampling")):
        loose = loose | {"sampling": options.pop("sampling")}
    sampling = sampling_of(options.get("sampling"))
    transforms = find_transforms(options.get("transform"), plugins)
    inputs = _checked_inputs(options.get("inputs"), spec)
    accelerate = _checked_accelerate(options.get("accelerate"), spec)
    for key in loose:
        if is_train_key(key, spec):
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
        axes = Hyperparameters()
        for (part, key), value in zip(lists, values, strict=True):
            getattr(axes, part)[key] = value
        axes = checked(axes, spec)
        given = checked(Hyperparameters(loose | entry.settings, train) | axes, spec)
        found.append(
            ModelVariant(
                spec,
                entry.label or spec.name,
                given,
                axes,
                inputs,
                accelerate,
                transforms,
                sampling,
                "sampling" in options,
            )
        )
    return found


def is_train_key(key: str, spec: ModelSpec) -> bool:
    """Whether a key belongs to `train`, and not to a setting of the same name or to the model's `**kwargs`."""
    signature = spec.signature
    # `**kwargs` keeps the keys that it took before `train` had them.
    in_kwargs = signature.takes_any and not signature.takes_namespace and key not in ALWAYS_HASHED[Train]
    return key in Train.model_fields and key not in signature.names and not in_kwargs


def _is_a_setting(transform: Any) -> bool:
    """Whether `transform` is for a model's `**kwargs` or `args`, as in `transform: true`."""
    return transform not in (None, []) and not names_a_transform(transform)


def _is_sampling(value: Any) -> bool:
    """Whether `sampling` is ours, and not for a model's `**kwargs` or `args`, as in `sampling: uniform`."""
    return value is None or (isinstance(value, dict) and "kind" in value)


def sampling_of(given: Any) -> Sampling | None:
    if given is None:
        return None
    try:
        entry = SamplingEntry.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error, "sampling")) from None
    return Sampling(entry.kind, entry.batch or 0, tuple(entry.fanout or ()), entry.parts or 0)


def _checked_inputs(given: Any, spec: ModelSpec) -> dict[str, str]:
    if not isinstance(given, dict | None):
        raise InputError("inputs should be a mapping, as in inputs: {adj: gcn}.")
    inputs = spec.inputs | (given or {})
    if inputs and not spec.plain:
        raise InputError(
            f"inputs has no effect on {spec.name}, which takes its matrices from a PreparedGraph."
        )
    for name, kind in inputs.items():
        if not isinstance(kind, str) or kind not in MATRICES:
            raise InputError(f'inputs.{name}: there is no matrix "{kind}". {suggest(kind, MATRICES)}')
    return inputs


def _checked_accelerate(given: Any, spec: ModelSpec) -> bool:
    if not isinstance(given, bool | None):
        raise InputError(
            "accelerate should be true or false. To compare the two, give each an entry with a label."
        )
    if given is not None and not spec.plain:
        raise InputError(f"accelerate has no effect on {spec.name}, which is written on the fast operators.")
    return given is not False


def checked(given: Hyperparameters, spec: ModelSpec) -> Hyperparameters:
    settings = {key: spec.signature.check(key, value) for key, value in given.settings.items()}
    return Hyperparameters(settings, check_train(given.train))


def check_train(train: Settings, lists: bool = False) -> Settings:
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


def defaults(spec: ModelSpec) -> Hyperparameters:
    """The model's own hyperparameters, which everything in a suite overrides."""
    with located(f"{spec.name}'s train_defaults"):
        return Hyperparameters(spec.signature.defaults(), check_train(spec.train_defaults))
