"""Finding the columns that are a label in another form, on all the nodes or only on some."""

from collections.abc import Iterator, Sequence
from statistics import mode

import numpy as np

from nodebench.datasets.graph import FeatureArray, dense

SAMPLE = 3000  # rows
MIN_GROUP = 5  # fewer rows than this agree by chance
BY_CHANCE = 1e-3
COLUMNS_AT_ONCE = 1000


def sample(rows: np.ndarray, size: int = SAMPLE) -> np.ndarray:
    """At most `size` of the rows, in order, and the same ones each time."""
    return rows if len(rows) <= size else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def copied_columns(
    values: FeatureArray, labels: np.ndarray, labelled: np.ndarray, parts: Sequence[np.ndarray], close: float
) -> list[int]:
    """The columns that copy a label on one of the `parts`, which are masks of the `labelled` rows.

    A copy of a class depends on it alone. A copy of a label in a row of numbers rises or falls with it, or has
    a correlation of `close`. Its commonest value may stand for "not given", so each column is also tried without.
    """
    found = set()
    is_class = labels.ndim == 1
    labels = labels.reshape(len(labels), -1)
    for part in parts:
        rows, others = sample(np.flatnonzero(part)), sample(np.flatnonzero(labelled & ~part))
        for columns, x in _blocks(values[rows]):
            for y, other_y in zip(labels[rows].T, labels[others].T, strict=True):
                for at in _following(x, y, is_class, close):
                    other_x = dense(values[others][:, [columns[at]]])[:, 0]
                    if _chance(x[:, at], y, other_x, other_y, is_class) < BY_CHANCE / values.shape[1]:
                        found.add(int(columns[at]))
    return sorted(found)


def _blocks(values: FeatureArray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some columns' numbers and values: as they are, and then with NaN for each one's commonest value."""
    filled = np.flatnonzero((values != 0).sum(axis=0) >= MIN_GROUP)
    for start in range(0, len(filled), COLUMNS_AT_ONCE):
        columns = filled[start : start + COLUMNS_AT_ONCE]
        x = dense(values[:, columns]).astype(float)
        yield columns, x
        yield columns, np.where(x == list(map(mode, x[:: 1 + len(x) // 200].T.tolist())), np.nan, x)


def _following(x: np.ndarray, y: np.ndarray, is_class: bool, close: float) -> np.ndarray:
    """The columns that vary, and only as the label `y` does. A NaN in either counts for nothing."""
    order = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
    if not len(order):
        return order
    x, y = x[order], y[order]
    starts = np.unique(y, return_index=True)[1]
    low, high = np.fmin.reduceat(x, starts), np.fmax.reduceat(x, starts)
    follows = ~(low < high).any(axis=0)
    if not is_class:
        never_falls = ~(np.fmax.accumulate(low) > low).any(axis=0)
        never_rises = ~(np.fmin.accumulate(low) < low).any(axis=0)
        follows &= never_falls | never_rises
        follows |= np.abs(_correlations(x, y)) >= close
    return np.flatnonzero(follows & (np.fmin.reduce(low) < np.fmax.reduce(high)))


def _chance(x: np.ndarray, y: np.ndarray, other_x: np.ndarray, other_y: np.ndarray, is_class: bool) -> float:
    """About how likely an honest column is to follow `y` so well, given how well it does in the other rows."""
    known = ~np.isnan(x) & ~np.isnan(y)
    x, y = x[known], y[known]
    levels, first = np.unique(y, return_index=True)
    counts = np.unique(x, return_counts=True)[1]
    trials = len(x) - max(counts.max(), np.unique(y, return_counts=True)[1].max())
    if is_class:
        trials -= len(levels)  # a class's first row only shows which value stands for it
    known = ~np.isnan(other_y)
    elsewhere = _correlations(other_x[known, None], np.interp(other_y[known], levels, x[first]))[0]
    return max(elsewhere**2, 1 / min(len(counts), len(levels), len(x) ** 0.5)) ** max(trials, 0)


def _correlations(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each column's correlation with `y` over its known rows, or 0 where that is undefined."""
    known = ~np.isnan(x)
    counts = known.sum(axis=0).clip(min=1)
    a, b = (np.where(known, values, 0.0) for values in (x, y[:, None]))
    a, b = ((values - values.sum(axis=0) / counts) * known for values in (a, b))
    return (a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)).clip(min=1e-300)
