"""A model's settings and training keys: checked, expanded along their axes, and refused if they have no effect."""

import inspect
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from nodebench.errors import InputError, located
from nodebench.models.registry import MODELS, ModelSpec, find
from nodebench.orchestrator.config.schema import SELECTION_KEYS, ModelEntry, Settings, Train
from nodebench.orchestrator.config.validation_errors import validated

from .model_options import OPTION_KEYS, read_option, with_preprocessing


@dataclass(frozen=True)
class Hyperparameters:
    """Some or all of a model's settings and of the keys of `train`. In `a | b`, the values of `b` win."""

    settings: Settings = field(default_factory=dict)
    train: Settings = field(default_factory=dict)

    def __or__(self, other: "Hyperparameters") -> "Hyperparameters":
        return Hyperparameters(self.settings | other.settings, self.train | other.train)

    @property
    def names(self) -> set[str]:
        return {*self.settings, *self.train}


@dataclass(frozen=True)
class ModelVariant:
    """A model's entry at one value of each of its axes. `given` is all that the entry sets, `axes` included.

    `options` are those fields of `ModelOptions` that the entry sets. `spec` has the `preprocessing` settings too.
    """

    place: str
    entry: ModelEntry
    spec: ModelSpec
    given: Hyperparameters
    axes: Hyperparameters
    options: Settings
    preprocessing: set[str]

    @property
    def label(self) -> str:
        return self.entry.label or self.spec.name

    def axes_after(self, overrides: Hyperparameters) -> Settings:
        """The axes that are left after `overrides`. One that fixes an axis's value removes that axis."""
        axes = {key: value for key, value in self.axes.settings.items() if key not in overrides.settings}
        for key, value in self.axes.train.items():
            if key not in overrides.train and not (key in axes and key in handed_train_keys(self.spec)):
                axes[f"train_{key}" if key in axes else key] = value
        return axes


def model_spec(entry: ModelEntry) -> ModelSpec:
    if entry.model is None:
        return find(entry.name)
    for spec in MODELS.values():
        if spec.factory is entry.model:
            return spec
    is_method = inspect.isfunction(entry.model) and "evaluate" in inspect.signature(entry.model).parameters
    return ModelSpec(entry.name, entry.model, method=is_method)


def variants(place: str, entry: ModelEntry, spec: ModelSpec, suite_train: Settings) -> list[ModelVariant]:
    """An entry's variants: one for each combination of its axes."""
    loose = dict(entry.model_extra or {})
    options: Settings = {}
    # For a model that takes settings of any name, where one is named like a key of ours.
    way_out = " If it is meant for the model, write settings: {KEY: ...}." if spec.signature.takes_any else ""
    for key in sorted(OPTION_KEYS & entry.model_fields_set):
        if key in spec.signature.names:
            loose[key] = getattr(entry, key)
            continue
        try:
            options |= read_option(key, getattr(entry, key), spec)
        except InputError as error:
            raise InputError(f"{error}{way_out.replace('KEY', key)}") from error.__cause__
    spec, preprocessing = with_preprocessing(spec, entry, options.get("transforms", ()))
    if "normalize" in preprocessing and isinstance(loose.get("normalize"), bool):
        raise InputError(f"normalize is rows, standard or none.{way_out.replace('KEY', 'normalize')}")
    for key in loose:
        if is_train_key(key, spec):
            example = f"{{name: {spec.name}, train: {{{key}: ...}}}}"
            raise InputError(f'"{key}" belongs under train, as in {example}.{way_out.replace("KEY", key)}')
        if key in entry.settings:
            raise InputError(f'"{key}" is given both by itself and under settings.')
    settings = loose | entry.settings
    train = _train_of(entry, suite_train, settings, spec)
    found = []
    for point in itertools.product(axis_points(loose), axis_points(train)):
        axes = Hyperparameters(*point)
        given = checked(Hyperparameters(settings, train) | axes, spec)
        found.append(ModelVariant(place, entry, spec, given, checked(axes, spec), options, preprocessing))
    return found


def _train_of(entry: ModelEntry, suite_train: Settings, settings: Settings, spec: ModelSpec) -> Settings:
    """The keys of `train` for an entry, but for those that a method's own `settings` overrule."""
    overruled = (handed_train_keys(spec) - SELECTION_KEYS) & settings.keys()
    lacked = unused_train_keys(spec) - handed_train_keys(spec)
    why = "has a training loop of its own, and no such argument" if spec.method else "learns nothing"
    train = suite_train | entry.train
    for key, value in train.items():
        if key in entry.train and key in overruled:
            raise InputError(f'"{key}" is given both as a setting and under train.')
        if key in entry.train and key in lacked:
            raise InputError(f'"{key}" has no effect on {spec.name}, which {why}.')
        if isinstance(value, list) and key in lacked:
            raise InputError(
                f'"{key}" cannot be an axis of {spec.name}, which {why}. '
                "Move the list from the suite's train to the train of each entry that has it."
            )
    return {key: value for key, value in train.items() if key not in overruled}


