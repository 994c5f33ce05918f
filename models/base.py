"""`GraphModel`: the interface that the training loop uses. Built-in models implement it, and plugins may."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from nodebench.datasets.targets import TARGETS, Classes, Target
from nodebench.datasets.targets.target import Loss
from nodebench.errors import InputError

from .ops import Hop, PreparedGraph, dropout, receptive_field
from .settings import Settings

Count = Annotated[int, Field(ge=1, le=65_536)]
Hops = Annotated[int, Field(ge=0, le=1024)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Decay = Annotated[float, Field(ge=0)]

Norm = Literal["none", "layer", "batch"]
NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}

Space = dict[str, list[Any]]
OPTIMISER_GRID: Space = {"lr": [0.002, 0.01, 0.05], "weight_decay": [0.0, 5e-4]}
# Parts of a model's `train_defaults`, which keep the epoch with the best validation score.
BEST_OF_ALL_EPOCHS: Settings = {"stop": "never", "select": "score"}
SCORE_PATIENCE: Settings = {"stop": "patience", "select": "score"}

NO_HIDDEN_LAYER = (
    "it has no hidden layer to save as its embeddings. Run it in a suite without save: [embeddings]; "
    "save: [predictions] keeps its logits."
)


class NoEmbedding(InputError):
    """A model has nothing but its logits to give as embeddings."""


class Labelled(NamedTuple):
    """Some nodes and their labels."""

    nodes: Tensor
    labels: Tensor


@dataclass
class SupervisedLoss:
    """A run's loss, with its label smoothing and class weights. `used` tells whether the model has called it."""

    function: Loss = cross_entropy
    used: bool = False

    def __call__(self, outputs: Tensor, labels: Tensor) -> Tensor:
        self.used = True
        return self.function(outputs, labels)


class GraphModel(nn.Module):
    """A model on the sparse operators. It is built as `Model(in_channels, out_channels, **settings)`.

    Only `forward` must be written. A keyword-only setting enters a run's key only when a suite gives it, so a
    built-in model can gain one and keep its stored runs.

    Attributes:
        revision: raised when a change alters the model's results, so that stored runs are done again.
        train_defaults: its own training recipe, under any preset or suite.
        search_space: the grids that `search:` tries when the suite gives none.
        uses_edges: whether predictions depend on the edges given at inference.
        learns: false for a method that has no parameters.
        ignores: which of "direction" and "weights" a built-in model makes no use of. A user's is tried out.
        max_nodes: on larger graphs, runs are recorded as skipped.
        targets: the kinds of target that it takes. On another, runs are recorded as skipped.
        batch_kinds: the kinds of `sampling` that it takes. Under another, runs are recorded as skipped.
        depth: how many hops a node's logits depend on, if it takes neighbour sampling. With 0, it reads only the
            nodes' own rows of the features, or of `powers`.
        cost: a rough time for an epoch, relative to a GCN's. Used only to order work until it is measured.
        group_options: for some of its layers or parameters, by name, a rate or weight decay of their own.
        supervised_loss: set for each run. A `loss` of its own should call it for its cross-entropy.
        run_target: set for each run, for a model that reads the labels themselves.
        current_epoch: set by the training loop, which counts from 1. After training, it is the selected epoch.
    """

    revision: ClassVar[int] = 1
    train_defaults: ClassVar[Settings] = {}
    search_space: ClassVar[list[Space]] = [OPTIMISER_GRID]
    uses_edges: ClassVar[bool] = True
    learns: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = ()
    max_nodes: ClassVar[int | None] = None
    targets: ClassVar[tuple[str, ...]] = tuple(TARGETS)
    batch_kinds: ClassVar[tuple[str, ...]] = ("partition",)
    depth: int | None = None
    cost: ClassVar[float] = 1.0
    group_options: dict[str, dict[str, float]] = {}
    supervised_loss: SupervisedLoss = SupervisedLoss()
    run_target: Target = Classes(())
    current_epoch: int = 1

    def __init_subclass__(cls, **options: Any) -> None:
        """Drop an inherited `predict` under a new `forward`: it is a shortcut through the parent's."""
        super().__init_subclass__(**options)
        nearest = next(vars(kind) for kind in cls.__mro__ if vars(kind).keys() & {"forward", "predict"})
        if "predict" not in nearest:
            cls.predict = GraphModel.predict  # type: ignore[method-assign]

    @staticmethod
    def check_settings(settings: Settings) -> None:
        """Raise ValueError, at planning time, for settings that are valid alone but not together."""

    @staticmethod
    def unused_settings(settings: Settings) -> dict[str, str]:
        """The settings that have no effect beside these others, each with a clause that says when it has one."""
        return {}

    @classmethod
    def require_embeddings(cls, settings: Settings) -> None:
        """Raise NoEmbedding, at planning time, if `embed` will."""
        if cls.embed is GraphModel.embed:
            raise NoEmbedding(NO_HIDDEN_LAYER)

    def forward(self, graph: PreparedGraph) -> Tensor:
        """Logits of every node. On a batch, those of its first nodes, the seeds, are enough."""
        raise NotImplementedError

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        """Logits of some nodes. Override it where they cost less than all."""
        return self(graph).index_select(0, nodes)

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        """The loss of one training step, given the training nodes and their labels."""
        return self.supervised_loss(self.predict(graph, nodes), labels)

    def pretrain(self, graph: PreparedGraph) -> None:
        """Called once before the first epoch, without labels."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups, as `torch.optim` takes them: the usual one, and those of `group_options`."""
        parts: dict[str, list[Tensor]] = {part: [] for part in ("", *self.group_options)}
        for name, parameter in self.named_parameters():
            if parameter.requires_grad:
                parts.get(name.partition(".")[0], parts[""]).append(parameter)
        return [{"params": found, **self.group_options.get(part, {})} for part, found in parts.items()]

    def embed(self, graph: PreparedGraph) -> Tensor:
        """What `save: [embeddings]` keeps: the last hidden layer, and never the logits."""
        raise NoEmbedding(NO_HIDDEN_LAYER)

    def take_logged(self) -> dict[str, Tensor]:
        """The numbers that it has logged since the last call."""
        return {}

    def diagnostics(self) -> dict[str, Tensor]:
        """Small tensors to store with each run, and with each epoch under `save: [curves]`."""
        return {}


