"""Pydantic's validation errors in plain words."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nodebench.errors import InputError, suggest


def validated(kind: Any, value: Any, within: str) -> Any:
    """The value as a `kind`. Raises InputError, with `within` as the key that it stands under."""
    try:
        return TypeAdapter(kind).validate_python(value, strict=True)
    except ValidationError as error:
        raise InputError(explain(error, within)) from None


def explain(error: ValidationError, within: str = "") -> str:
    """The first problem, as `models[1].train: cause`."""
    problem = error.errors()[0]
    place = key_path([within, *problem["loc"]])
    value = repr(problem["input"])[:60]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "this key is required"
    elif problem["type"] == "literal_error":
        options = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        message = f"{value} is not allowed here. {suggest(problem['input'], options)}"
    elif problem["type"] in ("model_type", "dict_type"):
        message = f"{value} should be a mapping, as in {{key: value}}"
    elif problem["type"] == "int_type" and problem["loc"][-1:] == ("seeds",):
        message = f"{value} should be a count: seeds: 3 means the seeds 0, 1 and 2"
    elif problem["type"] == "bool_type":
        message = f"{value} should be true or false"
    elif problem["type"] == "too_short":
        message = "the list is empty"
    elif problem["type"] != "value_error":
        message = f"{value} {message.partition(' ')[2]}"
    return f"{place or 'top level'}: {message}{'' if message[-1] in '.?' else '.'}"


def key_path(steps: Sequence[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
