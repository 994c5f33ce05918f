"""Letting a model run on stand-ins for its state, and then putting the state back."""

import argparse
import copy
import io
import operator
import random
import sys
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim

from nodebench.models.code.shipping import is_user_module
from nodebench.models.process_state import own_randomness, seed_everything

from .graph_part import Cut

# Besides the user's own objects and PyG's data, those whose attributes are part of a model's state.
HOLDERS = (nn.Module, optim.Optimizer, optim.lr_scheduler.LRScheduler, argparse.Namespace, SimpleNamespace)
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
CONSTANTS = {type(None), bool, float, str}


@contextmanager
def scratch_state(root: Any, cut: Cut) -> Iterator[Any]:
    """Replace each tensor, array and generator that `root` can reach by a stand-in. Yields `root` or its stand-in.

    That includes the globals, closures and class attributes of the user's code. The objects themselves stay, so
    hooks and handles go on working. Afterwards they hold what they held before, as do the global random streams.
    """
    with own_randomness(), ExitStack() as undo:
        seed_everything(0)
        yield _Swap(cut, undo).stand_in(root)


class _Swap:
    def __init__(self, cut: Cut, undo: ExitStack) -> None:
        self._undo = undo
        self._cut = cut
        self._seen: dict[int, tuple[Any, Any]] = {}  # by id: a value, kept alive, and its stand-in
        self._own: dict[Any, bool] = {"__main__": True}
        self._empty: list[dict[Any, Any]] = []
        undo.callback(self._empty_again)

    def stand_in(self, value: Any) -> Any:
        if type(value) in CONSTANTS:
            return value
        if type(value) is int:
            return self._cut.number(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, value)  # for whatever refers back to it
            self._seen[id(value)] = (value, self._replace(value))
        return self._seen[id(value)][1]

    def _replace(self, value: Any) -> Any:
        if isinstance(value, dict):
            self._enter_dictionary(value)
        elif isinstance(value, list | deque | set):
            self._undo.callback(_refill, value, list(value))
            _refill(value, list(map(self.stand_in, value)))
        elif isinstance(value, tuple):
            items = list(map(self.stand_in, value))
            if not _same(items, value):
                return getattr(value, "_make", type(value))(items)
        elif isinstance(value, Tensor):
            return self._cut.tensor(value)
        elif isinstance(value, np.ndarray):
            return self._cut.array(value)
        elif isinstance(value, torch.Generator):
            return value.clone_state()
        elif isinstance(value, GENERATORS):
            return copy.deepcopy(value)
        elif isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            raise TypeError(f"it keeps an iterator ({type(value).__name__}), which cannot be put back")
        else:
            self._enter_object(value)
        return value

    def _enter_dictionary(self, scope: dict[Any, Any]) -> None:
        if not scope:  # as most of a module's are
            self._empty.append(scope)
            return
        keys, values = list(scope), list(scope.values())
        self._undo.callback(_refill_dictionary, scope, keys, values)
        new_keys = [self.stand_in(key) if isinstance(key, Tensor) else key for key in keys]
        new_values = [value if _is_special(key) else self.stand_in(value) for key, value in scope.items()]
        _refill_dictionary(scope, new_keys, new_values)

    def _empty_again(self) -> None:
        for scope in filter(None, self._empty):
            scope.clear()

    def _enter_object(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            if self._is_own(value.__globals__.get("__name__")):
                self.stand_in([value.__globals__, value.__defaults__, value.__dict__])
                for cell in value.__closure__ or ():
                    self._enter_attributes(cell, ["cell_contents"])
            self.stand_in(getattr(value, "__wrapped__", None))
        elif isinstance(value, MethodType):
            self.stand_in([value.__self__, value.__func__])
        elif isinstance(value, staticmethod | classmethod):
            self.stand_in(value.__func__)
        elif isinstance(value, partial):
            self.stand_in([value.func, value.args, value.keywords])
        elif isinstance(value, ModuleType):
            if self._is_own(value.__name__):
                self.stand_in(vars(value))
        elif isinstance(value, type):
            if self._is_own(value.__module__):
                self._enter_class(value)
        elif isinstance(value, HOLDERS) or self._is_own(type(value).__module__) or _is_pyg_data(value):
            self.stand_in(type(value))
            if isinstance(value, nn.Module):  # a lazy one changes its class in its first call
                self._undo.callback(object.__setattr__, value, "__class__", type(value))
            self._enter_attributes(value, getattr(type(value), "__slots__", []))
            with suppress(AttributeError):
                self.stand_in(object.__getattribute__(value, "__dict__"))

    def _enter_class(self, kind: type) -> None:
        members = dict(vars(kind))
        self._undo.callback(_remove_others, kind, set(members))
        methods = {name: value for name, value in members.items() if hasattr(value, "__get__")}
        self.stand_in([*kind.__bases__, *methods.values()])
        self._enter_attributes(kind, [name for name in members if name not in methods])

    def _enter_attributes(self, owner: Any, names: list[str]) -> None:
        for name in names:
            # It may be unset, or read-only as an enumeration's members are.
            with suppress(AttributeError, ValueError):
                if not _is_special(name):
                    before = getattr(owner, name)
                    setattr(owner, name, before)
                    self._undo.callback(setattr, owner, name, before)
                    setattr(owner, name, self.stand_in(before))

    def _is_own(self, module: Any) -> bool:
        if module not in self._own:
            self._own[module] = module in sys.modules and is_user_module(sys.modules[module])
        return self._own[module]


def _is_special(name: Any) -> bool:
    return isinstance(name, str) and name.startswith("__")


def _is_pyg_data(value: Any) -> bool:
    return any(kind.__module__.startswith("torch_geometric.data.") for kind in type(value).__mro__)


def _remove_others(kind: type, names: set[str]) -> None:
    for name in set(vars(kind)) - names:
        delattr(kind, name)


def _same(a: Collection[Any], b: Collection[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def _refill(container: Any, items: list[Any]) -> None:
    if not _same(container, items):
        container.clear()
        add = container.update if isinstance(container, set) else container.extend
        add(items)


def _refill_dictionary(scope: dict[Any, Any], keys: list[Any], values: list[Any]) -> None:
    if not _same(scope, keys):  # only then, since it may be the globals of running code
        scope.clear()
    if not _same(scope.values(), values):
        for key, value in zip(keys, values, strict=True):
            scope[key] = value
