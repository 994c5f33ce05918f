"""JKNet: Xu et al. 2018, arXiv 1806.03536, in the form that GPR-GNN's authors compare with."""

from typing import Any

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, Layered, LocalModel, Rate
from nodebench.models.ops import Linear, PreparedGraph
from nodebench.models.registry import register

from .gcn import GCNLayer


@register("jknet")
class JKNet(LocalModel, Layered):
    """Two GCN layers, mixed for each node by an LSTM's attention, then one more step of Â and a linear layer."""

    cost = 15.0
    depth = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 16,
        lstm_hidden: Count = 32,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.first, self.second = GCNLayer(in_channels, hidden), GCNLayer(hidden, hidden)
        self.lstm = nn.LSTM(hidden, lstm_hidden, bidirectional=True)
        self.attention = nn.Linear(2 * lstm_hidden, 1)
        self.output = Linear(hidden, out_channels)
        self.dropout = dropout

    def logits(self, graph: PreparedGraph, nodes: Tensor | None) -> Tensor:
        first, second, last = ops.receptive_field(graph, nodes, 3)
        h1 = second.dropout(self.first(first, first.x).relu_(), self.dropout, self.training)
        h2 = last.dropout(self.second(second, h1).relu_(), self.dropout, self.training)
        return self.output(last.adjacency @ self.mix(second.own(h1), h2))

    def mix(self, h1: Tensor, h2: Tensor) -> Tensor:
        layers = torch.stack([h1, h2])
        weights = self.attention(self.lstm(layers)[0]).softmax(dim=0)
        return (weights * layers).sum(dim=0)

    def send(self, layer: int, h: Any) -> tuple[Any, ...]:
        return (h,) if layer else self.first.send(h)

    def gather(self, layer: int, hop: ops.Hop, *sent: Tensor) -> Tensor:
        (h,) = sent
        if layer == 0:
            return self.first.gather(hop, h).relu_()
        if layer == 1:
            return self.mix(hop.own(h), self.second(hop, h).relu_())
        return self.output(hop.adjacency @ h)
