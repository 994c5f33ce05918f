"""The keys of a model's entry that say how it is run, and are not settings of its constructor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_type_hints

from nodebench.errors import InputError, suggest
from nodebench.models.batching import Sampling
from nodebench.models.registry import ModelSpec
from nodebench.models.task import MATRICES
from nodebench.models.transforms.finding import find_transforms
from nodebench.models.transforms.step import Transforms
from nodebench.orchestrator.config.schema import SamplingEntry, Settings
from nodebench.orchestrator.config.validation_errors import validated


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions:
    """What a cell and its runs have of an entry's options, which `ModelEntry` describes.

    A field that is added here is checked against its type, passed on by `like`, and hashed off its default.
    """

    inputs: dict[str, str] = field(default_factory=dict)
    accelerate: bool = True
    transforms: Transforms = ()
    sampling: Sampling | None = None
    output: Literal["logits", "probabilities", "log_probabilities"] | None = None
    standardize: bool | None = None

    @property
    def options(self) -> Settings:
        return {option.name: getattr(self, option.name) for option in fields(ModelOptions)}

    @property
    def hashed_options(self) -> Settings:
        """Their part of a key, for `newer_options`: each is empty at its default."""
        hashed = {name: [] if value is None else [value] for name, value in self.options.items()}
        del hashed["accelerate"], hashed["transforms"]
        return hashed | {
            "inputs": self.inputs,
            "unaccelerated": not self.accelerate,
            "transform": [step.key for step in self.transforms],
            "sampling": self.sampling and self.sampling.key,
        }


TYPES = get_type_hints(ModelOptions)
OPTION_KEYS = {"transform", *TYPES} - {"transforms"}


def read_option(key: str, value: Any, spec: ModelSpec, plugins: Sequence[Path]) -> Settings:
    """One of an entry's `OPTION_KEYS`, as a field of `ModelOptions`."""
    if key == "transform":
        return {"transforms": find_transforms(value, plugins)}
    if key == "sampling":
        return {key: sampling_of(value)}
    if value is None:
        return {key: getattr(ModelOptions(), key)}
    if not spec.plain and key != "standardize":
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
