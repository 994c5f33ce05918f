"""Correct & Smooth: Huang et al. 2021, arXiv 2010.13993, on an MLP and from the training labels alone."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from nodebench.datasets.targets.classes import FLOOR
from nodebench.models.base import Count, GraphModel, Positive, Rate, Share
from nodebench.models.ops import PreparedGraph
from nodebench.models.registry import register

from .mlp import Perceptron

LARGEST_AUTOSCALE = 1000  # a larger factor, as where no error has arrived, becomes 1


@register("correct-and-smooth")
class CorrectAndSmooth(GraphModel):
    """An MLP's probabilities Z, corrected by spreading its training errors and then smoothed. The logits are their log.

    The MLP is trained by itself. Spreading repeats F ← α S F + (1 − α) F₀, where S is Â without loops.

    Args:
        scale: the factor of the spread errors, or "auto" to give each node's the size of the mean training error.
    """

    train_defaults = {"epochs": 300, "stop": "patience", "window": 50, "select": "score"}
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
        super().__init__()
        self.mlp = Perceptron(in_channels, hidden, out_channels, dropout)
        self.register_buffer("y", torch.zeros(num_nodes, out_channels))
        self.correct_alpha = correct_alpha
        self.smooth_alpha = smooth_alpha
        self.steps = steps
        self.scale = scale

    def forward(self, graph: PreparedGraph) -> Tensor:
        known = self.y.any(dim=1, keepdim=True)
        z = self.mlp(graph.x).softmax(dim=1)
        corrected = z + self.correction(graph, torch.where(known, self.y - z, 0), known)
        smoothed = self.spread(
            graph, torch.where(known, self.y, corrected), self.smooth_alpha, lambda f: f.clamp(0, 1)
        )
        return (smoothed + FLOOR).log()

    def correction(self, graph: PreparedGraph, errors: Tensor, known: Tensor) -> Tensor:
        if self.scale != "auto":
            return self.scale * self.spread(
                graph, errors, self.correct_alpha, lambda f: torch.where(known, errors, f)
            )
        spread = self.spread(graph, errors, self.correct_alpha, lambda f: f.clamp(-1, 1))
        factor = errors.abs().sum() / known.sum() / spread.abs().sum(dim=1, keepdim=True)
        return torch.where(factor <= LARGEST_AUTOSCALE, factor, 1) * spread

    def spread(
        self, graph: PreparedGraph, start: Tensor, alpha: float, after: Callable[[Tensor], Tensor]
    ) -> Tensor:
        f = start
        for _ in range(self.steps):
            f = after(torch.lerp(start, graph.loopless_adjacency @ f, alpha))
        return f

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        self.y = torch.zeros_like(self.y).index_put_((nodes, labels), self.y.new_ones(()))
        return self.supervised_loss(self.mlp(graph.x_of(nodes)), labels)
