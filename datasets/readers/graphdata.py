"""GraphData's copies of the Amazon and Coauthor graphs. They hold pickled matrices, so built-in graphs only."""

from pathlib import Path

import numpy as np

from nodebench.datasets.cleaning.raw import RawGraph

from .reader import READERS, Reader, ReadOptions


def read_graphdata(path: Path, options: ReadOptions) -> RawGraph:
    with np.load(path, allow_pickle=True) as arrays:
        edges = np.stack(arrays["adj_matrix"].item().nonzero())
        return RawGraph(arrays["node_attr"].item(), arrays["node_label"], edges)


READERS.add("graphdata", Reader(read_graphdata))
