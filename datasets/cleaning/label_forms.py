"""How the labels of each kind of target are read: as classes, or as rows of flags or of numbers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from nodebench.datasets.limits import MAX_CLASSES
from nodebench.errors import InputError

from .labels import NO_LABEL, NUMBER, Warn, class_numbers, near_duplicates, refuse_if_missing

MISSING_NUMBERS = (-1, -99, -999, -9999, 999, 9999, 99999)

NamedLabels = tuple[np.ndarray, tuple[str, ...]]  # with the outputs' names, if the labels give them


def label_flags(labels: np.ndarray, unlabelled: Sequence[object] | None, warn: Warn) -> NamedLabels:
    """Rows of 0 and 1, with NaN where the source has that or -1; and the labels' names, if it lists them by name."""
    names: tuple[str, ...] = ()
    if labels.dtype.kind in "SUO" and labels.ndim == 1:
        labels, names = _from_lists(labels.astype(str), unlabelled, warn)
        unlabelled = ()
    rows = _as_rows(labels, unlabelled, np.float32)
    if (rows == -1).any() and not (rows == 0).any():
        raise InputError("the labels are 1 and -1, and -1 means missing. Write 0 where a node lacks a label.")
    rows[rows == -1] = np.nan
    if (odd := np.argwhere((rows != 0) & (rows != 1) & ~np.isnan(rows))).size:
        raise InputError(
            f"node {odd[0, 0]} has the label {rows[tuple(odd[0])]:g}, but a multi-label target holds 0 and 1. "
            "If that value means missing, list it under unlabelled."
        )
    if not ((rows == 0).any(axis=0) & (rows == 1).any(axis=0)).any():
        raise InputError("no label is 1 for some nodes and 0 for others, so there is nothing to learn.")
    return rows, names


def label_values(labels: np.ndarray, unlabelled: Sequence[object] | None, warn: Warn) -> NamedLabels:
    """Rows of numbers, with NaN for a missing one."""
    rows = _as_rows(labels, unlabelled, np.float64)
    if (odd := np.argwhere(np.isinf(rows))).size:
        raise InputError(f"node {odd[0, 0]} has the label {rows[tuple(odd[0])]}. Write NaN if it has none.")
    for number, column in enumerate(rows.T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(values) < 2:
            where = f"column {number + 1} of the target" if rows.shape[1] > 1 else "the target"
            raise InputError(f"{where} has fewer than two different values, so there is nothing to learn.")
        if unlabelled is None:
            refuse_if_missing(_codes_for_missing(values, counts), "a value apart from the others")
    return rows, ()


def _codes_for_missing(values: np.ndarray, counts: np.ndarray) -> Iterator[int]:
    """Numbers such as -999 that are repeated, and are the only negative one or far beyond the rest."""
    for end, rest in [(0, values[1:]), (-1, values[:-1])]:
        is_apart = values[end] < 0 <= rest.min() or abs(values[end]) > 3 * np.abs(rest).max()
        if is_apart and values[end] in MISSING_NUMBERS and counts[end] > 1:
            yield int(values[end])


def _as_rows(labels: np.ndarray, unlabelled: Sequence[object] | None, dtype: type) -> np.ndarray:
    if labels.ndim not in (1, 2) or not labels.size:
        raise InputError(f"the labels have shape {labels.shape}, not (nodes,) or (nodes, labels).")
    listed = list(map(str, unlabelled or ()))
    if labels.dtype.kind in "SUO":
        labels = np.char.strip(labels.astype(str))
        labels = np.where(np.isin(labels, ["", *listed]), "nan", labels)
    try:
        rows: np.ndarray = labels.reshape(len(labels), -1).astype(dtype, order="C")
    except ValueError as error:
        advice = "List what means missing under unlabelled."
        raise InputError(f"the labels must be numbers ({error}). {advice}") from None
    codes: np.ndarray = np.array([code for code in listed if NUMBER.fullmatch(code)], dtype=dtype)
    rows[np.isnan(rows) | np.isin(rows, codes)] = np.nan  # one bit pattern, for the graph's hash
    return rows


def _from_lists(texts: np.ndarray, unlabelled: Sequence[object] | None, warn: Warn) -> NamedLabels:
    """Rows from text such as "a;b", "['a', 'b']" or "0 1 0". Empty text is no row, and "[]" a row of zeros."""
    distinct, position = np.unique(texts, return_inverse=True)
    absent = {"", *map(str, unlabelled or ())}
    lists = {at: _items(text) for at, text in enumerate(distinct.tolist()) if text not in absent}
    counts = np.bincount(position)
    items = Counter[str]()
    for at, listed in lists.items():
        items.update(dict.fromkeys(listed, int(counts[at])))
    if not items:
        raise InputError("no node has a label.")
    lengths = set(map(len, lists.values()))
    if len(lengths) == 1 and all(re.fullmatch(r"(0|-?1)(\.0*)?|nan", item) for item in items):
        rows = np.full((len(distinct), lengths.pop()), np.nan)
        rows[list(lists)] = np.array(list(lists.values()), dtype=float)
        return rows[position], ()
    if len(items) > MAX_CLASSES:
        raise InputError(f"the nodes list {len(items):,} different labels. The limit is {MAX_CLASSES:,}.")
    names = sorted(items, key=int) if all(map(str.isdecimal, items)) else sorted(items)
    if unlabelled is None:
        refuse_if_missing([name for name in names if NO_LABEL.fullmatch(name)], "a label")
    if pair := near_duplicates(items):
        warn(f'"{pair[0]}" and "{pair[1]}" look like one label. If they are, correct the labels.')
    if lengths == {1}:
        warn('every node has only one label. If a node has several, separate them with ";", "|" or ",".')
    column = {name: number for number, name in enumerate(names)}
    rows = np.full((len(distinct), len(names)), np.nan)
    for at, listed in lists.items():
        rows[at] = 0
        rows[at, [column[item] for item in listed]] = 1
    return rows[position], tuple(names)


def _items(text: str) -> list[str]:
    inner = text[1:-1] if text[0] + text[-1] in ("[]", "{}", "()") else text
    parts = re.split(r"[,;|]" if re.search(r"[^\d\s.,;|-]", inner.replace("nan", "")) else r"[\s,;|]", inner)
    return [item for part in parts if (item := part.strip(" '\""))]


def lists_several(labels: np.ndarray) -> bool:
    """Whether the labels are rows of 0 and 1 that are not one-hot, by which a format shows a multi-label task."""
    if labels.ndim != 2 or labels.shape[1] < 2 or labels.dtype.kind not in "biuf":
        return False
    ones = labels == 1
    missing = np.isnan(labels)
    return bool((ones | missing | (labels == 0)).all() and (missing.any() or ones.sum(axis=1).max() > 1))


LABEL_FORMS = {"class": class_numbers, "multi-label": label_flags, "regression": label_values}
