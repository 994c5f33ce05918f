"""Marking the functions that work outside torch, so that an epoch which calls them can still be recorded."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

RECORDER: ContextVar[Callable[..., Any] | None] = ContextVar("recorder", default=None)


def opaque(random: bool = False) -> Callable[[Function], Function]:
    """A decorator for a function that a recorded epoch calls again, as one operation.

    Its arguments are positional, and only the tensors among them change from epoch to epoch. It writes to none of
    them, uses no autograd, and returns a new tensor or a tuple of those.

    Args:
        random: it draws from torch's generator.
    """

    def decorate(function: Function) -> Any:
        @wraps(function)
        def call(*args: Any) -> Any:
            record = RECORDER.get()
            return record(function, args, random) if record else function(*args)

        return call

    return decorate
