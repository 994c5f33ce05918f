"""JacobiConv: Wang and Zhang 2022, arXiv 2205.11172, as in the authors' code."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, Decay, GraphModel, Positive, Rate
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register

Exponent = Annotated[float, Field(ge=-1)]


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
        self.eta_options = {"lr": eta_lr, "weight_decay": eta_decay}
        self.filter_options = {"lr": filter_lr, "weight_decay": filter_decay}

    @staticmethod
    def check_settings(settings: dict[str, Any]) -> None:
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

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": list(self.linear.parameters())},
            {"params": [self.eta], **self.eta_options},
            {"params": [self.filters], **self.filter_options},
        ]
