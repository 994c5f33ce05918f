"""A table of things by name. Models, metrics, graph readers and search methods each have one."""

import importlib
import pkgutil
import re
import sys
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from nodebench.errors import InputError, suggest

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])


class Registry(dict[str, T]):
    """Names are in lower case. `kind` is what messages call an item, such as "metric"."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    def add(self, name: str, item: T) -> None:
        if name in self:
            raise InputError(f'the {self.kind} name "{name}" is already taken. Choose another.')
        self[name] = item

    def find(self, name: str) -> T:
        if name.lower() not in self:
            raise InputError(f'there is no {self.kind} "{name}". {suggest(name, self)}')
        return self[name.lower()]


class OwnFunctions(Registry[Callable[..., Any]]):
    """Users' functions of one kind, beside the names that are `built_in`. Registering a name again replaces it."""

    def __init__(self, kind: str, built_in: Collection[str]) -> None:
        super().__init__(kind)
        self.built_in = built_in

    def decorator(self, name: str) -> Callable[[Function], Function]:
        if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
            raise InputError(f'give a name of letters, digits, _ or -, as in @register_{self.kind}("mine").')
        if name.lower() in self.built_in:
            raise InputError(f'the name "{name}" is already taken by a built-in {self.kind}. Choose another.')

        def decorate(function: Function) -> Function:
            self[name.lower()] = function
            return function

        return decorate

    def find(self, name: str) -> Callable[..., Any]:
        if name not in self:
            hint = suggest(name, [*self.built_in, *self])
            raise InputError(
                f'there is no {self.kind} "{name}". {hint} Your own needs its file under plugins.'
            )
        return self[name]


def import_modules(package: str) -> None:
    """Import every file of a package, in order of name, so that each registers what it defines."""
    for module in pkgutil.iter_modules(sys.modules[package].__path__):
        importlib.import_module(f"{package}.{module.name}")
