"""APPNP: Gasteiger et al. 2019, arXiv 1810.05997."""

import torch
from torch import Tensor

from nodebench.models.base import OPTIMISER_GRID, Count, Hops, Rate, Settings, Share
from nodebench.models.ops import PreparedGraph, polynomial
from nodebench.models.registry import register

from .mlp import OnPerceptron


def ppr_weights(alpha: float, hops: int) -> Tensor:
    """α(1−α)ᵏ, with (1−α)ᴷ last so that they sum to 1."""
    return torch.tensor([alpha * (1 - alpha) ** k for k in range(hops)] + [(1.0 - alpha) ** hops])


@register("appnp")
class APPNP(OnPerceptron):
    """An MLP's predictions, smoothed by K steps of personalised PageRank: Z ← (1−α) Â Z + α H."""

    search_space = [OPTIMISER_GRID | {"alpha": [0.1, 0.2, 0.5, 0.9]}]
    cost = 1.5
    gamma: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        hops: Hops = 10,
        alpha: Share = 0.1,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, dropout)
        self.register_buffer("gamma", ppr_weights(alpha, hops))

    @staticmethod
    def unused_settings(settings: Settings) -> dict[str, str]:
        return {} if settings["hops"] else {"alpha": "with no hops"}

    def forward(self, graph: PreparedGraph) -> Tensor:
        return polynomial(graph.adjacency, self.gamma, self.mlp(graph.x))
