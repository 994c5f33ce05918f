"""FSGNN: Maurya, Liu and Murata 2021, arXiv 2105.07634, as in the authors' code."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nodebench.models import ops
from nodebench.models.base import Classified, Count, Decay, Hops, Positive, Rate
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register


@register("fsgnn")
class FSGNN(Classified):
    """A linear classifier on ReLU(‖ⱼ softmax(γ)ⱼ unit(Fⱼ Wⱼ + bⱼ)), where the Fⱼ are X, and SᵏX and ÂᵏX for k = 1..K.

    S is Â without loops. In a directed graph, a node gathers from the nodes that it points to.

    Args:
        gamma_lr, gamma_decay, classifier_decay: the rate and weight decays that are not those of `train`.
    """

    train_defaults = {"epochs": 1500, "weight_decay": 1e-3, "stop": "patience", "window": 100}
    search_space = [{"lr": [0.005, 0.01], "weight_decay": [0.0, 1e-4, 1e-3], "dropout": [0.5, 0.7]}]
    cost = 10.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        hops: Hops = 3,
        dropout: Rate = 0.5,
        gamma_lr: Positive = 0.01,
        gamma_decay: Decay = 0.1,
        classifier_decay: Decay = 1e-4,
    ) -> None:
        super().__init__()
        self.linears = nn.ModuleList(Linear(in_channels, hidden) for _ in range(2 * hops + 1))
        self.gamma = nn.Parameter(torch.ones(2 * hops + 1))
        self.classifier = Linear((2 * hops + 1) * hidden, out_channels)
        self.last_dropout = dropout
        self.group_options = {
            "classifier": {"weight_decay": classifier_decay},
            "gamma": {"lr": gamma_lr, "weight_decay": gamma_decay},
        }

    def embed(self, graph: PreparedGraph) -> Tensor:
        matrices = (graph.reversed.adjacency, graph.reversed.loopless_adjacency)
        parts = []
        for j, (linear, share) in enumerate(zip(self.linears, self.gamma.softmax(dim=0), strict=True)):
            h = ops.linear(graph.x, linear.get_parameter("weight"))  # Sᵏ (X W), since SᵏX would fill in
            for _ in range((j + 1) // 2):
                h = matrices[j % 2] @ h
            parts.append(share * normalize(h + linear.get_parameter("bias")))
        return torch.cat(parts, dim=1).relu_()
