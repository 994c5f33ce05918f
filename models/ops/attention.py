"""Graph attention, with all heads in one sparse product."""

from typing import NamedTuple

import numpy as np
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
