"""GAT: Veličković et al. 2018, arXiv 1710.10903."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from nodebench.models import ops
from nodebench.models.base import Count, Layered, Rate
from nodebench.models.ops import Features, Hop, Linear
from nodebench.models.registry import register


class GATLayer(nn.Module):
    """For each head, Σⱼ softmaxⱼ(LeakyReLU(a · Whᵢ + b · Whⱼ)) Whⱼ. Returns (nodes, heads, out_channels)."""

    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.linear = Linear(in_channels, heads * out_channels, bias=False, init="glorot")
        self.own = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels)))
        self.other = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels)))
        self.dropout = dropout

    def forward(self, hop: Hop, x: Features) -> Tensor:
        return ops.attend(hop, *hop.at_inputs(self.project, x), self.dropout, self.training)

    def project(self, x: Features) -> tuple[Tensor, Tensor, Tensor]:
        """Wh, a · Wh and b · Wh, for each head."""
        h = self.linear(x)
        scorers = torch.cat([torch.block_diag(*self.own), torch.block_diag(*self.other)])
        own, other = ops.linear(h, scorers.T).chunk(2, dim=1)
        return h.view(-1, *self.own.shape), own, other


@register("gat")
class GAT(Layered):
    """Two attention layers: the first concatenates its heads, the second averages them."""

    cost = 6.0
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
        super().__init__(layers=2)
        self.first = GATLayer(in_channels, hidden, heads, dropout)
        self.second = GATLayer(hidden * heads, out_channels, output_heads, dropout)
        self.first_bias = nn.Parameter(torch.zeros(hidden * heads))
        self.second_bias = nn.Parameter(torch.zeros(out_channels))
        self.dropout = dropout

    def layer(self, number: int, hop: Hop, h: Features) -> Tensor:
        if number == 0:
            heads = self.first(hop, hop.dropout_x(h, self.dropout, self.training))
            return hop.dropout(elu(heads.flatten(1) + self.first_bias), self.dropout, self.training)
        return self.second(hop, h).mean(dim=1) + self.second_bias
