"""GRACE: Zhu et al. 2020, arXiv 2006.04131, as in the authors' code. The defaults are theirs for Cora."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, normalize

from nodebench.models import ops
from nodebench.models.base import Count, Decay, GraphModel, Positive, Rate
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register


class Encoder(nn.Module):
    """Two layers H ← σ(Â H W + b), and the projection that only the contrastive loss sees."""

    def __init__(self, in_channels: int, hidden: int, activation: str) -> None:
        super().__init__()
        self.first = Linear(in_channels, 2 * hidden, init="glorot")
        self.second = Linear(2 * hidden, hidden, init="glorot")
        self.activation = nn.PReLU() if activation == "prelu" else nn.ReLU()
        self.projection = nn.ModuleList(Linear(hidden, hidden) for _ in range(2))

    def forward(self, graph: PreparedGraph, kept_features: Tensor | float = 1.0) -> Tensor:
        """Masking columns of X is masking rows of W, which leaves sparse features sparse."""
        h = graph.adjacency @ ops.linear(graph.x, self.first.weight * kept_features)
        h = self.activation(h + self.first.get_parameter("bias"))
        h = graph.adjacency @ ops.linear(h, self.second.weight)
        return self.activation(h + self.second.get_parameter("bias"))

    def view(self, graph: PreparedGraph, edge_drop: float, feature_drop: float) -> Tensor:
        """The projections on a random view. Each direction of an edge is dropped by itself."""
        arcs = graph.edge_set.arcs()
        thinned = graph.with_edges(arcs.select(torch.rand(len(arcs)).numpy() >= edge_drop))
        kept = torch.rand(graph.x.shape[1], 1, device=graph.device) >= feature_drop
        return self.projection[1](elu(self.projection[0](self(thinned, kept))))


def info_nce(u: Tensor, v: Tensor, tau: float) -> Tensor:
    """The mean loss of picking, by cosine, a node's other view from among all other nodes of both views."""
    z = normalize(torch.cat([u, v]))
    logits = ops.linear(z / tau, z.T).fill_diagonal_(-math.inf)
    return nn.functional.cross_entropy(logits, torch.arange(len(z), device=z.device).roll(len(u)))


@register("grace")
class GRACE(GraphModel):
    """A GCN trained to agree on two views of the graph and then frozen, under logistic regression on its unit rows."""

    train_defaults = {"epochs": 300, "lr": 0.05, "weight_decay": 0.0, "stop": "never", "select": "score"}
    max_nodes = 20_000
    batch_kinds = ()
    cost = 100.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 128,
        activation: Literal["relu", "prelu"] = "relu",
        edge_drop_1: Rate = 0.2,
        edge_drop_2: Rate = 0.4,
        feature_drop_1: Rate = 0.3,
        feature_drop_2: Rate = 0.4,
        tau: Positive = 0.4,
        pretrain_epochs: Count = 200,
        pretrain_lr: Positive = 5e-4,
        pretrain_decay: Decay = 1e-5,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(in_channels, hidden, activation)
        self.classifier = Linear(hidden, out_channels, init="glorot")
        self.drops = [(edge_drop_1, feature_drop_1), (edge_drop_2, feature_drop_2)]
        self.tau = tau
        self.pretrain_epochs = pretrain_epochs
        self.pretrain_lr = pretrain_lr
        self.pretrain_decay = pretrain_decay
        self._embedded: tuple[PreparedGraph, Tensor] | None = None

    def pretrain(self, graph: PreparedGraph) -> None:
        optimizer = torch.optim.Adam(
            self.encoder.parameters(), self.pretrain_lr, weight_decay=self.pretrain_decay
        )
        for _ in range(self.pretrain_epochs):
            optimizer.zero_grad()
            u, v = (self.encoder.view(graph, *drops) for drops in self.drops)
            info_nce(u, v, self.tau).backward()
            optimizer.step()
        self.encoder.requires_grad_(False).zero_grad()
        self._embedded = None

    def embed(self, graph: PreparedGraph) -> Tensor:
        return normalize(self.encoder(graph))

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.classifier(self.embed(graph))

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        """Logits of some nodes. The encoder is frozen, so the epochs on one graph share its output."""
        if self._embedded is None or self._embedded[0] is not graph:
            self._embedded = (graph, self.embed(graph).detach())
        return self.classifier(self._embedded[1][nodes])
