"""Label propagation, and Correct & Smooth: Huang et al. 2021, arXiv 2010.13993, from the training labels alone."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from nodebench.datasets.targets.classes import FLOOR
from nodebench.models.base import SCORE_PATIENCE, Count, GraphModel, Positive, Rate, Share
from nodebench.models.ops import PreparedGraph
from nodebench.models.registry import register

from .mlp import OnPerceptron

LARGEST_AUTOSCALE = 1000  # a larger factor, as where no error has arrived, becomes 1


def spread(
    graph: PreparedGraph, alpha: float, steps: int, start: Tensor, clip: Callable[[Tensor], Tensor]
) -> Tensor:
    """F ← clip(α S F + (1 − α) F₀) from F = F₀, where S is Â without loops."""
    f = start
    for _ in range(steps):
        f = clip(torch.lerp(start, graph.loopless_adjacency @ f, alpha))
    return f


@register("label-propagation")
class LabelPropagation(GraphModel):
    """F ← clip(α S F + (1 − α) Y) from F = Y, where S is Â without loops. The logits are log F. Nothing is learnt.

    For several labels or a number, F is not clipped, and is divided by the same spread of a mask of the known labels.
    """

    train_defaults = {"epochs": 1}
    search_space = [{"alpha": [0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99], "steps": [2, 50]}]
    learns = False
    batch_kinds = ()
    y: Tensor

    def __init__(
        self, in_channels: int, out_channels: int, num_nodes: int, alpha: Share = 0.9, steps: Count = 50
    ) -> None:
        super().__init__()
        self.register_buffer("y", torch.zeros(num_nodes, out_channels))
        self.alpha, self.steps = alpha, steps

    def forward(self, graph: PreparedGraph) -> Tensor:
        def spread_between(y: Tensor, low: float, high: float) -> Tensor:
            return spread(graph, self.alpha, self.steps, y, lambda f: f.clamp(low, high))

        return self.run_target.propagated(self.y, spread_between)

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        self.y = self.run_target.as_rows(nodes, labels, self.y)
        return super().loss(graph, nodes, labels)


@register("correct-and-smooth")
class CorrectAndSmooth(OnPerceptron):
    """An MLP's probabilities Z, corrected by spreading its training errors and then smoothed. The logits are their log.

    The MLP is trained by itself.

    Args:
        scale: the factor of the spread errors, or "auto" to give each node's the size of the mean training error.
    """

    train_defaults = SCORE_PATIENCE | {"epochs": 300, "window": 50}
    search_space = [
        {"correct_alpha": [0.5, 0.8, 0.95], "smooth_alpha": [0.1, 0.5, 0.8], "scale": ["auto", 1.0]}
    ]
    batch_kinds = ()
    cost = 10.0
    targets = ("class",)
    y: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_nodes: int,
        hidden: Count = 64,
        dropout: Rate = 0.5,
        correct_alpha: Share = 0.8,
        smooth_alpha: Share = 0.8,
        steps: Count = 50,
        scale: Literal["auto"] | Positive = "auto",
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, dropout)
        self.register_buffer("y", torch.zeros(num_nodes, out_channels))
        self.correct_alpha = correct_alpha
        self.smooth_alpha = smooth_alpha
        self.steps = steps
        self.scale = scale

    def forward(self, graph: PreparedGraph) -> Tensor:
        known = self.y.any(dim=1, keepdim=True)
        z = self.mlp(graph.x).softmax(dim=1)
        corrected = z + self.correction(graph, torch.where(known, self.y - z, 0), known)
        start = torch.where(known, self.y, corrected)
        return (spread(graph, self.smooth_alpha, self.steps, start, lambda f: f.clamp(0, 1)) + FLOOR).log()

    def correction(self, graph: PreparedGraph, errors: Tensor, known: Tensor) -> Tensor:
        spread_errors = partial(spread, graph, self.correct_alpha, self.steps, errors)
        if self.scale != "auto":
            return self.scale * spread_errors(lambda f: torch.where(known, errors, f))
        e = spread_errors(lambda f: f.clamp(-1, 1))
        factor = errors.abs().sum() / known.sum() / e.abs().sum(dim=1, keepdim=True)
        return torch.where(factor <= LARGEST_AUTOSCALE, factor, 1) * e

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        self.y = torch.zeros_like(self.y).index_put_((nodes, labels), self.y.new_ones(()))
        return self.supervised_loss(self.mlp(graph.x_of(nodes)), labels)
