"""Tuned GAT: Luo, Shi and Wu 2024, arXiv 2406.08993, as in the authors' code."""

from torch import nn

from nodebench.models.registry import register

from .gat import GATLayer
from .gcn_tuned import TunedGNN


@register("gat-tuned")
class GATTuned(TunedGNN):
    """Attention layers of one head, without bias or attention dropout, with normalisation and learnt residuals."""

    ignores = ("weights",)
    cost = 10.0

    def convolution(self, in_channels: int, out_channels: int) -> nn.Module:
        return GATLayer(in_channels, out_channels, heads=1, dropout=0.0)
