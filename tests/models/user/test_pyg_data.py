import builtins
import gc
from types import FunctionType, ModuleType

import numpy as np
import paper_models
import pytest
import torch
import torch.nn.functional as F
from careless_runs import CARELESS, losses
from helpers import dense_adjacency, run_here
from own_graphs import random_data
from torch import nn
from torch_geometric.nn import GINEConv
from user_models import Net, graph_with_pe, net, run_model

from nodebench.datasets import load as load_graph
from nodebench.models import GraphModel, ops, register


def test_no_path_hands_a_model_a_validation_or_test_label():
    """Everything that can be reached from any argument is the same when those labels are different."""

    def reachable(value, found, seen):
        if id(value) in seen or isinstance(value, type | ModuleType | str | torch.device):
            return
        seen[id(value)] = value
        if isinstance(value, torch.Tensor | np.ndarray):
            found.append(torch.as_tensor(value).detach().to_dense().tolist())
        else:
            own = (
                [cell.cell_contents for cell in value.__closure__ or ()]
                if isinstance(value, FunctionType)
                else None
            )
            for inner in gc.get_referents(value) if own is None else own:
                reachable(inner, found, seen)

    def spy(*values):
        reachable(values, builtins.spied, {})

    class Plain(Net):
        def __init__(self, in_channels, out_channels, dataset, data, args):
            super().__init__(in_channels, out_channels)
            spy(dataset, dataset[0], dataset.y, data, args.epochs)

        def forward(self, data, x, edge_index, edge_weight, batch, y, train_mask, train_idx, pe):
            spy(data, data.adj_t, y, train_mask, train_idx, batch)
            assert (y[~train_mask] == -1).all() and (y[train_mask] >= 0).all() and torch.equal(y, data.y)
            return self.conv(x, edge_index, edge_weight)

        def loss(self, output, y, train_mask, data):
            spy(y, train_mask, data)
            return F.cross_entropy(output[train_mask], y[train_mask])

    class Rich(GraphModel):
        def __init__(self, in_channels, out_channels):
            super().__init__()
            self.linear = ops.Linear(in_channels, out_channels)

        def forward(self, graph):
            spy(graph, self.supervised_loss)
            return self.linear(graph.x)

        def loss(self, graph, nodes, labels):
            spy(nodes, labels)
            return super().loss(graph, nodes, labels)

    views = []
    for shift in (0, 1):
        data, builtins.spied = graph_with_pe(), []
        data.y = torch.where(data.train_mask, data.y, (data.y + shift) % 3)
        keys = {"train": {"epochs": 1}, "perturb": {"kind": "drop", "rates": [0.5]}}
        for model in (Plain, Rich):
            save = ["embeddings"] if model is Plain else []
            assert run_model(model, data, out=f"{shift}", save=save, **keys).failed == 0
        views.append(vars(builtins).pop("spied"))
    assert views[0] == views[1] and len(views[0]) > 50


@pytest.mark.parametrize("kind", ["raw", "gcn", "mean"])
def test_inputs_gives_a_sparse_matrix_also_on_data(kind):
    source = load_graph(graph_with_pe())
    a = dense_adjacency(source, loops=False, normalize=False)
    expected = {"raw": a, "gcn": dense_adjacency(source), "mean": F.normalize(a, p=1)}[kind]

    def forward(self, data, m):
        torch.testing.assert_close(
            [m.to_dense(), data.m.to_dense(), data.adj_t.to_dense()], [expected, expected, a]
        )
        return m @ self.conv.lin(data.x) + self.conv.bias

    register("mine", inputs={"m": kind})(net(forward=forward))
    assert run_model("mine").failed == 0


def test_another_matrix_is_another_run_and_a_missing_one_is_pointed_out():
    keys = [
        run_model({"model": paper_models.MatrixGCN, "inputs": {"adj": kind}}).runs["key"][0]
        for kind in ("gcn", "mean")
    ]
    assert keys[0] != keys[1]
    assert "add inputs: {adj: gcn}" in run_model(paper_models.MatrixGCN).runs["reason"][0]


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
@pytest.mark.parametrize("name", ["weighted", "adj-t"])
def test_weights_of_one_and_adj_t_are_the_same_graph(name):
    assert run_here(models=[name, "base"], **CARELESS).failed == 0
    assert list(losses("out", name).values()) == pytest.approx(list(losses("out", "base").values()), rel=1e-5)


def test_a_models_own_per_node_tensor_lines_up():
    data = random_data()
    data.y = data.y[torch.randperm(60)]

    class KnowsBetter(nn.Module):
        side = nn.functional.one_hot(data.y).float()

        def __init__(self):
            super().__init__()
            self.scale = nn.Parameter(torch.ones(()))

        def forward(self, x):
            assert torch.equal(x, data.x)
            return self.scale * self.side

    datasets = [{"name": "d", "data": data, "directed": False}]
    assert run_here(datasets=datasets, models=[KnowsBetter]).runs["test_score"].tolist() == [1, 1]


def test_edge_attributes_reach_the_model_with_their_edges_also_when_some_are_dropped():
    data = random_data()
    data.edge_attr = data.edge_index.T.float()

    class Reads(nn.Module):
        def __init__(self, in_channels, out_channels, edge_dim):
            super().__init__()
            self.conv = GINEConv(nn.Linear(in_channels, out_channels), edge_dim=edge_dim)

        def forward(self, x, edge_index, edge_attr):
            assert len(x) != 60 or torch.equal(edge_attr, edge_index.T.float())
            return self.conv(x, edge_index, edge_attr)

    perturb = [{"kind": "drop", "rates": [0.5], "when": when} for when in ("train", "test")]
    report = run_here(
        datasets=[{"name": "d", "data": data, "directed": True}],
        models=[Reads, "gcn"],
        perturb=perturb,
        figures=[],
    )
    assert (report.failed, report.notes) == (0, ["These models ignore the edge attributes of d: gcn."])
