"""ChebNetII: He, Wei and Wen 2022, arXiv 2202.03580, as in the authors' code, which halves c₀."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import OPTIMISER_GRID, Count, Decay, GraphModel, Positive, Rate
from nodebench.models.ops import PreparedGraph
from nodebench.models.registry import register

from .mlp import Perceptron


@register("chebnetii")
class ChebNetII(GraphModel):
    """Σₖ cₖ Tₖ(L − I) MLP(X): the polynomial with the value ReLU(γⱼ) at Chebyshev node j, lowest frequency first.

    Args:
        gamma_lr, gamma_decay: the rate and the weight decay of γ.
    """

    search_space = [OPTIMISER_GRID | {"propagation_dropout": [0.0, 0.5, 0.7]}]
    cost = 2.0
    interpolation: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        hops: Count = 10,
        dropout: Rate = 0.5,
        propagation_dropout: Rate = 0.5,
        gamma_lr: Positive = 0.01,
        gamma_decay: Decay = 0.0,
    ) -> None:
        super().__init__()
        self.mlp = Perceptron(in_channels, hidden, out_channels, dropout)
        self.gamma = nn.Parameter(torch.ones(hops + 1))
        k = torch.arange(hops + 1, dtype=torch.float64)
        angles = (hops - k + 0.5) * math.pi / (hops + 1)  # Tₖ(cos θ) = cos kθ
        scale = torch.where(k == 0, 1, 2) / (hops + 1)
        self.register_buffer("interpolation", (scale[:, None] * torch.outer(k, angles).cos()).float())
        self.propagation_dropout = propagation_dropout
        self.gamma_lr = gamma_lr
        self.gamma_decay = gamma_decay

    def forward(self, graph: PreparedGraph) -> Tensor:
        s = graph.loopless_adjacency
        z = ops.dropout(self.mlp(graph.x), self.propagation_dropout, self.training)
        t = [z, -(s @ z)]
        while len(t) < len(self.gamma):
            t.append(-2 * (s @ t[-1]) - t[-2])
        return torch.tensordot(self.interpolation @ self.gamma.relu(), torch.stack(t), dims=1)

    def parameter_groups(self) -> list[dict[str, Any]]:
        gamma = {"params": [self.gamma], "lr": self.gamma_lr, "weight_decay": self.gamma_decay}
        return [{"params": list(self.mlp.parameters())}, gamma]
