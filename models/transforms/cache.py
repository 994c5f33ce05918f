"""Transformed graphs on disk, so that each is computed once on a machine."""

import hashlib
import importlib.metadata
import json
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import scipy.sparse as sp
from filelock import FileLock

from nodebench.datasets.edges import Edges
from nodebench.datasets.graph import Graph
from nodebench.errors import warn

from .applying import Transformed, apply_transforms
from .step import Transforms

FORMAT = 1  # raised when a change to this package alters what a file holds
LIBRARIES = ("torch_geometric", "torch", "numpy", "scipy")
MAX_BYTES = 10e9  # beyond this, the files that were used longest ago are removed


def transformed(graph: Graph, steps: Transforms) -> Transformed:
    """The graph after these transforms. It may be any graph: a perturbed one, or a part of one."""
    if not steps:
        return Transformed(graph)
    folder = platformdirs.user_cache_path("nodebench") / "transforms"
    try:
        return _through_cache(graph, steps, folder)
    except OSError as error:
        result = apply_transforms(graph, steps)  # which raises again, if the error was a transform's own
        warn(
            f"{folder}: a transform's result cannot be cached there ({error.strerror or error}), so every worker "
            "computes it anew. Set XDG_CACHE_HOME to a folder that has room."
        )
        return result


def _through_cache(graph: Graph, steps: Transforms, folder: Path) -> Transformed:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{_key(graph, steps)}.npz"
    with FileLock(path.with_suffix(".lock")):
        with suppress(FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):  # not there, or damaged
            result = _read(path, graph)
            path.touch()
            return result
        result = apply_transforms(graph, steps)
        _write(path, result)
    _prune(folder)
    return result


def _key(graph: Graph, steps: Transforms) -> str:
    content = replace(graph, labels=np.zeros(graph.num_nodes, np.int64), masks=None).digest
    versions = list(map(importlib.metadata.version, LIBRARIES))
    text = json.dumps([FORMAT, versions, content, [step.key for step in steps]], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _write(path: Path, result: Transformed) -> None:
    graph = result.graph
    parts: dict[str, dict[str, Any]] = {
        "graph": {
            "x": graph.features,
            "pairs": graph.edges,
            "directed": graph.directed,
            "seconds": result.seconds,
        },
        "nodes": graph.attributes,
        "edges": graph.edge_attributes,
    }
    if graph.edge_weights is not None:
        parts["graph"]["weights"] = graph.edge_weights
    arrays: dict[str, Any] = {
        json.dumps([part, name, layout, piece]): array
        for part, values in parts.items()
        for name, value in values.items()
        for layout, piece, array in _pieces(value)
    }
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, **arrays)
    partial.replace(path)


def _pieces(value: Any) -> list[tuple[str, str, Any]]:
    if not sp.issparse(value):
        return [("dense", "data", value)]
    entries = value.tocoo()
    return [(value.format, piece, getattr(entries, piece)) for piece in ("data", "row", "col", "shape")]


def _read(path: Path, graph: Graph) -> Transformed:
    pieces: dict[tuple[str, str, str], dict[str, np.ndarray]] = {}
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        for key, array in arrays.items():
            part, name, layout, piece = json.loads(key)
            pieces.setdefault((part, name, layout), {})[piece] = array
    parts: dict[str, dict[str, Any]] = {"graph": {}, "nodes": {}, "edges": {}}
    for (part, name, layout), each in pieces.items():
        parts[part][name] = each["data"] if layout == "dense" else _matrix(layout, **each)
    own = parts["graph"]
    edges = Edges(own["pairs"], bool(own["directed"]), own.get("weights"), parts["edges"])
    result = replace(graph.with_edges(edges), features=own["x"], attributes=parts["nodes"])
    return Transformed(result, float(own["seconds"]))


def _matrix(layout: str, data: np.ndarray, row: np.ndarray, col: np.ndarray, shape: np.ndarray) -> Any:
    return sp.coo_array((data, (row, col)), tuple(shape.tolist())).asformat(layout)


def _prune(folder: Path) -> None:
    with suppress(FileNotFoundError):  # another worker is at it
        _, *older = sorted(folder.glob("*.npz"), key=lambda path: path.stat().st_mtime, reverse=True)
        size = 0
        for path in older:
            size += path.stat().st_size
            if size > MAX_BYTES:
                path.unlink()
