from types import SimpleNamespace

import paper_models
import pytest
import torch
import torch.nn.functional as F
from careless_runs import CARELESS
from helpers import dense_adjacency, records, run_here
from plugin_files import plugin
from torch import nn
from user_models import NODES, assert_same_losses, graph_with_pe, plain_loop, run_model, saved

from nodebench.datasets import load as load_graph
from nodebench.models import GraphModel, ops
from nodebench.results import load


@pytest.mark.parametrize("style", ["matrix", "args", "contrastive", "label reuse", "transformer"])
def test_a_papers_model_has_the_losses_of_a_plain_loop(style):
    source = load_graph(graph_with_pe())
    data, m = source.to_pyg(), paper_models
    x, edges, mask = data.x, data.edge_index, data.train_mask
    settings = {"width": 8, "K": 3, "teleport": 0.2, "temperature": 0.5}

    def usual(model, logits):
        return F.cross_entropy(logits[mask], data.y[mask])

    entry, *loop = {
        "matrix": (
            {"model": m.MatrixGCN, "inputs": {"adj": "gcn"}},
            lambda: m.MatrixGCN(12, 64, 3),
            lambda model: model(x, dense_adjacency(source).to_sparse()),
            usual,
            lambda model: torch.optim.Adam(model.parameter_groups(), 0.01, weight_decay=5e-4),
        ),
        "args": (
            {"model": m.FromArgs, **settings},
            lambda: m.FromArgs(SimpleNamespace(num_features=12, num_classes=3), SimpleNamespace(**settings)),
            lambda model: model(data),
            usual,
        ),
        "contrastive": (
            {"model": m.Contrastive, "lam": 3.0},
            lambda: m.Contrastive(12, 3, 3.0),
            lambda model: model(x, edges),
            lambda model, output: usual(model, output[0]) + output[1]["auxiliary_loss"],
        ),
        "label reuse": (
            m.LabelReuse,
            lambda: m.LabelReuse(12, 3),
            lambda model: model(x, edges, data.y, mask),
            lambda model, output: model.loss(output, data.y, mask),
        ),
        "transformer": (
            m.Transformer,
            lambda: m.Transformer(12, 3, NODES),
            lambda model: model(x, data.pe, edges),
            usual,
            lambda model: torch.optim.Adam(model.parameters(), 0.003, weight_decay=5e-4),
        ),
    }[style]
    report = run_model(entry, save=["curves"])
    assert (report.failed, report.notes) == (0, []), report.runs["reason"][0]
    assert_same_losses(plain_loop(data, *loop))


def test_a_graph_models_weights_are_saved_whole_and_its_loss_cannot_ignore_the_recipe():
    class Wrapper(GraphModel):
        def __init__(self, in_channels, out_channels):
            super().__init__()
            self.module, self.head = ops.Linear(in_channels, 4), nn.Linear(4, out_channels)

        def forward(self, graph):
            return self.head(self.module(graph.x))

        def loss(self, graph, nodes, labels):
            return F.cross_entropy(self(graph)[nodes], labels)

    run_model(Wrapper, save=["weights"])
    assert set(saved("weights")[0]) == {"module.weight", "module.bias", "head.weight", "head.bias"}
    assert "have no effect" in run_model(Wrapper, train={"label_smoothing": 0.1}).runs["reason"][0]


@pytest.mark.parametrize(
    "style",
    [
        {"output": "F.log_softmax(self.conv(x, edge_index), dim=1)"},
        {"inputs": "data", "output": "self.conv(data.x, data.edge_index)"},
        {"output": "x, self.conv(x, edge_index)"},
        {
            "arguments": "num_features, hidden_channels, num_classes",
            "layer": "GCNConv(num_features, num_classes)",
        },
    ],
)
def test_tutorial_styles_all_give_the_same_scores(style):
    plain, styled = (run_here(plugins=[plugin(**changes)], models=["mine"]).runs for changes in ({}, style))
    assert len(records("out")) == 4 and plain["test_score"].tolist() == styled["test_score"].tolist()


def test_lazy_layers_and_pygs_own_models():
    models = [
        "mine",
        "torch_geometric.nn.models.GraphSAGE",
        {"name": "torch_geometric.nn.models.GAT", "heads": 2},
        {"name": "torch_geometric.nn.models.MLP", "hidden_channels": 8, "num_layers": 2},
    ]
    runs = run_here(plugins=[plugin(layer="GCNConv(-1, out_channels)")], models=models, seeds=1).runs
    assert runs["status"].tolist() == ["ok"] * 4, runs["reason"].tolist()
    assert "torch_geometric-2." in records("out")[1]["revision"]


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_a_parameter_that_forward_makes_is_trained():
    report = run_here(models=["gated"], save=["weights"], train={"epochs": 4, "weight_decay": 0}, **CARELESS)
    assert report.notes == [] and load("out").saved(report.runs["key"][0], "weights")["weights"].any()
