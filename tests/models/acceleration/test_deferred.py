"""Ways of steering gradients that one step of comparison may not reach. Acceleration must heed them by itself."""

import pytest
import torch
import torch.nn.functional as F
from helpers import small_graph
from torch import nn
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint
from torch_geometric.utils import scatter

from nodebench.models.acceleration.accelerated import Accelerator

EDGES = small_graph(nodes=40).to_pyg().edge_index


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return -grad


reverse = Reversed.apply


def target_without_gradient(h):
    with torch.no_grad():
        messages = h[EDGES[0]]
    return h - scatter(2 * messages, EDGES[1], 0, len(h)) + h.clone().index_add_(0, EDGES[1], messages)


def reversed_gradient(h):
    return h + scatter(reverse(h[EDGES[0]]), EDGES[1], 0, len(h))


def checkpointed_dropout(h):
    return checkpoint(lambda h: F.dropout(h)[EDGES[0]] * 2, h, use_reentrant=True)


def summed(h):
    return scatter(h[EDGES[0]].square(), EDGES[1], 0, len(h))


def transformed(h):
    return torch.func.grad(lambda h: summed(h).sin().sum())(h) + torch.func.jvp(summed, (h,), (h,))[1]


def forward_mode(h):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(summed(forward_ad.make_dual(h, h))).tangent


@pytest.mark.parametrize(
    "layer", [target_without_gradient, reversed_gradient, checkpointed_dropout, transformed, forward_mode]
)
def test_the_gradient_is_the_eager_one(layer):
    def gradient():
        torch.manual_seed(0)
        weights = torch.randn(40, 8, requires_grad=True)
        return weights, layer(weights.tanh()).square().sum()

    expected, eager = gradient()
    with Accelerator(nn.Module()).active():
        found, accelerated = gradient()
    (eager + accelerated).backward()
    torch.testing.assert_close(found.grad, expected.grad, rtol=1e-4, atol=1e-4)


def test_a_write_never_changes_rows_that_were_gathered_before():
    bank = torch.ones(40, 8)
    array = bank.numpy()
    with Accelerator(nn.Module()).active():
        old = bank[EDGES[0]]
        array[:] = 0
        assert old.all()


def test_a_hook_on_rows_that_a_rule_has_skipped_is_refused_and_not_lost():
    with Accelerator(nn.Module()).active():
        rows = torch.ones(40, 8, requires_grad=True)[EDGES[0]]
        torch.zeros(40, 8).index_add_(0, EDGES[1], rows)
        with pytest.raises(RuntimeError, match="already skipped"):
            rows.register_hook(torch.neg)


def test_dlpack_gets_the_values_or_raises_but_never_a_null_pointer():
    with Accelerator(nn.Module()).active():
        rows = torch.ones(40, 8)[EDGES[0]]
        assert torch.from_dlpack(torch.utils.dlpack.to_dlpack(rows)).all()
        with pytest.raises(RuntimeError, match="data pointer"):
            torch.to_dlpack(rows)
