"""GraphSAGE with the mean aggregator: Hamilton et al. 2017, arXiv 1706.02216."""

from itertools import pairwise

from torch import Tensor, nn

from nodebench.models.base import Count, Norm, Rate
from nodebench.models.ops import Features, Hop, Linear
from nodebench.models.registry import register

from .gcn import GCN


class SAGELayer(nn.Module):
    """hᵢ W₁ + meanⱼ hⱼ W₂ + b. A `looped` mean takes in the node itself."""

    def __init__(self, in_channels: int, out_channels: int, looped: bool = False) -> None:
        super().__init__()
        self.own = Linear(in_channels, out_channels)
        self.neighbours = Linear(in_channels, out_channels, bias=False)
        self.looped = looped

    def forward(self, hop: Hop, h: Features) -> Tensor:
        mean = hop.random_walk if self.looped else hop.neighbour_mean
        return hop.own_and_spread(mean, h, self.own, self.neighbours)


@register("sage")
class SAGE(GCN):
    """GraphSAGE layers, with a ReLU and dropout between them."""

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
        super().__init__(in_channels, out_channels, hidden, layers, dropout, norm=norm)

    def stack(self, widths: list[int]) -> list[nn.Module]:
        # Saved weights have these names.
        names = ["first", "second", *(f"layer{number}" for number in range(3, len(widths)))]
        for name, sizes in zip(names, pairwise(widths), strict=False):
            self.add_module(name, SAGELayer(*sizes))
        return list(self.children())
