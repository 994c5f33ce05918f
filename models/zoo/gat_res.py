"""GAT on the residual backbone: Platonov et al. 2023, arXiv 2302.11640."""

from functools import partial
from typing import Any

from torch import Tensor

from nodebench.models import ops
from nodebench.models.base import Count, Rate
from nodebench.models.ops import Linear
from nodebench.models.registry import register

from .resnet import Aggregation, Residual


class Attention(Aggregation):
    """Attention in which each head scores with the whole of Wh, and averages its own slice of it."""

    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.linear = Linear(hidden, hidden)
        self.own, self.other = Linear(hidden, heads, bias=False), Linear(hidden, heads)

    def send(self, h: Tensor) -> tuple[Tensor, ...]:
        h = self.linear(h)
        return h.view(len(h), self.heads, -1), self.own(h), self.other(h)

    def forward(self, hop: ops.Hop, *sent: Tensor) -> Tensor:
        slices, own, other = sent
        return ops.attend(hop, slices, own, other, 0.0, self.training).flatten(1)


@register("gat-res")
class GATRes(Residual):
    """The residual backbone, where each block aggregates by attention."""

    cost = 15.0
    ignores = ("weights",)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        layers: Count = 2,
        heads: Count = 8,
        dropout: Rate = 0.2,
    ) -> None:
        self.aggregation = partial(Attention, hidden, heads)
        super().__init__(in_channels, out_channels, hidden, layers, dropout)

    @staticmethod
    def check_settings(settings: dict[str, Any]) -> None:
        if settings["hidden"] % settings["heads"]:
            raise ValueError("hidden must be a multiple of heads")
