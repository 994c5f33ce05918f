"""SIGN: Frasca et al. 2020, arXiv 2004.11198, with powers of Â as its operators."""

from typing import Literal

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

    Args:
        operator: `mean` puts the mean over the neighbours in place of Â.
        hop_layers: how many layers each Θ has.
        activation: `prelu` has a learnt slope in each place.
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
        *,
        operator: Literal["gcn", "mean"] = "gcn",
        hop_layers: Count = 1,
        activation: Literal["relu", "prelu"] = "relu",
    ) -> None:
        super().__init__()
        self.thetas = nn.ModuleList(Linear(in_channels, hidden) for _ in range(hops + 1))
        widths = [(hops + 1) * hidden, *[hidden] * (layers - 1), out_channels]
        self.classifier = nn.ModuleList(map(Linear, widths[:-1], widths[1:]))
        new_activation = nn.PReLU if activation == "prelu" else nn.ReLU
        self.activations = nn.ModuleList(new_activation() for _ in range(layers))
        further = [nn.Sequential() for _ in self.thetas]  # the later layers of each Θ
        for network in further:
            for _ in range(hop_layers - 1):
                network.extend(nn.Sequential(new_activation(), nn.Dropout(dropout), Linear(hidden, hidden)))
        self.further = nn.ModuleList(further)
        self.powers = (tuple(range(hops + 1)), "adjacency" if operator == "gcn" else "neighbour_mean")
        self.dropout = dropout
        self.input_dropout = input_dropout

    def embed(self, graph: PreparedGraph, nodes: Tensor | None = None) -> Tensor:
        hops = graph.powers(*self.powers)
        if nodes is not None:
            hops = graph.cached_for(nodes, ("sign", self.powers), lambda: [x[nodes] for x in hops])
        inputs = (ops.dropout(x, self.input_dropout, self.training) for x in hops)
        parts = zip(self.thetas, self.further, inputs, strict=True)
        first, *later = self.activations
        h = first(torch.cat([further(theta(x)) for theta, further, x in parts], dim=1))
        for layer, activation in zip(self.classifier, later, strict=False):
            h = activation(layer(ops.dropout(h, self.dropout, self.training)))
        return h

    def forward(self, graph: PreparedGraph, nodes: Tensor | None = None) -> Tensor:
        return self.classifier[-1](ops.dropout(self.embed(graph, nodes), self.dropout, self.training))

    predict = forward
