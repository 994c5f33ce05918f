"""Turning a source's labels into class numbers."""

import difflib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa

from nodebench.datasets.limits import MAX_CLASSES
from nodebench.datasets.targets.classes import UNLABELLED
from nodebench.datasets.text import as_integers
from nodebench.errors import InputError, some

NO_LABEL = re.compile(
    r"\W*(n\W?a|nan|nat|null|none|nil|blank|empty|unk|unknown|missing|tbd|no.?(label|class|data)"
    r"|(un|not.?)(labell?ed|defined|assigned|classified|specified|available|applicable))\W*|[-?.]+|\\N",
    re.IGNORECASE,
)
PUNCTUATION = re.compile(r"(?<!\d)\.|[\s_'\u0300-\u036f\u200b]|(?<=.)-(?=.)")  # with spaces and accents
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.I)
INTERVAL = re.compile(r"\([^,;]+[,;][^,;]+]|\[[^,;]+[,;][^,;]+[)[]")  # half-open, as pandas.cut writes them
LIST = re.compile(r"\w\s*[;|]\s*\w|^:\w+:\w|^[\[{(].*[, ].*[\]})]$")
NO_LABEL_NUMBERS = {99, 255, 999, 9999, 99999}
AS_MULTI_LABEL = "If it is one, add target: multi-label to the dataset's entry."
AS_REGRESSION = "To predict the numbers, add target: regression to the dataset's entry."
ELSEWHERE = "If the classes are in another column, name it: columns: {label: NAME}."
MANY = 20  # different values

Warn = Callable[[str], None]


def class_numbers(
    labels: np.ndarray, unlabelled: Sequence[object] | None, warn: Warn, confirmed: bool = True
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each node's class number, or -1; and the name of each number. Text is numbered in sorted order.

    Labels are text, and stay as they are written, unless every one is a plain number.
    Empty text, NaN, and in an array of numbers -1 mean unlabelled, as do the values in `unlabelled`.
    Unless the user or the format has `confirmed` that they are classes, those that look otherwise are refused.
    """
    labels = one_column(labels)
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8", "backslashreplace")
    absent = {"", "[]"}
    if labels.dtype.kind in "UO":
        labels = labels.astype(str)
    else:
        absent |= {"nan", "-1"}
        if (odd := np.flatnonzero(np.isinf(labels) | (np.nan_to_num(labels.astype(float)) % 1 != 0))).size:
            node = odd[0]
            raise InputError(f"node {node} has the label {labels[node]}, as in regression. {AS_REGRESSION}")
    values, position = np.unique(labels, return_inverse=True)
    names = _names(values.tolist())
    listed = _names(unlabelled or ())
    integers = _as_integers(names)
    if unmatched := set(_as_integers(listed)) - {*names, *integers}:
        warn(f'unlabelled lists "{min(unmatched)}", which is no node\'s label.')
    absent |= {*listed, *_as_integers(listed)}
    names = ["" if {name, integer} & absent else name for name, integer in zip(names, integers, strict=True)]
    if all(NUMBER.fullmatch(integer) for name, integer in zip(names, integers, strict=True) if name):
        names = _as_integers(names)
    sizes = Counter[str]()
    for name, size in zip(names, np.bincount(position).tolist(), strict=True):
        if name:
            sizes[name] += size

    if not confirmed and (doubt := _why_no_classes(sizes)):
        raise InputError(f"{doubt} If they are classes as they stand, add target: class.")
    _check_count(sizes)
    if unlabelled is None and len(sizes) > 2:  # of two classes, neither can be spared
        refuse_if_missing(_may_mean_missing(sizes), "a class")
    class_names = _in_order(list(sizes), warn)
    number = {name: n for n, name in enumerate(class_names) if name in sizes}
    return np.array([number.get(name, UNLABELLED) for name in names], dtype=np.int64)[position], class_names


def _names(values: Sequence[object]) -> list[str]:
    written = [str(int(value) if isinstance(value, bool) else value) for value in values]
    return [unicodedata.normalize("NFC", name).strip() for name in written]


def _as_integers(names: list[str]) -> list[str]:
    return as_integers(pa.array(names, pa.string())).to_pylist()


def one_column(labels: np.ndarray) -> np.ndarray:
    """The labels as a vector. A matrix must be one-hot, with a row of zeros for an unlabelled node."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        return labels[:, 0]
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) <= 1).all():
        return np.where(labels.any(axis=1), labels.argmax(axis=1), UNLABELLED)
    if labels.ndim != 1:
        raise InputError(
            f"the labels have shape {labels.shape}, as in a multi-label task. {AS_MULTI_LABEL} "
            "For several numbers, add target: regression."
        )
    return labels


