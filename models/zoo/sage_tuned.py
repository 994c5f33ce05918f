"""Tuned GraphSAGE: Luo, Shi and Wu 2024, arXiv 2406.08993, as in the authors' code."""

from nodebench.models import ops
from nodebench.models.ops import SparseMatrix
from nodebench.models.registry import register

from .gcn_tuned import TunedGNN
from .sage import SAGELayer


class LoopedSAGELayer(SAGELayer):
    """A GraphSAGE layer whose mean takes in the node itself, besides its own weight."""

    def mean(self, hop: ops.Hop) -> SparseMatrix:
        return hop.random_walk


@register("sage-tuned")
class SAGETuned(TunedGNN):
    """GraphSAGE layers with normalisation and learnt residuals."""

    convolution = LoopedSAGELayer
    cost = 7.0
