"""Readers for the built-in graphs' files. Those that unpickle get only files whose checksum has matched."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from .catalogue import Source
from .errors import InputError
from .graph import Graph, make_graph
from .npz import read_npz


def read_source(source: Source, files: dict[str, Path]) -> Graph:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the pickles name NumPy's and SciPy's former modules
        graph = READERS[source.format](source.name, files)
    counts = [graph.num_nodes, graph.num_edges, graph.num_features, graph.num_classes]
    if counts != source.counts:
        raise InputError(
            f"{next(iter(files.values()))}: expected {source.counts} nodes, edges, features and classes, "
            f"but found {counts}. Delete the file and run: nodebench data fetch {source.name}"
        )
    return graph


def _planetoid(name: str, files: dict[str, Path]) -> Graph:
    """Test nodes are stored apart, in the order of an index file that skips CiteSeer's isolated ones."""
    part = {
        key: pickle.loads(files[f"ind.{name}.{key}"].read_bytes(), encoding="latin1")
        for key in ("y", "allx", "ally", "tx", "ty", "graph")
    }
    test = np.loadtxt(files[f"ind.{name}.test.index"], dtype=np.int64)
    nodes, known = test.max() + 1, np.r_[: part["allx"].shape[0], test]
    stored = sp.vstack([part["allx"], part["tx"]]).tocoo()
    features = sp.coo_array((stored.data, (known[stored.row], stored.col)), shape=(nodes, stored.shape[1]))
    labels = np.zeros(nodes, dtype=np.int64)  # the skipped nodes count as class 0, as in PyG and both papers
    labels[known] = np.vstack([part["ally"], part["ty"]]).argmax(axis=1)
    edges = np.array([(u, v) for u, neighbours in part["graph"].items() for v in neighbours]).T
    masks, train = np.zeros((1, 3, nodes), dtype=bool), len(part["y"])
    masks[0, 0, :train] = masks[0, 1, train : train + 500] = masks[0, 2, test] = True
    return make_graph(name, features, labels, edges, masks=masks)


def _graphdata(name: str, files: dict[str, Path]) -> Graph:
    with np.load(next(iter(files.values())), allow_pickle=True) as arrays:
        edges = np.stack(arrays["adj_matrix"].item().nonzero())
        return make_graph(name, arrays["node_attr"].item(), arrays["node_label"], edges)


def _geom_gcn(name: str, files: dict[str, Path]) -> Graph:
    lines = files["out1_node_feature_label.txt"].read_text().replace("\t", ",").splitlines()
    table = np.loadtxt(lines, delimiter=",", skiprows=1, dtype=np.int64)
    table = table[table[:, 0].argsort()]
    edges = np.loadtxt(files["out1_graph_edges.txt"], skiprows=1, dtype=np.int64).T
    return make_graph(name, table[:, 1:-1], table[:, -1], edges)


def _npz(name: str, files: dict[str, Path]) -> Graph:
    return read_npz(next(iter(files.values())), name)


READERS = {"planetoid": _planetoid, "graphdata": _graphdata, "geom-gcn": _geom_gcn, "npz": _npz}
