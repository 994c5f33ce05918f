"""Which reader a graph goes to."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodebench.datasets.cleaning.raw import RawGraph
from nodebench.errors import InputError, warn

from . import graphland, graphsaint, matlab, networks, npz, ogb, published, pyg, table_folder
from .reader import FORMAT_KEYS, GRAPH_SUFFIXES, ReadOptions
from .tables.file_roles import only_graph_file, split_beside

Reader = Callable[[Any, ReadOptions], RawGraph]

# By the catalogue's `format`. Of a graph with several files, a reader gets a dictionary by name.
BUILT_IN: dict[str, Reader] = {
    "npz": npz.read_npz,
    "matlab": matlab.read_matlab,
    "ogb": ogb.read_ogb,
    "graphland": graphland.read_graphland,
    "wikics": published.read_wikics,
    "linkx": published.read_linkx,
    "planetoid": published.read_planetoid,
    "geom-gcn": published.read_geom_gcn_text,
    "graphdata": published.read_graphdata,
}
FORMATS = "a folder with nodes.csv and edges.csv; an OGB, GraphSAINT or GraphLand folder; a file ending in "
BY_FILES = "For tables under other names, use files: {edges: ..., labels: ...} in the suite."
WAY_OUT = (
    "If the data is of another kind, read it with a function that returns a PyG Data: list its file under plugins, "
    "and write {name: NAME, function: my_data.load} as the dataset's entry. docs/own-graph.md has an example."
)
PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".gpickle")


def read_own(name: str, source: Any, options: ReadOptions) -> RawGraph:
    """Read a user's path, or an object given from Python."""
    split = None
    if isinstance(source, Path):
        folder = source if source.is_dir() else source.parent
        file = only_graph_file(source, options.files) if source.is_dir() else None
        if file or (source.is_file() and list(options.files) == ["split"]):
            source, split = file or source, split_beside(folder, options.files)
            options = replace(options, files={})
    try:
        read, heeded = _reader(source, options)
        for key in options.given():
            if key not in heeded:
                warn(f"{name}: {key} has no effect on this kind of graph.")
        raw = read(source, options)
    except InputError as error:
        if not isinstance(source, Path):
            raise
        raise InputError(f"{error}\n{WAY_OUT}") from error.__cause__
    if split:
        return table_folder.with_split(raw, split, replace(options, columns={}), by_row=raw.ids is None)
    return raw


def _reader(source: Any, options: ReadOptions) -> tuple[Reader, tuple[str, ...]]:
    """The reader, and those of `FORMAT_KEYS` that it heeds."""
    if pyg.is_pyg(source):
        return pyg.read_pyg, ("columns",) if list(options.columns) == ["text"] else ()
    if isinstance(source, Path) and source.is_dir():
        if (source / "info.yaml").is_file() and (source / "edgelist.csv").is_file():
            return graphland.read_graphland, ("files",)
        if graphsaint.is_graphsaint(source, options):
            return graphsaint.read_graphsaint, ("files",)
        if any((source / "raw" / name).is_file() for name in ogb.OGB_MARKS):
            return ogb.read_ogb, ("files",)
        return table_folder.read_folder, FORMAT_KEYS
    suffix = source.suffix.lower() if isinstance(source, Path) else None
    if suffix == ".npz":
        return npz.read_npz, ()
    if suffix == ".mat":
        return matlab.read_matlab, ("columns",)
    if suffix in GRAPH_SUFFIXES or networks.is_networkx(source):
        return networks.read_network, ("columns", "encoding")
    if suffix is None:
        kind = type(source).__name__
        raise InputError(f"a graph is a name, a path, a PyG Data or a NetworkX graph, not a {kind}.")
    if source.name.lower().startswith(("nodes.", "edges.")):
        raise InputError(f"{source}: this is half of a graph. Name its folder, {source.resolve().parent}.")
    advice = "Pickled files are never opened: load one yourself." if suffix in PICKLES else BY_FILES
    raise InputError(f"{source}: a graph is one of: {FORMATS}{', '.join(GRAPH_SUFFIXES)}. {advice}")
