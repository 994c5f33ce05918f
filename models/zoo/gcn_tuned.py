"""The tuned classic GNNs: Luo, Shi and Wu 2024, arXiv 2406.08993, as in the authors' code."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, Layered, Rate
from nodebench.models.ops import Features, Linear, PreparedGraph
from nodebench.models.registry import register

from .gcn import GCNLayer

NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}


class TunedGNN(Layered):
    """H ← dropout(ReLU(norm(conv(H) + H W))) in each layer, then a linear map. The residual H W is optional."""

    train_defaults = {"epochs": 500, "stop": "never", "select": "score"}
    search_space = [
        {
            "lr": [0.005, 0.01],
            "dropout": [0.2, 0.5, 0.7],
            "layers": [2, 4, 6, 10],
            "residual": [True],
            "norm": ["batch"],
        },
        {"lr": [0.005], "dropout": [0.2, 0.5, 0.7], "layers": [2, 4], "residual": [False], "norm": ["none"]},
    ]
    convolution: Callable[..., nn.Module]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        layers: Count = 3,
        norm: Literal["none", "layer", "batch"] = "batch",
        residual: bool = True,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        sizes = list(pairwise([in_channels, *[hidden] * layers]))
        self.convolutions: Any = nn.ModuleList(self.convolution(*pair) for pair in sizes)
        self.residuals = nn.ModuleList(Linear(*pair) for pair in sizes if residual)
        self.norms = nn.ModuleList(NORMS[norm](hidden) for _ in sizes)
        self.classifier = Linear(hidden, out_channels)
        self.dropout = dropout
        self.depth = layers

    def forward(self, graph: PreparedGraph) -> Tensor:
        hops = ops.receptive_field(graph, None, len(self.convolutions))
        h = hops[0].x
        for layer, (hop, convolution) in enumerate(zip(hops, self.convolutions, strict=True)):
            z = convolution(hop, h).flatten(1)
            z = z + self.residuals[layer](hop.own(h)) if self.residuals else z
            h = ops.dropout(self.norms[layer](z).relu(), self.dropout, self.training)
        return self.classifier(h)

    def send(self, layer: int, h: Features) -> tuple[Any, ...]:
        sent = self.convolutions[layer].send(h)
        return (*sent, self.residuals[layer](h)) if self.residuals else sent

    def gather(self, layer: int, hop: ops.Hop, *sent: Tensor) -> Tensor:
        convolution = self.convolutions[layer]
        if self.residuals:
            z = convolution.gather(hop, *sent[:-1]).flatten(1) + hop.own(sent[-1])
        else:
            z = convolution.gather(hop, *sent).flatten(1)
        h = self.norms[layer](z).relu()
        return h if layer + 1 < len(self.norms) else self.classifier(h)


@register("gcn-tuned")
class GCNTuned(TunedGNN):
    """GCN layers with normalisation and learnt residuals."""

    convolution = GCNLayer
    cost = 6.0
