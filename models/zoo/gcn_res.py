"""GCN on the residual backbone: Platonov et al. 2023, arXiv 2302.11640."""

from torch import Tensor

from nodebench.models.ops import Hop
from nodebench.models.registry import register

from .resnet import Aggregation, Residual


class Smooth(Aggregation):
    """Â h."""

    def forward(self, hop: Hop, *sent: Tensor) -> Tensor:
        (h,) = sent
        return hop.adjacency @ h


@register("gcn-res")
class GCNRes(Residual):
    """The residual backbone, where each block aggregates with Â."""

    aggregation = Smooth