class Classified(GraphModel):
    """A model that writes `embed`, and no `forward`. Its logits are those of a `classifier`, after a last dropout."""

    classifier: nn.Module
    last_dropout = 0.0

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.classifier(dropout(self.embed(graph), self.last_dropout, self.training))


class Layered(GraphModel):
    """A model whose layers each look one hop away. It writes `layer`, and no `forward`.

    That one function serves the whole graph, the few rows that the labelled nodes depend on, a batch of sampled
    neighbours, and evaluation layer by layer.

    Attributes:
        needs_all_rows: whether a layer must be computed for every node of a graph, as for a batch norm.
        only_spreads_x: whether the first layer reads the features only through the hop's `own` and `spread`.
            A batch then copies none of them.
    """

    batch_kinds: ClassVar[tuple[str, ...]] = ("neighbor", "partition")
    needs_all_rows = False
    only_spreads_x = False

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.num_layers = layers
        self.depth = layers if self.uses_edges else 0

    @classmethod
    def require_embeddings(cls, settings: Settings) -> None:
        if cls.read_out is Layered.read_out and settings.get("layers") == 1:
            raise NoEmbedding(f"with one layer, {NO_HIDDEN_LAYER}")

    @property
    def hidden_layers(self) -> int:
        """How many layers lead up to the embeddings: all but the last, unless a `read_out` comes after that."""
        self.require_embeddings({"layers": self.num_layers})
        return self.num_layers - (type(self).read_out is Layered.read_out)

    def layer(self, number: int, hop: Hop, h: Any) -> Tensor:
        """A layer's values at the hop's outputs, from the features or the previous layer's values at its inputs.

        It reads `h` only through the hop's operators and methods.
        """
        raise NotImplementedError

    def read_out(self, h: Tensor) -> Tensor:
        """The logits, from the last layer's values."""
        return h

    def embed(self, graph: PreparedGraph) -> Tensor:
        return self._through(receptive_field(graph, None, self.hidden_layers))

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self.read_out(self._through(receptive_field(graph, None, self.num_layers)))

    def predict(self, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        if self.needs_all_rows:
            return super().predict(graph, nodes)
        return self.read_out(self._through(receptive_field(graph, nodes, self.num_layers)))

    def _through(self, hops: list[Hop]) -> Tensor:
        first = hops[0].in_place if self.only_spreads_x else hops[0]
        h: Any = first.x
        for number, hop in enumerate([first, *hops[1:]]):
            h = self.layer(number, hop, h)
        return h
