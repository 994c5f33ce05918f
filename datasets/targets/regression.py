"""The regression target: each node has a number, or several."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nodebench.datasets.metrics.built_in import Column
from nodebench.errors import InputError

from .target import Answers, Loss, NodeGroups, OutputKind, Target

if TYPE_CHECKING:
    from torch import Tensor

GROUPS = 5
SLICES = ("by: class", "by: degree", "by: local-homophily")  # they count the nodes that are predicted rightly


class NumberAnswers(Answers):
    @property
    def predictions(self) -> np.ndarray:
        return self.outputs

    @cached_property
    def columns(self) -> list[Column]:
        """The labels and errors of each column that has a known value."""
        columns = zip(self.labels.T, (self.outputs - self.labels).T, ~np.isnan(self.labels.T), strict=True)
        return [Column(values[known], errors[known]) for values, errors, known in columns if known.any()]


@dataclass(frozen=True)
class Regression(Target):
    """The regression target. Labels are float64 rows, which a model sees less `mean`, over `std`."""

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    kind = "regression"
    default_metric = "r2"
    answers = NumberAnswers
    unusable = ("per_class", *SLICES, "label_smoothing", "class_weights")
    trivial_answer = "the test set's mean"
    grouping = "value"
    one_value = "one value"

    def groups(self, labels: np.ndarray) -> NodeGroups:
        """Fifths of the first column, named with enough digits to tell them apart."""
        values = labels[:, 0]
        limits = np.nanquantile(values, np.linspace(0, 1, GROUPS + 1))
        texts = ([f"{limit:.{digits}g}" for limit in limits] for digits in range(3, 18))
        shown = next(each for each in texts if len(set(each)) == len(set(limits)))
        names = [f"{low} to {high}" for low, high in pairwise(shown)]
        member = np.where(np.isnan(values), GROUPS, limits[1:-1].searchsorted(values))
        return NodeGroups([*names, "unknown"], np.where(self.labelled(labels), member, -1))

    def made_up(self, count: int) -> np.ndarray:
        """They lie between 0 and 1, so that a loss may take their logarithm, or divide by them."""
        waves = np.sin(np.arange(count * self.width, dtype=np.float32))
        return (0.5 + 0.4 * waves).reshape(count, self.width)

    def fitted(self, train_labels: np.ndarray) -> Self:
        known = np.ma.masked_invalid(train_labels)
        mean, std = np.ma.filled(known.mean(axis=0), 0), np.ma.filled(known.std(axis=0), 0)
        return replace(self, mean=tuple(mean), std=tuple(np.where(std > 0, std, 1)))

    def in_model_units(self, labels: np.ndarray) -> np.ndarray:
        return ((labels - self.mean) / self.std).astype(np.float32)

    def in_own_units(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.astype(np.float64) * self.std + self.mean

    @property
    def standardized(self) -> bool:
        return (self.mean, self.std) != ((0.0,), (1.0,))

    @property
    def scaling(self) -> dict[str, np.ndarray]:
        return {"target_mean": np.array(self.mean), "target_std": np.array(self.std)}

    def loss(self, train_labels: "Tensor", smoothing: float = 0.0, balanced: bool = False) -> Loss:
        """The mean squared error."""
        return lambda outputs, labels: self.mean_of_known((outputs - labels.nan_to_num()).square(), labels)

    def logits(self, values: "Tensor", kind: OutputKind) -> "Tensor":
        if kind != "logits":
            raise InputError(f"a regression target has no {kind}. Give its values alone, or as logits")
        return values

    def misshapen(self, outputs: "Tensor") -> str:
        shares = outputs if outputs.min() > 0 else outputs.exp()
        if shares.sum(dim=1).allclose(outputs.new_ones(()), atol=1e-4):
            return "forward ends in a softmax, which cannot give a regression target's values. Leave it out"
        return ""

    def trivial_outputs(self, labels: np.ndarray) -> np.ndarray:
        return np.ma.filled(np.ma.masked_invalid(labels).mean(axis=0), 0)

    def decode(self, runs: list[np.ndarray], labels: np.ndarray) -> dict[str, Any]:
        titles = ["prediction"] if self.width == 1 else [f"prediction_{name}" for name in self.names]
        return dict(zip(titles, np.mean(runs, axis=0).T, strict=True))
