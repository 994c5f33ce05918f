"""The residual baselines, on one backbone: Platonov et al. 2023, arXiv 2302.11640."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from nodebench.models import ops
from nodebench.models.base import SCORE_PATIENCE, Count, Layered, Rate, Settings
from nodebench.models.batching import KINDS
from nodebench.models.ops import Features, Hop, Linear
from nodebench.models.registry import register


class Aggregation(nn.Module):
    """What a block gathers from the graph. This one gathers nothing."""

    widening = 1

    def forward(self, hop: Hop, h: Tensor) -> Tensor:
        return hop.own(h)


class Smooth(Aggregation):
    """Â h."""

    def forward(self, hop: Hop, h: Tensor) -> Tensor:
        return hop.adjacency @ h


class Concatenate(Aggregation):
    """Each node beside the mean of its neighbours."""

    widening = 2

    def forward(self, hop: Hop, h: Tensor) -> Tensor:
        return torch.cat([hop.own(h), hop.neighbour_mean @ h], dim=1)


class Attention(Aggregation):
    """Attention in which each head scores with the whole of Wh, and averages its own slice of it."""

    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.linear = Linear(hidden, hidden)
        self.own, self.other = Linear(hidden, heads, bias=False), Linear(hidden, heads)

    def forward(self, hop: Hop, h: Tensor) -> Tensor:
        return ops.attend(hop, *hop.at_inputs(self.project, h), 0.0, self.training).flatten(1)

    def project(self, h: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        h = self.linear(h)
        return h.view(len(h), self.heads, -1), self.own(h), self.other(h)


class ProductAttention(Aggregation):
    """A transformer's attention, over each node and its neighbours, and then a linear map and dropout."""

    def __init__(self, hidden: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query, self.key, self.value, self.output = (Linear(hidden, hidden) for _ in range(4))

    def forward(self, hop: Hop, h: Tensor) -> Tensor:
        parts = self.query(hop.own(h)), hop.at_inputs(self.key, h), hop.at_inputs(self.value, h)
        heads = ops.attend_by_products(hop, *(part.unflatten(1, (self.heads, -1)) for part in parts))
        return ops.dropout(self.output(heads.flatten(1)), self.dropout, self.training)


class Block(nn.Module):
    """h + FFN(aggregate(LayerNorm(h)))."""

    def __init__(self, hidden: int, aggregate: Aggregation, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(hidden)
        self.aggregate, self.dropout = aggregate, dropout
        self.first, self.second = Linear(aggregate.widening * hidden, hidden), Linear(hidden, hidden)

    def forward(self, hop: Hop, h: Tensor) -> Tensor:
        update = self.first(self.aggregate(hop, hop.at_inputs(self.norm, h)))
        update = gelu(ops.dropout(update, self.dropout, self.training))
        return hop.own(h) + ops.dropout(self.second(update), self.dropout, self.training)


class Residual(Layered):
    """The backbone: linear, dropout, GELU; residual blocks, each with an `aggregation`; LayerNorm, linear."""

    train_defaults = SCORE_PATIENCE | {"optimizer": "adamw", "lr": 0.003, "weight_decay": 0.0, "window": 100}
    search_space = [{"layers": [1, 2, 3, 5], "lr": [0.001, 0.003, 0.01]}]
    needs_all_rows = True
    cost = 6.0
    aggregation: Callable[[], Aggregation] = Aggregation

    def __init__(
        self, in_channels: int, out_channels: int, hidden: Count = 64, layers: Count = 2, dropout: Rate = 0.2
    ) -> None:
        super().__init__(layers)
        self.input = Linear(in_channels, hidden)
        self.blocks = nn.ModuleList(Block(hidden, self.aggregation(), dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(hidden)
        self.output = Linear(hidden, out_channels)
        self.dropout = dropout

    def layer(self, number: int, hop: Hop, h: Features) -> Tensor:
        z = self.blocks[number](hop, hop.at_inputs(self.stem, h) if number == 0 else h)
        return self.norm(z) if number == len(self.blocks) - 1 else z

    def stem(self, x: Features) -> Tensor:
        return gelu(ops.dropout(self.input(x), self.dropout, self.training))

    def read_out(self, h: Tensor) -> Tensor:
        return self.output(h)


@register("resnet")
class ResNet(Residual):
    """The residual backbone with no aggregation: what the features alone can do."""

    uses_edges = False
    batch_kinds = KINDS
    ignores = ("direction", "weights")


@register("gcn-res")
class GCNRes(Residual):
    """The residual backbone, where each block aggregates with Â."""

    aggregation = Smooth


@register("sage-res")
class SAGERes(Residual):
    """The residual backbone, where each block keeps a node apart from its neighbours' mean."""

    aggregation = Concatenate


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
        self.aggregation = partial(self.attention, hidden, heads, dropout)
        super().__init__(in_channels, out_channels, hidden, layers, dropout)

    def attention(self, hidden: int, heads: int, dropout: float) -> Aggregation:
        return Attention(hidden, heads)

    @staticmethod
    def check_settings(settings: Settings) -> None:
        if settings["hidden"] % settings["heads"]:
            raise ValueError("hidden must be a multiple of heads")


@register("gt-res")
class GTRes(GATRes):
    """The residual backbone, where each block aggregates by a transformer's attention over the neighbours."""

    cost = 20.0

    def attention(self, hidden: int, heads: int, dropout: float) -> Aggregation:
        return ProductAttention(hidden, heads, dropout)
