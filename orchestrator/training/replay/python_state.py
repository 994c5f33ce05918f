"""A digest of all that a model's Python could change, apart from the values of tensors."""

import argparse
import gc
import hashlib
import os
import pickle
import random
import sys
import weakref
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor, nn

from nodebench.models import PreparedGraph
from nodebench.models.code.shipping import is_user_module
from nodebench.models.code.sources import is_everywhere
from nodebench.models.torch_internals import components

# The modules whose objects change no result by changing.
NOT_ENTERED = (
    "typing",
    "torch_geometric.inspector",
    *(f"nodebench.models.{part}" for part in ("ops", "acceleration", "task")),
)
NOT_STATE = "_abc_impl __dict__ __weakref__ __builtins__ __loader__ __spec__ __slotnames__".split()


class PythonState(pickle.Pickler):
    """What can be reached from a model, its graph and its author's code, with the generators and the environment.

    Pickle does the walking, and knows the state of most libraries' objects. It raises for one that hides its state.
    """

    def __init__(self, model: nn.Module, graph: PreparedGraph) -> None:
        digest = hashlib.sha1(usedforsecurity=False)
        self._alive: list[object] = []  # so that no other object gets the identity of one of these
        super().__init__(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
        self.dump([model, vars(graph), random.getstate(), np.random.get_state(), dict(os.environ)])
        self.digest = digest.digest()

    def reducer_override(self, value: Any) -> Any:
        if value is tuple or (content := self._content(value)) is NotImplemented:
            return NotImplemented
        return tuple, (), content

    def _content(self, value: Any) -> Any:
        if type(value).__module__.startswith(NOT_ENTERED) and not isinstance(value, nn.Module):
            return self._identity(value)
        if isinstance(value, Tensor):
            memory = None if nn.parameter.is_lazy(value) else components(value)[-1].untyped_storage()
            hooks = (value._backward_hooks, value._post_accumulate_grad_hooks)
            return self._identity(value, memory), value.requires_grad, vars(value), hooks
        if isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            if _is_library(value.__globals__.get("__name__", "")):
                return self._identity(value), cells
            names = _names(value.__code__)
            used = [item for name, item in value.__globals__.items() if name in names or "globals" in names]
            used += filter(is_user_module, (sys.modules[name] for name in sorted(names & sys.modules.keys())))
            return self._identity(value), cells, used, value.__defaults__, value.__kwdefaults__, vars(value)
        if isinstance(value, type | ModuleType):
            if _is_library(value.__module__ if isinstance(value, type) else value.__name__):
                return self._identity(value)
            return _members(vars(value)), getattr(value, "__bases__", None)
        if isinstance(value, nn.Module | argparse.Namespace):
            return type(value), _members(object.__getattribute__(value, "__dict__"))
        if isinstance(value, MethodType | staticmethod | classmethod | property) or hasattr(
            type(value), "cache_info"
        ):
            return gc.get_referents(value)
        return [value()] if isinstance(value, weakref.ref) else NotImplemented

    def _identity(self, *values: object) -> list[int]:
        self._alive += values
        return list(map(id, values))


def _members(scope: Any) -> dict[str, Any]:
    return {name: item for name, item in scope.items() if name not in NOT_STATE}


def _is_library(module: str) -> bool:
    return is_everywhere(module) or module.partition(".")[0] in ("numpy", "scipy", "sklearn")


def _names(code: CodeType) -> set[str]:
    """Those that a function may look up among its globals, or import."""
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
