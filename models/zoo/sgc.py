"""SGC: Wu et al. 2019, arXiv 1902.07153."""

from torch import Tensor

from nodebench.models.base import GraphModel, Hops
from nodebench.models.batching import KINDS, BatchGraph
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register


@register("sgc")
class SGC(GraphModel):
    """Logistic regression on smoothed features: Âᴷ X W + b."""

    batch_kinds = KINDS
    depth = 0
    cost = 0.3

    def __init__(self, in_channels: int, out_channels: int, hops: Hops = 2) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)
        self.hops = hops

    def forward(self, graph: PreparedGraph) -> Tensor:
        if _smoothed_once(graph):
            return self.linear(graph.powers((self.hops,))[0])
        h = graph.x @ self.linear.weight
        for _ in range(self.hops):
            h = graph.adjacency @ h
        return h + self.linear.get_parameter("bias")

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        if _smoothed_once(graph):
            x = graph.cached_for(nodes, ("sgc", self.hops), lambda: graph.powers((self.hops,))[0][nodes])
            return self.linear(x)
        return super().predict(graph, nodes)


def _smoothed_once(graph: PreparedGraph) -> bool:
    """Sparse features would fill in, which is worth it only for batches."""
    return isinstance(graph, BatchGraph) or isinstance(graph.x, Tensor)
