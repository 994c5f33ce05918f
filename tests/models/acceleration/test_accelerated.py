"""An accelerated run gives what the eager one gives at every epoch, or is done again eager."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import run_here, small_graph
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn import LINKX, GCNConv, MessagePassing, SGConv

from nodebench.errors import InputWarning
from nodebench.models.acceleration import accelerated, graph_part
from nodebench.models.checks import probe
from nodebench.results import load

NODES = 300


class Base(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first, self.second, self.steps = GCNConv(in_channels, 16), GCNConv(16, out_channels), 0

    def logits(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class Checkpointed(Base):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        self.block = nn.Sequential(nn.LayerNorm(16), nn.ReLU(), nn.Dropout(0.5))

    def forward(self, x, edge_index):
        return self.second(checkpoint(self.block, self.first(x, edge_index), use_reentrant=False), edge_index)


class RampedPenalty(Base):
    def forward(self, x, edge_index):
        h = self.first(x, edge_index).relu()
        logits = self.second(h, edge_index)
        if not self.training:
            return logits
        (slope,) = torch.autograd.grad(logits.logsumexp(1).sum(), h, create_graph=True)
        weight, self.steps = min(1, self.steps / 10), self.steps + 1
        return {"logits": logits, "auxiliary_loss": weight * slope.square().sum(1).mean()}


class Clipped(MessagePassing):
    clip = False

    def forward(self, h, edge_index):
        return self.propagate(edge_index, h=h)

    def message(self, h_j):
        if self.clip and h_j.requires_grad:
            h_j.register_hook(lambda grad: grad.clamp(-1e-4, 1e-4))
        return h_j


class LateHook(Base):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        self.mix = Clipped("mean")

    def forward(self, x, edge_index):
        self.steps += self.training
        self.mix.clip = self.steps > 3
        return self.mix(self.logits(x, edge_index), edge_index)


class LateWrite(Base):
    def forward(self, x, edge_index):
        self.steps += self.training
        x = x.clone()
        if self.steps > 3:
            x.detach().cpu().numpy()[:, ::2] = 0
        return self.logits(x, edge_index)


class ScheduleRunsOut(Base):
    def forward(self, x, edge_index):
        self.steps += self.training
        return self.logits(x, edge_index) * np.linspace(1, 2, 12)[self.steps - 1].item()


class DiffersLate(Base):
    """Stands for a fault in a rule. The count is a buffer, which the best epoch's weights would put back."""

    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        self.register_buffer("count", torch.zeros(()))

    def forward(self, x, edge_index):
        self.count += self.training
        return self.logits(x, edge_index) * (-5 if self.count > 8 and type(x) is not torch.Tensor else 1)


class PerNode(nn.Module):
    """Has parameters, caches, a mask and a count for each node or edge."""

    def __init__(self, data, in_channels, out_channels):
        super().__init__()
        self.nodes, self.mask = data.num_nodes, data.train_mask
        self.own, self.gates = nn.Embedding(self.nodes, 8), nn.Parameter(torch.ones(data.num_edges))
        self.first, self.second = SGConv(in_channels, 8, cached=True), GCNConv(8, 8, cached=True)
        self.third, self.links = GCNConv(8, 8), LINKX(self.nodes, 8, 8, out_channels, 1)
        self.matrix = torch.sparse_coo_tensor(data.edge_index, torch.ones(data.num_edges), [self.nodes] * 2)

    def forward(self, x, edge_index):
        if type(x) is torch.Tensor:
            assert len(x) <= max(graph_part.SMALL, probe.NODES), "the eager model ran on the whole graph"
        h = self.first(x, edge_index) + self.own(torch.arange(self.nodes)) + self.mask[:, None]
        h = self.third(self.second(h, edge_index), edge_index, self.gates.sigmoid())
        return self.links(self.matrix @ h, edge_index)


class FixedSize(Base):
    def forward(self, x, edge_index):
        return self.logits(x, edge_index).view(NODES, -1)


CALLS = {"count": 0}


class Stateful(Base):
    """All that it keeps, anywhere, bears on its output."""

    total = 0

    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        self.norm, self.history, self.rng = nn.BatchNorm1d(out_channels), [], np.random.default_rng(0)
        self.generator, self.average = torch.Generator().manual_seed(0), np.zeros(1)
        self.inner = nn.Parameter(torch.ones(1))
        self.optimizer = torch.optim.SGD([self.inner], 0.1, momentum=0.5)
        seen = 0

        def count(*_):
            nonlocal seen
            seen += 1
            self.steps = seen

        self.first.register_forward_hook(count)

    def forward(self, x, edge_index):
        CALLS["count"] += 1
        type(self).total += 1
        self.history.append(None)
        self.average += self.rng.random() + np.random.rand() + torch.rand(1, generator=self.generator).item()
        self.inner.grad = torch.ones(1)
        self.optimizer.step()
        counts = (
            CALLS["count"] + self.total + len(self.history) + self.steps + self.average[0] + self.inner.item()
        )
        return self.norm(self.logits(F.dropout(x, 0.5, self.training), edge_index)) * (
            2 + np.sin(counts).item()
        )


