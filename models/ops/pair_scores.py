"""GATv2's attention scores, without an array that has every channel of every edge."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .edge_values import EdgeEnds


def pair_scores(
    a: Tensor, first: EdgeEnds, b: Tensor, second: EdgeEnds, weights: Tensor, slope: float
) -> Tensor:
    """For each edge and head, weights · LeakyReLU(a[first] + b[second]). On the CPU only.

    Shapes: a and b (nodes, heads, channels); weights (heads, channels); the result (edges, heads).
    """
    assert a.shape == (first.nodes, *weights.shape) and b.shape == (second.nodes, *weights.shape)
    return _PairScores.apply(a, first, b, second, weights, slope)


def _run(loop: str, first: EdgeEnds, second: EdgeEnds, slope: float, *tensors: Tensor) -> Any:
    from . import loops

    arrays = [np.from_dlpack(tensor.detach().resolve_neg().contiguous()) for tensor in tensors]
    result = getattr(loops, loop)(*arrays, first.host, second.host, np.float32(slope))
    return tuple(map(torch.from_numpy, result)) if isinstance(result, tuple) else torch.from_numpy(result)


class _PairScores(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, a: Tensor, first: EdgeEnds, b: Tensor, second: EdgeEnds, weights: Tensor, slope: float
    ) -> Tensor:
        ctx.edges = (first, second, slope)
        ctx.save_for_backward(a, b, weights)
        return _run("pair_scores", first, second, slope, a, b, weights)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        a, b, weights = ctx.saved_tensors
        first, second, slope = ctx.edges
        if torch.is_grad_enabled():  # for second derivatives
            sums = first.gather(a) + second.gather(b)
            passed = grad[:, :, None] * torch.ones_like(sums).masked_fill_(sums <= 0, slope)
            at_a, at_b = first.sum(passed), second.sum(passed)
        else:
            at_a, at_b = _run("pair_gradients", first, second, slope, a, b, grad)
        # As LeakyReLU(s) is s times its slope at s, the same two sums give the gradient of the weights.
        of_weights = (at_a * a).sum(dim=0) + (at_b * b).sum(dim=0)
        return at_a * weights, None, at_b * weights, None, of_weights, None
