"""A user's own training function gives its stand-alone results, with its PyG modules accelerated."""

import pytest
import torch
import torch.nn.functional as F
from helpers import small_graph
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from nodebench.models.acceleration.comparison import Mismatch
from nodebench.models.acceleration.single_calls import accelerating_modules


class Net(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.first, self.norm, self.second, self.steps = first, nn.LazyBatchNorm1d(), second, 0

    def forward(self, x, edge_index):
        self.steps += self.training
        h = self.norm(self.first(F.dropout(x, 0.3, self.training), edge_index))
        return self.second(F.dropout(h.tanh(), 0.5, self.training), edge_index)


class TakesData(Net):
    def forward(self, data):
        return super().forward(data.x, data.edge_index)


class Differs(Net):
    """Stands for a fault in a rule, from some step on."""

    start = 0

    def forward(self, x, edge_index):
        accelerated = type(x[edge_index[0]]) is not torch.Tensor
        return super().forward(x, edge_index) * (2 if accelerated and self.steps >= self.start else 1)


def script(make, call=lambda model, data: model(data.x, data.edge_index)):
    """The predictions after a few epochs, and the next random numbers."""
    data = small_graph(nodes=200).to_pyg()
    torch.manual_seed(0)
    model = make()
    call(model, data)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(5):
        optimizer.zero_grad()
        F.cross_entropy(call(model.train(), data), data.y).backward()
        optimizer.step()
    with torch.no_grad():
        return call(model.eval(), data), torch.rand(4), torch.tensor(model.steps)


SCRIPTS = {
    "cached": lambda: script(lambda: Net(GCNConv(12, 8, cached=True), GCNConv(8, 3, cached=True))),
    "lazy": lambda: script(lambda: Net(SAGEConv(-1, 8), GATConv(-1, 3, dropout=0.5))),
    "data": lambda: script(
        lambda: TakesData(GCNConv(12, 8), SAGEConv(8, 3)), lambda model, data: model(data)
    ),
    "checkpoint": lambda: script(
        lambda: Net(GCNConv(12, 8), GCNConv(8, 3)),
        lambda model, data: checkpoint(model, data.x, data.edge_index, use_reentrant=False),
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_it_gives_the_results_and_the_random_stream_of_the_script(name):
    before = nn.Module.__call__
    with accelerating_modules() as calls:
        found = SCRIPTS[name]()
    torch.testing.assert_close(found, SCRIPTS[name](), atol=1e-5, rtol=1e-4)
    assert "message passing is a sparse product" in calls.sped_up and not calls.problems
    assert nn.Module.__call__ is before


def test_the_call_itself_runs_under_the_rules_and_a_module_without_messages_does_not():
    data = small_graph(nodes=200).to_pyg()
    with accelerating_modules() as calls:
        nn.Linear(12, 3)(data.x)
        assert not calls.sped_up
        assert GCNConv(12, 3, bias=False)(data.x, data.edge_index).grad_fn.name() == "_ProductBackward"


def test_a_module_that_differs_is_left_alone():
    def make():
        return Differs(GCNConv(12, 8), GCNConv(8, 3))

    with accelerating_modules() as calls:
        found = script(make)
    torch.testing.assert_close(found, script(make), atol=0, rtol=0)
    assert not calls.sped_up and "Differs is not accelerated: Mismatch" in min(calls.problems)


def test_a_difference_that_starts_late_raises_at_the_end(monkeypatch):
    monkeypatch.setattr(Differs, "start", 4)
    with pytest.raises(Mismatch), accelerating_modules() as calls:
        script(lambda: Differs(GCNConv(12, 8), GCNConv(8, 3)))
    assert calls.sped_up
