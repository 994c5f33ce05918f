"""Feature columns that would spoil a study. The label itself is refused; an id, a time or a huge scale is warned of.

Features are what the user chose to give, so none is removed.
"""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.graph import Graph
from nodebench.errors import InputError, some

from .label_copies import copied_columns, sample
from .labels import Warn

CLOSE = 0.9999  # the correlation of a copy. An honest feature, such as last year's value, can come near it
MIN_NODES = 30  # fewer show no pattern
DWARFS = 100  # times the size of the smaller columns, or of 1 if that is more
ID_NAME = re.compile(r"(^|[\W_])(?i:id|uid|key|index|idx)$|[a-z](Id|ID)$")
TIME_NAME = re.compile(r"time.?stamp|(^|[\W_])date($|[\W_])|_at$", re.I)
UNIX_TIMES = (6e8, 2.2e9)  # seconds, from 1989 to 2039


def refuse_labels_among_features(
    graph: Graph, names: Sequence[str | None], held_out: Sequence[np.ndarray], keep: Collection[str]
) -> None:
    """`names` has the table's column behind each feature, if there is one. `keep` has such names, numbers, or x."""
    if "x" in keep and "x" not in names:
        return
    forms = (graph.features, graph.features != 0)  # such as a refund, which only one class has
    copies = [at for x in forms for at in copied_columns(x, graph.labels, graph.labelled, held_out, CLOSE)]
    if columns := [at for at in copies if (names[at] or str(at)) not in keep]:
        shown, removal = _shown(columns, names)
        raise InputError(
            f"feature {some(shown)} only restates the label, so models would see the held-out labels. {removal}. "
            f"If it was not made from the labels, add keep: [{some(shown, 20)}] to the dataset's entry."
        )


def _shown(columns: list[int], names: Sequence[str | None]) -> tuple[list[str], str]:
    """What a message calls these features, and how to be rid of them."""
    shown = list(dict.fromkeys(f'"{names[at]}"' if names[at] else str(at) for at in columns))
    if all(names[at] for at in columns):
        return shown, f"Leave it out with columns: {{ignore: [{some(shown, 20)}]}}"
    return shown, "Remove it from the features"


def warn_of_features(graph: Graph, names: Sequence[str | None], standardized: bool, warn: Warn) -> None:
    def report(columns: Iterable[int], problem: str, otherwise: str = "") -> None:
        if columns := list(columns):
            shown, removal = _shown(columns, names)
            warn(f"feature {some(shown)} {problem}. {removal}{otherwise}.")

    if graph.num_nodes < MIN_NODES:
        return
    values = sp.csc_array(graph.features[sample(np.arange(graph.num_nodes))], dtype=float)
    filled = np.diff(values.indptr)
    full = {int(at): values[:, [at]].toarray()[:, 0] for at in np.flatnonzero(filled > 0.9 * values.shape[0])}
    times = [at for at, column in full.items() if _is_time(column, names[at] or "")]
    ids = [at for at in full if at not in times and _is_id(full[at], names[at] or "", graph.num_nodes)]
    report(times, "looks like a timestamp", ", or count it in years from its start")
    report(ids, "looks like an id, which tells nothing of a node and can drown the other features")
    sizes = np.sqrt(values.power(2).sum(axis=0) / np.maximum(filled, 1))
    if not standardized and sizes.any():
        huge = sizes > DWARFS * max(np.quantile(sizes[sizes > 0], 0.25, method="lower"), 1)
        problem = f"is over {DWARFS} times as large as other features, and drowns them"
        huge[times + ids] = False
        report(np.flatnonzero(huge), problem, ", or scale all with normalize: standard")


def _is_time(column: np.ndarray, name: str) -> bool:
    """Whether it is named as a time, or holds Unix times in seconds or in a thousandth of some such unit."""
    if len(np.unique(column)) < 10:
        return False
    low, high = np.quantile(column, [0.1, 1])
    is_unix = any(UNIX_TIMES[0] * unit < low and high < UNIX_TIMES[1] * unit for unit in (1, 1e3, 1e6, 1e9))
    return is_unix or (low > 1e4 and TIME_NAME.search(name) is not None)


def _is_id(column: np.ndarray, name: str, nodes: int) -> bool:
    """Whether it holds whole numbers that are named as ids, or differ for each node and are dense or enormous."""
    distinct = len(np.unique(column)) / len(column)
    if (column % 1 != 0).any():
        return False
    if ID_NAME.search(name):
        return distinct > 0.5
    return distinct == 1 and (np.ptp(column) < 2 * nodes or np.median(column) > 1e8)
