"""The tuned classic GNNs: Luo, Shi and Wu 2024, arXiv 2406.08993, as in the authors' code."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from torch import Tensor, nn

from nodebench.models.base import BEST_OF_ALL_EPOCHS, NORMS, Count, Layered, Norm, Rate
from nodebench.models.ops import Features, Hop, Linear
from nodebench.models.registry import register

from .gat import GATLayer
from .gcn import GCNLayer
from .sage import SAGELayer


class TunedGNN(Layered):
    """H ← dropout(ReLU(norm(conv(H) + H W))) in each layer, then a linear map. The residual H W is optional."""

    train_defaults = BEST_OF_ALL_EPOCHS | {"epochs": 500}
    search_space = [
        {
            "lr": [0.005, 0.01],
            "dropout": [0.2, 0.5, 0.7],
            "layers": [2, 4, 6, 10],
            "residual": [True],
            "norm": ["batch"],
        },
        {"lr": [0.005], "dropout": [0.2, 0.5, 0.7], "layers": [2, 4], "residual": [False], "norm": ["none"]},
    ]
    needs_all_rows = True
    convolution: Callable[..., nn.Module]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: Count = 64,
        layers: Count = 3,
        norm: Norm = "batch",
        residual: bool = True,
        dropout: Rate = 0.5,
        *,
        input_dropout: Rate = 0.0,
    ) -> None:
        super().__init__(layers)
        sizes = list(pairwise([in_channels, *[hidden] * layers]))
        self.convolutions = nn.ModuleList(self.convolution(*pair) for pair in sizes)
        self.residuals = nn.ModuleList(Linear(*pair) for pair in sizes if residual)
        self.norms = nn.ModuleList(NORMS[norm](hidden) for _ in sizes)
        self.classifier = Linear(hidden, out_channels)
        self.dropout, self.input_dropout = dropout, input_dropout

    def layer(self, number: int, hop: Hop, h: Features) -> Tensor:
        if number == 0:
            h = hop.dropout_x(h, self.input_dropout, self.training)
        z = self.convolutions[number](hop, h).flatten(1)
        z = z + self.residuals[number](hop.own(h)) if self.residuals else z
        return hop.dropout(self.norms[number](z).relu(), self.dropout, self.training)

    def read_out(self, h: Tensor) -> Tensor:
        return self.classifier(h)


@register("gcn-tuned")
class GCNTuned(TunedGNN):
    """GCN layers with normalisation and learnt residuals."""

    convolution = GCNLayer
    cost = 6.0


@register("sage-tuned")
class SAGETuned(TunedGNN):
    """GraphSAGE layers with normalisation and learnt residuals."""

    convolution = staticmethod(partial(SAGELayer, looped=True))
    cost = 7.0


@register("gat-tuned")
class GATTuned(TunedGNN):
    """Attention layers of one head, without bias or attention dropout, with normalisation and learnt residuals."""

    convolution = staticmethod(partial(GATLayer, heads=1, dropout=0.0))
    ignores = ("weights",)
    cost = 10.0
