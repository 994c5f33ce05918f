"""What a user's code may change of a whole process. Settings and generators are put back, and patches are noticed.

Models share a process in the driver, which plans, and under --debug. A worker gives each one of its own.
"""

import inspect
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache, partial
from typing import Any
from unittest import mock

import numpy as np
import torch

from nodebench.errors import InputError

WATCHED_MODULES = "torch torch.functional torch.linalg torch.sparse numpy random math".split()
WATCHED_PACKAGES = """torch.nn torch.optim torch.autograd torch_geometric numpy.linalg numpy.random scipy.sparse
scipy.linalg sklearn.metrics nodebench.datasets nodebench.models nodebench.orchestrator.training""".split()
# The ends of the names of the modules that PyG makes for a layer.
COMPILED_BY_PYG = ("_propagate", "_edge_updater")
ABSENT = object()
Setting = tuple[Callable[[], Any], Callable[[Any], object]]  # how to get it, and how to set it

_watched: list["Namespace"] = []  # while a user's code runs
_patches: dict[str, Callable[[], bool]] = {}  # each with a test of whether it is still in place


def _set_default_device(device: torch.device) -> None:
    torch.set_default_device(None if device.type == "cpu" else device)


def _flag(backend: object, name: str) -> Setting:
    return partial(getattr, backend, name), partial(setattr, backend, name)


SETTINGS: dict[str, Setting] = {
    "default dtype": (torch.get_default_dtype, torch.set_default_dtype),
    "default device": (torch.get_default_device, _set_default_device),
    "gradients": (torch.is_grad_enabled, torch.set_grad_enabled),
    "anomaly detection": (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    "determinism": (torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    "matmul precision": (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    "oneDNN": _flag(torch.backends.mkldnn, "enabled"),
    "cuDNN": _flag(torch.backends.cudnn, "enabled"),
    "cuDNN's benchmark": _flag(torch.backends.cudnn, "benchmark"),
    "cuDNN's determinism": _flag(torch.backends.cudnn, "deterministic"),
    "threads": (torch.get_num_threads, torch.set_num_threads),
    "NumPy errors": (np.geterr, lambda handling: np.seterr(**handling)),
    "working folder": (os.getcwd, os.chdir),
}


@contextmanager
def preserved_settings(changes: Mapping[str, Any] | None = None) -> Iterator[dict[str, Any]]:
    """Apply `changes`, and put everything back afterwards. What it yields then holds the values that had changed.

    Environment variables and generators are put back too. A patch to a library is only noted, for `library_patches`.
    """
    variables = dict(os.environ)
    before = {name: get() for name, (get, _) in SETTINGS.items()}
    changed: dict[str, Any] = {}
    with own_randomness(), noting_patches():
        try:
            for name, value in (changes or {}).items():
                _, put = SETTINGS[name]
                put(value)
            with warnings.catch_warnings():
                yield changed
        finally:
            for name, (get, put) in SETTINGS.items():
                if (value := get()) != before[name]:
                    changed[name] = value
                    put(before[name])
            for name in os.environ.keys() - variables.keys():
                del os.environ[name]
            os.environ.update(variables.items() - os.environ.items())


@contextmanager
def changing_nothing(subject: str) -> Iterator[None]:
    """Around code that every model's process runs. Raises InputError if it patches a library."""
    before = library_patches()
    with preserved_settings():
        yield
    if patched := [name for name in library_patches() if name not in before]:
        raise InputError(
            f"{subject} patches {', '.join(patched)}, which would change every model's score. "
            "Move the patch to a file that only its model imports."
        )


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


def seed_everything(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds NumPy's new generators too. SciPy's eigensolvers start from one, which decides an eigenvector's sign."""
    seed_everything(seed)
    new_generator, seeds = np.random.default_rng, np.random.SeedSequence(seed)

    def default_rng(seed: Any = None) -> np.random.Generator:
        return new_generator(seeds.spawn(1)[0] if seed is None else seed)

    with (
        mock.patch("numpy.random.default_rng", default_rng),
        mock.patch("numpy.random.bit_generator.randbits", random.Random(seed).getrandbits),  # for any other
    ):
        yield


@contextmanager
def own_randomness() -> Iterator[None]:
    """Leave the caller's generators as they were."""
    with ExitStack() as afterwards:
        afterwards.callback(torch.set_rng_state, torch.get_rng_state())
        afterwards.callback(np.random.set_state, np.random.get_state())
        afterwards.callback(random.setstate, random.getstate())
        if torch.cuda.is_initialized():
            afterwards.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state())
        yield
