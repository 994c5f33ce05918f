"""ChebNet: Defferrard et al. 2016, arXiv 1606.09375."""

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, GraphModel, Rate
from nodebench.models.ops import Features, Linear, PreparedGraph
from nodebench.models.registry import register


class ChebLayer(nn.Module):
    """Σₖ Tₖ(L̃) H Wₖ + b, where L̃ = −D^-1/2 A D^-1/2 is the Laplacian rescaled for λ_max = 2."""

    def __init__(self, in_channels: int, out_channels: int, terms: int) -> None:
        super().__init__()
        self.linears = nn.ModuleList(
            Linear(in_channels, out_channels, bias=False, init="glorot") for _ in range(terms)
        )
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, hop: ops.Hop, h: Features) -> Tensor:
        # Clenshaw's recurrence propagates the narrow H Wₖ and never the wide H.
        constant = self.linears[0](hop.own(h))
        higher = [linear(h) for linear in list(self.linears)[:0:-1]]
        if not higher:
            return constant + self.bias
        b, previous = higher[0], 0
        for term in higher[1:]:
            b, previous = term - 2 * (hop.loopless_adjacency @ b) - previous, b
        return constant - hop.loopless_adjacency @ b - previous + self.bias


@register("chebnet")
class ChebNet(GraphModel):
    """Two Chebyshev filters. `terms` is PyG's K: the polynomials T₀ to T_{K−1}."""

    def __init__(
        self, in_channels: int, out_channels: int, hidden: Count = 32, terms: Count = 2, dropout: Rate = 0.5
    ) -> None:
        super().__init__()
        self.first = ChebLayer(in_channels, hidden, terms)
        self.second = ChebLayer(hidden, out_channels, terms)
        self.dropout = dropout

    def embed(self, graph: PreparedGraph) -> Tensor:
        return self.first(ops.whole(graph), graph.x).relu_()

    def forward(self, graph: PreparedGraph, nodes: Tensor | None = None) -> Tensor:
        outer, inner = ops.receptive_field(graph, nodes, 2)
        h = self.first(outer, outer.x)
        return self.second(inner, outer.relu_dropout_(h, self.dropout, self.training))

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        looks_one_hop = len(self.first.linears) <= 2
        return self(graph, nodes) if looks_one_hop else super().predict(graph, nodes)
