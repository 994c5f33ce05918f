"""Graphs in .npz files. Nothing here unpickles."""

import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.cleaning.named_arrays import from_adjacency, from_named_arrays
from nodebench.datasets.cleaning.raw import RawGraph
from nodebench.datasets.limits import check_size
from nodebench.errors import InputError, some

from .reader import ReadOptions, reading

LAYOUTS = (
    "node_features, node_labels, edges; or x, y, edge_index; "
    "or adj_data, adj_indices, adj_indptr, adj_shape, attr_*, labels (or adj_matrix.data and so on)"
)
PLAIN_ARRAYS = f"A pickle could run code, and is never loaded. Save plain arrays: {LAYOUTS}."


def read_npz(path: Path, options: ReadOptions) -> RawGraph:
    with reading(path):
        # PPNP's adj_matrix.data is gnn-benchmark's adj_data.
        arrays = {re.sub(r"(_matrix)?\.", "_", key): array for key, array in npz_arrays(path).items()}
        return _graph(arrays, path)


def npz_arrays(path: Path) -> dict[str, np.ndarray | None]:
    """The file's arrays by name, with None for a pickled object."""
    with zipfile.ZipFile(path) as archive:
        check_size(file_bytes=sum(member.file_size for member in archive.infolist()))
    with np.load(path, allow_pickle=False) as file:
        arrays = dict.fromkeys(file)
        for name in file:
            with suppress(ValueError):
                arrays[name] = file[name]
    return arrays


def _graph(arrays: dict[str, np.ndarray | None], path: Path) -> RawGraph:
    listed = some(arrays, 12) or "none"

    def take(key: str) -> np.ndarray:
        if key not in arrays:
            raise InputError(f'it has no array "{key}" (it has {listed}). Expected {LAYOUTS}.')
        if (array := arrays.pop(key)) is None:
            raise InputError(f'"{key}" is damaged or holds pickled Python objects. {PLAIN_ARRAYS}')
        return array

    if "adj_indptr" in arrays:
        features = take("attr_matrix") if "attr_matrix" in arrays else None
        if "attr_indptr" in arrays:
            features = _csr(take, "attr")
        labels = _csr(take, "labels").toarray() if "labels_indptr" in arrays else take("labels")
        return from_adjacency(_csr(take, "adj"), features, labels, arrays, str(path))
    is_pyg = "edge_index" in arrays
    x, y = ("x", "y") if is_pyg else ("node_features", "node_labels")
    features = take(x) if x in arrays else None
    labels, edges = take(y), take("edge_index" if is_pyg else "edges")
    if not is_pyg and edges.shape[-1:] == (2,):
        edges = edges.T
    return from_named_arrays(features, labels, edges, arrays, str(path))


def _csr(take: Callable[[str], np.ndarray], prefix: str) -> sp.csr_array:
    data, indices, indptr, shape = (take(f"{prefix}_{key}") for key in ("data", "indices", "indptr", "shape"))
    try:
        matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
        matrix.check_format(full_check=True)
    except (ValueError, TypeError) as error:
        raise InputError(f"{prefix}_* is not a valid CSR matrix ({error}).") from error
    return matrix
