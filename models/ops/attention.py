"""Graph attention, with all heads in one sparse product, and GATv2's scores without every channel of every edge."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

from .dropout import Subset, dropout
from .edge_values import EdgeEnds, EdgeMatrix
from .opaque import opaque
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
    edges = _edges_of(hop, heads=h.shape[1])
    scores = leaky_relu_(edges.target.gather(hop.own(own)).add_(edges.source.gather(other)), SLOPE)
    return _average(edges, scores, h, p, training)


def attend_by_products(hop: Hop, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """For each head, Σⱼ softmaxⱼ(qᵢ · kⱼ / √channels) vⱼ over node i and its neighbours.

    Shapes: (nodes, heads, channels). The queries and the result are those of a hop's outputs.
    """
    _, heads, channels = queries.shape
    edges = _edges_of(hop, heads)
    scores = edges.matrix.products(queries.reshape(-1, channels) * channels**-0.5, keys.reshape(-1, channels))
    return _average(edges, scores.view(-1, heads), values, 0.0, False)


def _average(edges: _Edges, scores: Tensor, h: Tensor, p: float, training: bool) -> Tensor:
    weights = dropout(edges.target.softmax(scores).flatten(), p, training, edges.draws)
    return (edges.matrix.weighted(weights) @ h.reshape(-1, h.shape[2])).view(-1, *h.shape[1:])


def _edges_of(hop: Hop, heads: int) -> _Edges:
    if heads not in hop.attention:
        hop.attention[heads] = _edges(hop, heads)
    return hop.attention[heads]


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


@opaque()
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
