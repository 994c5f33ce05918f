"""GraphSAGE with the mean aggregator: Hamilton et al. 2017, arXiv 1706.02216."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, Layered, LocalModel, Rate
from nodebench.models.ops import Features, Linear, PreparedGraph, SparseMatrix
from nodebench.models.registry import register


class SAGELayer(nn.Module):
    """hᵢ W₁ + meanⱼ hⱼ W₂ + b."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.own = Linear(in_channels, out_channels)
        self.neighbours = Linear(in_channels, out_channels, bias=False)

    def forward(self, hop: ops.Hop, h: Features) -> Tensor:
        return hop.own_and_spread(self.mean(hop), h, self.own, self.neighbours)

    def mean(self, hop: ops.Hop) -> SparseMatrix:
        return hop.neighbour_mean

    def send(self, h: Features) -> tuple[Any, ...]:
        return (h,) if self.own.widening(h) >= 0 else (self.own(h), self.neighbours(h))

    def gather(self, hop: ops.Hop, own: Tensor, neighbours: Tensor | None = None) -> Tensor:
        return self(hop, own) if neighbours is None else hop.own(own) + self.mean(hop) @ neighbours


@register("sage")
class SAGE(LocalModel, Layered):
    """GraphSAGE layers, with a ReLU and dropout between them."""

    later_settings = ("layers",)
    cost = 1.5

    def __init__(
        self, in_channels: int, out_channels: int, hidden: Count = 64, dropout: Rate = 0.5, layers: Count = 2
    ) -> None:
        super().__init__()
        widths = [in_channels, *[hidden] * (layers - 1), out_channels]
        self.layers = [SAGELayer(*sizes) for sizes in pairwise(widths)]
        names = ["first", "second", *(f"layer{number}" for number in range(3, layers + 1))]
        for name, layer in zip(names, self.layers, strict=False):  # the names of saved weights
            self.add_module(name, layer)
        self.dropout = dropout
        self.depth = layers

    @staticmethod
    def unused_settings(settings: dict[str, Any]) -> dict[str, str]:
        return dict.fromkeys(["hidden", "dropout"], "with one layer") if settings.get("layers") == 1 else {}

    def logits(self, graph: PreparedGraph, nodes: Tensor | None) -> Tensor:
        outer, *inner = ops.receptive_field(graph, nodes, len(self.layers))
        outer = outer.in_place
        h = self.layers[0](outer, outer.x)
        for layer, hop in zip(self.layers[1:], inner, strict=True):
            h = layer(hop, hop.relu_dropout_(h, self.dropout, self.training))
        return h

    def send(self, layer: int, h: Any) -> tuple[Any, ...]:
        return self.layers[layer].send(h.relu_() if layer else h)

    def gather(self, layer: int, hop: ops.Hop, *sent: Tensor) -> Tensor:
        return self.layers[layer].gather(hop, *sent)
