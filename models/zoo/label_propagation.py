"""Label propagation, as in Huang et al. 2021, arXiv 2010.13993, from the training labels alone."""

from functools import partial

import torch
from torch import Tensor

from nodebench.models.base import Count, GraphModel, Share
from nodebench.models.ops import PreparedGraph
from nodebench.models.registry import register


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
        return self.run_target.propagated(self.y, partial(self.spread, graph))

    def spread(self, graph: PreparedGraph, y: Tensor, low: float, high: float) -> Tensor:
        f = y
        for _ in range(self.steps):
            f = torch.lerp(y, graph.loopless_adjacency @ f, self.alpha).clamp(low, high)
        return f

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        self.y = self.run_target.as_rows(nodes, labels, self.y)
        return super().loss(graph, nodes, labels)
