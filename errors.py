"""The errors and warnings that a user can act on, and the wording that their messages share."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from warnings import warn as python_warn  # by name, since scripts often replace `warnings.warn`

_RECORDED: ContextVar[list[str] | None] = ContextVar("recorded warnings", default=None)


MINOR = "minor: "  # starts a warning about a model that seldom matters, and is listed last


class InputError(ValueError):
    """Something that the user can correct. The message names the place, the cause and the way out."""


class InputWarning(UserWarning):
    """Input that was usable, but not exactly as it stood."""


class StoreError(ValueError):
    """A folder that cannot be read or written as a store."""


class StoreWarning(UserWarning):
    """Part of a store is damaged, and was passed over."""


def suggest(name: object, options: Iterable[str]) -> str:
    """The nearest option as a question, or else all of them."""
    choices = list(options)
    by_lower_case = {choice.lower(): choice for choice in choices}
    typed = str(name).lower()
    swapped = [choice for choice in by_lower_case if sorted(choice) == sorted(typed)]
    if nearest := swapped or difflib.get_close_matches(typed, by_lower_case, n=1):
        return f'Did you mean "{by_lower_case[nearest[0]]}"?'
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


def warn(message: str) -> None:
    if (recorded := _RECORDED.get()) is not None and message not in recorded:
        recorded.append(message)
    python_warn(message, InputWarning, stacklevel=2)


@contextmanager
def recording_warnings(messages: list[str]) -> Iterator[None]:
    """Add to `messages` what `warn` says inside, whatever Python's filters do with it."""
    token = _RECORDED.set(messages)
    try:
        yield
    finally:
        _RECORDED.reset(token)


def some(names: Iterable[object], limit: int = 6) -> str:
    """A list for a message, cut off after `limit` names."""
    listed = list(map(str, names))
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit:,} more" if len(listed) > limit else "")
