"""Dir-GNN with GCN's aggregation: Rossi et al. 2023, arXiv 2305.10498."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nodebench.models import ops
from nodebench.models.base import SCORE_PATIENCE, Classified, Count, Rate, Share
from nodebench.models.ops import Linear, PreparedGraph, SparseMatrix
from nodebench.models.registry import register


@register("dir-gnn")
class DirGNN(Classified):
    """H ← unit(ReLU(α lin(B H) + (1 − α) lin′(Bᵀ H))), with B = D_out^-½ A D_in^-½. The layers' maximum is classified.

    Args:
        alpha: the share of what a node gathers from the nodes that it points to. The rest comes the other way.
    """

    train_defaults = SCORE_PATIENCE | {"epochs": 10_000, "weight_decay": 0.0, "window": 400}
    search_space = [{"lr": [0.005, 0.01], "layers": [2, 4], "alpha": [0.0, 0.5, 1.0]}]
    cost = 8.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        layers: Count = 3,
        alpha: Share = 0.5,
        dropout: Rate = 0.0,
    ) -> None:
        super().__init__()
        self.shares = {way: share for way, share in [("out", alpha), ("in", 1 - alpha)] if share}
        self.layers = nn.ModuleList(
            nn.ModuleDict({way: Linear(*sizes) for way in self.shares})
            for sizes in pairwise([in_channels, *[hidden] * layers])
        )
        self.classifier = Linear(hidden, out_channels)
        self.dropout = dropout

    def embed(self, graph: PreparedGraph) -> Tensor:
        b = graph.cached("dir-gnn", lambda: out_in_normalized(graph.a.T, graph.device))
        h = graph.x
        outputs = []
        for layer in self.layers:
            z: Any = 0
            for way, linear in layer.named_children():
                gathered = (b if way == "out" else b.T) @ ops.linear(h, linear.get_parameter("weight"))
                z = z + self.shares[way] * (gathered + linear.get_parameter("bias"))
            h = normalize(ops.dropout(z.relu(), self.dropout, self.training))
            outputs.append(h)
        return torch.stack(outputs).amax(dim=0)


def out_in_normalized(a: sp.sparray, device: torch.device) -> SparseMatrix:
    out, into = (abs(a).sum(axis=axis) for axis in (1, 0))
    b = a * np.where(out > 0, out, 1)[:, None] ** -0.5 * np.where(into > 0, into, 1) ** -0.5
    return SparseMatrix.from_scipy(b, device)
