"""SAGE on the residual backbone: Platonov et al. 2023, arXiv 2302.11640."""

import torch
from torch import Tensor

from nodebench.models.ops import Hop
from nodebench.models.registry import register

from .resnet import Aggregation, Residual


class Concatenate(Aggregation):
    """Each node beside the mean of its neighbours."""

    widening = 2

    def forward(self, hop: Hop, *sent: Tensor) -> Tensor:
        (h,) = sent
        return torch.cat([hop.own(h), hop.neighbour_mean @ h], dim=1)


@register("sage-res")
class SAGERes(Residual):
    """The residual backbone, where each block keeps a node apart from its neighbours' mean."""

    aggregation = Concatenate
