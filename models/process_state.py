"""The settings of a whole process that a user's code may change, for where models have to share one.

That is the driver, which plans, and --debug. A worker gives each model a process of its own.
"""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from nodebench.errors import InputError

from .patches import library_patches, noting_patches


class Setting(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]


def _set_default_device(device: torch.device) -> None:
    torch.set_default_device(None if device.type == "cpu" else device)


def _flag(backend: object, name: str) -> Setting:
    return Setting(partial(getattr, backend, name), partial(setattr, backend, name))


SETTINGS = {
    "default dtype": Setting(torch.get_default_dtype, torch.set_default_dtype),
    "default device": Setting(torch.get_default_device, _set_default_device),
    "gradients": Setting(torch.is_grad_enabled, torch.set_grad_enabled),
    "anomaly detection": Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    "determinism": Setting(torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    "matmul precision": Setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    "oneDNN": _flag(torch.backends.mkldnn, "enabled"),
    "cuDNN": _flag(torch.backends.cudnn, "enabled"),
    "cuDNN's benchmark": _flag(torch.backends.cudnn, "benchmark"),
    "cuDNN's determinism": _flag(torch.backends.cudnn, "deterministic"),
    "threads": Setting(torch.get_num_threads, torch.set_num_threads),
    "NumPy errors": Setting(np.geterr, lambda handling: np.seterr(**handling)),
    "working folder": Setting(os.getcwd, os.chdir),
}


@contextmanager
def preserved_settings(changes: Mapping[str, Any] | None = None) -> Iterator[dict[str, Any]]:
    """Apply `changes`, and put everything back afterwards. What it yields then holds the values that had changed.

    Environment variables are put back too. A patch to a library is only noted, for `library_patches`.
    """
    variables = dict(os.environ)
    before = {name: setting.get() for name, setting in SETTINGS.items()}
    changed: dict[str, Any] = {}
    with noting_patches():
        try:
            for name, value in (changes or {}).items():
                SETTINGS[name].set(value)
            with warnings.catch_warnings():
                yield changed
        finally:
            for name, setting in SETTINGS.items():
                if (value := setting.get()) != before[name]:
                    changed[name] = value
                    setting.set(before[name])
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
