"""SIGN: Frasca et al. 2020, arXiv 2004.11198, with powers of Â as its operators."""

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, GraphModel, Hops, Rate
from nodebench.models.batching import KINDS
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register


@register("sign")
class SIGN(GraphModel):
    """Z = ReLU([X Θ₀ ‖ Â X Θ₁ ‖ … ‖ Âᴷ X Θ_K]), under a classifier with `layers` layers.

    The hops ÂᵏX are computed once for a graph, so the logits of some nodes need only those nodes' rows.
    """

    batch_kinds = KINDS
    depth = 0
    cost = 10.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        hops: Hops = 3,
        layers: Count = 1,
        dropout: Rate = 0.5,
        input_dropout: Rate = 0.0,
    ) -> None:
        super().__init__()
        self.thetas = nn.ModuleList(Linear(in_channels, hidden) for _ in range(hops + 1))
        widths = [(hops + 1) * hidden, *[hidden] * (layers - 1), out_channels]
        self.classifier = nn.ModuleList(map(Linear, widths[:-1], widths[1:]))
        self.hops = hops
        self.dropout = dropout
        self.input_dropout = input_dropout

    def embed(self, graph: PreparedGraph) -> Tensor:
        return self.hidden(self.diffused(graph))

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.classify(self.diffused(graph))

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        rows = graph.cached_for(nodes, ("sign", self.hops), lambda: [x[nodes] for x in self.diffused(graph)])
        return self.classify(rows)

    def diffused(self, graph: PreparedGraph) -> list[Tensor]:
        """X, ÂX, ..., ÂᴷX. They are kept with the graph, so a perturbed one has its own."""
        return graph.powers(tuple(range(self.hops + 1)))

    def hidden(self, hops: list[Tensor]) -> Tensor:
        inputs = (ops.dropout(x, self.input_dropout, self.training) for x in hops)
        h = torch.cat([theta(x) for theta, x in zip(self.thetas, inputs, strict=True)], dim=1).relu()
        for layer in list(self.classifier)[:-1]:
            h = layer(ops.dropout(h, self.dropout, self.training)).relu()
        return h

    def classify(self, hops: list[Tensor]) -> Tensor:
        return self.classifier[-1](ops.dropout(self.hidden(hops), self.dropout, self.training))