def axis_points(keys: Settings) -> list[Settings]:
    """Each combination of the values of those keys that are lists."""
    axes = {key: values for key, values in keys.items() if isinstance(values, list)}
    if empty := [key for key, values in axes.items() if not values]:
        raise InputError(f'"{empty[0]}" is an empty list.')
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def is_train_key(key: str, spec: ModelSpec) -> bool:
    """Whether a key belongs to `train`, and not to a setting that the model names."""
    return key in Train.model_fields and key not in spec.signature.names


def unused_train_keys(spec: ModelSpec) -> set[str]:
    """The keys of `train` that do nothing for a model, since our optimiser takes no step of it."""
    has_own_loop = spec.method and not spec.signature.takes_namespace  # `args` shows it every key
    return Train.model_fields.keys() - SELECTION_KEYS if has_own_loop or not spec.declared.learns else set()


def handed_train_keys(spec: ModelSpec) -> set[str]:
    """The keys of `train` that a method has as arguments, and gets as settings.

    Those that `evaluate` stops and selects by are not among them: a `window` of its own is another thing.
    """
    keys = Train.model_fields.keys() - {"stop", "window", "select", "ties"}
    return keys & set(spec.signature.names) if spec.method else set()


def checked(given: Hyperparameters, spec: ModelSpec) -> Hyperparameters:
    """The values validated. A method's keys of `train` become its settings, or are dropped if it lacks them."""
    train = check_train(given.train)
    settings = given.settings
    if spec.method:
        settings = {key: value for key, value in train.items() if key in handed_train_keys(spec)} | settings
        train = {key: value for key, value in train.items() if key not in unused_train_keys(spec)}
    return Hyperparameters({key: spec.signature.check(key, value) for key, value in settings.items()}, train)


def check_train(train: Settings) -> Settings:
    """The same keys with validated values."""
    return dict(validated(Train, train, "train").model_dump(exclude_unset=True))


def defaults(spec: ModelSpec) -> Hyperparameters:
    """The model's own hyperparameters, which everything in a suite overrides."""
    parameters = spec.signature.parameters
    required = {key for key in handed_train_keys(spec) if parameters[key].default is inspect.Parameter.empty}
    with located(f"{spec.name}'s train_defaults"):
        train = Hyperparameters(train=Train().model_dump(include=required) | spec.train_defaults)
        return Hyperparameters(spec.signature.defaults()) | checked(train, spec)


class IdleSettings:
    """Collects, by place and key, why each given setting has no effect. None marks one that has had an effect."""

    def __init__(self) -> None:
        self._why_idle: dict[tuple[str, str], str | None] = {}

    def note(self, place: str, keys: Iterable[str], idle: Mapping[str, str]) -> None:
        """Note one cell: `keys` were given at `place`, and `idle` are those without effect in it."""
        for key in keys:
            if self._why_idle.get((place, key), "") is not None:
                self._why_idle[place, key] = idle.get(key)

    def problems(self) -> list[str]:
        reasons = self._why_idle.items()
        return [f'{place}: "{key}" has no effect {why}.' for (place, key), why in reasons if why]


def idle_keys(spec: ModelSpec, choices: list[Hyperparameters], axes: Settings) -> dict[str, str]:
    """The settings and `train` keys that have an effect in none of the choices, each with the reason."""
    found = [_idle_train(spec, each.train, axes) | spec.signature.unused(each.settings) for each in choices]
    return {key: why for key, why in found[0].items() if all(key in other for other in found)}


def _idle_train(spec: ModelSpec, train: Settings, axes: Settings) -> dict[str, str]:
    idle = {} if train.get("optimizer") == "sgd" else {"momentum": "unless the optimizer is sgd"}
    if train.get("stop") == "never" and "window" in axes:  # a single value misleads nobody
        idle["window"] = "with stop: never"
    if spec.method:
        own = f"on {spec.name}, which has a training loop of its own. Make it a setting of that function"
        idle |= dict.fromkeys(unused_train_keys(spec), own)
    return {key: why for key, why in idle.items() if key not in spec.signature.names}
