"""GCNII: Chen, Wei, Huang, Ding and Li 2020, arXiv 2007.02133, as in the authors' code."""

import math

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, Decay, GraphModel, Positive, Rate, Share
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register


@register("gcnii")
class GCNII(GraphModel):
    """P = (1 − α) Â H + α H₀, then H ← ReLU((1 − βₗ) P + βₗ P Wₗ), with βₗ = ln(λ / l + 1).

    In a directed graph, a node gathers from the nodes that it points to.

    Args:
        lam: λ.
        layer_decay: the weight decay of the Wₗ, if it is not that of `train`.
    """

    train_defaults = {"epochs": 1500, "stop": "patience", "window": 100}
    search_space = [
        {"layers": [8, 16, 32], "alpha": [0.1, 0.2, 0.5], "lam": [0.5, 1.5], "weight_decay": [5e-6, 5e-4]}
    ]
    cost = 15.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        layers: Count = 16,
        alpha: Share = 0.1,
        lam: Positive = 0.5,
        dropout: Rate = 0.5,
        layer_decay: Decay | None = None,
    ) -> None:
        super().__init__()
        self.first, self.last = Linear(in_channels, hidden), Linear(hidden, out_channels)
        self.layers = nn.ModuleList(Linear(hidden, hidden, bias=False) for _ in range(layers))
        self.alpha = alpha
        self.lam = lam
        self.dropout = dropout
        self.group_options = {} if layer_decay is None else {"layers": {"weight_decay": layer_decay}}

    def embed(self, graph: PreparedGraph) -> Tensor:
        h = self.first(ops.dropout(graph.x, self.dropout, self.training)).relu()
        initial = self.alpha * h
        for number, layer in enumerate(self.layers, start=1):
            spread = graph.reversed.adjacency @ ops.dropout(h, self.dropout, self.training)
            p = torch.add(initial, spread, alpha=1 - self.alpha)
            h = torch.lerp(p, layer(p), math.log(self.lam / number + 1)).relu_()
        return h

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.last(ops.dropout(self.embed(graph), self.dropout, self.training))
