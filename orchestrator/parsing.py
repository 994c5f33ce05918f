"""YAML as people write it, and validation errors in plain words."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pydantic import ValidationError

from ..datasets.errors import InputError, suggest


class _Loader(yaml.SafeLoader):
    """Reads `5e-4` as a number and `no` or `2026-01-01` as text, and refuses a repeated key."""

    yaml_implicit_resolvers = {
        first: [
            (tag, pattern) for tag, pattern in resolvers if not tag.endswith(("timestamp", "bool", "value"))
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f'"{key.value}" is given twice', problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"^(true|false)$", re.I), list("tTfF"))
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?((\d+\.?\d*|\.\d+)[eE][-+]?\d+|\.\d+)$"),
    list("-+.0123456789"),
)


def read_yaml(path: Path) -> Any:
    try:
        data = path.read_bytes()
        try:
            text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
        return yaml.load(text, _Loader)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}.{advice}") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}.") from error


def plain(value: Any) -> Any:
    """Tuples, ranges and NumPy's arrays and numbers as the lists and numbers that YAML would give."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return {key: plain(item) for key, item in value.items()} if isinstance(value, dict) else value


def explain(error: ValidationError, within: str = "") -> str:
    """The first problem, as `models[1].train: cause`."""
    problem = error.errors()[0]
    place = within + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    value, message = repr(problem["input"])[:60], problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "this key is required"
    elif problem["type"] == "literal_error":
        options = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        message = f"{value} is not allowed here. {suggest(problem['input'], options)}"
    elif problem["type"] in ("model_type", "dict_type"):
        message = f"{value} should be a mapping, as in {{key: value}}"
    elif problem["type"] == "int_type" and problem["loc"][-1:] == ("seeds",):
        message = f"{value} should be a count: seeds: 3 means the seeds 0, 1 and 2"
    elif problem["type"] == "too_short":
        message = "the list is empty"
    elif problem["type"] != "value_error":
        message = f"{value} {message.partition(' ')[2]}"
    return f"{place.lstrip('.') or 'top level'}: {message}{'' if message[-1] in '.?' else '.'}"
