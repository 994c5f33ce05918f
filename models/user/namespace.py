"""The `args` that a model's constructor can ask for: its settings, as argparse would give them."""

import argparse
from collections.abc import Iterable
from typing import Any

from nodebench.errors import suggest
from nodebench.models.settings import Settings


class MissingSetting(AttributeError, KeyError):
    def __str__(self) -> str:
        name, settings = self.args
        hint = f". {suggest(name, settings)}" if settings else ""
        return f'it reads args.{name}, but the suite sets no "{name}" for it{hint}'


class Args(argparse.Namespace):
    """A namespace of settings that also works as a dictionary, and notes which of them are read."""

    __slots__ = ("_fallbacks", "_read")

    def __init__(self, settings: Settings, fallbacks: Settings) -> None:
        """`fallbacks`, such as the graph's sizes, answer for names that no setting has."""
        self._read: set[str] = set()
        self._fallbacks = fallbacks
        for name, value in settings.items():
            setattr(self, name, value)

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") or name in ("__dict__", "__reduce_ex__"):
            object.__getattribute__(self, "_read").add(name)
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fallbacks:
            raise MissingSetting(name, list(object.__getattribute__(self, "__dict__")))
        return self._fallbacks[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return Args, (vars(self), self._fallbacks)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, name, value)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def keys(self) -> list[str]:
        return list(vars(self))


def unread(args: Args, names: Iterable[str]) -> list[str]:
    """Those of `names` that were never read. After a copy or `vars`, there is no telling."""
    if {"__dict__", "__reduce_ex__"} & args._read:
        return []
    return [name for name in names if name not in args._read]
