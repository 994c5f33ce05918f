"""The target of node classification: each node has one class."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from nodebench.datasets.metrics import METRICS
from nodebench.datasets.metrics.built_in import Confidence, Counts, Ranking, rankings

from .target import Answers, Loss, NodeGroups, OutputKind, Spread, Target, binary_logits, finite_logarithms

if TYPE_CHECKING:
    from torch import Tensor

UNLABELLED = -1
FLOOR = 1e-30  # under a logarithm


class ClassAnswers(Answers):
    @cached_property
    def predictions(self) -> np.ndarray:
        return self.outputs.argmax(axis=1)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.exp(self._log_probabilities(self.outputs.T).T)

    @cached_property
    def correct(self) -> np.ndarray:
        return self.predictions == self.labels

    @cached_property
    def counts(self) -> Counts:
        """The counts of the classes that occur among the labels or the predictions."""
        given = (self.labels[self.correct], self.labels, self.predictions)
        counts = np.array([np.bincount(classes, minlength=self.outputs.shape[1]) for classes in given])
        return Counts(*counts[:, counts.any(axis=0)])

    @property
    def recalls(self) -> np.ndarray:
        hits, actual, _ = self.counts
        return hits[actual > 0] / actual[actual > 0]

    @cached_property
    def rankings(self) -> list[Ranking]:
        """Each class against the rest; of two classes, only class 1."""
        if self.outputs.shape[1] == 2:
            return rankings([(self.outputs[:, 1] - self.outputs[:, 0], self.labels == 1)])
        columns = (np.exp(self._log_probabilities(column)) for column in self.outputs.T)
        return rankings((scores, self.labels == label) for label, scores in enumerate(columns))

    @property
    def confidence(self) -> Confidence:
        return Confidence(np.exp(self._log_probabilities(self._peaks)), self.correct)

    @property
    def log_likelihoods(self) -> np.ndarray:
        return self._log_probabilities(self.outputs[np.arange(len(self.labels)), self.labels])

    def _log_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Of one logit for each node. Those of all classes at once would take gigabytes on a large graph."""
        return logits.astype(np.float64) - self._peaks - self._log_totals

    @cached_property
    def _peaks(self) -> np.ndarray:
        return self.outputs.max(axis=1)

    @cached_property
    def _log_totals(self) -> np.ndarray:
        shifted = np.subtract(self.outputs, self._peaks[:, None], dtype=np.float64)
        return np.log(np.exp(shifted, out=shifted).sum(axis=1))


class Classes(Target):
    """Labels are class numbers, or -1 for none. Outputs are logits or log-probabilities."""

    kind = "class"
    default_metric = "accuracy"
    answers = ClassAnswers
    missing = UNLABELLED
    trivial_answer = "the test set's most common class"
    grouping = "class"
    one_value = "one class"

    @staticmethod
    def width_of(labels: np.ndarray) -> int:
        """A number that the labels skip counts too."""
        return int(labels.max()) + 1

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        return labels != UNLABELLED

    def strata(self, labels: np.ndarray) -> list[np.ndarray]:
        return [labels == label for label in np.unique(labels)]

    def sizes(self, labels: np.ndarray) -> dict[str, int]:
        return {self.names[label]: int(size) for label, size in enumerate(np.bincount(labels)) if size}

    def groups(self, labels: np.ndarray) -> NodeGroups:
        return NodeGroups(list(self.names), labels)

    def likeness(self, labels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        return labels[pairs[0]] == labels[pairs[1]]

    def wrong_labels(self, labels: np.ndarray, of_all: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Another of the graph's classes."""
        classes = np.flatnonzero(np.bincount(of_all[of_all != UNLABELLED]))
        steps = rng.integers(1, len(classes), size=len(labels))
        return classes[(classes.searchsorted(labels) + steps) % len(classes)]

    def made_up(self, count: int) -> np.ndarray:
        return np.arange(count) % self.width

    def loss(self, train_labels: "Tensor", smoothing: float = 0.0, balanced: bool = False) -> Loss:
        """Cross-entropy. Balanced weights are n / (classes × count), over the training nodes."""
        from torch.nn.functional import cross_entropy

        if not balanced:
            return lambda logits, y: cross_entropy(logits, y, label_smoothing=smoothing)
        counts = train_labels.bincount(minlength=self.width)
        weights = (len(train_labels) / (self.width * counts)).where(counts > 0, 0)
        return lambda logits, y: cross_entropy(logits, y, weights.to(logits.dtype), label_smoothing=smoothing)

    @property
    def takes_one_column(self) -> bool:
        return self.width == 2

    def logits(self, values: "Tensor", kind: OutputKind) -> "Tensor":
        """A single column is about class 1."""
        from torch.nn.functional import pad

        if values.shape[1] < self.width:
            return pad(binary_logits(values, kind), (1, 0))
        return values if kind == "logits" else finite_logarithms(values, kind)

    def confusable(self, columns: int) -> set[OutputKind]:
        """The log-probabilities of all classes are logits of the same distribution."""
        return {"probabilities", "log_probabilities"} if columns < self.width else {"probabilities"}

    def are_probabilities(self, values: "Tensor") -> bool:
        is_distribution = values.min() >= 0 and values.sum(dim=1).allclose(values.new_ones(()), atol=1e-5)
        return values.shape[1] > 1 and bool(is_distribution)

    def misshapen(self, outputs: "Tensor") -> str:
        one = outputs.new_ones(())
        if (outputs if outputs.min() >= 0 else outputs.exp()).sum(dim=0).allclose(one, atol=1e-3):
            return "forward ends in a softmax over the nodes. Leave it out, or use log_softmax(dim=1)"
        return ""

    def as_rows(self, nodes: "Tensor", labels: "Tensor", like: "Tensor") -> "Tensor":
        return like.new_zeros(like.shape).index_put_((nodes, labels), like.new_ones(()))

    def propagated(self, rows: "Tensor", spread: Spread) -> "Tensor":
        """A node that no label reaches gets equal scores."""
        return (spread(rows, 0, 1) + FLOOR).log()

    @property
    def curve_metrics(self) -> list[str]:
        """Sorting the nodes once for each of many classes can take longer than an epoch."""
        return [name for name in self.metrics if self.width == 2 or "rankings" not in METRICS[name].reads]

    def trivial_outputs(self, labels: np.ndarray) -> np.ndarray:
        return np.log(np.bincount(labels, minlength=self.width) + FLOOR)

    def metric_warning(self, metric: str, labels: np.ndarray) -> str:
        if metric == "average_precision" and self.width == 2 and (labels == 1).sum() > (labels == 0).sum():
            return (
                f'average precision takes "{self.names[1]}", the larger class, as the positive one. '
                "To score the other class, give that the label 1."
            )
        return ""

    def collapse(self, outputs: np.ndarray) -> str:
        return "" if np.ptp(outputs.argmax(axis=1)) else "a single class"

    def decode(self, runs: list[np.ndarray], labels: np.ndarray) -> dict[str, Any]:
        """The likeliest class and each one's probability, leaving out the numbers that the labels skip."""
        classes = np.unique(labels[self.labelled(labels)])
        names = np.array(self.names)[classes]
        mean = np.mean([softmax(logits[:, classes].astype(np.float64), axis=1) for logits in runs], axis=0)
        columns = {f"p_{name}": column for name, column in zip(names, mean.round(6).T, strict=True)}
        return {"prediction": names[mean.argmax(axis=1)]} | columns
