"""The interface of a kind of target. No other folder asks for the kind."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from nodebench.datasets.metrics import IF_ANY, METRICS, OF_NODES, Metric, Undefined

if TYPE_CHECKING:
    from torch import Tensor

SMALLEST_PROBABILITY = 1e-12  # so that a confident mistake leaves the loss finite

OfNodes = dict[str, np.ndarray] | None  # what users' metrics read of the scored nodes themselves
OutputKind = Literal["logits", "probabilities", "log_probabilities"]
Loss = Callable[["Tensor", "Tensor"], "Tensor"]  # of some nodes' outputs and labels
Spread = Callable[["Tensor", float, float], "Tensor"]  # carries a matrix along the edges, within two bounds


def binary_logits(values: "Tensor", kind: OutputKind) -> "Tensor":
    """The log-odds of events that each have a value of their own."""
    if kind == "probabilities":
        return values.double().logit(SMALLEST_PROBABILITY).to(values.dtype)
    if kind == "log_probabilities":
        values = finite_logarithms(values, kind).clamp(max=-SMALLEST_PROBABILITY)
        return values - (-values.expm1()).log()
    return values


def finite_logarithms(values: "Tensor", kind: OutputKind) -> "Tensor":
    if kind == "probabilities":
        return values.clamp(min=SMALLEST_PROBABILITY).log()
    return values.masked_fill(values.isneginf(), math.log(SMALLEST_PROBABILITY))


class Answers:
    """Some labelled nodes' outputs and labels, in the target's own units.

    Each kind of target has a subclass, whose properties are the forms of these that metrics read.
    """

    def __init__(self, outputs: np.ndarray, labels: np.ndarray) -> None:
        self.outputs = outputs
        self.labels = labels

    def score(self, metric: Metric, of_nodes: OfNodes = None) -> float:
        given: dict[str, np.ndarray | None] = dict(of_nodes or {})
        given |= {name: given.get(name.removeprefix(IF_ANY)) for name in metric.reads if IF_ANY in name}
        return metric.score(*(given[name] if name in given else getattr(self, name) for name in metric.reads))


class NodeGroups(NamedTuple):
    """Named groups of nodes. `member` has each node's position in `names`, or -1."""

    names: list[str]
    member: np.ndarray

    def hits(self, nodes: np.ndarray, correct: np.ndarray) -> dict[str, list[int]]:
        """For each group that has some of `nodes`: how many of them are `correct`, and how many there are."""
        member = self.member[nodes] + 1
        right, total = (np.bincount(m, minlength=len(self.names) + 1)[1:] for m in (member[correct], member))
        return {name: [int(r), int(t)] for name, r, t in zip(self.names, right, total, strict=True) if t}


