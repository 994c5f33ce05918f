"""SGFormer: Wu et al. 2023, arXiv 2306.10759, as the authors' code runs it on graphs of medium size."""

import torch
from torch import Tensor

from nodebench.models import ops
from nodebench.models.base import SCORE_PATIENCE, Classified, Count, Decay, Rate, Share
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register

from .gcn import GCN


@register("sgformer")
class SGFormer(Classified):
    """A linear classifier on w GCN(X) + (1 − w) T, where T is one layer of linear attention over all nodes.

    T = (N Z + Q Kᵀ Z) / (N + Q Kᵀ 1), with Q and K each divided by its Frobenius norm.

    Args:
        graph_weight: w.
        residual: whether T is averaged with Z.
        attention_dropout, attention_decay: the attention branch's own dropout and weight decay.
    """

    train_defaults = SCORE_PATIENCE | {"epochs": 500}
    search_space = [
        {"lr": [0.001, 0.01], "layers": [2, 4], "graph_weight": [0.5, 0.8], "residual": [True, False]}
    ]
    cost = 5.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        layers: Count = 2,
        graph_weight: Share = 0.8,
        residual: bool = True,
        dropout: Rate = 0.5,
        attention_dropout: Rate = 0.3,
        attention_decay: Decay = 1e-3,
    ) -> None:
        super().__init__()
        self.gcn = GCN(in_channels, hidden, hidden, layers, dropout)
        self.classifier = Linear(hidden, out_channels)
        self.embedding = Linear(in_channels, hidden)
        self.query, self.key = Linear(hidden, hidden), Linear(hidden, hidden)
        self.graph_weight, self.residual = graph_weight, residual
        self.attention_dropout = attention_dropout
        self.group_options = dict.fromkeys(["embedding", "query", "key"], {"weight_decay": attention_decay})

    def embed(self, graph: PreparedGraph) -> Tensor:
        z = ops.dropout(self.embedding(graph.x).relu(), self.attention_dropout, self.training)
        q, k = (h / h.norm() for h in (self.query(z), self.key(z)))
        t = (len(z) * z + q @ (k.T @ z)) / (len(z) + q @ k.sum(dim=0))[:, None]
        t = ops.dropout((t + z) / 2 if self.residual else t, self.attention_dropout, self.training)
        return torch.lerp(t, self.gcn(graph), self.graph_weight)
