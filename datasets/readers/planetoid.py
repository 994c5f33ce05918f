"""The Planetoid files of Cora, CiteSeer and PubMed (Yang et al. 2016). They are pickles, so built-in graphs only."""

import pickle
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.cleaning.raw import RawGraph

from .reader import READERS, Reader, ReadOptions


def read_planetoid(files: dict[str, Path], options: ReadOptions) -> RawGraph:
    """Read the graph. Its test nodes are stored apart, under an index that skips CiteSeer's isolated ones."""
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


READERS.add("planetoid", Reader(read_planetoid))
