"""The formats in which built-in graphs were published. Some hold pickles, so no user's file is read as one."""

import json
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.cleaning.named_arrays import mask_of
from nodebench.datasets.cleaning.raw import RawGraph
from nodebench.errors import InputError

from .matlab import read_matlab
from .reader import ReadOptions
from .table_folder import read_folder


def read_planetoid(files: dict[str, Path], options: ReadOptions) -> RawGraph:
    """Cora, CiteSeer and PubMed (Yang et al. 2016). The index of the test nodes skips CiteSeer's isolated ones."""
    name = next(iter(files)).split(".")[1]
    part = {
        key: pickle.loads(files[f"ind.{name}.{key}"].read_bytes(), encoding="latin1")
        for key in ("y", "allx", "ally", "tx", "ty", "graph")
    }
    test = np.loadtxt(files[f"ind.{name}.test.index"], dtype=np.int64)
    nodes = test.max() + 1
    known = np.r_[: part["allx"].shape[0], test]
    stored = sp.vstack([part["allx"], part["tx"]]).tocoo()
    features = sp.coo_array((stored.data, (known[stored.row], stored.col)), shape=(nodes, stored.shape[1]))
    labels = np.zeros(nodes, dtype=np.int64)  # the skipped nodes count as class 0, as in PyG and both papers
    labels[known] = np.vstack([part["ally"], part["ty"]]).argmax(axis=1)
    edges = np.array([(u, v) for u, neighbours in part["graph"].items() for v in neighbours]).T
    train = len(part["y"])
    masks = np.zeros((3, nodes), dtype=bool)
    masks[0, :train] = masks[1, train : train + 500] = masks[2, test] = True
    return RawGraph(features, labels, edges, list(masks))


def read_geom_gcn_text(files: dict[str, Path], options: ReadOptions) -> RawGraph:
    """The two text files in which Geom-GCN's authors published the WebKB graphs (Pei et al. 2020)."""
    named = {"nodes": "out1_node_feature_label.txt", "edges": "out1_graph_edges.txt"}
    return read_folder(files[named["edges"]].parent, ReadOptions(files=named))


def read_graphdata(path: Path, options: ReadOptions) -> RawGraph:
    """GraphData's copies of the Amazon and Coauthor graphs. Word counts become 0 or 1, as in Shchur et al. and PyG."""
    with np.load(path, allow_pickle=True) as arrays:
        edges = np.stack(arrays["adj_matrix"].item().nonzero())
        return RawGraph(arrays["node_attr"].item() > 0, arrays["node_label"], edges)


def read_wikics(path: Path, options: ReadOptions) -> RawGraph:
    """Wiki-CS with its twenty splits (Mernyei and Cangea 2020). Its masks for early stopping are not used."""
    data = json.loads(path.read_bytes())
    edges = np.array([(u, v) for u, neighbours in enumerate(data["links"]) for v in neighbours]).T
    masks = [np.array(data[key]) for key in ("train_masks", "val_masks", "test_mask")]
    return RawGraph(np.array(data["features"]), np.array(data["labels"]), edges, masks)


def read_linkx(files: dict[str, Path], options: ReadOptions) -> RawGraph:
    """A .mat file, and the fixed splits that Lim et al. (2021) saved as an array of dictionaries."""
    graph, splits_file = files.values()
    raw = read_matlab(graph, replace(options, columns={"id": "row-from-0"}))
    with splits_file.open("rb") as stream:
        np.lib.format.read_magic(stream)
        np.lib.format.read_array_header_1_0(stream)
        splits = _ArraysOnly(stream).load()
    masks = [
        np.stack([mask_of(np.asarray(split[part]), len(raw.labels), part) for split in splits])
        for part in ("train", "valid", "test")
    ]
    return replace(raw, masks=masks)


class _ArraysOnly(pickle.Unpickler):
    """For a pickle whose checksum is only a Git blob id."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "numpy" or name not in ("ndarray", "dtype", "_reconstruct"):
            raise InputError(f"the file of splits holds a {module}.{name}, and not only arrays.")
        return super().find_class(module, name)
