"""AdaLanczosNet: Liao et al. 2019, arXiv 1901.01484."""

import torch
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import Count, GraphModel, Rate
from nodebench.models.ops import Linear, PreparedGraph, SparseMatrix
from nodebench.models.registry import register

from .lanczosnet import LONG, SHORT, LanczosNet, Scales, Steps, TwoMultiScaleLayers, filter_network


@register("adalanczosnet")
class AdaLanczosNet(GraphModel):
    """LanczosNet on learnt edge weights exp(−‖f(xᵢ) − f(xⱼ)‖²), trained through the Lanczos algorithm.

    Its long filters act on powers of the tridiagonal T, which spares it a gradient through eigenvectors.
    """

    train_defaults = LanczosNet.train_defaults
    search_space = LanczosNet.search_space
    batch_kinds = ()
    cost = 25.0
    ignores = ("direction", "weights")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        short: Scales = SHORT,
        long: Scales = LONG,
        steps: Steps = 20,
        filter_hidden: Count = 128,
        kernel_hidden: Count = 16,
        dropout: Rate = 0.5,
        input_dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.kernel = nn.Sequential(
            Linear(in_channels, kernel_hidden), nn.ReLU(), Linear(kernel_hidden, kernel_hidden)
        )
        self.layers = TwoMultiScaleLayers(in_channels, hidden, out_channels, short, len(long), dropout)
        self.filters = nn.ModuleList(filter_network(len(long) * steps**2, filter_hidden) for _ in range(2))
        self.long = long
        self.steps = steps
        self.input_dropout = input_dropout

    def affinity(self, graph: PreparedGraph) -> SparseMatrix:
        """D^-1/2 W D^-1/2, where W holds the learnt weight of each edge and 1 for each self-loop."""
        a = graph.undirected.adjacency
        f = self.kernel(graph.x)
        rows, columns = a.pattern.rows, a.pattern.indices
        weights = (-(f.index_select(0, rows) - f.index_select(0, columns)).square().sum(dim=1)).exp()
        scale = (a.with_values(weights) @ f.new_ones(len(f), 1))[:, 0].rsqrt()
        return a.with_values(weights * scale.index_select(0, rows) * scale.index_select(0, columns))

    def forward(self, graph: PreparedGraph) -> Tensor:
        s = self.affinity(graph)
        q, t = ops.lanczos(s, self.steps)
        powers = torch.stack([t.matrix_power(scale) for scale in self.long])
        filters = [f(powers.flatten()).view(powers.shape) for f in self.filters]
        x = ops.dropout(graph.x, self.input_dropout, self.training)
        return self.layers(x, s, q, [(f + f.transpose(1, 2)) / 2 for f in filters])
