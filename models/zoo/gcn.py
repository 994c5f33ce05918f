"""GCN: Kipf and Welling 2017, arXiv 1609.02907."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from nodebench.models.base import NORMS, Count, Layered, Norm, Rate, Settings
from nodebench.models.ops import Features, Hop, Linear
from nodebench.models.registry import register


class GCNLayer(nn.Module):
    """Â H W + b."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels, bias=False, init="glorot")
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, hop: Hop, h: Features) -> Tensor:
        return hop.spread(hop.adjacency, h, self.linear).add_(self.bias)


@register("gcn")
class GCN(Layered):
    """Graph convolutions H ← ReLU(Â H W + b), with dropout between them."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        layers: Count = 2,
        dropout: Rate = 0.5,
        input_dropout: Rate = 0.0,
        *,
        norm: Norm = "none",
    ) -> None:
        super().__init__(layers)
        widths = [in_channels, *[hidden] * (layers - 1), out_channels]
        self.layers = self.stack(widths)
        self.norms = nn.ModuleList(NORMS[norm](hidden) for _ in range(layers - 1))
        self.needs_all_rows = norm == "batch"
        self.dropout, self.input_dropout = dropout, input_dropout
        self.only_spreads_x = not input_dropout

    def stack(self, widths: list[int]) -> nn.ModuleList | list[nn.Module]:
        return nn.ModuleList(GCNLayer(*sizes) for sizes in pairwise(widths))

    @staticmethod
    def unused_settings(settings: Settings) -> dict[str, str]:
        between_layers = ["hidden", "dropout", "norm"] if settings.get("layers") == 1 else []
        return dict.fromkeys(between_layers, "with one layer")

    def layer(self, number: int, hop: Hop, h: Features) -> Tensor:
        if number == 0:
            h = hop.dropout_x(h, self.input_dropout, self.training)
        z = self.layers[number](hop, h)
        if number == len(self.layers) - 1:
            return z
        return hop.relu_dropout_(self.norms[number](z), self.dropout, self.training)
