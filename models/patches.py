"""Noticing that a user's code has patched a library, as by assigning to `GCNConv.forward`. Nothing is undone."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import torch

WATCHED_MODULES = "torch torch.functional torch.linalg torch.sparse numpy random math".split()
WATCHED_PACKAGES = """torch.nn torch.optim torch.autograd torch_geometric numpy.linalg numpy.random scipy.sparse
scipy.linalg sklearn.metrics nodebench.datasets nodebench.models nodebench.orchestrator.training""".split()
# The ends of the names of the modules that PyG makes for a layer.
COMPILED_BY_PYG = ("_propagate", "_edge_updater")
ABSENT = object()

_watched: list["Namespace"] = []  # while a user's code runs
_patches: dict[str, Callable[[], bool]] = {}  # each with a test of whether it is still in place


class Namespace:
    """A module or a class, with what it held `before` a user's code ran."""

    def __init__(self, owner: Any) -> None:
        self.owner, self.contents = owner, vars(owner)
        self.before = self.contents.copy()

    def has_changed(self) -> bool:
        try:
            return self.contents != self.before
        except Exception:  # an array has no one answer to that
            return True

    def note_patches(self) -> None:
        for key in self.before.keys() | self.contents.keys():
            if self._is_patch(key, new := self.contents.get(key, ABSENT)):
                _patches[f"{self.owner.__name__}.{key}"] = self._holds(key, new)

    def _holds(self, key: str, value: object) -> Callable[[], bool]:
        return lambda: self.contents.get(key, ABSENT) is value

    def _is_patch(self, key: str, new: Any) -> bool:
        """It is not if it only adds a name, or is what torch and PyG do to themselves."""
        scopes = [self.before, *map(vars, self.owner.__mro__[1:] if inspect.isclass(self.owner) else ())]
        old: Any = next((scope[key] for scope in scopes if key in scope), ABSENT)
        is_private_state = key.startswith("_") and not callable(old)
        if old is ABSENT or old is new or is_private_state or key.startswith("_orig_"):
            return False
        home = new.__globals__.get("__name__", "") if inspect.isfunction(new) else ""
        wraps_its_own = home.startswith("torch.") and inspect.unwrap(new) is inspect.unwrap(old)
        return not (wraps_its_own or home.startswith("torch._dynamo") or home.endswith(COMPILED_BY_PYG))


@contextmanager
def noting_patches() -> Iterator[None]:
    """Around a user's code. What the process changes at other times is not a patch."""
    if _watched:
        yield
        return
    before = _sample_output()  # it also imports PyG, which a plugin could else patch with nothing to compare
    _watched.extend(_namespaces(modules_loaded=len(sys.modules)))
    for space in filter(Namespace.has_changed, _watched):
        space.before = space.contents.copy()
    try:
        yield
    finally:
        if not library_patches() and _sample_output() != before:  # as by a global hook, or autocast
            _patches["what torch computes"] = lambda: _sample_output() != before
        _watched.clear()


def library_patches() -> list[str]:
    """The names of what users' code has patched in this process, where the patch is still in place."""
    for space in filter(Namespace.has_changed, _watched):
        space.note_patches()
    return sorted(name for name, is_in_place in _patches.items() if is_in_place())


def _sample_output() -> object:
    """What a tiny network gives, or raises. It shows some changes that assign to no name."""
    from torch_geometric.nn import GCNConv

    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(0)
            h = GCNConv(4, 4)(torch.nn.Linear(4, 4)(torch.randn(3, 4)), torch.tensor([[0, 1], [1, 2]]))
            return torch.nn.functional.dropout(torch.nn.functional.relu(h)).log_softmax(1).tolist()
    except Exception as error:
        return repr(error)


@lru_cache(maxsize=1)
def _namespaces(modules_loaded: int) -> list[Namespace]:
    """Those of the watched modules. The argument only says when to look for them again."""
    packages = tuple(f"{package}." for package in WATCHED_PACKAGES)
    names = [name for name in sys.modules if name in WATCHED_MODULES or f"{name}.".startswith(packages)]
    return [space for name in names for space in _namespaces_of(name)]


@cache
def _namespaces_of(name: str) -> list[Namespace]:
    """A module's, and those of the classes that it defines."""
    if not inspect.ismodule(module := sys.modules[name]):
        return []
    classes = [each for each in vars(module).values() if issubclass(type(each), type)]
    return [Namespace(owner) for owner in (module, *classes) if owner is module or owner.__module__ == name]
