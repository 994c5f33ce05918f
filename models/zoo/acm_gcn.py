"""ACM-GCN: Luan et al. 2022, arXiv 2210.07606, as in the authors' code, which adds the factor 3."""

import math

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, GraphModel, Rate
from nodebench.models.ops import Features, PreparedGraph, SparseMatrix
from nodebench.models.registry import register


class ChannelMixing(nn.Module):
    """3 Σₖ wₖ Cₖ over a low-pass, a high-pass and an identity channel, with weights w that each node sets."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(out_channels)
        self.weight = nn.Parameter(torch.empty(in_channels, 3 * out_channels).uniform_(-bound, bound))
        self.scorers = nn.Parameter(torch.empty(3, out_channels).uniform_(-bound, bound))
        self.mixing = nn.Parameter(torch.empty(3, 3).uniform_(-(3**-0.5), 3**-0.5))

    def forward(self, walk: SparseMatrix, h: Features) -> Tensor:
        low, high, own = ops.linear(h, self.weight).chunk(3, dim=1)
        channels = torch.stack([walk @ low, high - walk @ high, own], dim=1).relu()
        w = ((channels * self.scorers).sum(dim=2).sigmoid() @ self.mixing / 3).softmax(dim=1)
        return 3 * (w[:, :, None] * channels).sum(dim=1)


@register("acm-gcn")
class ACMGCN(GraphModel):
    """Two layers of adaptive channel mixing, on the random-walk matrix."""

    train_defaults = {"epochs": 5000, "lr": 0.05}
    search_space = [
        {"lr": [0.01, 0.05], "weight_decay": [5e-6, 5e-5, 5e-4, 5e-3], "dropout": [0.2, 0.5, 0.7]}
    ]
    cost = 5.0

    def __init__(self, in_channels: int, out_channels: int, hidden: Count = 64, dropout: Rate = 0.5) -> None:
        super().__init__()
        self.first, self.second = ChannelMixing(in_channels, hidden), ChannelMixing(hidden, out_channels)
        self.dropout = dropout

    def embed(self, graph: PreparedGraph) -> Tensor:
        """It is never negative, and so needs no further ReLU."""
        return self.first(graph.random_walk, ops.dropout(graph.x, self.dropout, self.training))

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.second(graph.random_walk, ops.dropout(self.embed(graph), self.dropout, self.training))
