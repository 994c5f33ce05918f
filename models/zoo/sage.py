"""GraphSAGE with the mean aggregator: Hamilton et al. 2017, arXiv 1706.02216."""

from itertools import pairwise

from torch import Tensor, nn

from nodebench.models.base import NORMS, Count, Layered, Norm, Rate, Settings
from nodebench.models.ops import Features, Hop, Linear, SparseMatrix
from nodebench.models.registry import register


class SAGELayer(nn.Module):
    """hᵢ W₁ + meanⱼ hⱼ W₂ + b."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.own = Linear(in_channels, out_channels)
        self.neighbours = Linear(in_channels, out_channels, bias=False)

    def forward(self, hop: Hop, h: Features) -> Tensor:
        return hop.own_and_spread(self.mean(hop), h, self.own, self.neighbours)

    def mean(self, hop: Hop) -> SparseMatrix:
        return hop.neighbour_mean


@register("sage")
class SAGE(Layered):
    """GraphSAGE layers, with a ReLU and dropout between them."""

    only_spreads_x = True
    cost = 1.5

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        dropout: Rate = 0.5,
        *,
        layers: Count = 2,
        norm: Norm = "none",
    ) -> None:
        super().__init__(layers)
        widths = [in_channels, *[hidden] * (layers - 1), out_channels]
        self.layers = [SAGELayer(*sizes) for sizes in pairwise(widths)]
        names = ["first", "second", *(f"layer{number}" for number in range(3, layers + 1))]
        for name, layer in zip(names, self.layers, strict=False):  # the names of saved weights
            self.add_module(name, layer)
        self.norms = nn.ModuleList(NORMS[norm](hidden) for _ in range(layers - 1))
        self.needs_all_rows = norm == "batch"
        self.dropout = dropout

    @staticmethod
    def unused_settings(settings: Settings) -> dict[str, str]:
        return (
            dict.fromkeys(["hidden", "dropout", "norm"], "with one layer")
            if settings.get("layers") == 1
            else {}
        )

    def layer(self, number: int, hop: Hop, h: Features) -> Tensor:
        z = self.layers[number](hop, h)
        if number == len(self.layers) - 1:
            return z
        return hop.relu_dropout_(self.norms[number](z), self.dropout, self.training)
