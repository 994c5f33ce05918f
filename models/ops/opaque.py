"""Marking the functions that work outside torch, so that an epoch which calls them can still be recorded."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any

RECORDER: ContextVar[Callable[..., Any] | None] = ContextVar("recorder", default=None)


def opaque(pure: bool = True) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator for a function that a recorded epoch calls again, as one operation.

    Its arguments are positional, and only the tensors among them change from epoch to epoch. It writes to none of
    them, uses no autograd, and returns only new tensors. One that is not `pure`, as a random one, is never left out.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*args: Any) -> Any:
            record = RECORDER.get()
            return record(function, args, pure) if record else function(*args)

        return call

    return decorate
