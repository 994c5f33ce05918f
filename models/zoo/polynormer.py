"""Polynormer-r: Deng, Yue and Zhang 2024, arXiv 2403.01232, as in the authors' code."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import BEST_OF_ALL_EPOCHS, Classified, Count, Rate
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register

from .gat import GATLayer


class PolynomialLayer(nn.Module):
    """What both kinds of layer have: a gate, a linear map, a norm, and b, of which β = sigmoid(b)."""

    def __init__(self, width: int, layers: int, mixer: nn.Module) -> None:
        super().__init__()
        self.mixer = mixer
        self.gate, self.linear = Linear(width, width), Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.b = nn.Parameter(torch.randn(width) * math.sqrt(2 / (layers + width)))


class LocalLayer(PolynomialLayer):
    """(1 − β) LN(ReLU(gate(H)) U) + β U, with U = ReLU(GAT(H) + lin(H))."""

    def forward(self, graph: PreparedGraph, h: Tensor, dropout: float) -> Tensor:
        u = self.mixer(ops.whole(graph), h).flatten(1) + self.linear(h)
        u = ops.dropout(u.relu(), dropout, self.training)
        return torch.lerp(self.norm(self.gate(h).relu() * u), u, self.b.sigmoid())


class GlobalLayer(PolynomialLayer):
    """LN(T) (gate(H) + β), with T = K Kᵀ V / K Kᵀ 1 in each head, K = sigmoid(mixer(H)) and V = lin(H)."""

    def forward(self, h: Tensor, heads: int) -> Tensor:
        k, v = (z.view(len(h), heads, -1).transpose(0, 1) for z in (self.mixer(h).sigmoid(), self.linear(h)))
        t = k @ (k.mT @ v) / (k @ k.sum(dim=1)[:, :, None])
        return self.norm(t.transpose(0, 1).flatten(1)) * (self.gate(h) + self.b.sigmoid())


@register("polynormer")
class Polynormer(Classified):
    """The sum of local attention layers and, after `local_epochs`, global ones on top with a classifier of their own.

    The second stage starts from the first one's best weights.

    Args:
        hidden: the width of a head.
    """

    train_defaults = BEST_OF_ALL_EPOCHS | {"lr": 0.001, "weight_decay": 0.0, "rewind": "local_epochs"}
    search_space = [{"lr": [0.001, 0.005], "layers": [3, 5, 10], "dropout": [0.3, 0.7]}]
    ignores = ("weights",)
    cost = 40.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 8,
        heads: Count = 8,
        layers: Count = 5,
        global_layers: Count = 2,
        local_epochs: Annotated[int, Field(ge=0)] = 100,
        input_dropout: Rate = 0.2,
        dropout: Rate = 0.3,
    ) -> None:
        super().__init__()
        width = hidden * heads
        self.embedding = Linear(in_channels, width)
        self.norm = nn.LayerNorm(width)
        self.out = Linear(width, width)
        self.local = nn.ModuleList(
            LocalLayer(width, layers, GATLayer(width, hidden, heads, 0.0)) for _ in range(layers)
        )
        self.globals = nn.ModuleList(
            GlobalLayer(width, global_layers, Linear(width, width)) for _ in range(global_layers)
        )
        self.local_classifier = Linear(width, out_channels)
        self.global_classifier = Linear(width, out_channels)
        self.heads = heads
        self.input_dropout = input_dropout
        self.dropout = dropout
        self.local_epochs = local_epochs

    def embed(self, graph: PreparedGraph) -> Tensor:
        h = self.embedding(ops.dropout(graph.x, self.input_dropout, self.training))
        h = ops.dropout(h, self.dropout, self.training)
        y = torch.zeros_like(h)
        for layer in self.local:
            h = layer(graph, h, self.dropout)
            y = y + h
        if self.current_epoch <= self.local_epochs:
            return y
        h = self.norm(y)
        for layer in self.globals:
            h = ops.dropout(self.out(layer(h, self.heads)).relu(), self.dropout, self.training)
        return h

    @property
    def classifier(self) -> nn.Module:  # type: ignore[override]
        return self.local_classifier if self.current_epoch <= self.local_epochs else self.global_classifier

    def get_extra_state(self) -> Tensor:
        """The epoch, so that the best epoch's weights come back with their stage."""
        return torch.tensor(self.current_epoch)

    def set_extra_state(self, state: Tensor) -> None:
        self.current_epoch = int(state)
