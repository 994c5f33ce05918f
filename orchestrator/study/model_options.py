"""The keys of a model's entry beside its constructor's settings: how it is run, and how its graph is prepared."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from inspect import Parameter
from typing import Any, Literal, get_type_hints

from pydantic import TypeAdapter

from nodebench.datasets.features import Normalize
from nodebench.errors import InputError, suggest
from nodebench.models.batching import Sampling
from nodebench.models.registry import ModelSpec
from nodebench.models.task import MATRICES
from nodebench.models.transforms.step import Transforms, find_transforms
from nodebench.orchestrator.config.schema import ModelEntry, SamplingEntry, Settings, Train
from nodebench.orchestrator.config.validation_errors import validated

VARIABLE = re.compile(r"\$([A-Za-z_]\w*)")
NORMALIZE: TypeAdapter[Any] = TypeAdapter(Normalize)


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions:
    """What a cell and its runs have of an entry's options, which `ModelEntry` describes.

    A field that is added here is checked against its type, passed on by `like`, and hashed off its default.
    """

    inputs: dict[str, str] = field(default_factory=dict)
    accelerate: bool = True
    transforms: Transforms = ()
    sampling: Sampling | None = None
    replay: bool = True
    output: Literal["logits", "probabilities", "log_probabilities"] | None = None
    standardize: bool | None = None

    @property
    def options(self) -> Settings:
        return {option.name: getattr(self, option.name) for option in fields(ModelOptions)}

    @property
    def hashed_options(self) -> Settings:
        """Their part of a key, for `newer_options`: each is empty at its default."""
        hashed = {name: [] if value is None else [value] for name, value in self.options.items()}
        del hashed["accelerate"], hashed["transforms"], hashed["replay"]  # the last changes no score
        return hashed | {
            "inputs": self.inputs,
            "unaccelerated": not self.accelerate,
            "transform": [step.key for step in self.transforms],
            "sampling": self.sampling and self.sampling.key,
        }


TYPES = get_type_hints(ModelOptions)
OPTION_KEYS = {"transform", *TYPES} - {"transforms"}


def read_option(key: str, value: Any, spec: ModelSpec) -> Settings:
    """One of an entry's `OPTION_KEYS`, as a field of `ModelOptions`."""
    if key == "transform":
        return {"transforms": find_transforms(value)}
    if key == "sampling":
        return {key: sampling_of(value)}
    if value is None:
        return {key: getattr(ModelOptions(), key)}
    if not spec.plain and key not in ("standardize", "replay"):
        raise InputError(f"{key} has no effect on {spec.name}, which is not a plain module or a method.")
    value = validated(TYPES[key], value, key)
    for name, kind in value.items() if key == "inputs" else ():
        if kind not in MATRICES:
            raise InputError(f'inputs.{name}: there is no matrix "{kind}". {suggest(kind, MATRICES)}')
    return {key: value}


def sampling_of(given: Any) -> Sampling | None:
    if given is None:
        return None
    entry = validated(SamplingEntry, given, "sampling")
    return Sampling(entry.kind, entry.batch or 0, tuple(entry.fanout or ()), entry.parts or 0)


def with_preprocessing(spec: ModelSpec, entry: ModelEntry, steps: Transforms) -> tuple[ModelSpec, set[str]]:
    """A copy of `spec` with the settings of an entry's preprocessing, and those that the model does not get."""
    signature = spec.signature
    variables: set[str] = set()
    _substituted([step.arguments for step in steps], variables.add)
    for name in sorted(variables - {*signature.names}):
        if name in (*Train.model_fields, *ModelEntry.model_fields, "normalize"):
            raise InputError(f'transform: "{name}" is a key of ours. Choose another, such as $my_{name}.')
    added = set() if signature.takes_namespace else set(variables)
    if not entry.like:
        added.add("normalize")
    added -= {*signature.names, *(entry.settings if signature.takes_any else ())}
    extended = copy.copy(spec)
    extended.signature = wider = copy.copy(signature)
    wider.names = [*signature.names, *sorted(added)]
    optional = {name: Parameter(name, Parameter.KEYWORD_ONLY, default=...) for name in added}
    wider.parameters = signature.parameters | optional
    wider.types = signature.types | dict.fromkeys(added & {"normalize"}, NORMALIZE)
    return extended, added


def filled_in(transforms: Transforms, settings: Settings) -> Transforms:
    """The transforms with each `$NAME` replaced by that setting."""

    def value_of(name: str) -> Any:
        if name not in settings:
            raise InputError(f"transform: ${name} has no value. Set {name} in the entry, or search it.")
        return settings[name]

    return tuple(replace(step, arguments=_substituted(step.arguments, value_of)) for step in transforms)


def _substituted(value: Any, value_of: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _substituted(item, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [_substituted(item, value_of) for item in value]
    variable = VARIABLE.fullmatch(value) if isinstance(value, str) else None
    return value_of(variable[1]) if variable else value