@dataclass(frozen=True)
class Target(ABC):
    """How labels are learnt, scored and written out. It holds no label, so a model may be handed it.

    Unless a kind says otherwise, labels have the shape of the outputs, with NaN for an entry that is not known.
    Tensors are in the units that a model sees, and arrays in the target's own.

    Attributes:
        names: one for each column of a model's output.
        kind: its name under a dataset's `target`.
        answers: what its metrics read.
        missing: what stands for a label that is not known.
        unusable: the keys of a split, a figure or `train` that mean nothing for it.
        trivial_answer, grouping, one_value: for messages and captions, the constant answer of `trivial_outputs`,
            what `groups` goes by, and what nodes have whose labels are all the same.
    """

    names: tuple[str, ...]

    kind: ClassVar[str]
    default_metric: ClassVar[str]
    answers: ClassVar[type[Answers]]
    missing: ClassVar[float] = math.nan
    unusable: ClassVar[tuple[str, ...]] = ()
    trivial_answer: ClassVar[str]
    grouping: ClassVar[str]
    one_value: ClassVar[str]

    @property
    def width(self) -> int:
        return len(self.names)

    # Labels

    @staticmethod
    def width_of(labels: np.ndarray) -> int:
        """The number of outputs that a model needs for these labels."""
        return labels.shape[1]

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        """A mask of the nodes that have a label, or any entry of one."""
        return ~np.isnan(labels).all(axis=1)

    def strata(self, labels: np.ndarray) -> list[np.ndarray]:
        """A mask for each group of these labelled nodes that a random split draws from by itself."""
        return [np.ones(len(labels), dtype=bool)]

    def sizes(self, labels: np.ndarray) -> dict[str, int]:
        """How many of these labelled nodes have each class or label that occurs."""
        return {}

    @abstractmethod
    def groups(self, labels: np.ndarray) -> NodeGroups:
        """One group for each labelled node: the nearest thing to its class, for figures and the search for leaks."""

    def likeness(self, labels: np.ndarray, pairs: np.ndarray) -> np.ndarray | None:
        """From 0 to 1, how far the labels of each pair of labelled nodes agree. None if homophily is undefined."""
        return None

    def wrong_labels(self, labels: np.ndarray, of_all: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What `flip-labels` would give each of these training nodes: the labels of another one."""
        steps = rng.integers(1, max(len(labels), 2), size=len(labels))
        return labels[(np.arange(len(labels)) + steps) % len(labels)]

    @abstractmethod
    def made_up(self, count: int) -> np.ndarray:
        """Labels that mean nothing, in a model's units, for trying it out."""

    # Training

    def fitted(self, train_labels: np.ndarray) -> Self:
        """The target of one run, which knows the units that its model sees."""
        return self

    def in_model_units(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def in_own_units(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    @property
    def standardized(self) -> bool | None:
        """Whether it has been `fitted`. None if that would change nothing."""
        return None

    @property
    def scaling(self) -> dict[str, np.ndarray]:
        """What a user needs, by name, to bring a trained model's outputs to the target's own units."""
        return {}

    def hidden(self, nodes: "Tensor", labels: "Tensor", count: int) -> "Tensor":
        """PyG's `y` for `count` nodes, in which only those of `nodes` are known."""
        return labels.new_full((count, *labels.shape[1:]), self.missing).index_copy_(0, nodes, labels)

    @abstractmethod
    def loss(self, train_labels: "Tensor", smoothing: float = 0.0, balanced: bool = False) -> Loss:
        """The loss to train on. Without smoothing or balancing, it is also the validation loss."""

    def mean_of_known(self, losses: "Tensor", labels: "Tensor") -> "Tensor":
        """The mean of the losses of the entries that have a label. It never waits for the device."""
        known = ~labels.isnan()
        return losses.where(known, 0).sum() / known.sum().clamp(min=1)

    @property
    def takes_one_column(self) -> bool:
        """Whether one value for each node is a whole prediction."""
        return self.width == 1

    @abstractmethod
    def logits(self, values: "Tensor", kind: OutputKind) -> "Tensor":
        """The outputs that a user's values of some kind stand for."""

    def confusable(self, columns: int) -> set[OutputKind]:
        """The kinds of value, in so many columns, that would get another loss or score if they were read as logits."""
        return set()

    def are_probabilities(self, values: "Tensor") -> bool:
        """Whether these values show beyond doubt that they are probabilities."""
        return False

    def misshapen(self, outputs: "Tensor") -> str:
        """A warning if every node's outputs show that the model ends in a function that it should not."""
        return ""

    def as_rows(self, nodes: "Tensor", labels: "Tensor", like: "Tensor") -> "Tensor":
        """The labels of `nodes` in a (nodes, width) matrix, for `propagated`."""
        return self.hidden(nodes, labels, len(like))

    def propagated(self, rows: "Tensor", spread: Spread) -> "Tensor":
        """The outputs of label propagation: the known entries' mean, weighted by how much of each reaches a node."""
        weights = spread((~rows.isnan()).to(rows.dtype), -math.inf, math.inf)
        means = spread(rows.nan_to_num(), -math.inf, math.inf) / weights
        return means.where(weights > 1e-30, rows.nanmean(dim=0).nan_to_num())  # unweighted, where none does

    # Scores

    def correct(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
        """A mask of the nodes that are predicted rightly. None if there is no such thing."""
        return getattr(self.answers(outputs, labels), "correct", None)

    def gives(self, reads: Iterable[str]) -> bool:
        """Whether a metric that reads these applies."""
        always = ("outputs", "labels", OF_NODES, IF_ANY)
        return all(name.startswith(always) or hasattr(self.answers, name) for name in reads)

    @property
    def metrics(self) -> list[str]:
        """The built-in metrics that apply. Each run records them all."""
        return [name for name, metric in METRICS.items() if not metric.own and self.gives(metric.reads)]

    @property
    def curve_metrics(self) -> list[str]:
        """The metrics that are quick enough to record at each epoch."""
        return self.metrics

    def scores(
        self, outputs: np.ndarray, labels: np.ndarray, metrics: Iterable[str], of_nodes: OfNodes = None
    ) -> dict[str, float]:
        """The scores by those of `metrics` that are defined for these labels."""
        answers = self.answers(outputs, labels)
        found = {}
        for name in metrics:
            with suppress(Undefined):
                found[name] = answers.score(METRICS[name], of_nodes)
        return found

    @abstractmethod
    def trivial_outputs(self, labels: np.ndarray) -> np.ndarray:
        """The best constant answer for these labelled nodes, as one row."""

    def trivial_scores(self, labels: np.ndarray, metrics: Iterable[str]) -> dict[str, float]:
        return self.scores(np.tile(self.trivial_outputs(labels), (len(labels), 1)), labels, metrics)

    def metric_warning(self, metric: str, labels: np.ndarray) -> str:
        """A warning if the metric may not measure what its user thinks, on these labels."""
        return ""

    def collapse(self, outputs: np.ndarray) -> str:
        """Words such as "a single class" if these outputs give all their nodes one answer, and else none."""
        return "" if np.ptp(outputs, axis=0).any() else "the same values"

    @abstractmethod
    def decode(self, runs: list[np.ndarray], labels: np.ndarray) -> dict[str, Any]:
        """The columns that `predict` writes, from several runs' outputs."""
