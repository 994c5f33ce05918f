"""A suite's text: a YAML 1.2 file, with the line of each value, and `--set KEY=VALUE`, which changes one."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from nodebench.datasets.text import decode
from nodebench.errors import InputError, located, suggest, warn

Steps = tuple[str | int, ...]
NAMED_BY = {"models": "name", "datasets": "name", "splits": "name", "figures": "kind", "perturb": "kind"}


class _Constructor(SafeConstructor):
    """Builds values as YAML 1.2's core schema does, in which dates and `=` stay text."""


for _tag in ("timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


@dataclass(frozen=True)
class YamlFile:
    values: Any
    root: Node | None

    def line(self, steps: Sequence[str | int]) -> int | None:
        """The line of the value that these keys and indices lead to, or of the nearest one around it."""
        node = self.root
        line = None
        for step in steps:
            children: dict[Any, tuple[Node, Node]] = {}
            if isinstance(node, MappingNode):
                children = {key.value: (key, value) for key, value in node.value}
            elif isinstance(node, SequenceNode):
                children = {index: (item, item) for index, item in enumerate(node.value)}
            if step in children:
                start, node = children[step]
                line = start.start_mark.line + 1
        return line


def read_yaml(path: Path) -> YamlFile:
    try:
        text = decode(data := path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    if not text.isascii() and text.encode("windows-1252", errors="replace") == data:
        warn(f"{path}: it is not UTF-8, so it is taken as Windows-1252. To be sure, save it as UTF-8.")
    return parse_yaml(text, str(path))


def parse_yaml(text: str, place: str) -> YamlFile:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return YamlFile(yaml.load(text), yaml.compose(text))
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        if re.search(r"(^|[:,-]) *\xa0", text, flags=re.M):
            advice += " It has no-break spaces, as from a web page. Replace them by plain ones."
        raise InputError(f"{place}{line}: not valid YAML: {error.problem}.{advice}") from error
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        raise InputError(f"{place}: not valid YAML: {str(error).splitlines()[0]}.") from error


def apply_change(keys: dict[str, Any], text: str) -> Steps:
    """Change `keys` in place, and return where. An item of a list is chosen by its position, label or name."""
    path, equals, value = text.partition("=")
    steps = re.sub(r"\[(\d+)\]", r".\1", path.strip()).split(".")
    with located(f"--set {text}"):
        if not equals or not value.strip() or not all(steps):
            raise InputError("write KEY=VALUE, as in train.lr=0.05.")
        where: list[str | int] = []
        holder: Any = keys
        for name in steps[:-1]:
            step = _step(holder, name)
            where.append(step)
            child = holder.get(step) if isinstance(holder, dict) else holder[step]
            holder[step] = _opened(child, where)
            holder = holder[step]
        step = _step(holder, steps[-1])
        where.append(step)
        holder[step] = parse_yaml(value, "its value").values
        if holder[step] is None and (len(where) == 1 or isinstance(holder, list)):
            del holder[step]
    return tuple(where)


def _step(holder: Any, name: str) -> str | int:
    if isinstance(holder, dict):
        return name
    if name.isdecimal() and int(name) < len(holder):
        return int(name)
    known: list[str] = []
    for key in ("label", "name", "kind"):
        names = [
            str(item.get("label") or item.get(key, "") if isinstance(item, dict) else item).lower()
            for item in holder
        ]
        if names.count(name.lower()) > 1:
            raise InputError(f'several items are called "{name}". Choose one by its position, from 0.')
        if name.lower() in names:
            return names.index(name.lower())
        known += filter(None, names)
    raise InputError(f'the list has no item "{name}". {suggest(name, dict.fromkeys(known))}')


def _opened(value: Any, where: list[str | int]) -> Any:
    """A copy of a value in its long form. A copy, since a YAML alias may share it with another place."""
    if where[-1] in NAMED_BY and not isinstance(value, list):
        return [] if value is None else [value]
    if isinstance(where[-1], int) and where[-2] in NAMED_BY and isinstance(value, str):
        return {NAMED_BY[str(where[-2])]: value}
    if value is None or (where[-1] == "search" and isinstance(value, bool)):
        return {}
    if not isinstance(value, list | dict):
        raise InputError(f"{where[-1]} is a single value, with nothing inside it.")
    return copy.copy(value)
