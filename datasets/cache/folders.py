"""The cache's folders. Each holds one value, which is computed once, with its arrays as .npy files to be mapped."""

import glob
import hashlib
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unittest import mock
from warnings import catch_warnings

import numpy as np
import platformdirs
from filelock import FileLock

from nodebench.datasets.graph import Graph
from nodebench.errors import InputWarning, recording_warnings, warn

FORMAT = 6  # raise it when the same files or transforms would give another Graph
OTHER_CACHE = "NODEBENCH_CACHE"  # an environment variable, so that workers inherit it
DAMAGE = (OSError, ValueError, EOFError, AttributeError, ImportError, pickle.UnpicklingError)
MapMode = Literal["r", "c"]  # read-only, or copied page by page as it is written to
OUTLINE = "outline.pickle"  # the object, with a file's name in place of each array


class Entry(NamedTuple):
    """A value, the warnings that computing it gave, and its folder if it has one."""

    value: Any
    warnings: list[str]
    folder: Path | None = None


def cache_root() -> Path:
    return Path(os.environ.get(OTHER_CACHE) or platformdirs.user_cache_path("nodebench"))


@contextmanager
def no_cache() -> Iterator[None]:
    """Inside, the cache starts empty, here and in any process that starts meanwhile."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, {OTHER_CACHE: folder}):
        yield


def folder_for(kind: str, name: str, identity: object, state: object = None) -> Path:
    """A value's folder. It replaces those of the same `identity` in another `state`."""
    layout = [FORMAT, version("nodebench"), [field.name for field in fields(Graph)]]
    hashes = [hashlib.sha256(repr(part).encode()).hexdigest()[:20] for part in (identity, [state, layout])]
    return cache_root() / kind / "-".join([name[:40], *hashes])


def cached(
    folder: Path,
    compute: Callable[[], Any],
    may_keep: Callable[[], bool] = lambda: True,
    may_use: Callable[[Any], bool] = lambda value: True,
) -> Entry:
    """The folder's value, or else a new one. Of several processes, one computes it and the others wait."""

    def usable() -> Entry | None:
        return entry if (entry := opened(folder)) and may_use(entry.value) else None

    slot = folder.name.rpartition("-")[0]
    if (entry := usable()) is None:
        with ExitStack() as stack:
            with suppress(OSError):  # saving will fail too, and say so
                folder.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(folder.with_name(f"{slot}.lock")))
            entry = usable() or _computed(compute)
            if entry.folder is None and may_keep():
                entry = _saved(entry, folder, slot)
    for message in entry.warnings:
        warn(message)
    return entry


def opened(folder: Path, mode: MapMode = "c") -> Entry | None:
    """What a folder holds, unless that is missing or damaged. It unpickles, so it is only for our own folders."""

    class Loader(pickle.Unpickler):
        def persistent_load(self, name: str) -> np.ndarray:
            return np.asarray(np.load(folder / name, mmap_mode=mode))

    try:
        with (folder / OUTLINE).open("rb") as stream:
            value, warnings = Loader(stream).load()
    except DAMAGE:
        return None
    with suppress(OSError):
        os.utime(folder)  # for `prune`
    return Entry(value, warnings, folder)


def prune(kind: str, max_bytes: float) -> None:
    """Keep the folder that was used last, and of the others as many as fit."""
    size = 0
    with suppress(OSError):  # another worker is at it
        for folder in sorted(cache_root().glob(f"{kind}/*/"), key=os.path.getmtime, reverse=True)[1:]:
            size += sum(map(os.path.getsize, folder.iterdir()))
            if size > max_bytes:
                shutil.rmtree(folder)


def _saved(entry: Entry, folder: Path, slot: str) -> Entry:
    """The entry as its new folder has it, in place of the slot's earlier ones."""
    partial = folder.with_name(f"{slot}-partial")
    try:
        for outdated in folder.parent.glob(f"{glob.escape(slot)}-*"):
            shutil.rmtree(outdated)
        save_mapped((entry.value, entry.warnings), partial)
        partial.rename(folder)
    except OSError as error:
        shutil.rmtree(partial, ignore_errors=True)
        entry.warnings.append(
            f"{folder.parent}: {folder.parent.name} cannot be cached there ({error.strerror or error}), so every "
            "command makes them anew. Set XDG_CACHE_HOME to a folder that has room."
        )
        return entry
    return opened(folder) or entry


def _computed(compute: Callable[[], Any]) -> Entry:
    """Its warnings are held back, so that they reach the caller as those of a cached value do."""
    warnings: list[str] = []
    try:
        with recording_warnings(warnings), catch_warnings(action="ignore", category=InputWarning):
            return Entry(compute(), warnings)
    except Exception:
        for message in warnings:
            warn(message)
        raise


def save_mapped(value: object, folder: Path) -> None:
    """Write a new folder, for `opened` to read."""
    folder.mkdir()
    saved: dict[int, tuple[str, np.ndarray]] = {}  # an array is held, so that no other gets its id

    class Saver(pickle.Pickler):
        def persistent_id(self, part: object) -> str | None:
            if not isinstance(part, np.ndarray) or part.dtype.hasobject or not part.size:
                return None
            return saved.setdefault(id(part), (f"{len(saved)}.npy", part))[0]

    with (folder / OUTLINE).open("wb") as stream:
        Saver(stream).dump(value)
    for name, array in saved.values():
        with (folder / name).open("wb") as stream:
            np.save(stream, array)
            stream.flush()
            os.fsync(stream.fileno())


def private_copy(array: np.ndarray) -> np.ndarray:
    """A copy to write to. That of a read-only mapped file takes memory only for the pages that are written."""
    file: Any = array.base
    is_read_only_map = isinstance(file, np.memmap) and file.mode == "r"
    if is_read_only_map and file.__array_interface__ == array.__array_interface__:
        with suppress(FileNotFoundError):  # the cache has been cleared since
            return np.asarray(np.load(str(file.filename), mmap_mode="c"))
    return array.copy(order="K")
