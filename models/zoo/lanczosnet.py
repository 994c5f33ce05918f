"""LanczosNet and AdaLanczosNet: Liao et al. 2019, arXiv 1901.01484."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from nodebench.models import ops
from nodebench.models.base import OPTIMISER_GRID, SCORE_PATIENCE, Count, GraphModel, Hops, Rate
from nodebench.models.ops import Features, Linear, PreparedGraph, SparseMatrix
from nodebench.models.registry import register

Scales = Annotated[Sequence[Hops], Field(min_length=1)]
Steps = Annotated[int, Field(ge=1, le=200)]
SHORT, LONG = (1, 2, 5, 7), (10, 20, 30)


class MultiScaleLayer(nn.Module):
    """Σₛ Sˢ H Wₛ over the short scales, plus Σᵢ Q Fᵢ Qᵀ H Wᵢ over the long ones, plus a bias."""

    def __init__(self, in_channels: int, out_channels: int, short: Sequence[int], long: int) -> None:
        super().__init__()
        # One matrix of the paper's, which multiplies all the scales side by side, cut into a block for each.
        weight = nn.init.xavier_uniform_(torch.empty((len(short) + long) * in_channels, out_channels))
        self.weights = nn.ParameterList(block.clone() for block in weight.split(in_channels))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.short = list(short)

    def forward(self, h: Features, s: SparseMatrix, q: Tensor, filters: Tensor) -> Tensor:
        """Apply the layer. `filters` is (long scales, steps, steps)."""
        weights = list(self.weights)
        spectrum = (h.T @ q).T
        of_long = weights[len(self.short) :]
        long = q @ sum(f @ spectrum @ weight for f, weight in zip(filters, of_long, strict=True))
        short = torch.zeros_like(long)
        for power in range(max(self.short), -1, -1):  # Horner's rule
            for weight in (w for scale, w in zip(self.short, weights, strict=False) if scale == power):
                short = short + ops.linear(h, weight)
            short = s @ short if power else short
        return long + short + self.bias


# The short scales' S, a basis Q, and each layer's filters in it.
Diffusion = tuple[SparseMatrix, Tensor, list[Tensor]]


@register("lanczosnet")
class LanczosNet(GraphModel):
    """Short diffusions by powers of Â, and long ones by learnt functions of its Ritz values.

    Args:
        short, long: the scales, as powers of Â.
        steps: Lanczos steps, and so the number of Ritz pairs.
    """

    train_defaults = SCORE_PATIENCE | {"epochs": 200, "weight_decay": 5e-3, "window": 50}
    search_space = [OPTIMISER_GRID | {"weight_decay": [5e-4, 5e-3]}]
    batch_kinds = ()
    cost = 6.0
    ignores: ClassVar[tuple[str, ...]] = ("direction",)
    filters_whole_matrices = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        short: Scales = SHORT,
        long: Scales = LONG,
        steps: Steps = 20,
        filter_hidden: Count = 128,
        dropout: Rate = 0.5,
        input_dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        first = MultiScaleLayer(in_channels, hidden, short, len(long))
        second = MultiScaleLayer(hidden, out_channels, short, len(long))
        self.layers = nn.ModuleDict({"first": first, "second": second})
        width = len(long) * (steps**2 if self.filters_whole_matrices else 1)
        self.filters = nn.ModuleList(
            nn.Sequential(nn.Linear(width, filter_hidden), nn.ReLU(), nn.Linear(filter_hidden, width))
            for _ in self.layers
        )
        self.long, self.steps = long, steps
        self.dropout, self.input_dropout = dropout, input_dropout

    def diffusion(self, graph: PreparedGraph) -> Diffusion:
        graph = graph.undirected
        values, vectors = graph.cached(("ritz", self.steps), lambda: ritz_pairs(graph.adjacency, self.steps))
        powers = torch.stack([values**scale for scale in self.long], dim=1)
        return graph.adjacency, vectors, [f(powers).T.diag_embed() for f in self.filters]

    def embed(self, graph: PreparedGraph, diffusion: Diffusion | None = None) -> Tensor:
        s, q, filters = diffusion or self.diffusion(graph)
        x = ops.dropout(graph.x, self.input_dropout, self.training)
        return self.layers["first"](x, s, q, filters[0]).relu()

    def forward(self, graph: PreparedGraph) -> Tensor:
        s, q, filters = diffusion = self.diffusion(graph)
        h = ops.dropout(self.embed(graph, diffusion), self.dropout, self.training)
        return self.layers["second"](h, s, q, filters[1])


def ritz_pairs(matrix: SparseMatrix, steps: int) -> tuple[Tensor, Tensor]:
    q, t = ops.lanczos(matrix, steps)
    values, rotation = torch.linalg.eigh(t)
    return values, q @ rotation


@register("adalanczosnet")
class AdaLanczosNet(LanczosNet):
    """LanczosNet on learnt edge weights exp(−‖f(xᵢ) − f(xⱼ)‖² / σ²), trained through the Lanczos algorithm.

    σ² is the mean of that squared distance over all pairs of nodes.
    Its long filters act on powers of the tridiagonal T, which spares it a gradient through eigenvectors.
    """

    revision = 2
    cost = 25.0
    ignores = ("direction", "weights")
    filters_whole_matrices = True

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
        f = nn.Sequential(Linear(in_channels, kernel_hidden), nn.ReLU(), Linear(kernel_hidden, kernel_hidden))
        sizes = (in_channels, out_channels, hidden)
        super().__init__(*sizes, short, long, steps, filter_hidden, dropout, input_dropout)
        self.kernel = f

    def affinity(self, graph: PreparedGraph) -> SparseMatrix:
        """D^-1/2 W D^-1/2, where W holds the learnt weight of each edge and 1 for each self-loop."""
        a = graph.undirected.adjacency
        f = self.kernel(graph.x)
        rows, columns = a.pattern.rows, a.pattern.indices
        distances = (f.index_select(0, rows) - f.index_select(0, columns)).square().sum(dim=1)
        weights = (-distances / (2 * f.var(dim=0, correction=0).sum()).clamp(min=1e-20)).exp()
        scale = (a.with_values(weights) @ f.new_ones(len(f), 1))[:, 0].rsqrt()
        return a.with_values(weights * scale.index_select(0, rows) * scale.index_select(0, columns))

    def diffusion(self, graph: PreparedGraph) -> Diffusion:
        s = self.affinity(graph)
        q, t = ops.lanczos(s, self.steps)
        powers = torch.stack([t.matrix_power(scale) for scale in self.long])
        filters = [f(powers.flatten()).view(powers.shape) for f in self.filters]
        return s, q, [(f + f.transpose(1, 2)) / 2 for f in filters]
