"""The two text files in which Geom-GCN's authors published the WebKB graphs (Pei et al. 2020)."""

from pathlib import Path

import numpy as np

from nodebench.datasets.cleaning.raw import RawGraph

from .reader import READERS, Reader, ReadOptions


def read_geom_gcn_text(files: dict[str, Path], options: ReadOptions) -> RawGraph:
    lines = files["out1_node_feature_label.txt"].read_text().replace("\t", ",").splitlines()
    table = np.loadtxt(lines, delimiter=",", skiprows=1, dtype=np.int64)
    table = table[table[:, 0].argsort()]
    edges = np.loadtxt(files["out1_graph_edges.txt"], skiprows=1, dtype=np.int64).T
    return RawGraph(table[:, 1:-1], table[:, -1], edges)


READERS.add("geom-gcn", Reader(read_geom_gcn_text))
