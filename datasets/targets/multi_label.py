"""The multi-label target: each node has any number of labels."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, log_expit, logit

from nodebench.datasets.metrics.built_in import Confidence, Counts, Ranking, rankings

from .target import SMALLEST_PROBABILITY, Answers, Loss, NodeGroups, OutputKind, Spread, Target, binary_logits

if TYPE_CHECKING:
    from torch import Tensor

PAIRS_AT_ONCE = 1_000_000


class LabelAnswers(Answers):
    """Multi-label answers. A node is given the labels whose probability is over a half."""

    @cached_property
    def predictions(self) -> np.ndarray:
        return (self.outputs > 0).astype(np.int8)

    @property
    def probabilities(self) -> np.ndarray:
        return expit(self.outputs.astype(np.float64))

    @property
    def correct(self) -> np.ndarray:
        """The nodes whose known entries are all right."""
        return (self._right | ~self._known).all(axis=1)

    @cached_property
    def counts(self) -> Counts:
        actual = self.labels == 1
        given = self._known & (self.predictions == 1)
        return Counts((actual & given).sum(axis=0), actual.sum(axis=0), given.sum(axis=0))

    @property
    def recalls(self) -> np.ndarray:
        """Each label's balanced accuracy: the mean recall of those of its two values that occur."""
        values = [self.labels == value for value in (0, 1)]
        actual = np.array([mask.sum(axis=0) for mask in values])
        recalls = np.array([(mask & self._right).sum(axis=0) for mask in values]) / actual.clip(min=1)
        occurring = np.count_nonzero(actual, axis=0)
        return recalls.sum(axis=0)[occurring > 0] / occurring[occurring > 0]

    @cached_property
    def rankings(self) -> list[Ranking]:
        columns = zip(self.outputs.T, self.labels.T, self._known.T, strict=True)
        return rankings((scores[known], labels[known] == 1) for scores, labels, known in columns)

    @property
    def confidence(self) -> Confidence:
        margins = np.abs(self.outputs[self._known], dtype=np.float64)
        return Confidence(expit(margins), self._right[self._known])

    @property
    def log_likelihoods(self) -> np.ndarray:
        return log_expit((self.outputs * (2 * self.labels - 1))[self._known].astype(np.float64))

    @cached_property
    def _known(self) -> np.ndarray:
        return ~np.isnan(self.labels)

    @cached_property
    def _right(self) -> np.ndarray:
        return self.predictions == self.labels


class MultiLabel(Target):
    """The multi-label target. Labels are float32 rows of 0 and 1, and outputs are a logit for each label."""

    kind = "multi-label"
    default_metric = "average_precision"
    answers = LabelAnswers
    unusable = ("per_class", "by: class")
    trivial_answer = "each label's frequency in the test set"
    grouping = "rarest label"
    one_value = "one set of labels"

    def sizes(self, labels: np.ndarray) -> dict[str, int]:
        sizes = (labels == 1).sum(axis=0)
        return {name: int(size) for name, size in zip(self.names, sizes, strict=True) if size}

    def groups(self, labels: np.ndarray) -> NodeGroups:
        has = labels == 1
        rarest_first = has.sum(axis=0).argsort(kind="stable")
        rarest = rarest_first[has[:, rarest_first].argmax(axis=1)]
        member = np.where(has.any(axis=1), rarest, self.width)
        return NodeGroups([*self.names, "none"], np.where(self.labelled(labels), member, -1))

    def likeness(self, labels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """The Jaccard similarity of the labels that are known of both. Two empty sets have 1."""
        has = np.packbits(labels == 1, axis=1)
        known = np.packbits(~np.isnan(labels), axis=1)
        shares = []
        for a, b in np.array_split(pairs, 1 + pairs.shape[1] // PAIRS_AT_ONCE, axis=1):
            both = np.bitwise_count(has[a] & has[b]).sum(axis=1)
            either = np.bitwise_count((has[a] | has[b]) & known[a] & known[b]).sum(axis=1)
            shares.append(np.where(either > 0, both / either.clip(min=1), 1))
        return np.concatenate(shares)

    def made_up(self, count: int) -> np.ndarray:
        return (np.add.outer(np.arange(count), np.arange(self.width)) % 3 == 0).astype(np.float32)

    def loss(self, train_labels: "Tensor", smoothing: float = 0.0, balanced: bool = False) -> Loss:
        """Binary cross-entropy. Balancing gives a label's training positives the weight of its negatives."""
        from torch.nn.functional import binary_cross_entropy_with_logits

        negatives, positives = ((train_labels == value).sum(dim=0).clamp(min=1) for value in (0, 1))
        weights = negatives / positives if balanced else None

        def loss(logits: "Tensor", labels: "Tensor") -> "Tensor":
            wanted = labels.nan_to_num().to(logits.dtype) * (1 - smoothing) + smoothing / 2
            losses = binary_cross_entropy_with_logits(logits, wanted, pos_weight=weights, reduction="none")
            return self.mean_of_known(losses, labels)

        return loss

    def logits(self, values: "Tensor", kind: OutputKind) -> "Tensor":
        return binary_logits(values, kind)

    def confusable(self, columns: int) -> set[OutputKind]:
        return {"probabilities", "log_probabilities"}

    def propagated(self, rows: "Tensor", spread: Spread) -> "Tensor":
        return binary_logits(super().propagated(rows, spread), "probabilities")

    def trivial_outputs(self, labels: np.ndarray) -> np.ndarray:
        shares = (labels == 1).sum(axis=0) / (~np.isnan(labels)).sum(axis=0).clip(min=1)
        return logit(shares.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))

    def decode(self, runs: list[np.ndarray], labels: np.ndarray) -> dict[str, Any]:
        mean = np.mean([expit(logits.astype(np.float64)) for logits in runs], axis=0)
        columns = {f"p_{name}": column for name, column in zip(self.names, mean.round(6).T, strict=True)}
        names = np.array(self.names)
        return {"prediction": [";".join(names[row]) for row in mean > 0.5]} | columns
