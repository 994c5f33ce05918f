"""A hash of a class that has no file, such as a notebook's: its code, and every value that the code can reach.

It is the hash of a pickle that is never loaded, from which positions, docstrings and addresses are left out.
"""

import ast
import bisect
import dis
import hashlib
import io
import pickle
import re
import sys
from collections import Counter
from collections.abc import Iterator
from enum import EnumType
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import torch

from .sources import COMPILED_BY_PYG

NO_EFFECT = {
    "__module__",
    "__doc__",
    "__dict__",
    "__weakref__",
    "__slotnames__",
    "__firstlineno__",
    "_abc_impl",
}
SET_BY_PYG = re.compile(
    r"_(orig|jinja)_(propagate|edge_updater)"
)  # on a layer's class, when it is first built


class ContentHash(NamedTuple):
    """A value's hash, the modules from which it takes something by name, and the code of its functions."""

    digest: str
    modules: list[ModuleType]
    functions: list[CodeType]


def content_hash(value: Any) -> ContentHash:
    hasher = _Hasher(content := io.BytesIO())
    hasher.dump(value)
    return ContentHash(
        hashlib.sha256(content.getvalue()).hexdigest(), list(hasher.modules.values()), hasher.functions
    )


def home_of(value: Any) -> ModuleType | None:
    """The module from which a class or function can be imported, if there is one."""
    module = sys.modules.get(getattr(value, "__module__", None) or "__main__")
    local = "<" in getattr(value, "__qualname__", "<")
    return None if local or module is None or module.__name__ == "__main__" else module


def edited_constants(module: ModuleType) -> Iterator[tuple[str, Any, Any]]:
    """The constants of a module and its classes that differ from its file's, as after `config.WIDTH = 64`.

    Each comes as its name, its value here, and its value in the file.
    """
    if not (path := Path(module.__file__ or "")).is_file() or path.suffix != ".py":
        return
    tree = ast.parse(path.read_bytes())
    targets = (node for node in ast.walk(tree) if isinstance(getattr(node, "ctx", None), ast.Store))
    stores = Counter(getattr(node, "id", getattr(node, "attr", None)) for node in targets)
    classes = [
        (vars(module).get(node.name), node.body) for node in tree.body if isinstance(node, ast.ClassDef)
    ]
    for owner, body in [(module, tree.body), *classes]:
        for statement in body if not isinstance(owner, EnumType) else ():
            match statement:
                case ast.Assign([ast.Name(name)], ast.Constant(written)) | ast.AnnAssign(
                    ast.Name(name), _, ast.Constant(written)
                ):
                    here = getattr(owner, name, written)
                    if stores[name] == 1 and isinstance(here, int | float | str) and here != written:
                        yield f"{getattr(owner, '__name__', '')}.{name}", here, written


class _Hasher(pickle._Pickler):
    """Writes the pickle that is hashed. It is pickle's Python implementation, whose hooks see every object."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.modules: dict[str, ModuleType] = {}
        self.functions: list[CodeType] = []

    def memoize(self, value: Any) -> None:
        if not isinstance(value, str | bytes | tuple):  # whether two equal ones are one object is chance
            super().memoize(value)  # type: ignore[misc]

    def reducer_override(self, value: Any) -> Any:
        if value is tuple or (parts := self._parts(value)) is None:
            return NotImplemented
        return tuple, (), parts  # as its state, which may refer back to it

    def _parts(self, value: Any) -> list[Any] | None:
        if isinstance(value, ModuleType):
            self.modules[value.__name__] = value
            return [value.__name__]
        if isinstance(value, type | FunctionType) and (module := home_of(value)):
            return [module, value.__qualname__]
        if isinstance(value, type):
            return [
                value.__qualname__,
                value.__bases__,
                {k: v for k, v in vars(value).items() if _matters(k, v)},
            ]
        if isinstance(value, FunctionType):
            self.functions.append(value.__code__)
            named = {
                name: value.__globals__.get(name)
                for name in _names(value.__code__, "LOAD_GLOBAL", "LOAD_NAME")
            }
            imported = [
                sys.modules[name] for name in _names(value.__code__, "IMPORT_NAME") if name in sys.modules
            ]
            self.modules |= {module.__name__: module for module in imported}
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), named, enclosed]
        if isinstance(value, CodeType):
            return [value.co_varnames[: value.co_argcount + value.co_kwonlyargcount], _steps(value)]
        if hasattr(type(value), "cache_clear"):
            return [value.__wrapped__]
        if isinstance(value, staticmethod | classmethod):
            return [type(value), value.__func__]
        if isinstance(value, property | cached_property):
            return [getattr(value, name, None) for name in ("fget", "fset", "func")]
        if isinstance(value, set | frozenset):
            return sorted(value, key=lambda item: content_hash(item).digest)
        if isinstance(value, MappingProxyType):
            return [dict(value)]
        if isinstance(value, torch.Tensor):
            content = value.detach().cpu().to_dense().contiguous().flatten().view(torch.uint8).numpy()
            return [
                str(value.dtype),
                tuple(value.shape),
                value.requires_grad,
                hashlib.sha256(content.data).hexdigest(),
            ]
        return None


def _steps(code: CodeType) -> list[tuple[str, Any]]:
    """Its instructions. A line break can leave a NOP, so those go, and a jump's target is counted without them."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]

    def argument(step: dis.Instruction) -> Any:
        if step.opcode in dis.hasjrel:
            return bisect.bisect_left(offsets, step.argval)
        return code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval

    return [(step.opname, argument(step)) for step in steps]


def _matters(name: str, value: Any) -> bool:
    compiled = str(getattr(value, "__module__", "")).endswith(COMPILED_BY_PYG)
    return name not in NO_EFFECT and not SET_BY_PYG.fullmatch(name) and not compiled


def _names(code: CodeType, *operations: str) -> list[str]:
    own = [step.argval for step in dis.get_instructions(code) if step.opname in operations]
    return own + [
        name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner, *operations)
    ]
