"""One way in for every kind of graph."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .canonical import canonical
from .catalogue import find_source, names
from .csbm import CSBM
from .errors import InputError
from .fetch import fetch
from .formats import read_source
from .graph import Graph, Normalize, normalized
from .npz import read_npz
from .pyg import is_pyg, read_pyg


def load(
    source: Any,
    *,
    data_dir: str | Path | None = None,
    normalize: Normalize = "auto",
    columns: Mapping[str, Any] | None = None,
    **csbm: Any,
) -> Graph:
    """Load a built-in graph by name, a user's graph by path, or a PyG `Data` or dataset.

    Args:
        data_dir: where built-in graphs are kept; `NODEBENCH_DATA` by default.
        normalize: `rows` divides features by their row sum; `auto` does so for bag-of-words features.
        columns: for a folder of tables, the names of the id, label, split, features, source and target columns.
        csbm: for `"csbm"`, its phi, nodes, features, degree, epsilon and graph_seed.
    """
    if isinstance(source, str) and source.lower() == "csbm":
        return normalized(CSBM(**csbm).generate(), normalize)
    if csbm:
        raise InputError(f"only csbm takes {', '.join(csbm)}.")
    if is_pyg(source):
        return normalized(canonical(read_pyg(source, "graph")), normalize)
    if not isinstance(source, str | Path):
        raise InputError(f"a graph is a name, a path or a PyG Data object, not a {type(source).__name__}.")
    if isinstance(source, Path) or is_path(source, Path()):
        return normalized(canonical(_read_path(Path(source).expanduser(), columns or {})), normalize)
    entry = find_source(source)
    graph = replace(read_source(entry, fetch(entry, data_dir)), metric=entry.metric, ids=None, class_names=())
    return normalized(graph, entry.normalize if normalize == "auto" else normalize)


def is_path(name: str, base: Path) -> bool:
    """A built-in name wins over a folder of that name; `./cora` means the folder."""
    if name.lower() in names():
        return False
    return "/" in name or "\\" in name or name.endswith(".npz") or (base / name).exists()


def _read_path(path: Path, columns: Mapping[str, Any]) -> Graph:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_dir():
        from .folder import read_folder

        return read_folder(path, columns)
    if path.suffix.lower() == ".npz":
        return read_npz(path, path.stem)
    if path.name.lower().startswith(("nodes.", "edges.")):
        raise InputError(f"{path}: this is half of a graph. Name its folder, {path.resolve().parent}.")
    raise InputError(
        f"{path}: a graph is an .npz file, or a folder with nodes.csv and edges.csv. "
        "Pickled files (.pt, .pkl) are never opened: load one yourself and pass the Data object from Python."
    )
