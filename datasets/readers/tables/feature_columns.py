"""A table's columns as a matrix of features."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp

from nodebench.datasets.cleaning.raw import Matrix
from nodebench.datasets.edge_features import one_hot
from nodebench.datasets.graph import dense
from nodebench.datasets.limits import check_size
from nodebench.datasets.text import as_integers
from nodebench.errors import some

from .data_table import DataTable
from .values import WAYS_OUT, numbers, text

MAX_GUESSED_CATEGORIES = 1000
DENSE_UP_TO = 256  # one-hot columns


class Block(NamedTuple):
    """The features that come from one column of a table, or without a name from a whole file."""

    name: str | None
    values: Matrix


def feature_blocks(
    table: DataTable,
    indices: list[int],
    categorical: Collection[int],
    skip_text: bool = False,
    fill: bool = True,
) -> dict[int, Matrix]:
    """A matrix for each column. Text with few values is categorical; other text is an error, unless `skip_text`.

    Without `fill`, gaps stay NaN.
    """
    check_size(feature_values=len(table) * len(indices))
    numeric = numbers(table, [at for at in indices if at not in categorical])
    blocks, gaps = {}, {}
    for at in indices:
        name = table.header[at]
        if at in numeric:
            missing = np.isnan(numeric[at])
            if missing.all(axis=0).any():
                table.warn(f'not used: "{name}", which is empty.')
            elif missing.any():
                blocks[at] = np.where(missing & fill, np.nanmean(numeric[at], axis=0), numeric[at])
                gaps[name] = int(missing.sum())
            else:
                blocks[at] = numeric[at]
        elif at in categorical or not skip_text:
            column = as_integers(text(table, at))
            values = pc.unique(column).sort()
            if at not in categorical and len(values) > min(MAX_GUESSED_CATEGORIES, len(table) / 4):
                problem = f'"{name}" holds text, such as "{column[0].as_py()[:40]}", and no numbers'
                raise table.error(np.array([0]), problem, WAYS_OUT)
            blocks[at] = one_hot(pc.index_in(column, values).to_numpy(), len(values))
    if guessed := [table.header[at] for at in blocks if at not in numeric and at not in categorical]:
        table.warn(
            f"read as categorical: {some(guessed)}. Confirm it with columns: {{categorical: [...]}}, or use ignore."
        )
    if gaps:
        table.warn(
            f"{sum(gaps.values()):,} missing values are filled with their column's mean, in {some(gaps)}."
        )
    return blocks


def side_by_side(blocks: list[Matrix]) -> Matrix | None:
    if len(blocks) < 2:
        return blocks[0] if blocks else None
    if sum(block.shape[1] for block in blocks if sp.issparse(block)) > DENSE_UP_TO:
        return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")
    return np.concatenate(list(map(dense, blocks)), axis=1)
