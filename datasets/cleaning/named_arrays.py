"""A graph as arrays under the usual names, which is what a PyG `Data` and an .npz file both are."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from nodebench.errors import InputError, some, warn

from .raw import PARTS, Matrix, RawGraph

SPLIT_NAMES = {"train": ["train"], "val": ["val", "valid"], "test": ["test"]}
SPLIT_FORMS = ("{}_masks", "{}_mask", "{}_idx", "idx_{}", "{}_index", "{}_indices", "{}_ids")
NOT_DATA = {"num_nodes", "num_classes", "num_features", "name"}


def from_named_arrays(
    features: Matrix | None, labels: np.ndarray, edges: np.ndarray, others: Mapping[str, object], place: str
) -> RawGraph:
    """A RawGraph, with the split, the edge weights and the attributes that are among `others`."""
    labels = np.atleast_1d(labels)
    nodes = len(labels)
    rest = dict(others)
    masks = [_mask(rest, part, nodes) for part in PARTS]
    of_nodes, of_edges = {}, _weights(rest, edges.size // 2, nodes)
    for key, array in rest.items():
        if not isinstance(array, np.ndarray) or not array.ndim or array.dtype.kind not in "biuf":
            continue
        if key == "edge_attr" or (len(array) == edges.size // 2 and (len(array) != nodes or "edge" in key)):
            of_edges[key] = array
        elif len(array) == nodes:
            of_nodes[key] = array
    if "edge_attr" in of_edges and of_edges["edge_attr"].ndim == 1:
        of_edges["edge_attr"] = of_edges["edge_attr"][:, None]
    if unused := [key for key in rest if key not in {*of_edges, *of_nodes, *NOT_DATA}]:
        warn(f"{place}: not used: {some(unused)}. Only numbers for each node or each edge reach a model.")
    return RawGraph(features, labels, edges, masks, None, place, of_nodes, of_edges)


def from_adjacency(
    matrix: Matrix, features: Matrix | None, labels: np.ndarray, others: Mapping[str, object], place: str
) -> RawGraph:
    """A RawGraph whose edges and their weights are a matrix's entries, from row to column."""
    if matrix.shape != (len(labels), len(labels)):
        raise InputError(f"the adjacency matrix has shape {matrix.shape}, for {len(labels)} labels.")
    entries = sp.coo_array(matrix)
    entries.eliminate_zeros()
    others = {**others, "edge_weight": entries.data}
    return from_named_arrays(features, labels, np.stack(entries.coords), others, place)


def _weights(arrays: dict[str, object], edges: int, nodes: int) -> dict[str, np.ndarray]:
    """Take the edge weights out of `arrays`. NetworkX's name, `weight`, counts if it cannot be the nodes'."""
    for name in ("edge_weight", "edge_weights", "weight", "weights"):
        values = np.asarray(arrays.get(name))
        if values.dtype.kind in "biuf" and ("edge" in name or values.size == edges != nodes):
            del arrays[name]
            return {"edge_weight": values}
    return {}


def _mask(arrays: dict[str, object], part: str, nodes: int) -> np.ndarray | None:
    """Take the part's mask, or its node numbers, out of `arrays`."""
    names = [form.format(word) for form in SPLIT_FORMS for word in SPLIT_NAMES[part]]
    found = {name: np.asarray(arrays.pop(name)) for name in names if name in arrays}
    masks = [a if "mask" in name or a.dtype == bool else mask_of(a, nodes, name) for name, a in found.items()]
    if any(not np.array_equal(mask, masks[0]) for mask in masks):
        raise InputError(f"{' and '.join(found)} name different nodes. Keep one.")
    return masks[0] if masks else None


def mask_of(index: np.ndarray, nodes: int, name: str) -> np.ndarray:
    """The mask of (k,) node numbers, or the masks of (splits, k)."""
    index = index[:, 0] if index.shape[1:] == (1,) else index
    in_range = not index.size or (index.dtype.kind in "iu" and index.min() >= 0 and index.max() < nodes)
    if index.ndim not in (1, 2) or not in_range:
        raise InputError(f"{name} must hold node numbers from 0 to {nodes - 1}.")
    mask = np.zeros((*index.shape[:-1], nodes), dtype=bool)
    np.put_along_axis(mask, index.astype(np.int64), True, axis=-1)
    return mask
