"""The hash of a user's code, in which its folder, comments, docstrings and layout and Python's version do not count.

A class without a file, such as a notebook's, has the hash of a pickle of its code and of every value that it reaches.
A function counts by its syntax, which is the same on every Python. Only one without source counts by its bytecode.
"""

import ast
import dis
import hashlib
import inspect
import io
import linecache
import pickle
import re
import sys
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import Field
from functools import cache, cached_property
from itertools import chain
from pathlib import PurePath
from pkgutil import resolve_name
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import torch

from nodebench.models.process_state import COMPILED_BY_PYG

from .files import files_in_use
from .sources import Sources

# Raised when a change to how users' code is run alters its results. No built-in model's key has it.
USER_CODE_REVISION = 3
# The attributes of a class that say nothing of what it does. PyG sets the last when a layer is first built.
NO_EFFECT = re.compile(
    r"__(module|doc|dict|weakref|slotnames|firstlineno|static_attributes|replace)__|_abc_impl"
    r"|__(annotations|annotations_cache|annotate_func|annotate|classdictcell)__"
    r"|_(orig|jinja)_(propagate|edge_updater)"
)
BY_ATTRIBUTES: dict[Any, str] = {  # the objects that cannot be pickled, and count by these
    Field: "name default default_factory init compare kw_only",
    CodeType: "co_code co_consts co_names co_varnames co_argcount",
    (property, cached_property): "fget fset func",
}
# The global generators, which each run seeds. `from random import shuffle` reaches one, and must not get a copy.
GENERATORS = {id(resolve_name(name)): name for name in ("random:seed.__self__", "numpy.random:rand.__self__")}


def revision_of(sources: Sources, main: str = "", content: str = "") -> str:
    """The revision of a model, a method, a transform or a metric.

    Args:
        main: the module that defines it, whose name does not count.
        content: all that its files do not tell, such as the hash of a notebook's class.
    """
    modules = [
        ascii(["" if name == main else name, syntax(ast.parse(source.text, source.path))])
        for name, source in sources.modules.items()
    ]
    return hashlib.sha256(ascii([USER_CODE_REVISION, content, sorted(modules)]).encode()).hexdigest()[:16]


def syntax(node: object) -> object:
    """A syntax tree as lists. Empty fields are left out, since each Python adds some."""
    if isinstance(node, list):
        return [syntax(part) for part in node if not _is_docstring(part)]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: syntax(value) for name, value in sorted(ast.iter_fields(node))}
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        del fields["body"]  # an import never runs it
    if isinstance(node, ast.JoinedStr):  # some Pythons put empty text between an f-string's fields
        fields["values"] = [syntax(part) for part in node.values if getattr(part, "value", None) != ""]
    return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def content_hash(value: Any) -> tuple[str, list[ModuleType]]:
    """A value's hash, and the modules from which it takes something by name."""
    hasher = _Hasher(content := io.BytesIO())
    hasher.dump(value)
    return hashlib.sha256(content.getvalue()).hexdigest(), list(hasher.modules.values())


def home_of(value: Any) -> ModuleType | None:
    """The module from which a class or function can be imported, if there is one."""
    module = sys.modules.get(getattr(value, "__module__", None) or "__main__")
    local = "<" in getattr(value, "__qualname__", "<")
    return None if local or module is None or module.__name__ == "__main__" else module


class _Hasher(pickle._Pickler):
    """Writes the pickle that is hashed. It is pickle's Python implementation, whose hooks see every object."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.modules: dict[str, ModuleType] = {}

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
            sent = {} if value.__name__ in sys.modules else vars(value)  # a plugin's helper goes by value
            paths = {key: PurePath(v) for key, v in sent.items() if type(v) is str and v.startswith("/")}
            return [value.__name__, *(item for item in (sent | paths).items() if item[0][:2] != "__")]
        if isinstance(value, type | FunctionType) and (module := home_of(value)):
            return [module, value.__qualname__]
        if isinstance(value, type):
            attributes = {name: part for name, part in vars(value).items() if _matters(name, part)}
            return [value.__qualname__, value.__bases__, attributes]
        if isinstance(value, FunctionType):
            code = value.__code__
            named = {name: value.__globals__.get(name) for name in _names(code, "LOAD_GLOBAL", "LOAD_NAME")}
            imported = filter(None, map(sys.modules.get, _names(code, "IMPORT_NAME")))
            self.modules |= {module.__name__: module for module in imported}
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return [_source_of(code) or code, *defaults, vars(value), named, enclosed]
        for kinds, names in BY_ATTRIBUTES.items():
            if isinstance(value, kinds):
                return [getattr(value, name, None) for name in names.split()]
        if type(value).__module__ == "dataclasses":  # the decorator's arguments, or the mark of no default
            return [getattr(value, name, None) for name in ("init", "eq", "order", "frozen")]
        if hasattr(type(value), "cache_clear"):
            return [value.__wrapped__]
        if isinstance(value, staticmethod | classmethod):
            return [type(value), value.__func__]
        if isinstance(value, set | frozenset):
            return sorted(value, key=lambda item: content_hash(item)[0])
        if isinstance(value, PurePath):  # as a record names it, which stays so when the study is moved
            return [files_in_use().name(str(value)) if value.is_absolute() else str(value)]
        if isinstance(value, MappingProxyType):
            return [dict(value)]
        if isinstance(value, torch.Tensor):
            content = value.detach().cpu().to_dense().contiguous().flatten().view(torch.uint8).numpy()
            digest = hashlib.sha256(content.data).hexdigest()
            return [str(value.dtype), tuple(value.shape), value.requires_grad, digest]
        return [GENERATORS[id(value)]] if id(value) in GENERATORS else None


def _source_of(code: CodeType) -> str | None:
    """A function's syntax, if its source is at hand and has not been edited since it was compiled."""
    linecache.checkcache(code.co_filename)
    return _functions_in("".join(linecache.getlines(code.co_filename))).get(code)


@cache
def _functions_in(text: str) -> dict[CodeType, str]:
    """The syntax of each function by its code. IPython compiles each statement alone, which can give other code."""
    by_line = defaultdict(list)
    codes = []
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                by_line[[*getattr(node, "decorator_list", ()), node][0].lineno].append(ascii(syntax(node)))
        for unit in [tree, *(ast.Module([statement], []) for statement in tree.body)]:
            codes += _with_inner(compile(unit, "", "exec", dont_inherit=True))
    return {code: found[0] for code in codes if len(found := by_line[code.co_firstlineno]) == 1}


def _with_inner(code: CodeType) -> list[CodeType]:
    inner = [value for value in code.co_consts if isinstance(value, CodeType)]
    return [code, *chain.from_iterable(map(_with_inner, inner))]


def _matters(name: str, value: Any) -> bool:
    compiled = str(getattr(value, "__module__", "")).endswith(COMPILED_BY_PYG)
    code = getattr(inspect.unwrap(value), "__code__", None) if inspect.isfunction(value) else None
    by_dataclass = code is not None and code.co_qualname.startswith("__create_fn__")  # from its fields
    return not (NO_EFFECT.fullmatch(name) or compiled or by_dataclass)


def _names(code: CodeType, *operations: str) -> list[str]:
    steps = chain.from_iterable(map(dis.get_instructions, _with_inner(code)))
    return sorted({step.argval for step in steps if step.opname in operations})
