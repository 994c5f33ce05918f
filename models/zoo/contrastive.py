"""Encoders that are trained by contrast, without labels.

Deep Graph Infomax: Veličković et al. 2019, arXiv 1809.10341.
GRACE: Zhu et al. 2020, arXiv 2006.04131, as in the authors' code. The defaults are theirs for Cora.
"""

import copy
import math
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, logsigmoid, normalize

from nodebench.models import ops
from nodebench.models.base import BEST_OF_ALL_EPOCHS, Classified, Count, Decay, Positive, Rate
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register


class FrozenEncoder(Classified):
    """Logistic regression on `embed`, which `pretrain` learns without labels and then freezes."""

    batch_kinds = ()
    _embedded: tuple[PreparedGraph, Tensor] | None = None

    def freeze(self, encoder: nn.Module) -> None:
        encoder.requires_grad_(False).zero_grad()
        self._embedded = None

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        """Logits of some nodes. The encoder is frozen, so the epochs on one graph share its output."""
        if self._embedded is None or self._embedded[0] is not graph:
            self._embedded = (graph, self.embed(graph).detach())
        return self.classifier(self._embedded[1][nodes])


class Infomax(nn.Module):
    """The encoder H = PReLU(Â X W + b), and a bilinear critic of nodes against the summary σ(mean H)."""

    def __init__(self, in_channels: int, hidden: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, hidden, bias=False, init="glorot")
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.activation = nn.PReLU()
        self.critic = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, hidden, hidden))[0])

    def encode(self, graph: PreparedGraph, xw: Tensor) -> Tensor:
        return self.activation((graph.adjacency @ xw).add_(self.bias))

    def loss(self, graph: PreparedGraph, shuffle: Tensor) -> Tensor:
        """Binary cross-entropy of telling real nodes from those of the graph with its features shuffled."""
        xw = self.linear(graph.x)
        real, fake = self.encode(graph, xw), self.encode(graph, xw.index_select(0, shuffle))
        direction = self.critic @ real.mean(dim=0).sigmoid()
        return -(logsigmoid(real @ direction).mean() + logsigmoid(-(fake @ direction)).mean()) / 2


@register("dgi")
class DGI(FrozenEncoder):
    """A one-layer GCN trained without labels and then frozen, under logistic regression."""

    train_defaults = BEST_OF_ALL_EPOCHS | {"epochs": 300, "lr": 0.01, "weight_decay": 0.0}
    cost = 20.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 512,
        pretrain_epochs: Count = 1000,
        pretrain_lr: Positive = 0.001,
        patience: Count = 20,
    ) -> None:
        super().__init__()
        self.infomax = Infomax(in_channels, hidden)
        self.classifier = Linear(hidden, out_channels, init="glorot")
        self.pretrain_epochs = pretrain_epochs
        self.pretrain_lr = pretrain_lr
        self.patience = patience

    def pretrain(self, graph: PreparedGraph) -> None:
        optimizer = torch.optim.Adam(self.infomax.parameters(), self.pretrain_lr, fused=True)
        best, best_epoch = math.inf, 0
        state = self.infomax.state_dict()
        for epoch in range(self.pretrain_epochs):
            optimizer.zero_grad()
            loss = self.infomax.loss(graph, torch.randperm(graph.num_nodes, device=graph.device))
            if loss.item() < best:
                best, best_epoch = loss.item(), epoch
                state = copy.deepcopy(self.infomax.state_dict())
            elif epoch - best_epoch >= self.patience:
                break
            loss.backward()
            optimizer.step()
        self.infomax.load_state_dict(state)
        self.freeze(self.infomax)

    def embed(self, graph: PreparedGraph) -> Tensor:
        return self.infomax.encode(graph, self.infomax.linear(graph.x))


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
class GRACE(FrozenEncoder):
    """A GCN trained to agree on two views of the graph and then frozen, under logistic regression on its unit rows."""

    train_defaults = BEST_OF_ALL_EPOCHS | {"epochs": 300, "lr": 0.05, "weight_decay": 0.0}
    max_nodes = 20_000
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
        self.new_optimizer = partial(torch.optim.Adam, lr=pretrain_lr, weight_decay=pretrain_decay)

    def pretrain(self, graph: PreparedGraph) -> None:
        optimizer = self.new_optimizer(self.encoder.parameters())
        for _ in range(self.pretrain_epochs):
            optimizer.zero_grad()
            u, v = (self.encoder.view(graph, *drops) for drops in self.drops)
            info_nce(u, v, self.tau).backward()
            optimizer.step()
        self.freeze(self.encoder)

    def embed(self, graph: PreparedGraph) -> Tensor:
        return normalize(self.encoder(graph))
