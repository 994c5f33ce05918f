"""GAT: Veličković et al. 2018, arXiv 1710.10903."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from nodebench.models import ops
from nodebench.models.base import Count, Layered, LocalModel, Rate
from nodebench.models.ops import Features, Linear, PreparedGraph
from nodebench.models.registry import register


class GATLayer(nn.Module):
    """For each head, Σⱼ softmaxⱼ(LeakyReLU(a · Whᵢ + b · Whⱼ)) Whⱼ. Returns (nodes, heads, out_channels)."""

    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.linear = Linear(in_channels, heads * out_channels, bias=False, init="glorot")
        self.own = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels)))
        self.other = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels)))
        self.dropout = dropout

    def forward(self, hop: ops.Hop, x: Features) -> Tensor:
        return self.gather(hop, *self.send(x))

    def send(self, x: Features) -> tuple[Tensor, ...]:
        h = self.linear(x)
        scorers = torch.cat([torch.block_diag(*self.own), torch.block_diag(*self.other)])
        return h, *ops.linear(h, scorers.T).chunk(2, dim=1)

    def gather(self, hop: ops.Hop, h: Tensor, own: Tensor, other: Tensor) -> Tensor:
        return ops.attend(hop, h.view(-1, *self.own.shape), own, other, self.dropout, self.training)


@register("gat")
class GAT(LocalModel, Layered):
    """Two attention layers: the first concatenates its heads, the second averages them."""

    cost = 6.0
    depth = 2
    ignores = ("weights",)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 8,
        heads: Count = 8,
        output_heads: Count = 1,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.first = GATLayer(in_channels, hidden, heads, dropout)
        self.second = GATLayer(hidden * heads, out_channels, output_heads, dropout)
        self.first_bias = nn.Parameter(torch.zeros(hidden * heads))
        self.second_bias = nn.Parameter(torch.zeros(out_channels))
        self.dropout = dropout

    def logits(self, graph: PreparedGraph, nodes: Tensor | None) -> Tensor:
        outer, inner = ops.receptive_field(graph, nodes, 2)
        h = self.first(outer, outer.dropout(outer.x, self.dropout, self.training))
        h = elu(h.flatten(1) + self.first_bias)
        h = self.second(inner, inner.dropout(h, self.dropout, self.training))
        return h.mean(dim=1) + self.second_bias

    def send(self, layer: int, h: Any) -> tuple[Tensor, ...]:
        return self.second.send(h) if layer else self.first.send(h)

    def gather(self, layer: int, hop: ops.Hop, *sent: Tensor) -> Tensor:
        if layer:
            return self.second.gather(hop, *sent).mean(dim=1) + self.second_bias
        return elu(self.first.gather(hop, *sent).flatten(1) + self.first_bias)
