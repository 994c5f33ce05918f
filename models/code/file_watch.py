"""Seeing which paths Python code touches, and sending it to other ones.

An audit hook sees what is opened, listed or made. It can change no path, and sees neither a look at whether a file
exists nor a library that reads in C, so the functions of `WRAPPED` are replaced meanwhile.
"""

import importlib.util
import os
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any, Literal
from unittest import mock

Use = Literal["read", "look", "list", "write"]
Touched = Callable[[str, Use], None]

AUDITED: dict[str, tuple[int, Use]] = {  # the position of the path, and its use
    "os.listdir": (0, "list"),
    "os.scandir": (0, "list"),
    "sqlite3.connect": (0, "read"),
    "os.mkdir": (0, "write"),
    "os.remove": (0, "write"),
    "os.rename": (1, "write"),
}
WRAPPED: dict[str, tuple[int, Use | None]] = {  # None: the audit hook sees it, so only to redirect
    **dict.fromkeys("builtins:open io:open os:open os:listdir os:scandir os:chdir".split(), (0, None)),
    **dict.fromkeys(["os:stat", "os:access"], (0, "look")),
    **dict.fromkeys(["os.path:expanduser", "pyarrow:memory_map", "torch:from_file"], (0, "read")),
    **dict.fromkeys([f"safetensors{part}:safe_open" for part in ("", ".numpy", ".torch")], (0, "read")),
    **dict.fromkeys(["safetensors.numpy:save_file", "safetensors.torch:save_file"], (1, "write")),
    "torch:save": (1, "write"),
    **dict.fromkeys(["importlib.util:spec_from_file_location", "h5py:File.__init__"], (1, "read")),
}
PATH_KEYWORDS = ("file", "path", "filename", "f", "location", "name")
THROUGH_EXPANDUSER = ("pyarrow", "polars", "xgboost")  # on its way to their C code, every path passes it
WRITES = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND

_watchers: list[tuple[Touched, Callable[[str], str]]] = []
_thread = threading.local()


@contextmanager
def watching(touched: Touched, redirected: Callable[[str], str] | None = None) -> Iterator[None]:
    """Until a later watcher, `touched` is told each path that any thread uses, and `redirected` may replace it."""
    with ExitStack() as stack:
        for owner, name, position, use in () if _watchers else _set_up():
            if use or redirected:
                wrapper = _wrapped(getattr(owner, name), position, use)
                stack.enter_context(mock.patch.object(owner, name, wrapper))
        _watchers.append(watcher := (touched, redirected or str))
        stack.callback(_watchers.remove, watcher)
        yield


@contextmanager
def files_read() -> Iterator[set[Path]]:
    """Collects the paths that are opened for reading inside, whoever opens them."""
    paths: set[Path] = set()

    def touched(path: str, use: Use) -> None:
        if use == "read" and Path(path).is_file():
            paths.add(absolute(path))

    with watching(touched):
        yield paths


@contextmanager
def unwatched() -> Iterator[None]:
    """Around this thread's own use of files."""
    before = getattr(_thread, "unwatched", False)
    _thread.unwatched = True
    try:
        yield
    finally:
        _thread.unwatched = before


def absolute(path: str | Path) -> Path:
    """Without any `..`, and with its links not followed."""
    return Path(os.path.normpath(Path(path).absolute()))


@cache
def _set_up() -> list[tuple[object, str, int, Use | None]]:
    """Add the audit hook, which stays for good, and find those of `WRAPPED` that are installed."""
    sys.addaudithook(_audit)
    found = []
    for target, (position, use) in WRAPPED.items():
        module, _, attribute = target.partition(":")
        if importlib.util.find_spec(module.partition(".")[0]):
            owner, _, name = f"{module}.{attribute}".rpartition(".")
            found.append((pkgutil.resolve_name(owner), name, position, use))
    return found


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        _seen(arguments[0], "write" if arguments[2] & WRITES else "read")
    elif event in AUDITED:
        position, use = AUDITED[event]
        _seen("." if arguments[position] is None else arguments[position], use)


def _seen(path: Any, use: Use | None) -> Any:
    """Tell the watcher, and return the path to use."""
    if not _watchers or getattr(_thread, "unwatched", False) or not isinstance(path, str | os.PathLike):
        return path
    touched, redirected = _watchers[-1]
    with unwatched():
        given = os.fsdecode(path)
        if use:
            touched(given, use)
        return path if (other := redirected(given)) == given else other


def _wrapped(function: Callable[..., Any], position: int, use: Use | None) -> Callable[..., Any]:
    @wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if function.__name__ == "expanduser":
            return _as_a_library_uses(function(*arguments, **keywords))
        given: dict[Any, Any] = dict(enumerate(arguments)) | keywords
        writes = use == "read" and given.get("mode", given.get(position + 1)) in ("w", "w-", "x")
        if (key := next((key for key in (position, *PATH_KEYWORDS) if key in given), None)) is not None:
            given[key] = _seen(given[key], "write" if writes else use)
        return function(*[given.pop(index) for index in range(len(arguments))], **given)

    return wrapper


def _as_a_library_uses(path: str) -> str:
    """A path from `expanduser`. A library writes it if the function of its that was called is named so."""
    frame, called = sys._getframe(2), None
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(THROUGH_EXPANDUSER):
        frame, called = frame.f_back, frame.f_code.co_qualname.lower()
    if called is None:
        return path
    writes = any(word in called for word in ("write", "save", "sink"))
    return str(_seen(path, "write" if writes else "read"))
