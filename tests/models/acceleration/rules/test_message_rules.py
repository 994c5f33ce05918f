import pytest
import torch
from torch_geometric import nn as pyg

from nodebench.models.acceleration.accelerated import Accelerator

EDGES = torch.tensor([[0, 1, 1, 2, 3, 3], [1, 0, 2, 0, 0, 2]])


class Tutorial(pyg.MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, h=x, norm=torch.arange(6.0))

    def message(self, norm, h_j):
        """Its own names, in another order."""
        return norm.view(-1, 1) * h_j


class Divides(Tutorial):
    def message(self, norm, h_j):
        return norm.view(-1, 1) / h_j


class Updates(Tutorial):
    def update(self, total):
        return total + 1


class OwnPropagate(Tutorial):
    def propagate(self, edge_index, **given):
        return 2 * pyg.MessagePassing.propagate(self, edge_index, **given)


def assert_agrees(layer, accelerator=None):
    x = torch.rand(5, 3) + 1
    with (accelerator or Accelerator(layer)).active():
        found = layer(x, EDGES)
    torch.testing.assert_close(found, layer(x, EDGES))


@pytest.mark.parametrize(
    "make",
    [
        Tutorial,
        lambda: Tutorial(aggr="mean", flow="target_to_source"),
        lambda: pyg.GCNConv(3, 3),
        lambda: pyg.GCNConv(3, 3, normalize=False),
        lambda: pyg.SAGEConv(3, 3),
        lambda: pyg.APPNP(1, 0.1),
    ],
)
def test_a_weighted_sum_is_a_sparse_product(make):
    assert_agrees(layer := make(), accelerator := Accelerator(layer))
    assert "message passing is a sparse product" in accelerator.session.sped_up


@pytest.mark.parametrize("make", [Divides, Updates, OwnPropagate, lambda: Tutorial(aggr="max")])
def test_any_other_layer_keeps_its_result(make):
    assert_agrees(make())


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.register_message_forward_hook(lambda *args: 2 * args[-1]),
        lambda layer: layer.register_aggregate_forward_hook(lambda *args: 2 * args[-1]),
        lambda layer: layer.register_propagate_forward_hook(lambda *args: 2 * args[-1]),
        lambda layer: layer.aggr_module.register_forward_hook(lambda *args: 2 * args[-1]),
        lambda layer: setattr(layer, "message", lambda norm, h_j: h_j),
        lambda layer: setattr(layer, "propagate", lambda edge_index, h, norm: h),
        lambda layer: setattr(layer, "aggr_module", pyg.MaxAggregation()),
    ],
)
def test_a_later_change_to_the_layer_is_followed(change):
    accelerator = Accelerator(layer := Tutorial())
    assert_agrees(layer, accelerator)
    change(layer)
    assert_agrees(layer, accelerator)
