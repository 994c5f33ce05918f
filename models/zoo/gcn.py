"""GCN: Kipf and Welling 2017, arXiv 1609.02907."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, Layered, LocalModel, Rate
from nodebench.models.ops import Features, Linear, PreparedGraph
from nodebench.models.registry import register


class GCNLayer(nn.Module):
    """Â H W + b."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels, bias=False, init="glorot")
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, hop: ops.Hop, h: Features) -> Tensor:
        return hop.spread(hop.adjacency, h, self.linear).add_(self.bias)

    def send(self, h: Features) -> tuple[Any, ...]:
        return (h if self.linear.widening(h) > 0 else self.linear(h),)

    def gather(self, hop: ops.Hop, h: Tensor) -> Tensor:
        return self(hop, h) if self.linear.widening(h) else (hop.adjacency @ h).add_(self.bias)


@register("gcn")
class GCN(LocalModel, Layered):
    """Graph convolutions H ← ReLU(Â H W + b), with dropout between them."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        layers: Count = 2,
        dropout: Rate = 0.5,
        input_dropout: Rate = 0.0,
    ) -> None:
        super().__init__()
        widths = [in_channels, *[hidden] * (layers - 1), out_channels]
        self.layers: Any = nn.ModuleList(GCNLayer(*sizes) for sizes in pairwise(widths))
        self.dropout, self.input_dropout = dropout, input_dropout
        self.depth = layers

    @staticmethod
    def unused_settings(settings: dict[str, Any]) -> dict[str, str]:
        return dict.fromkeys(["hidden", "dropout"], "with one layer") if settings["layers"] == 1 else {}

    def logits(self, graph: PreparedGraph, nodes: Tensor | None) -> Tensor:
        hops = ops.receptive_field(graph, nodes, len(self.layers))
        outer = hops[0] if self.input_dropout else hops[0].in_place
        h = self.layers[0](outer, outer.dropout(outer.x, self.input_dropout, self.training))
        for layer, hop in list(zip(self.layers, hops, strict=True))[1:]:
            h = layer(hop, hop.relu_dropout_(h, self.dropout, self.training))
        return h

    def send(self, layer: int, h: Any) -> tuple[Any, ...]:
        return self.layers[layer].send(h.relu_() if layer else h)

    def gather(self, layer: int, hop: ops.Hop, *sent: Tensor) -> Tensor:
        return self.layers[layer].gather(hop, *sent)
