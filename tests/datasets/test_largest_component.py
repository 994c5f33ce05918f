import numpy as np
import torch
from torch_geometric.data import Data

from nodebench.datasets import load


def test_the_largest_component_keeps_its_nodes_values_and_ids():
    nodes = torch.arange(6)
    data = Data(x=nodes[:, None] - 9.0, y=nodes % 2, edge_index=torch.tensor([[0, 5, 5], [1, 2, 3]]))
    data.update(
        {
            "edge_weight": torch.tensor([1.0, 2, 3]),
            "train_mask": nodes < 3,
            "val_mask": nodes == 3,
            "test_mask": nodes > 3,
        }
    )
    graph = load(data, directed=True, largest_component=True)
    assert (graph.ids.tolist(), graph.labels.tolist()) == ([2, 3, 5], [0, 1, 1])
    assert (graph.edges.tolist(), graph.edge_weights.tolist()) == ([[2, 2], [0, 1]], [2, 3])
    assert graph.features[:, 0].tolist() == [-7, -6, -4]
    np.testing.assert_array_equal(graph.masks[0], np.eye(3))
