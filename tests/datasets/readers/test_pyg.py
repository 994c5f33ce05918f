import numpy as np
import pytest
import torch
from ring_files import PAIRS, N, Y, data, features, read
from torch_geometric.data import Data

from nodebench.datasets.splits import make_split
from nodebench.datasets.statistics import audit
from nodebench.errors import InputError


def test_a_data_object_stays_as_it_is():
    given = data(
        y=torch.tensor([5, 0, 2] * 8),
        pe=torch.randn(N, 2),
        edge_weight=torch.rand(N),
        edge_attr=torch.randn(N, 3),
        edge_type=torch.arange(N),
    )
    graph, said = read(given, directed=True)
    assert said == "" and all(torch.equal(graph.to_pyg()[key], value) for key, value in given)
    assert audit(graph)["class_sizes"] == {"0": 8, "2": 8, "5": 8}


@pytest.mark.parametrize(
    "names",
    ["train_idx val_idx test_idx", "idx_train idx_val idx_test", "train_index valid_index test_index"],
)
def test_index_splits_are_used(names):
    parts = dict(zip(names.split(), torch.arange(N).split([3, 9, 12]), strict=True))
    np.savez("g.npz", **data(**parts).to_dict())
    for source in (data(**parts), "g.npz"):
        graph, said = read(source)
        assert said == "" and list(map(len, make_split(graph, "fixed", 0)[:3])) == [3, 9, 12]


def test_a_data_object_may_hold_lists_and_any_sparse_layout():
    data = Data(
        x=torch.eye(N).to_sparse_csc(), y=Y.tolist(), edge_index=PAIRS.tolist(), edge_weight=[2.0] * N
    )
    graph, _ = read(data)
    assert features(graph) == np.eye(N).tolist() and graph.edge_weights.tolist() == [2] * N


def test_a_data_object_of_arrays_without_features_may_end_in_isolated_nodes():
    graph, _ = read(data(x=None, y=Y, edge_index=PAIRS[:, :5]))
    assert (graph.num_nodes, graph.num_edges) == (N, 5)
    with pytest.raises(InputError, match="y has 6 entries for 24 nodes"):
        read(data(x=None, y=Y[:6], edge_index=PAIRS))
