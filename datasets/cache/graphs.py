"""The cache of large graphs: each is read once, and from then on mapped into memory, until its files change."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import ParamSpec

from nodebench.datasets.graph import Graph
from nodebench.datasets.statistics import homophily, node_groups

from .folders import Entry, cached, folder_for, opened

P = ParamSpec("P")

LARGE_BYTES = 32_000_000  # of a graph's files; smaller ones are read in a second or two
# A suite's folder has such files.
NEVER_DATA = (".py", ".ipynb", ".yaml", ".yml", ".md", ".log", ".out", ".err", ".sh")


def read_once(files_of: Callable[..., list[Path]]) -> Callable[[Callable[P, Graph]], Callable[P, Graph]]:
    """Cache the large graphs that a function loads. `files_of` gets its arguments, and lists what it may read."""

    def decorate(load: Callable[P, Graph]) -> Callable[P, Graph]:
        @wraps(load)
        def cached_load(*args: P.args, **kwargs: P.kwargs) -> Graph:
            given = inspect.signature(load).bind(*args, **kwargs)
            given.apply_defaults()
            options = given.arguments
            files = files_of(**options)
            if sum(path.stat().st_size for path in files) < LARGE_BYTES:
                return load(*args, **kwargs)
            folder = _folder(files, options)

            def read() -> Graph:
                print(f"Reading a large graph once, into {folder}", file=sys.stderr)
                graph = load(*args, **kwargs)
                # The graph keeps these, each of which takes a pass over the edges or the features.
                _ = graph.digest, homophily(graph), node_groups(graph), graph.in_neighbours
                return graph

            return _graph_of(cached(folder, read, may_keep=lambda: _folder(files, options) == folder))

        return cached_load

    return decorate


def open_graph(folder: Path) -> Graph | None:
    """The graph that is cached in a folder, read-only, unless that is missing or damaged."""
    return _graph_of(entry) if (entry := opened(folder, "r")) else None


def read_only(graph: Graph) -> Graph:
    """A cached graph that has just been loaded, mapped so that it cannot change. Any other stays as it is."""
    return (graph.cache_folder and open_graph(graph.cache_folder)) or graph


def _folder(files: list[Path], options: Mapping[str, object]) -> Path:
    """Named by what is read and how, and then by the files' present state."""
    source = Path(str(options["source"])).expanduser()
    place = os.path.commonpath([path.resolve() for path in files])
    how = {key: value for key, value in options.items() if key not in ("source", "data_dir")}
    states = [(path.name, path.stat()) for path in files]
    stamps = [(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states]
    return folder_for("graphs", source.stem, [place, source.name, how], stamps)


def _graph_of(entry: Entry) -> Graph:
    graph: Graph = entry.value
    object.__setattr__(graph, "cache_folder", entry.folder)
    return graph


def files_at(source: Path, named: Mapping[str, str]) -> list[Path]:
    """The files of a path, with those that `files:` names. One too many costs a reading; one too few, the truth."""
    home = source if source.is_dir() else source.parent
    given = [home / Path(name).expanduser() for name in named.values()]
    found = {source, *given}
    if source.suffix.lower() == ".net":
        found.add(source.with_suffix(".clu"))
    if source.is_dir():
        folders = {source, source / "raw", *source.glob("split/*/"), *given, *(path.parent for path in given)}
        found |= {path for folder in folders for path in folder.glob("[!.]*") if _may_be_data(path)}
    return sorted(path for path in found if path.is_file())


def _may_be_data(path: Path) -> bool:
    return path.suffix not in NEVER_DATA or path.name == "info.yaml"
