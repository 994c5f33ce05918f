"""LINKX: Lim et al. 2021, arXiv 2110.14446, as in the authors' code."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import BEST_OF_ALL_EPOCHS, Count, GraphModel, Rate
from nodebench.models.ops import Features, Linear, PreparedGraph, SparseMatrix
from nodebench.models.registry import register


class NormalizedMLP(nn.Module):
    """An MLP whose hidden layers are linear, ReLU, BatchNorm and dropout. With one layer it is a linear map."""

    def __init__(self, in_channels: int, hidden: int, out_channels: int, layers: int, dropout: float) -> None:
        super().__init__()
        widths = [in_channels, *[hidden] * (layers - 1), out_channels]
        self.linears = nn.ModuleList(Linear(*sizes) for sizes in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in range(layers - 1))
        self.dropout = dropout

    def hidden(self, h: Any) -> Any:
        for linear, norm in zip(self.linears, self.norms, strict=False):
            h = ops.dropout(norm(linear(h).relu()), self.dropout, self.training)
        return h

    def forward(self, h: Features) -> Tensor:
        return self.linears[-1](self.hidden(h))


@register("linkx")
class LINKX(GraphModel):
    """MLP(ReLU([U ‖ V] W + U + V)), where U = MLP(A) and V = MLP(X). A is neither normalised nor given loops."""

    train_defaults = BEST_OF_ALL_EPOCHS | {"epochs": 500, "optimizer": "adamw", "weight_decay": 1e-3}
    search_space = [
        {
            "edge_layers": [1, 2],
            "feature_layers": [1, 2],
            "layers": [1, 2, 3, 4],
            "hidden": [64, 128, 256, 512],
            "lr": [0.002, 0.01, 0.05],
            "dropout": [0.0, 0.5],
        }
    ]
    batch_kinds = ()
    cost = 4.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_nodes: int,
        hidden: Count = 64,
        edge_layers: Count = 1,
        feature_layers: Count = 1,
        layers: Count = 2,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.edges = NormalizedMLP(num_nodes, hidden, hidden, edge_layers, dropout=0.0)
        self.features = NormalizedMLP(in_channels, hidden, hidden, feature_layers, dropout=0.0)
        self.mix = Linear(2 * hidden, hidden)
        self.final = NormalizedMLP(hidden, hidden, out_channels, layers, dropout)

    def embed(self, graph: PreparedGraph) -> Tensor:
        # A row has a node's targets.
        a = graph.cached("linkx", lambda: SparseMatrix.from_scipy(graph.a.T, graph.device))
        u, v = self.edges(a), self.features(graph.x)
        return self.final.hidden((self.mix(torch.cat([u, v], dim=1)) + u + v).relu())

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.final.linears[-1](self.embed(graph))
