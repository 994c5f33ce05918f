"""GPR-GNN: Chien, Peng, Li and Milenkovic 2021, arXiv 2006.07988."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import OPTIMISER_GRID, Count, Hops, Rate, Settings
from nodebench.models.ops import PreparedGraph
from nodebench.models.registry import register

from .appnp import ppr_weights
from .mlp import OnPerceptron

Init = Literal["ppr", "nppr", "random", "step"]
GRID = OPTIMISER_GRID | {"propagation_dropout": [0.5, 0.7]}


@register("gprgnn")
class GPRGNN(OnPerceptron):
    """Z = Σₖ γₖ Âᵏ MLP(X) for k = 0..K, with γ learnt and free of weight decay.

    Args:
        init: how γ starts. `ppr`: α(1−α)ᵏ. `nppr`: αᵏ. `random`: uniform. `step`: all weight on one step.
        step: that step; K unless given.
        gamma: K + 1 starting values, in place of `init`.
        propagation_dropout: dropout between the MLP and the propagation.
    """

    search_space = [
        GRID | {"init": ["ppr"], "alpha": [0.1, 0.2, 0.5, 0.9, 1.0, 0.0]},
        GRID | {"init": ["random"]},
    ]
    group_options = {"gamma": {"weight_decay": 0.0}}
    cost = 1.5

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        hops: Hops = 10,
        init: Init = "ppr",
        alpha: Annotated[float, Field(ge=-1, le=1)] = 0.1,
        step: Hops | None = None,
        gamma: list[float] | None = None,
        dropout: Rate = 0.5,
        propagation_dropout: Rate = 0.5,
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, dropout)
        start = initial_gamma(init, hops, alpha, step) if gamma is None else gamma
        self.gamma = nn.Parameter(torch.as_tensor(start, dtype=torch.float32))
        self.propagation_dropout = propagation_dropout

    @staticmethod
    def check_settings(settings: Settings) -> None:
        hops, gamma = settings["hops"], settings["gamma"]
        if gamma is not None and len(gamma) != hops + 1:
            raise ValueError(f"gamma needs hops + 1 = {hops + 1} values, not {len(gamma)}")
        if (settings["step"] or 0) > hops:
            raise ValueError(f"step must be at most hops = {hops}")
        if settings["init"] == "ppr" and settings["alpha"] < 0:
            raise ValueError("alpha must be between 0 and 1 when init is ppr")

    @staticmethod
    def unused_settings(settings: Settings) -> dict[str, str]:
        if settings["gamma"] is not None:
            return dict.fromkeys(["init", "alpha", "step"], "when gamma is given")
        unused = {} if settings["init"] == "step" else {"step": "unless init is step"}
        if settings["init"] not in ("ppr", "nppr"):
            unused["alpha"] = "unless init is ppr or nppr"
        return unused

    def forward(self, graph: PreparedGraph) -> Tensor:
        h = ops.dropout(self.mlp(graph.x), self.propagation_dropout, self.training)
        return ops.polynomial(graph.adjacency, self.gamma, h)

    def diagnostics(self) -> dict[str, Tensor]:
        return {"gamma": self.gamma}


def initial_gamma(init: Init, hops: int, alpha: float, step: int | None) -> Tensor:
    if init == "ppr":
        return ppr_weights(alpha, hops)
    if init == "step":
        return torch.eye(hops + 1)[hops if step is None else step].clone()
    gamma = alpha ** torch.arange(hops + 1.0) if init == "nppr" else torch.empty(hops + 1).uniform_(-1, 1)
    return gamma / gamma.abs().sum()
