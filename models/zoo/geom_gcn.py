"""Geom-GCN: Pei et al. 2020, arXiv 2002.05287."""

from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from nodebench.datasets.edges import Edges
from nodebench.models import ops
from nodebench.models.base import Count, GraphModel, Rate, Share
from nodebench.models.ops import Features, PreparedGraph, SparseMatrix
from nodebench.models.registry import register

DIVISIONS = 9  # four quadrants among the graph's neighbours, four among the latent ones, and the node itself


class GeomLayer(nn.Module):
    """Âᵣ H Wᵣ for each division r. Returns (nodes, divisions, out_channels)."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        blocks = [nn.init.xavier_uniform_(torch.empty(in_channels, out_channels)) for _ in range(DIVISIONS)]
        self.weight = nn.Parameter(torch.cat(blocks, dim=1))

    def forward(self, divisions: SparseMatrix, h: Features) -> Tensor:
        nodes = h.shape[0]
        return (divisions @ ops.linear(h, self.weight).view(nodes * DIVISIONS, -1)).view(nodes, DIVISIONS, -1)


@register("geom-gcn")
class GeomGCN(GraphModel):
    """Neighbours in the graph and in a 2-D embedding of it, aggregated apart by the direction in which they lie.

    The first layer concatenates the divisions, and the second averages them. The latent neighbours are
    found among all pairs, hence the limit on nodes.

    Args:
        embedding: `isomap` is the paper's Geom-GCN-I, and `poincare` its Geom-GCN-P.
        latent: the number of latent pairs, as a share of the graph's edges.
    """

    revision = 2
    max_nodes = 8000
    ignores = ("direction", "weights")
    batch_kinds = ()
    cost = 5.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 16,
        dropout: Rate = 0.5,
        *,
        embedding: Literal["isomap", "poincare"] = "isomap",
        latent: Share = 1.0,
    ) -> None:
        super().__init__()
        self.first, self.second = GeomLayer(in_channels, hidden), GeomLayer(DIVISIONS * hidden, out_channels)
        self.dropout = dropout
        self.layout = (embedding == "poincare", latent)

    def divisions(self, graph: PreparedGraph) -> SparseMatrix:
        def matrix() -> SparseMatrix:
            entries = divide(graph.undirected.edges, graph.num_nodes, *self.layout)
            return SparseMatrix.from_scipy(entries, graph.device)

        return graph.cached(("geom-gcn", self.layout), matrix)

    def embed(self, graph: PreparedGraph) -> Tensor:
        x = ops.dropout(graph.x, self.dropout, self.training)
        return self.first(self.divisions(graph), x).relu().flatten(1)

    def forward(self, graph: PreparedGraph) -> Tensor:
        h = ops.dropout(self.embed(graph), self.dropout, self.training)
        return self.second(self.divisions(graph), h).mean(dim=1)


def divide(edges: np.ndarray, n: int, hyperbolic: bool, latent: float) -> sp.csr_array:
    """The divisions' matrix: entry (9i + r, 9j + r) is 1 / √(dᵢ dⱼ) if j lies in division r of i. d counts all nine."""
    a = Edges(edges).matrix(n)
    z = ops.poincare(edges, n) if hyperbolic else ops.isomap(a)
    near = ops.closest_pairs(z, round(latent * edges.shape[1]), hyperbolic)
    pairs = [np.stack(a.nonzero()), np.hstack([near, near[::-1]])]
    division = [4 * kind + quadrant(z[i], z[j], hyperbolic) for kind, (i, j) in enumerate(pairs)]
    i, j = np.hstack([*pairs, np.tile(np.arange(n), (2, 1))])
    r = np.concatenate([*division, np.full(n, DIVISIONS - 1)])
    degree = np.bincount(i)
    places = (DIVISIONS * i + r, DIVISIONS * j + r)
    return sp.csr_array(((degree[i] * degree[j]) ** -0.5, places), shape=(DIVISIONS * n,) * 2)


def quadrant(here: np.ndarray, there: np.ndarray, hyperbolic: bool) -> np.ndarray:
    """Where `there` lies, from 0 to 3: right or left and up or down, or in the disc out or in and which way round."""
    if not hyperbolic:
        return (there > here) @ [1, 2]
    outwards = np.hypot(*there.T) > np.hypot(*here.T)
    return outwards + 2 * (here[:, 0] * there[:, 1] > here[:, 1] * there[:, 0])
