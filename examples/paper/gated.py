"""The method of the tutorial: an ordinary PyG module, and its preprocessing."""

import torch
from torch_geometric.data import Data
from torch_geometric.nn import APPNP, MLP

from nodebench.models import register


def with_context(data: Data, radius: int) -> Data:
    """Each node's features, beside their average over walks of `radius` steps."""
    context = APPNP(K=radius, alpha=0.0)(data.x, data.edge_index)
    data.x = torch.cat([data.x, context], dim=1)
    return data


@register("gated")
class Gated(torch.nn.Module):
    """Personalised PageRank in which a learnt gate lets each node add its neighbours' mean, or subtract it."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hops: int = 4,
        alpha: float = 0.2,
        dropout: float = 0.5,
        gate: bool = True,
    ) -> None:
        super().__init__()
        self.mlp = MLP([in_channels, 32, out_channels], dropout=dropout, norm=None)
        self.spread = APPNP(K=1, alpha=0.0, add_self_loops=False)
        self.gate = torch.nn.Linear(out_channels, 1) if gate else None
        self.hops, self.alpha = hops, alpha

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> dict[str, torch.Tensor]:
        h = start = self.mlp(x)
        for _ in range(self.hops):
            around = self.spread(h, edge_index)
            sign = self.gate(around.abs()).tanh() if self.gate else h.new_ones(1)
            h = self.alpha * start + (1 - self.alpha) * sign * around
        return {"logits": h, "mean_gate": sign.mean().detach()}  # a further number is logged
