"""Reading a YAML 1.2 file, with the line on which each of its values stands."""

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
from nodebench.errors import InputError, warn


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
        problem = re.sub(
            r'found duplicate key (".*?") with value .*', r"\1 is given twice", str(error.problem), flags=re.S
        )
        advice = " Indent with spaces, not tabs." if "'\\t'" in problem else ""
        if re.search(r"(^|[:,-]) *\xa0", text, flags=re.M):
            advice += " It has no-break spaces, as from a web page. Replace them by plain ones."
        raise InputError(f"{place}{line}: not valid YAML: {problem}.{advice}") from error
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        raise InputError(f"{place}: not valid YAML: {str(error).splitlines()[0]}.") from error
