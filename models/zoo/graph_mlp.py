"""Graph-MLP: Hu et al. 2021, arXiv 2106.04051."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import gelu

from nodebench.models import ops
from nodebench.models.base import BEST_OF_ALL_EPOCHS, Classified, Count, Rate, Settings
from nodebench.models.ops import Features, Linear, PreparedGraph, SparseMatrix
from nodebench.models.registry import register


@register("graph-mlp")
class GraphMLP(Classified):
    """An MLP that sees the edges only through a contrastive loss, and predicts without them.

    Z = Dropout(LayerNorm(GELU(X W⁰))) W¹ and Y = Z W². The loss is cross-entropy + α · NContrast(Z).

    Args:
        tau: the temperature, by which cosines are divided.
        order: r; a node's positives are weighted by Âʳ.
        batch_size: B; an epoch is one batch.
        propagate: with α = 0, put Â between the first two layers. That is the GCN which the paper times it against.
    """

    train_defaults = BEST_OF_ALL_EPOCHS | {"epochs": 400, "lr": 0.001, "weight_decay": 5e-3}
    search_space = [
        {
            "lr": [0.001, 0.01, 0.05, 0.1],
            "weight_decay": [5e-4, 5e-3],
            "batch_size": [2000, 3000],
            "tau": [0.5, 1.0, 2.0],
            "order": [2, 3, 4],
            "alpha": [0.0, 1.0, 10.0, 100.0],
        }
    ]
    uses_edges = False
    ignores = ("direction",)
    batch_kinds = ()
    cost = 15.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 256,
        dropout: Rate = 0.6,
        alpha: Annotated[float, Field(ge=0)] = 1.0,
        tau: Annotated[float, Field(ge=0.02)] = 1.0,
        order: Annotated[int, Field(ge=1, le=16)] = 2,
        batch_size: Annotated[int, Field(ge=2, le=30_000)] = 2000,
        propagate: bool = False,
    ) -> None:
        super().__init__()
        self.first = Linear(in_channels, hidden, init="glorot")
        self.norm = nn.LayerNorm(hidden, eps=1e-6)
        self.second = Linear(hidden, hidden, init="glorot")
        self.classifier = Linear(hidden, out_channels)
        self.dropout, self.propagate = dropout, propagate
        self.alpha = alpha
        self.tau = tau
        self.order = order
        self.batch_size = batch_size

    @staticmethod
    def check_settings(settings: Settings) -> None:
        if settings["propagate"] and settings["alpha"]:
            raise ValueError("propagate needs alpha: 0, since a batch of nodes cannot propagate by itself")

    @staticmethod
    def unused_settings(settings: Settings) -> dict[str, str]:
        return {} if settings["alpha"] else dict.fromkeys(["tau", "order"], "unless alpha is above 0")

    def encode(self, x: Features, adjacency: SparseMatrix | None = None) -> Tensor:
        h = ops.dropout(self.norm(gelu(self.first(x))), self.dropout, self.training)
        return self.second(h if adjacency is None else adjacency @ h)

    def embed(self, graph: PreparedGraph) -> Tensor:
        return self.encode(graph.x, graph.undirected.adjacency if self.propagate else None)

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        if self.propagate:
            return super().predict(graph, nodes)
        return self.classifier(self.encode(graph.x_of(nodes)))

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        if len(nodes) >= self.batch_size:  # too many to take all: they fill half of each batch
            chosen = torch.randperm(len(nodes), device=nodes.device)[: self.batch_size // 2]
            nodes, labels = nodes[chosen], labels[chosen]
        if self.alpha == 0:
            return super().loss(graph, nodes, labels)
        batch = draw_batch(nodes, graph.num_nodes, self.batch_size)
        z = self.encode(graph.x[batch])
        supervised = self.supervised_loss(self.classifier(z[: len(nodes)]), labels)
        return supervised + self.alpha * ops.ncontrast(graph, batch, z, self.order, self.tau)


def draw_batch(first: Tensor, num_nodes: int, size: int) -> Tensor:
    """`first`, then other nodes drawn without replacement, up to `size` in all."""
    priority = torch.rand(num_nodes, device=first.device).index_fill_(0, first, -1)
    return torch.cat([first, priority.topk(min(size, num_nodes) - len(first), sorted=False).indices])
