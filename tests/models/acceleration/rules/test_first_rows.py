"""Skipping the rows that no seed depends on changes neither a step's loss nor its gradients."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import small_graph
from torch import nn
from torch_geometric.nn import GATConv, GCNConv, SAGEConv
from torch_geometric.nn.models import GCN, GIN, GraphSAGE

from nodebench.models import PreparedGraph, ops
from nodebench.models.acceleration import accelerated, deferred
from nodebench.models.acceleration.accelerated import AcceleratedModel
from nodebench.models.acceleration.rules import first_rows
from nodebench.models.base import Labelled
from nodebench.models.batching import Sampling
from nodebench.models.task import Task
from nodebench.models.user.adapter import PlainModel


class TwoLayers(nn.Module):
    """`between` is a function of the module and the first layer's output, which may also return a penalty."""

    def __init__(self, between, conv=SAGEConv):
        super().__init__()
        self.first = conv(12, 8)
        self.second = conv(8, 3)
        self.batch_norm = nn.BatchNorm1d(8)
        self.layer_norm = nn.LayerNorm(8)
        self.linear = nn.Linear(16, 8)
        self.square = nn.Parameter(torch.randn(8, 8) / 3)
        self.between = between

    def forward(self, x, edge_index):
        h = self.between(self, self.first(x, edge_index))
        h, *penalty = h if isinstance(h, tuple) else (h,)
        logits = self.second(h, edge_index).log_softmax(dim=-1)
        return {"logits": logits, "auxiliary_loss": penalty[0]()} if penalty else logits


def changes_a_view(module, h):
    h[:5].relu_()
    return h


def changes_what_has_a_view(module, h):
    view = h[:5]
    return h.relu_(), lambda: view.sum()


def changes_what_was_used(module, h):
    twice = h * 2
    h += 1
    return twice + F.elu(h, inplace=True)


def changes_a_term_later(module, h):
    term = torch.ones(8)
    h = h + term
    term.zero_()
    return h


def without_gradients(module, h):
    with torch.no_grad():
        fixed = h.relu()
    return h + fixed


SKIPPING = {
    "relu and dropout": lambda module, h: F.dropout(h.relu(), 0.5),
    "in place": lambda module, h: F.dropout(h, 0.5, inplace=True).relu_(),
    "layer norm": lambda module, h: F.gelu(module.layer_norm(h)),
    "side by side": lambda module, h: module.linear(torch.cat([h, F.leaky_relu(h, 0.1) / 3], dim=1)),
    "used, then changed": changes_what_was_used,
    "a term changes": changes_a_term_later,
    "activations": lambda module, h: F.relu(torch.relu(F.silu(h)) - 0.1) + torch.relu_(h * 2),
    "bounded": lambda module, h: torch.tanh(h) * h.sigmoid() - torch.sigmoid(h) * h.tanh(),
    "functions": lambda module, h: torch.div(torch.sub(torch.add(h, 1), torch.mul(h, h)), 2),
    "methods": lambda module, h: h.add(1).sub(h.mul(h)).div(2).add_(h),
    "products": lambda module, h: torch.mm(h, module.square) + h @ module.square,
}
OTHERS = {
    "batch norm": lambda module, h: module.batch_norm(h),
    "mean over nodes": lambda module, h: h - h.mean(dim=0),
    "softmax over nodes": lambda module, h: h.log_softmax(dim=0),
    "one less": lambda module, h: 1 - h,
    "a penalty on all rows": lambda module, h: (h, lambda: h.square().mean()),
    "a view changes": changes_a_view,
    "its base changes": changes_what_has_a_view,
    "no gradients": without_gradients,
}
MODULES = {
    name: lambda between=between: TwoLayers(between) for name, between in (SKIPPING | OTHERS).items()
} | {
    "gcn": lambda: TwoLayers(SKIPPING["relu and dropout"], GCNConv),
    "gat": lambda: TwoLayers(SKIPPING["relu and dropout"], GATConv),
    "trimmed sage": lambda: GraphSAGE(12, 8, 2, 3, dropout=0.5),
    "trimmed sage with a norm": lambda: GraphSAGE(12, 8, 2, 3, norm="batch_norm"),
    "trimmed gcn": lambda: GCN(12, 8, 2, 3),
    "gin": lambda: GIN(12, 8, 2, 3),
}


def step(name, kind, sparse=False, torch_masks=True):
    graph = small_graph(sparse, nodes=400)
    train = Labelled(torch.arange(10), torch.arange(10) % 3)
    task = Task(PreparedGraph.of(graph), train, graph.target, {}, sampling=Sampling("neighbor", 10, (3, 3)))
    ((batch, labels),) = task.batches(1)
    torch.manual_seed(0)
    model = kind(MODULES[name](), task)
    if kind is AcceleratedModel:
        model.accelerator.session.torch_masks = torch_masks
    loss = model.loss(batch, batch.seeds, labels)
    loss.backward()
    return batch, [loss, *(parameter.grad for parameter in model.parameters())]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", MODULES)
def test_a_step_is_the_eager_one(name, sparse):
    torch.testing.assert_close(step(name, AcceleratedModel, sparse)[1], step(name, PlainModel, sparse)[1])


@pytest.mark.parametrize("name", [*SKIPPING, "gcn", "trimmed sage", "gin"])
def test_no_linear_map_is_computed_for_rows_that_no_seed_depends_on(name, monkeypatch):
    rows = []
    linear = ops.linear
    monkeypatch.setattr(ops, "linear", lambda x, **weights: rows.append(len(x)) or linear(x, **weights))
    batch, _ = step(name, AcceleratedModel, torch_masks=False)
    seeds, near, all_nodes = np.cumsum(batch.sample.hops)
    assert set(rows) == ({all_nodes, near} if name == "gcn" else {near, seeds})


def test_those_modules_reach_every_rule(monkeypatch):
    applied = set()

    def one_at_a_time(rules, args, kwargs):
        for rule in rules:
            if (result := deferred.try_rules([rule], args, kwargs)) is not None:
                applied.add(rule)
                return result
        return None

    monkeypatch.setattr(accelerated, "try_rules", one_at_a_time)
    for name in MODULES:
        step(name, AcceleratedModel)
    missed = {rule for rules in deferred.RULES.values() for rule in rules} - applied
    assert [rule for rule in missed if getattr(rule, "func", rule).__module__ == first_rows.__name__] == []