def _check_count(sizes: Counter[str]) -> None:
    if len(sizes) < 2:
        found = f'a single class, "{next(iter(sizes))}"' if sizes else "no labelled node"
        raise InputError(
            f"the graph has {found}. Classification needs at least two classes, "
            f"and -1 in an array marks an unlabelled node. {ELSEWHERE}"
        )
    if len(sizes) > MAX_CLASSES or (len(sizes) >= 10 and 2 * len(sizes) > sizes.total()):
        raise InputError(
            f"{sizes.total():,} labelled nodes have {len(sizes):,} different labels, "
            f'such as "{next(iter(sizes))}". That is too many for classes: '
            f"there may be at most {MAX_CLASSES:,}, with two nodes each on average. {AS_REGRESSION} {ELSEWHERE}"
        )


def _why_no_classes(sizes: Counter[str]) -> str | None:
    """Why labels that can be classes look like something else, and the way out."""
    for name in () if any(map(INTERVAL.fullmatch, sizes)) else sizes:
        parts = re.split(r", ?|(?<=\d) (?=\d)", name)
        if LIST.search(name) or (len(parts) > 1 and all(part in sizes for part in parts)):
            return f'the label "{name}" lists several, as in a multi-label task. {AS_MULTI_LABEL}'
    numbers = [name for name in sizes if re.fullmatch(r"[+-]?[\d.,]*\d(e[+-]?\d+)?", name, re.I)]
    if 2 * len(numbers) > len(sizes) and (not all(map(_is_integer, numbers)) or _are_amounts(numbers, sizes)):
        return f"the labels are amounts such as {some(numbers, 3)}, as in regression. {AS_REGRESSION} {ELSEWHERE}"
    pair = near_duplicates(sizes)
    return pair and f'"{pair[0]}" and "{pair[1]}" look like one class. If they are, correct the labels.'


def _are_amounts(integers: list[str], sizes: Counter[str]) -> bool:
    """Whether many values skip numbers or start high, as class numbers do not; or neighbours are about equally common.

    Classes that are numbered by size have such neighbours too, but in exact order.
    """
    values = sorted(integers, key=int)
    if len(values) >= MANY and (int(values[0]) > 1 or int(values[-1]) - int(values[0]) > 1.1 * len(values)):
        return True
    logs = np.log([sizes[value] for value in values])
    steps = np.diff(logs)
    is_smooth = steps @ steps < 0.6 * len(logs) * logs.var() and np.ptp(logs) > 1
    return bool(2 * len(values) >= MANY and is_smooth and steps.min() < 0 < steps.max())


def _may_mean_missing(sizes: Counter[str]) -> list[str]:
    """Words and numbers such as "unknown" and -1, and rare words among numbers."""

    def means_missing(name: str) -> bool:
        if not _is_integer(name):
            return NO_LABEL.fullmatch(name) is not None
        return int(name) < 0 or (int(name) in NO_LABEL_NUMBERS and str(int(name) - 1) not in sizes)

    words = [name for name in sizes if not NUMBER.fullmatch(name) and not NO_LABEL.fullmatch(name)]
    in_numbers = sum(size for name, size in sizes.items() if NUMBER.fullmatch(name))
    are_stray = 10 * sum(sizes[name] for name in words) < in_numbers
    return [name for name in sizes if means_missing(name) or (are_stray and name in words)]


def refuse_if_missing(values: Iterable[object], what: str) -> None:
    """Refuse any labels that may mean "none", for a graph whose entry has no `unlabelled`."""
    if listed := some(json.dumps(value, ensure_ascii=False) for value in values):
        raise InputError(
            f"{listed} could be {what}, or mean that a node has no label. If it has none, "
            f"add unlabelled: [{listed}] to the dataset's entry; if it has, unlabelled: []."
        )


def near_duplicates(sizes: Counter[str]) -> tuple[str, str] | None:
    """Two names that differ only in case, accents or punctuation, or a common one and its rare misspelling."""
    first: dict[str | Decimal, str] = {}
    common = [name for name, size in sizes.most_common(200) if size >= 5]
    for name, size in sizes.most_common():
        letters = PUNCTUATION.sub("", unicodedata.normalize("NFKD", name).casefold())
        other = first.setdefault(Decimal(name) if NUMBER.fullmatch(name) else letters, name)
        if other == name and not re.search(r"\d", name):
            likelier = [candidate for candidate in common if sizes[candidate] >= 5 * size]
            other = next(iter(difflib.get_close_matches(name, likelier, n=1, cutoff=0.85)), name)
        if other != name:
            return other, name
    return None


def _is_integer(name: str) -> bool:
    return re.fullmatch(r"-?[0-9]+", name) is not None


def _in_order(names: list[str], warn: Warn) -> tuple[str, ...]:
    """The name of each class number. Integers keep their numbers, unless they are two, or are far apart."""
    if not all(map(_is_integer, names)) or len(set(map(int, names))) < len(names):
        return tuple(sorted(names))
    by_number = {int(name): name for name in sorted(names, key=int)}
    if min(by_number) >= 0 and max(by_number) < (2 if len(names) == 2 else 2 * len(names) + 10):
        return tuple(by_number.get(number, str(number)) for number in range(max(by_number) + 1))
    warn(f"a model sees the classes {some(by_number)} as 0 to {len(names) - 1}, in that order.")
    return tuple(by_number.values())
