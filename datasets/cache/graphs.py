"""The cache of large graphs: each is read once, and from then on mapped into memory from .npy files."""

import hashlib
import inspect
import os
import pickle
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import wraps
from importlib.metadata import version
from pathlib import Path
from typing import Any, ParamSpec
from warnings import catch_warnings

import platformdirs
from filelock import FileLock

from nodebench.datasets.graph import Graph
from nodebench.datasets.slices import node_groups
from nodebench.datasets.statistics import homophily
from nodebench.errors import InputWarning, recording_warnings, warn

from .mapped import MapMode, load_mapped, save_mapped

P = ParamSpec("P")

FORMAT = 1  # raise it when the same files would give another Graph, or when what is kept with one changes
LARGE_BYTES = 32_000_000  # of a graph's files; smaller ones are read in a second or two
DAMAGE = (OSError, ValueError, EOFError, AttributeError, ImportError, pickle.UnpicklingError)


def read_once(files_of: Callable[..., list[Path]]) -> Callable[[Callable[P, Graph]], Callable[P, Graph]]:
    """Cache the large graphs that a function loads. `files_of` gets its arguments, and lists what it may read."""

    def decorate(load: Callable[P, Graph]) -> Callable[P, Graph]:
        @wraps(load)
        def cached_load(*args: P.args, **kwargs: P.kwargs) -> Graph:
            signature = inspect.signature(load)
            given = signature.bind(*args, **kwargs).arguments
            files = files_of(**given)
            if sum(path.stat().st_size for path in files) < LARGE_BYTES:
                return load(*args, **kwargs)
            options = {
                key: value for key, value in given.items() if value != signature.parameters[key].default
            }
            return _cached(lambda: load(*args, **kwargs), lambda: _folder(files, options))

        return cached_load

    return decorate


def open_graph(folder: Path, mode: MapMode = "r") -> Graph | None:
    """The graph that is cached in a folder, unless that is missing or damaged."""
    found = _open(folder, mode)
    return found[0] if found else None


def read_only(graph: Graph) -> Graph:
    """A cached graph that has just been loaded, mapped so that it cannot change. Any other stays as it is."""
    return (graph.cache_folder and open_graph(graph.cache_folder)) or graph


def _folder(files: list[Path], options: dict[str, Any]) -> Path:
    """Named by what is read and how, and then by the files' present state."""
    source = Path(options["source"]).expanduser()
    place = os.path.commonpath([path.resolve() for path in files])
    how = {key: value for key, value in options.items() if key not in ("source", "data_dir")}
    states = [(path.name, path.stat()) for path in files]
    stamps = [(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states]
    layout = [FORMAT, version("nodebench"), [field.name for field in fields(Graph)]]
    name = f"{source.stem[:40]}-{_hash([place, source.name, how])}-{_hash([stamps, layout])}"
    return platformdirs.user_cache_path("nodebench") / "graphs" / name


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _cached(load: Callable[[], Graph], locate: Callable[[], Path]) -> Graph:
    """Open the graph, or else load and store it. Of several processes, one loads it and the others wait."""
    folder = locate()
    if graph := _reopened(folder):
        return graph
    lock = FileLock(folder.with_name(f"{_slot(folder)}.lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        _warn_uncached(folder, error)
        return load()
    try:
        return _reopened(folder) or _stored(load, folder, locate)
    finally:
        lock.release()


def _slot(folder: Path) -> str:
    """What the name shares with those of the same graph's earlier states."""
    return folder.name.rpartition("-")[0]


def _open(folder: Path, mode: MapMode) -> tuple[Graph, list[str]] | None:
    try:
        graph, warnings = load_mapped(folder, mode)
    except DAMAGE:
        return None
    object.__setattr__(graph, "cache_folder", folder)
    return graph, warnings


def _reopened(folder: Path) -> Graph | None:
    """The cached graph, after the warnings of its first reading. A change to its arrays stays in this process."""
    if (found := _open(folder, "c")) is None:
        return None
    graph, warnings = found
    for message in warnings:
        warn(message)
    return graph


def _stored(load: Callable[[], Graph], folder: Path, locate: Callable[[], Path]) -> Graph:
    print(f"Reading a large graph once, into {folder}", file=sys.stderr)
    warnings: list[str] = []
    try:
        with recording_warnings(warnings), catch_warnings(action="ignore", category=InputWarning):
            graph = load()
    finally:
        for message in warnings:  # only now, so that the caller can record them too
            warn(message)
    _work_out(graph)
    if locate() != folder:  # a file changed while it was read
        return graph
    partial = folder.with_name(f"{_slot(folder)}-partial")
    try:
        for outdated in folder.parent.iterdir():
            if _slot(outdated) == _slot(folder) and outdated.is_dir():
                shutil.rmtree(outdated)
        save_mapped((graph, warnings), partial)
        partial.rename(folder)
    except OSError as error:
        with suppress(OSError):
            shutil.rmtree(partial)
        _warn_uncached(folder, error)
    return open_graph(folder, "c") or graph


def _work_out(graph: Graph) -> None:
    """Compute all that takes a pass over the edges or the features. The graph keeps it."""
    _ = graph.digest, homophily(graph), node_groups(graph), graph.in_neighbours


def _warn_uncached(folder: Path, error: OSError) -> None:
    warn(
        f"{folder.parent}: a large graph cannot be cached there ({error.strerror or error}), so every command "
        "reads it anew. Set XDG_CACHE_HOME to a folder that has room."
    )
