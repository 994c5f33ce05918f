"""H2GCN: Zhu et al. 2020, arXiv 2006.11468."""

from typing import Annotated

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from torch import Tensor

from nodebench.datasets.edges import Edges
from nodebench.models.base import SCORE_PATIENCE, Classified, Count, Rate
from nodebench.models.ops import Linear, PreparedGraph, SparseMatrix
from nodebench.models.registry import register


@register("h2gcn")
class H2GCN(Classified):
    """R₀ = ReLU(X W) and Rₖ = [S₁ Rₖ₋₁ ‖ S₂ Rₖ₋₁], all classified side by side. Sᵢ joins nodes exactly i hops apart.

    S₂ can have most pairs of nodes, hence the limit on them.
    """

    train_defaults = SCORE_PATIENCE | {"epochs": 2000, "window": 200, "ties": "last"}
    search_space = [
        {"rounds": [1, 2], "relu": [True, False], "dropout": [0.0, 0.5], "weight_decay": [1e-5, 5e-4]}
    ]
    ignores = ("direction", "weights")
    max_nodes = 25_000
    cost = 20.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        rounds: Annotated[int, Field(ge=1, le=6)] = 2,
        relu: bool = True,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.embedding = Linear(in_channels, hidden, bias=False, init="glorot")
        self.classifier = Linear((2 ** (rounds + 1) - 1) * hidden, out_channels, bias=False, init="glorot")
        self.rounds, self.relu, self.last_dropout = rounds, relu, dropout

    def embed(self, graph: PreparedGraph) -> Tensor:
        rings = graph.cached("h2gcn", lambda: one_and_two_hops(graph.undirected))
        h = self.embedding(graph.x)
        r = [h.relu() if self.relu else h]
        for _ in range(self.rounds):
            r.append(torch.cat([ring @ r[-1] for ring in rings], dim=1))
        return torch.cat(r, dim=1)


def one_and_two_hops(graph: PreparedGraph) -> list[SparseMatrix]:
    one = Edges(graph.edges).matrix(graph.num_nodes).astype(bool)
    two = (one @ one) > (one + sp.eye_array(graph.num_nodes, dtype=bool))
    return [graph.normalized(sp.csr_array(ring, dtype=np.float32)) for ring in (one, two)]
