"""Graphs from PyG: a `Data`, several as a dataset or a list, or a dataset's class with its arguments."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.cleaning.named_arrays import from_named_arrays
from nodebench.datasets.cleaning.raw import PARTS, RawGraph
from nodebench.datasets.graph import dense
from nodebench.errors import InputError, located, warn

from .reader import ReadOptions, derives_from

PYG = "torch_geometric.data"


@dataclass(frozen=True)
class DatasetClass:
    """A suite's `class` and `arguments`. The dataset is made only when its graph is needed."""

    path: str
    arguments: Mapping[str, object]

    def make(self) -> Any:
        try:
            kind = pkgutil.resolve_name(self.path)
            if isinstance(kind, type) and derives_from(kind, PYG, "Dataset"):
                return kind(**self.arguments)
        except Exception as error:
            raise InputError(f"{self.path}: {type(error).__name__}: {error}") from error
        raise InputError(f"{self.path} is not a PyG dataset class.")


def is_pyg(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(derives_from(type(item), PYG, "BaseData") for item in value)
    return isinstance(value, DatasetClass) or derives_from(type(value), PYG, "BaseData", "Dataset")


def read_pyg(source: Any, options: ReadOptions) -> RawGraph:
    data = source.make() if isinstance(source, DatasetClass) else source
    split = {}
    with located("graph"):
        if isinstance(data, list) or derives_from(type(data), PYG, "Dataset"):
            if len(data) == 1 and hasattr(type(data), "get_idx_split"):
                split = data.get_idx_split()
            if len(data) == 3 and all("cross_snapshot_node_id" in each for each in data):
                data = [_last_snapshot(data, options)]
            data = data[0] if len(data) == 1 else _joined(data)
        if hasattr(type(data), "node_types"):
            raise InputError("the graph is heterogeneous. Pass data.to_homogeneous().")
        given = {key: value for key, value in data if value is not None}
        if not isinstance(split := given.pop("split_idx", split), dict):
            raise InputError("split_idx should be one dictionary. For several, give (nodes, splits) masks.")
        given |= {f"{part}_idx": nodes for part, nodes in split.items()}
        if isinstance(source, DatasetClass) and "val_mask" not in given:  # a suite has no way to add one
            for name in ("train_mask", "test_mask"):
                if given.pop(name, None) is not None:
                    warn(f"{source.path}: {name} is not used, since there is no val_mask.")
        arrays = {key: _array(value) for key, value in given.items()}
        if "edge_index" not in arrays and sp.issparse(arrays.get("adj_t")):
            matrix = arrays.pop("adj_t").tocoo()
            arrays |= {"edge_index": np.stack(matrix.coords[::-1]), "edge_weight": matrix.data}
        for key in ("y", "edge_index"):
            if key not in arrays:
                raise InputError(f"the Data object has no {key}.")
        features = arrays.pop("x", None)
        if features is not None and not sp.issparse(features):
            features = np.asarray(features)
        labels = np.atleast_1d(dense(arrays.pop("y")))
        edges = np.asarray(arrays.pop("edge_index"))
        in_edges = int(edges.max(initial=0)) + 1 if edges.dtype.kind in "iu" else 0
        nodes = given.get("num_nodes", max(len(labels), in_edges)) if features is None else features.shape[0]
        if len(labels) != nodes:
            raise InputError(f"y has {len(labels)} entries for {nodes} nodes. Give one for each node.")
        texts = {name: np.array(arrays.pop(name, None), object) for name in options.text}
        for name, cells in texts.items():
            others = {str(cell) for cell in cells.flat if not isinstance(cell, str)}
            if cells.shape != (nodes,) or others - {"None", "nan", "<NA>"}:
                raise InputError(f"as text, data.{name} must be a list with a string for each node.")
        raw = from_named_arrays(features, labels, edges, arrays, "graph")
        return replace(raw, attributes=raw.attributes | texts)


def _last_snapshot(snapshots: Any, options: ReadOptions) -> Any:
    """The graph that GraphLand's inductive split is cut from, with the split that its three snapshots have."""
    if not options.inductive:
        raise InputError(
            "its three graphs are growing snapshots of one, for training, validation and testing. "
            "Add inductive: true to the dataset's entry, which reads them as that."
        )
    whole = snapshots[2].clone()
    ids = whole.cross_snapshot_node_id.numpy()
    absent_from = sum(~np.isin(ids, snapshot.cross_snapshot_node_id.numpy()) for snapshot in snapshots)
    for number, part in enumerate(PARTS):
        whole[f"{part}_mask"] = absent_from == number
    del whole.mask, whole.snapshot
    return whole


def _joined(graphs: Any) -> Any:
    """Several graphs as one, whose attribute `graph` numbers them from 0."""
    from torch_geometric.data import Batch, Data

    try:
        joined = Batch.from_data_list(list(graphs)).to_dict()
    except (KeyError, RuntimeError, IndexError) as error:
        raise InputError(f"its graphs must have the same attributes and widths ({error}).") from error
    joined.pop("ptr", None)
    return Data(**joined | {"graph": joined.pop("batch"), "batch": None})


def _array(value: Any) -> Any:
    if not hasattr(value, "is_sparse_csr"):  # no tensor
        return value
    tensor = value.detach().cpu()
    if "sparse" in str(tensor.layout):
        entries = tensor.to_sparse_coo().coalesce()
        coordinates = tuple(entries.indices().numpy())
        return sp.csr_array((entries.values().float().numpy(), coordinates), tensor.shape)
    return (tensor.float() if tensor.element_size() < 4 and tensor.is_floating_point() else tensor).numpy()
