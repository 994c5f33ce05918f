"""Learnt polynomial filters, each in a basis of its own.

BernNet: He et al. 2021, arXiv 2106.10994.
ChebNetII: He, Wei and Wen 2022, arXiv 2202.03580, as in the authors' code, which halves c₀.
JacobiConv: Wang and Zhang 2022, arXiv 2205.11172, as in the authors' code.
"""

import math
from typing import Annotated

import torch
from numpy.polynomial import Polynomial
from pydantic import Field
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import OPTIMISER_GRID, Count, Decay, GraphModel, Positive, Rate, Settings
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register

from .mlp import OnPerceptron

Exponent = Annotated[float, Field(ge=-1)]


@register("bernnet")
class BernNet(OnPerceptron):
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
        super().__init__(in_channels, out_channels, hidden, dropout)
        self.theta = nn.Parameter(torch.ones(hops + 1))
        low, high = Polynomial([0.5, 0.5]), Polynomial([0.5, -0.5])  # (2I − L) / 2 and L / 2
        basis = [(math.comb(hops, k) * low ** (hops - k) * high**k).coef.tolist() for k in range(hops + 1)]
        self.register_buffer("basis", torch.tensor(basis))
        self.propagation_dropout = propagation_dropout
        self.group_options = {"theta": {"lr": theta_lr, "weight_decay": 0.0}}

    def forward(self, graph: PreparedGraph) -> Tensor:
        h = ops.dropout(self.mlp(graph.x), self.propagation_dropout, self.training)
        return ops.polynomial(graph.loopless_adjacency, self.theta.relu() @ self.basis, h)


@register("chebnetii")
class ChebNetII(OnPerceptron):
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
        super().__init__(in_channels, out_channels, hidden, dropout)
        self.gamma = nn.Parameter(torch.ones(hops + 1))
        k = torch.arange(hops + 1, dtype=torch.float64)
        angles = (hops - k + 0.5) * math.pi / (hops + 1)  # Tₖ(cos θ) = cos kθ
        scale = torch.where(k == 0, 1, 2) / (hops + 1)
        self.register_buffer("interpolation", (scale[:, None] * torch.outer(k, angles).cos()).float())
        self.propagation_dropout = propagation_dropout
        self.group_options = {"gamma": {"lr": gamma_lr, "weight_decay": gamma_decay}}

    def forward(self, graph: PreparedGraph) -> Tensor:
        s = graph.loopless_adjacency
        z = ops.dropout(self.mlp(graph.x), self.propagation_dropout, self.training)
        t = [z, -(s @ z)]
        while len(t) < len(self.gamma):
            t.append(-2 * (s @ t[-1]) - t[-2])
        return torch.tensordot(self.interpolation @ self.gamma.relu(), torch.stack(t), dims=1)


@register("jacobiconv")
class JacobiConv(GraphModel):
    """A linear map, then for each class its own filter Σₖ wₖ Pₖ. Step k of the recurrence is scaled by c tanh(ηₖ).

    The code subtracts the term that Jacobi's recurrence adds, and its settings were tuned so. The Pₖ are
    Jacobi polynomials only if a² = b².

    Args:
        eta_lr, eta_decay, filter_lr, filter_decay: the rates and the weight decays of η and of w.
    """

    train_defaults = {"lr": 0.05, "stop": "patience", "select": "score"}
    search_space = [
        {"a": [-0.5, 0.0, 1.0], "c": [0.5, 2.0], "weight_decay": [0.0, 1e-3], "dropout": [0.5, 0.8]}
    ]
    cost = 2.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hops: Count = 10,
        a: Exponent = 0.0,
        b: Exponent = 0.0,
        c: Positive = 1.0,
        dropout: Rate = 0.5,
        propagation_dropout: Rate = 0.5,
        eta_lr: Positive = 0.01,
        eta_decay: Decay = 0.0,
        filter_lr: Positive = 0.01,
        filter_decay: Decay = 0.0,
    ) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)
        self.eta = nn.Parameter(torch.full((hops,), min(1 / c, 1.0)))
        self.filters = nn.Parameter(torch.ones(hops + 1, 1, out_channels))
        self.a = a
        self.b = b
        self.c = c
        self.dropout = dropout
        self.propagation_dropout = propagation_dropout
        self.group_options = {
            "eta": {"lr": eta_lr, "weight_decay": eta_decay},
            "filters": {"lr": filter_lr, "weight_decay": filter_decay},
        }

    @staticmethod
    def check_settings(settings: Settings) -> None:
        if settings["a"] == settings["b"] == -1:
            raise ValueError("a and b cannot both be -1")

    def forward(self, graph: PreparedGraph) -> Tensor:
        s = graph.loopless_adjacency
        a, b = self.a, self.b
        g = (self.c * self.eta.tanh()).unbind()
        z = self.linear(ops.dropout(graph.x, self.dropout, self.training))
        z = ops.dropout(z, self.propagation_dropout, self.training)
        p = [z, g[0] * ((a - b) / 2 * z + (a + b + 2) / 2 * (s @ z))]
        for k in range(2, len(g) + 1):
            m = 2 * k + a + b
            q = 2 * k * (k + a + b) * (m - 2)
            step = m * (m - 1) * (m - 2) / q * (s @ p[-1]) - (m - 1) * (a * a - b * b) / q * p[-1]
            p.append(g[k - 1] * (step - g[k - 2] * (2 * m * (k + a - 1) * (k + b - 1) / q) * p[-2]))
        return (self.filters * torch.stack(p)).sum(dim=0)
