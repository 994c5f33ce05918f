from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import BUILT_IN_MODELS, assert_same_function, run_here, small_graph
from own_graphs import random_data
from torch import nn
from torch_geometric.nn import GCNConv

from nodebench.datasets import load as load_graph
from nodebench.datasets.edges import Edges
from nodebench.errors import InputWarning
from nodebench.models import create
from nodebench.models.checks.behaviour import ignored_by
from nodebench.models.checks.probe import Probe
from nodebench.models.code.shipping import code_of
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.registry import MODELS

NODES = 400
LEARN = {
    "splits": [{"train": 0.5, "val": 0.2}],
    "seeds": 1,
    "train": {"epochs": 150, "lr": 0.05},
    "figures": [],
}


def write_graph(labels, features, edges):
    Path("g").mkdir()
    pd.DataFrame({"id": range(len(labels)), "label": labels, "f": features}).to_csv(
        "g/nodes.csv", index=False
    )
    pd.DataFrame(edges).to_csv("g/edges.csv", index=False)


def neighbours():
    """Each labelled node has one neighbour with the feature -1 and one with 1. Its label picks one of them."""
    label, own = np.random.default_rng(0).integers(2, size=NODES), np.arange(NODES)
    picked, other = NODES + 2 * own + label, NODES + 2 * own + 1 - label
    return pd.array([*label, *[None] * 2 * NODES], "Int64"), [0] * NODES + [-1, 1] * NODES, own, picked, other


class Weighted(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels)

    def forward(self, x, edge_index, edge_weight=None):
        return self.conv(x, edge_index, edge_weight)


class Unweighted(Weighted):
    def forward(self, data):
        return self.conv(data.x, data.edge_index)


def test_a_label_that_depends_only_on_direction_is_learnt():
    labels, features, own, picked, other = neighbours()
    write_graph(labels, features, {"source": [*picked, *own], "target": [*own, *other]})
    report = run_here(
        datasets=[{"path": "g", "directed": True}], models=["gcn", "sage", Weighted, "mlp"], **LEARN
    )
    assert (report.runs["test_score"] > 0.95).tolist() == [True, True, True, False]
    assert (
        report.notes == ["These models ignore the direction of g: mlp."]
        and report.tables["datasets"]["directed"].all()
    )
    with pytest.warns(InputWarning, match="made undirected"):
        assert run_here(datasets=["g"], **LEARN).runs["test_score"].item() < 0.65


def test_a_label_that_depends_only_on_weights_is_learnt():
    labels, features, own, picked, other = neighbours()
    write_graph(
        labels,
        features,
        {"source": [*own, *own], "target": [*picked, *other], "clicks": [5] * NODES + [1] * NODES},
    )
    datasets = [{"path": "g", "directed": False, "columns": {"weight": "clicks"}}]
    report = run_here(datasets=datasets, models=["gcn", "sage", Weighted, "gat", Unweighted], **LEARN)
    assert (report.runs["test_score"] > 0.95).tolist() == [True, True, True, False, False]
    assert report.notes == ["These models ignore the weights of g: gat, Unweighted."]


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_a_built_in_model_ignores_exactly_what_it_says(name):
    spec = MODELS[name]
    quick = {"dgi": {"hidden": 4, "pretrain_epochs": 2}, "deepwalk": {"walks": 1, "length": 3}}
    quick["grace"] = quick["dgi"]
    graph = small_graph(sparse=False)
    weights = np.random.default_rng(0).uniform(-1, 3, graph.num_edges).astype(np.float32)
    probe = Probe(
        code_of(spec),
        graph.with_edges(Edges(graph.edges, True, weights)),
        spec.signature.resolve(quick.get(name, {})),
    )
    declared = ignored_by(probe)
    assert all(tensor.isfinite().all() for tensor in probe.results())
    assert ignored_by(replace(probe, code=code_of(replace(spec, module=None)))) == declared


def test_gcn_treats_direction_and_weights_as_pyg_does():
    data = random_data()
    data.edge_weight = torch.rand(data.num_edges)
    model, conv = create("gcn", 4, 3, layers=1), GCNConv(4, 3, bias=False)
    weight = model.layers[0].linear.weight
    expected = torch.func.functional_call(
        conv, {"lin.weight": weight.T}, (data.x, data.edge_index, data.edge_weight)
    )
    assert_same_function(model(PreparedGraph.of(load_graph(data, directed=True))), expected, [weight])