class KeepsAnIterator(Base):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        self.counter = (step for step in itertools.count(1))

    def forward(self, x, edge_index):
        return self.logits(x, edge_index) / next(self.counter)


class NeverFinite(Base):
    def forward(self, x, edge_index):
        return self.logits(x, edge_index) / 0


class FiniteAtFirst(Base):
    def forward(self, x, edge_index):
        self.steps += self.training
        return self.logits(x, edge_index) / (self.steps < 5)


def run(model, out="out", accelerate=True, **train):
    """The row of the model's last run, and its training losses."""
    report = run_here(
        out,
        datasets=[small_graph(nodes=NODES).to_pyg()],
        models=[{"model": model, "accelerate": accelerate}],
        train={"epochs": 12, "stop": "never", "lr": 0.03} | train,
        seeds=1,
        save=["curves"],
        figures=[],
    )
    row = report.runs.iloc[-1]
    return row, load(out).saved(row.key, "curves")["train_loss"] if row.status == "ok" else None


@pytest.fixture(autouse=True)
def compare_often(monkeypatch):
    monkeypatch.setattr(accelerated, "COMPARE_EVERY", 5)


@pytest.mark.parametrize(
    "model", [Checkpointed, RampedPenalty, LateHook, LateWrite, ScheduleRunsOut, FixedSize]
)
def test_it_stays_accelerated_and_has_the_eager_losses(model):
    row, losses = run(model)
    assert row.accelerated
    np.testing.assert_allclose(losses, run(model, "eager", accelerate=False)[1], rtol=1e-4)


@pytest.mark.parametrize(("every", "epoch"), [(5, 9), (100, 12)], ids=["on the way", "at the end"])
def test_a_difference_that_starts_late_has_the_run_done_again(every, epoch, monkeypatch):
    """The attempt to record an epoch is a step too, so the tenth step is in the ninth epoch."""
    monkeypatch.setattr(accelerated, "COMPARE_EVERY", every)
    with pytest.warns(InputWarning, match=f"without acceleration.* epoch {epoch}, .* is not the eager"):
        row, losses = run(DiffersLate)
    assert not row.accelerated
    np.testing.assert_array_equal(losses, run(DiffersLate, "eager", accelerate=False)[1])


@pytest.mark.filterwarnings("ignore")
def test_a_model_with_state_for_each_node_is_compared_on_a_small_part_alone(monkeypatch):
    monkeypatch.setattr(graph_part, "LARGE", graph_part.SMALL)
    agreed, compare = [], accelerated.compare
    monkeypatch.setattr(accelerated, "compare", lambda probes: agreed.append(compare(probes)))
    row, _ = run(PerNode)
    assert row.status == "ok" and row.accelerated and row.replayed
    assert len(agreed) == 2  # at the fifth step, which is the last in Python, and at the end


@pytest.mark.filterwarnings("ignore")
def test_comparing_leaves_no_trace_in_the_run(monkeypatch):
    row, losses = run(Stateful)
    monkeypatch.setattr(accelerated.AcceleratedModel, "compare", lambda *_, **__: None)
    assert row.accelerated
    np.testing.assert_array_equal(losses, run(Stateful, "never compared")[1])


@pytest.mark.filterwarnings("ignore")
def test_a_model_whose_state_cannot_be_put_back_runs_eager():
    row, _ = run(KeepsAnIterator)
    assert row.status == "ok" and not row.accelerated


@pytest.mark.parametrize("model", [NeverFinite, FiniteAtFirst])
def test_acceleration_is_not_blamed_for_a_model_that_is_not_finite(model, recwarn):
    row, _ = run(model)
    assert row.status == ("diverged" if model is NeverFinite else "ok")
    assert not [warning for warning in recwarn if "accelerat" in str(warning.message)]


class DiffersWithoutDecay(Base):
    def __init__(self, in_channels, out_channels, args):
        super().__init__(in_channels, out_channels)
        self.decay = args.weight_decay

    def forward(self, x, edge_index):
        return self.logits(x, edge_index) * (1 if self.decay or type(x) is torch.Tensor else 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("decays", [[0, 0.01], [0.01, 0]], ids=str)
def test_a_verdict_does_not_depend_on_the_run_before(decays):
    models = [
        {"model": DiffersWithoutDecay, "label": f"decay {decay}", "train": {"weight_decay": decay}}
        for decay in decays
    ]
    runs = run_here(datasets=[small_graph(nodes=NODES).to_pyg()], models=models, seeds=1, figures=[]).runs
    assert dict(zip(runs["label"], runs["accelerated"], strict=True)) == {
        "decay 0": False,
        "decay 0.01": True,
    }
