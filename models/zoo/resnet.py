"""The residual baselines' backbone: Platonov et al. 2023, arXiv 2302.11640."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import gelu

from nodebench.models import ops
from nodebench.models.base import Count, Layered, Rate
from nodebench.models.batching import KINDS
from nodebench.models.ops import Features, Linear, PreparedGraph
from nodebench.models.registry import register


class Aggregation(nn.Module):
    """What a block gathers from the graph. This one gathers nothing."""

    widening = 1

    def send(self, h: Tensor) -> tuple[Tensor, ...]:
        return (h,)

    def forward(self, hop: ops.Hop, *sent: Tensor) -> Tensor:
        return hop.own(*sent)


class Block(nn.Module):
    """h + FFN(aggregate(LayerNorm(h)))."""

    def __init__(self, hidden: int, aggregate: Aggregation, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(hidden)
        self.aggregate, self.dropout = aggregate, dropout
        self.first, self.second = Linear(aggregate.widening * hidden, hidden), Linear(hidden, hidden)

    def send(self, h: Tensor) -> tuple[Tensor, ...]:
        return h, *self.aggregate.send(self.norm(h))

    def forward(self, hop: ops.Hop, h: Tensor, *sent: Tensor) -> Tensor:
        update = self.first(self.aggregate(hop, *sent))
        update = gelu(ops.dropout(update, self.dropout, self.training))
        return hop.own(h) + ops.dropout(self.second(update), self.dropout, self.training)


class Residual(Layered):
    """The backbone: linear, dropout, GELU; residual blocks, each with an `aggregation`; LayerNorm, linear."""

    train_defaults = {
        "optimizer": "adamw",
        "lr": 0.003,
        "weight_decay": 0.0,
        "stop": "patience",
        "window": 100,
        "select": "score",
    }
    search_space = [{"layers": [1, 2, 3, 5], "lr": [0.001, 0.003, 0.01]}]
    cost = 6.0
    aggregation: Callable[[], Aggregation] = Aggregation

    def __init__(
        self, in_channels: int, out_channels: int, hidden: Count = 64, layers: Count = 2, dropout: Rate = 0.2
    ) -> None:
        super().__init__()
        self.input = Linear(in_channels, hidden)
        self.blocks: Any = nn.ModuleList(Block(hidden, self.aggregation(), dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(hidden)
        self.output = Linear(hidden, out_channels)
        self.dropout = dropout
        self.depth = layers if self.uses_edges else 0

    def embed(self, graph: PreparedGraph) -> Tensor:
        hops = ops.receptive_field(graph, None, len(self.blocks))
        h: Any = hops[0].x
        for layer, hop in enumerate(hops):
            h = self.gather(layer, hop, *self.send(layer, h))
        return h

    def send(self, layer: int, h: Features) -> tuple[Tensor, ...]:
        if layer == 0:
            h = gelu(ops.dropout(self.input(h), self.dropout, self.training))
        return self.blocks[layer].send(h)

    def gather(self, layer: int, hop: ops.Hop, *sent: Tensor) -> Tensor:
        h = self.blocks[layer](hop, *sent)
        return h if layer + 1 < len(self.blocks) else self.norm(h)

    def read_out(self, h: Tensor) -> Tensor:
        return self.output(h)

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.read_out(self.embed(graph))


@register("resnet")
class ResNet(Residual):
    """The residual backbone with no aggregation: what the features alone can do."""

    uses_edges = False
    batch_kinds = KINDS
    ignores = ("direction", "weights")
