"""Settings that prepare a model's graph: `normalize`, and any `$NAME` among the arguments of its transforms."""

import copy
import re
from collections.abc import Callable
from dataclasses import replace
from inspect import Parameter
from typing import Any

from pydantic import TypeAdapter

from nodebench.datasets.normalization import Normalize
from nodebench.errors import InputError
from nodebench.models.registry import ModelSpec
from nodebench.models.transforms.step import Transforms
from nodebench.orchestrator.config.schema import ModelEntry, Settings, Train

VARIABLE = re.compile(r"\$([A-Za-z_]\w*)")
NORMALIZE: TypeAdapter[Any] = TypeAdapter(Normalize)


def with_preprocessing(
    spec: ModelSpec, entry: ModelEntry, transforms: Transforms
) -> tuple[ModelSpec, set[str]]:
    """A copy of `spec` with the settings of an entry's preprocessing, and those that the model does not get."""
    signature = spec.signature
    variables: set[str] = set()
    _substituted([step.arguments for step in transforms], variables.add)
    for name in sorted(variables - {*signature.names}):
        if name in (*Train.model_fields, *ModelEntry.model_fields, "normalize"):
            raise InputError(
                f'transform: "{name}" is a key of ours. Choose another name, such as $my_{name}.'
            )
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
            raise InputError(
                f"transform: ${name} has no value. Give the entry the setting {name}, or search it."
            )
        return settings[name]

    return tuple(replace(step, arguments=_substituted(step.arguments, value_of)) for step in transforms)


def _substituted(value: Any, value_of: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _substituted(item, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [_substituted(item, value_of) for item in value]
    variable = VARIABLE.fullmatch(value) if isinstance(value, str) else None
    return value_of(variable[1]) if variable else value
