"""How the labels of each kind of target are read."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nodebench.registry import Registry

from .label_rows import label_flags, label_values
from .labels import Warn, class_numbers


class LabelForm(NamedTuple):
    """The reading of one kind of target.

    Attributes:
        read: makes the labels of a `Graph`, and the names of its outputs if the labels themselves give them.
        numeric: whether a table's label column holds numbers, and not names.
        wide: whether a file of labels may hold nothing but a column for each.
    """

    read: Callable[[np.ndarray, Sequence[object] | None, Warn], tuple[np.ndarray, tuple[str, ...]]]
    numeric: bool = False
    wide: bool = False


LABEL_FORMS = Registry[LabelForm]("target")
LABEL_FORMS.add("class", LabelForm(class_numbers))
LABEL_FORMS.add("multi-label", LabelForm(label_flags, wide=True))
LABEL_FORMS.add("regression", LabelForm(label_values, numeric=True, wide=True))


def lists_several(labels: np.ndarray) -> bool:
    """Whether the labels are rows of 0 and 1 that are not one-hot, by which a format shows a multi-label task."""
    if labels.ndim != 2 or labels.shape[1] < 2 or labels.dtype.kind not in "biuf":
        return False
    ones = labels == 1
    missing = np.isnan(labels)
    return bool((ones | missing | (labels == 0)).all() and (missing.any() or ones.sum(axis=1).max() > 1))
