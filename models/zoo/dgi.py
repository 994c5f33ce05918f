"""Deep Graph Infomax: Veličković et al. 2019, arXiv 1809.10341."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from nodebench.models.base import Count, GraphModel, Positive
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register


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
class DGI(GraphModel):
    """A one-layer GCN trained without labels and then frozen, under logistic regression."""

    train_defaults = {"epochs": 300, "lr": 0.01, "weight_decay": 0.0, "stop": "never", "select": "score"}
    batch_kinds = ()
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
        self._embedded: tuple[PreparedGraph, Tensor] | None = None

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
        self.infomax.requires_grad_(False).zero_grad()
        self._embedded = None

    def embed(self, graph: PreparedGraph) -> Tensor:
        return self.infomax.encode(graph, self.infomax.linear(graph.x))

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.classifier(self.embed(graph))

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        """Logits of some nodes. The encoder is frozen, so the epochs on one graph share its output."""
        if self._embedded is None or self._embedded[0] is not graph:
            self._embedded = (graph, self.embed(graph).detach())
        return self.classifier(self._embedded[1][nodes])
