"""JKNet: Xu et al. 2018, arXiv 1806.03536, in the form that GPR-GNN's authors compare with."""

import torch
from torch import Tensor, nn

from nodebench.models.base import Count, Layered, Rate
from nodebench.models.ops import Hop, Linear
from nodebench.models.registry import register

from .gcn import GCNLayer


@register("jknet")
class JKNet(Layered):
    """Two GCN layers, mixed for each node by an LSTM's attention, then one more step of Â and a linear layer."""

    cost = 15.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 16,
        lstm_hidden: Count = 32,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__(layers=3)
        self.first, self.second = GCNLayer(in_channels, hidden), GCNLayer(hidden, hidden)
        self.lstm = nn.LSTM(hidden, lstm_hidden, bidirectional=True)
        self.attention = nn.Linear(2 * lstm_hidden, 1)
        self.output = Linear(hidden, out_channels)
        self.dropout = dropout

    def layer(self, number: int, hop: Hop, h: Tensor) -> Tensor:
        if number == 0:
            return hop.dropout(self.first(hop, h).relu_(), self.dropout, self.training)
        if number == 1:
            h2 = hop.dropout(self.second(hop, h).relu_(), self.dropout, self.training)
            both = torch.stack([hop.own(h), h2])
            return (self.attention(self.lstm(both)[0]).softmax(dim=0) * both).sum(dim=0)
        return hop.adjacency @ h

    def read_out(self, h: Tensor) -> Tensor:
        return self.output(h)
