"""Each rule gives the values and gradients of the function that it stands in for, on any graph."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric import utils

from nodebench.models import ops
from nodebench.models.acceleration import accelerated, deferred
from nodebench.models.acceleration.accelerated import Accelerator
from nodebench.models.acceleration.rules import first_rows, pyg_rules
from nodebench.models.acceleration.rules.feature_rules import InputFeatures
from nodebench.models.ops import kernels

WIDTH, GRAPHS = 10, 6


def random_case(seed):
    """Directed, with isolated nodes, loops and repeated edges. One has no edges, and one dense features."""
    rng = np.random.default_rng(seed)
    nodes = int(rng.integers(5, 25))
    edges = rng.integers(nodes - 2, size=(2, 0 if seed == 0 else int(rng.integers(nodes, 5 * nodes))))
    edges = torch.tensor(np.hstack([edges, edges[:, :3], edges[[0, 0], :2]]))
    x = torch.tensor(rng.normal(size=(nodes, WIDTH)) * (rng.random((nodes, WIDTH)) < 0.3)).float()
    matrix = x if seed == 1 else ops.SparseMatrix.from_scipy(sp.csr_array(x.numpy()), x.device)
    return x, matrix, edges, torch.tensor(rng.uniform(0.1, 2, edges.shape[1])).float()


class Own(pyg.MessagePassing):
    def __init__(self, message, **options):
        super().__init__(**options)
        self.linear, self.gate, self.formula = nn.Linear(WIDTH, WIDTH), nn.Linear(2 * WIDTH, 1), message

    def forward(self, x, edge_index, edge_weight=None):
        weight = torch.ones(edge_index.shape[1]) if edge_weight is None else edge_weight
        return self.linear(self.propagate(edge_index, x=x, w=weight[:, None]))

    def message(self, x_i, x_j, w):
        return self.formula(self, x_i, x_j, w)


class ByHand(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.weight, self.formula = nn.Parameter(torch.randn(WIDTH, WIDTH)), formula

    def forward(self, x, edge_index, edge_weight=None):
        weight = torch.ones(edge_index.shape[1]) if edge_weight is None else edge_weight
        return self.formula(x, *edge_index, weight[:, None]) @ self.weight


def matrix(x, j, i, w):
    return torch.sparse_coo_tensor(torch.stack([i, j]), w[:, 0].detach(), (len(x), len(x)))


def with_loops(x, j, i, w):
    (j, i), w = utils.add_remaining_self_loops(torch.stack([j, i]), w, num_nodes=len(x))
    return utils.scatter(w * x[j], i, dim=0) / utils.degree(i)[:, None]


def in_place(x, j, i, w):
    doubled = x.clone()
    before = doubled + x
    doubled *= 2
    doubled.data[0] = 1
    return before + doubled


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.GCN2Conv(WIDTH, 0.1, 0.5, 2, shared_weights=False)

    def forward(self, x, edge_index, edge_weight=None):
        return self.conv(x, x, edge_index, edge_weight)


W = WIDTH
WEIGHTED = {
    "gcn": lambda: pyg.GCNConv(W, W),
    "gcn improved, reversed": lambda: pyg.GCNConv(W, W, improved=True, flow="target_to_source"),
    "graphconv": lambda: pyg.GraphConv(W, W, aggr="mean"),
    "appnp": lambda: pyg.APPNP(3, 0.2),
    "sg": lambda: pyg.SGConv(W, W, K=2),
    "cheb": lambda: pyg.ChebConv(W, W, K=4),
    "tag": lambda: pyg.TAGConv(W, W, K=2),
    "gcn2": Residual,
    "own weights": lambda: Own(lambda self, x_i, x_j, w: -0.5 * w * x_j * w),
    "own linear": lambda: Own(lambda self, x_i, x_j, w: self.linear(x_j) * w, aggr="mean"),
    "own gate": lambda: Own(lambda self, x_i, x_j, w: self.gate(torch.cat([x_i, x_j * w], -1)).tanh() * x_j),
    "own nonlinear": lambda: Own(lambda self, x_i, x_j, w: (x_j - x_i / w).relu(), aggr="max"),
    "index_add": lambda: ByHand(lambda x, j, i, w: x.new_zeros(x.shape).index_add(0, i, x[j] * w)),
    "scatter_add": lambda: ByHand(
        lambda x, j, i, w: torch.zeros(x.shape).scatter_add_(0, i[:, None].expand_as(x[j]), w * x[j])
    ),
    "scatter": lambda: ByHand(lambda x, j, i, w: utils.scatter((x[j] * w).sin(), i, 0, len(x), "mean")),
    "spmm": lambda: ByHand(
        lambda x, j, i, w: torch.spmm(matrix(x, j, i, w), x.float().to("cpu").detach()) / 2
    ),
    "csr mean": lambda: ByHand(
        lambda x, j, i, w: torch.sparse.mm(matrix(x, j, i, w).coalesce().to_sparse_csr(), x, "mean")
    ),
    "index_add_": lambda: ByHand(
        lambda x, j, i, w: x.new_ones(x.shape).index_add_(0, i, x.index_select(0, j))
    ),
    "loops, degree": lambda: ByHand(with_loops),
    "in place": lambda: ByHand(in_place),
}
UNWEIGHTED = {
    "sage": lambda: pyg.SAGEConv(W, W),
    "sage, max": lambda: pyg.SAGEConv(W, W, aggr="max"),
    "gin": lambda: pyg.GINConv(nn.Linear(W, W), train_eps=True),
    "gat": lambda: pyg.GATConv(W, W // 2, heads=2),
    "gat, no loops": lambda: pyg.GATConv(W, W, add_self_loops=False),
    "gatv2": lambda: pyg.GATv2Conv(W, W, heads=3, concat=False),
    "transformer": lambda: pyg.TransformerConv(W, W // 2, heads=2),
}


class Twice(nn.Module):
    """So that the layer meets both the input features and a hidden layer."""

    def __init__(self, make):
        super().__init__()
        self.first, self.middle, self.second = make(), nn.Linear(W, W), make()

    def forward(self, x, *edges):
        h = self.middle(self.first(F.dropout(x, 0.5, training=False), *edges))
        return self.second(h.tanh(), *edges)


def compare(make, seed, weights):
    torch.manual_seed(seed)
    x, features, edge_index, weight = random_case(seed)
    model, edges = Twice(make), [edge_index, weight.requires_grad_(weights == "learnt")][: 1 + bool(weights)]
    inputs = [*model.parameters(), *[weight] * weight.requires_grad]
    expected, speeder = model(x, *edges), Accelerator(model)
    for _ in range(2):  # the second time from the caches
        speeder.session.cache.next_call()
        with speeder.active():
            found = model(InputFeatures(x.shape, features, x.clone), *edges)
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
        direction = torch.randn_like(expected)
        gradients = [
            torch.autograd.grad(out, inputs, direction, retain_graph=True, materialize_grads=True)
            for out in (found, expected)
        ]
        torch.testing.assert_close(*gradients, atol=2e-3, rtol=2e-3)


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(kernels, "ONEDNN_FROM", 1)


@pytest.mark.parametrize("name", [*WEIGHTED, *UNWEIGHTED])
def test_equal_outputs_and_gradients(name):
    for seed in range(GRAPHS):
        for weights in (None, "fixed", "learnt") if name in WEIGHTED else [None]:
            compare((WEIGHTED | UNWEIGHTED)[name], seed, weights)


@pytest.mark.parametrize("name", ["gcn", "gat", "gatv2", "own gate"])
def test_equal_second_derivatives(name):
    torch.manual_seed(0)
    x, _, edge_index, _ = random_case(2)
    model = Twice((WEIGHTED | UNWEIGHTED)[name])
    parameters = list(model.parameters())

    def second_derivatives(out):
        slopes = torch.autograd.grad(out.sin().sum(), parameters, create_graph=True)
        return torch.autograd.grad(sum(slope.square().sum() for slope in slopes), parameters)

    with Accelerator(model).active():
        found = model(x, edge_index)
    expected = model(x, edge_index)
    torch.testing.assert_close(second_derivatives(found), second_derivatives(expected), atol=2e-3, rtol=2e-3)


def test_those_cases_reach_every_rule(monkeypatch):
    applied = set()

    def one_at_a_time(rules, args, kwargs):
        for rule in rules:
            if (result := deferred.try_rules([rule], args, kwargs)) is not None:
                applied.add(rule)
                return result
        return None

    for module in (accelerated, pyg_rules):
        monkeypatch.setattr(module, "try_rules", one_at_a_time)
    for name, make in (WEIGHTED | UNWEIGHTED).items():
        compare(make, 2, "fixed" if name in WEIGHTED else None)
    test_dropout_keeps_its_distribution()
    unused = {rule for rules in deferred.RULES.values() for rule in rules} | set(pyg_rules.PYG_RULES.values())
    missed = {getattr(rule, "func", rule).__module__ for rule in unused - applied}
    assert missed == {first_rows.__name__}  # which test_first_rows.py reaches


def test_dropout_keeps_its_distribution():
    torch.manual_seed(0)
    x = torch.ones(1000, 400) * (torch.arange(400) % 2)
    sparse = InputFeatures(x.shape, ops.SparseMatrix.from_scipy(sp.csr_array(x.numpy()), x.device), x.clone)
    with Accelerator(nn.Dropout()).active():
        dropped = [nn.Dropout(0.3)(given) for given in (sparse, sparse, x)]
        through_linear = F.linear(dropped[0], torch.eye(400))
    assert torch.equal(through_linear, dropped[0]) and not torch.equal(dropped[0], dropped[1])
    for result in dropped:
        assert result.unique().tolist() == pytest.approx([0, 1 / 0.7]) and not result[:, ::2].any()
        assert (result[:, 1::2] == 0).float().mean() == pytest.approx(0.3, abs=0.004)


@pytest.mark.parametrize("change", ["in place", "through data", "through numpy", "what it was given"])
def test_changed_edges_never_meet_a_stale_cache(change):
    x, _, edge_index, weight = random_case(3)
    speeder = Accelerator(model := Twice(lambda: pyg.GCNConv(W, W)))
    for step in range(6):
        speeder.session.cache.next_call()
        with speeder.active():
            found = model(x, edge_index, weight)
            if change == "what it was given":
                for tensor in pyg.conv.gcn_conv.gcn_norm(
                    edge_index, weight, len(x), False, True, "source_to_target", x.dtype
                ):
                    tensor.data.zero_()
        torch.testing.assert_close(found, model(x, edge_index, weight), atol=1e-5, rtol=1e-4)
        view = {
            "index_add_": lambda: ByHand(
                lambda x, j, i, w: x.new_ones(x.shape).index_add_(0, i, x.index_select(0, j))
            ),
            "loops, degree": lambda: ByHand(with_loops),
            "in place": lambda t: t,
            "through data": lambda t: t.data,
            "through numpy": lambda t: t.numpy(),
        }.get(change)
        if view:
            view(edge_index)[1, -1 - step] = len(x) - 1
            view(weight)[-1 - step] += 1
    assert len(speeder.session.cache._contents) <= 3 * 5  # those of the last three calls
