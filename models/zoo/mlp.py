"""A perceptron that ignores the edges."""

from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, GraphModel, Rate
from nodebench.models.batching import KINDS
from nodebench.models.ops import Features, Linear, PreparedGraph
from nodebench.models.registry import register


class Perceptron(nn.Module):
    """Dropout, linear, ReLU, dropout, linear."""

    def __init__(self, in_channels: int, hidden: int, out_channels: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = Linear(in_channels, hidden), Linear(hidden, out_channels)
        self.dropout = dropout

    def hidden(self, x: Features) -> Tensor:
        return self.first(ops.dropout(x, self.dropout, self.training)).relu_()

    def forward(self, x: Features) -> Tensor:
        return self.second(ops.dropout(self.hidden(x), self.dropout, self.training))


class OnPerceptron(GraphModel):
    """A model that starts with a `Perceptron`. What follows works on its logits, so the embeddings know no edges."""

    def __init__(self, in_channels: int, out_channels: int, hidden: Count = 64, dropout: Rate = 0.5) -> None:
        super().__init__()
        self.mlp = Perceptron(in_channels, hidden, out_channels, dropout)

    def embed(self, graph: PreparedGraph) -> Tensor:
        return self.mlp.hidden(graph.x)


@register("mlp")
class MLP(OnPerceptron):
    """A two-layer perceptron on the features alone."""

    uses_edges = False
    ignores = ("direction", "weights")
    batch_kinds = KINDS
    depth = 0
    cost = 0.5

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.mlp(graph.x)

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        return self.mlp(graph.x_of(nodes))
