"""The cache of large graphs: each is read once, and from then on mapped into memory, until its files change."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from nodebench.datasets.graph import Graph
from nodebench.datasets.node_text import encoder_hash
from nodebench.datasets.readers.reader import ReadOptions
from nodebench.datasets.statistics import homophily, node_groups

from .folders import Entry, cached, folder_for, opened

LARGE_BYTES = 32_000_000  # of a graph's files; smaller ones are read in a second or two
# A suite's folder has such files.
NEVER_DATA = (".py", ".ipynb", ".yaml", ".yml", ".md", ".log", ".out", ".err", ".sh")


def read_once(source: Path, options: ReadOptions, read: Callable[[], Graph]) -> Graph:
    """What `read` makes of a path with these options: from the cache, if its files are large."""
    files = files_at(source, options.files)
    if sum(path.stat().st_size for path in files) < LARGE_BYTES:
        return read()

    def present_folder() -> Path:
        """Named by what is read and how, and then by the files' present state."""
        place = os.path.commonpath([path.resolve() for path in files])
        states = [(path.name, path.stat()) for path in files]
        stamps = [(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states]
        state = [stamps, encoder_hash(options.encoder)]
        return folder_for("graphs", source.stem, [place, source.name, options], state)

    def with_facts() -> Graph:
        print(f"Reading a large graph once, into {folder}", file=sys.stderr)
        graph = read()
        # The graph keeps these, each of which takes a pass over the edges or the features.
        _ = graph.identity, homophily(graph), node_groups(graph), graph.in_neighbours
        return graph

    folder = present_folder()
    return _graph_of(cached(folder, with_facts, may_keep=lambda: present_folder() == folder))


def open_graph(folder: Path) -> Graph | None:
    """The graph that is cached in a folder, read-only, unless that is missing or damaged."""
    return _graph_of(entry) if (entry := opened(folder, "r")) else None


def read_only(graph: Graph) -> Graph:
    """A cached graph that has just been loaded, mapped so that it cannot change. Any other stays as it is."""
    return (graph.cache_folder and open_graph(graph.cache_folder)) or graph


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
        inside = (path for folder in folders for path in folder.glob("[!.]*"))
        found |= {path for path in inside if path.suffix not in NEVER_DATA or path.name == "info.yaml"}
    return sorted(path for path in found if path.is_file())
