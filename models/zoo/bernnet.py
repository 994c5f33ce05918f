"""BernNet: He et al. 2021, arXiv 2106.10994."""

import math
from typing import Annotated, Any

import torch
from numpy.polynomial import Polynomial
from pydantic import Field
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import OPTIMISER_GRID, Count, GraphModel, Positive, Rate
from nodebench.models.ops import PreparedGraph
from nodebench.models.registry import register

from .mlp import Perceptron


@register("bernnet")
class BernNet(GraphModel):
    """Z = Σₖ ReLU(θₖ) C(K, k) / 2ᴷ · (2I − L)ᴷ⁻ᵏ Lᵏ MLP(X): a non-negative filter in the Bernstein basis.

    It is expanded in powers of I − L, which takes K products where the sum as written takes K².
    """

    search_space = [OPTIMISER_GRID | {"propagation_dropout": [0.0, 0.5, 0.7]}]
    cost = 1.5
    basis: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        hops: Annotated[int, Field(ge=0, le=16)] = 10,
        dropout: Rate = 0.5,
        propagation_dropout: Rate = 0.5,
        theta_lr: Positive = 0.01,
    ) -> None:
        super().__init__()
        self.mlp = Perceptron(in_channels, hidden, out_channels, dropout)
        self.theta = nn.Parameter(torch.ones(hops + 1))
        low, high = Polynomial([0.5, 0.5]), Polynomial([0.5, -0.5])  # (2I − L) / 2 and L / 2
        basis = [(math.comb(hops, k) * low ** (hops - k) * high**k).coef.tolist() for k in range(hops + 1)]
        self.register_buffer("basis", torch.tensor(basis))
        self.propagation_dropout, self.theta_lr = propagation_dropout, theta_lr

    def forward(self, graph: PreparedGraph) -> Tensor:
        h = ops.dropout(self.mlp(graph.x), self.propagation_dropout, self.training)
        return ops.polynomial(graph.loopless_adjacency, self.theta.relu() @ self.basis, h)

    def parameter_groups(self) -> list[dict[str, Any]]:
        theta = {"params": [self.theta], "weight_decay": 0.0, "lr": self.theta_lr}
        return [{"params": list(self.mlp.parameters())}, theta]
