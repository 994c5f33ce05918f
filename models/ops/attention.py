"""Graph attention, with all heads in one sparse product, and GATv2's scores without every channel of every edge."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

from .dropout import Subset, dropout
from .edge_values import EdgeEnds, EdgeMatrix
from .receptive_field import Hop

SLOPE = 0.2


class _Edges(NamedTuple):
    target: EdgeEnds
    source: EdgeEnds
    matrix: EdgeMatrix
    draws: Subset | None


def attend(hop: Hop, h: Tensor, own: Tensor, other: Tensor, p: float, training: bool) -> Tensor:
    """For each head, Σⱼ dropout(softmaxⱼ LeakyReLU(ownᵢ + otherⱼ)) hⱼ over node i and its neighbours.

    Shapes: h (nodes, heads, channels); own and other (nodes, heads); the result as h, for a hop's outputs.
    """
    _, heads, channels = h.shape
    if heads not in hop.attention:
        hop.attention[heads] = _edges(hop, heads)
    target, source, matrix, draws = hop.attention[heads]
    scores = leaky_relu_(target.gather(hop.own(own)).add_(source.gather(other)), SLOPE)
    weights = dropout(target.softmax(scores).flatten(), p, training, draws)
    return (matrix.weighted(weights) @ h.reshape(-1, channels)).view(-1, heads, channels)


def _edges(hop: Hop, heads: int) -> _Edges:
    pattern, draws = hop.looped_edges()
    target = EdgeEnds(pattern.rows.cpu().numpy(), pattern.shape[0], pattern.device)
    source = EdgeEnds(pattern.host[0], pattern.shape[1], pattern.device)
    if draws:  # dropout draws for one head's edges after another's
        draws = Subset(
            (draws.positions[:, None] + draws.total * np.arange(heads)).ravel(), heads * draws.total
        )
    return _Edges(target, source, EdgeMatrix(target, source, heads), draws)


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
