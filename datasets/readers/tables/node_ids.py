"""The id of each row of a table: the value in one of its columns, or the row's own number."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodebench.datasets.text import as_integers
from nodebench.errors import InputError

from .data_table import DataTable
from .values import text, where

BY_ROW = "If the file has no ids, and row i is node i, add columns: {id: row}."


class NodeIds(NamedTuple):
    """`columns` has the column that holds the ids. It is empty where the rows' numbers stand in for them."""

    values: pa.Array
    columns: list[int]


def read_ids(table: DataTable, at: int | None, if_repeated: str = "") -> NodeIds:
    """The ids in column `at`, or without one the rows' numbers. `if_repeated` is the advice for a repeated id."""
    if not len(table):
        raise InputError(f"{table.path}: the table has no rows.")
    if at is None:
        return _by_row(table)
    ids = text(table, at).combine_chunks()
    if (empty := where(pc.equal(ids, ""))).size:
        raise table.error(empty, "the id is empty")
    headers = [row for row in where(pc.equal(ids, table.header[at])) if table.row(int(row)) == table.header]
    if headers and table.delimiter and table.has_header:
        raise table.error(np.array(headers), "the header comes again", "Remove it.")
    first = pc.index_in(ids, ids).to_numpy()
    if (again := np.flatnonzero(first != np.arange(len(ids)))).size:
        problem = (
            f'id "{ids[int(again[0])]}" is repeated; it is first on {table.locate(int(first[again[0]]))}'
        )
        raise table.error(again, problem, if_repeated if table.has_header else f"{if_repeated} {BY_ROW}")
    return NodeIds(ids, [at])


def row_numbers(rows: int) -> pa.Array:
    return pa.array(np.arange(rows)).cast(pa.string())


def _by_row(table: DataTable) -> NodeIds:
    ids = row_numbers(len(table))
    if table.has_empty_rows:
        raise InputError(
            f"{table.path}: row i is node i, so an empty line would shift the nodes below it. "
            "Remove it; or for a node without a label, write -1 there and add unlabelled: [-1]."
        )
    numbered = list(map(str, range(len(table.header))))
    if table.delimiter and table.form.header is None and len(numbered) > 2 and table.row(0) == numbered:
        problem = "this could be a node, or the header that pandas writes"
        raise table.error(np.array([0]), problem, "Say which with header: true or header: false.")
    could_be_ids = len(table.header) > 1 and not pa.types.is_nested(table.columns[0].type)
    if could_be_ids and as_integers(text(table, 0)).combine_chunks().equals(ids):
        return NodeIds(ids, [0])
    return NodeIds(ids, [])


def positions(names: pa.Array | pa.ChunkedArray, known: pa.Array) -> np.ndarray:
    """Each name's place among the ids, or -1. An integer may have been written as a float."""
    found = pc.index_in(names, known)
    if found.null_count:
        found = pc.coalesce(found, pc.index_in(as_integers(names), as_integers(known)))
    return pc.fill_null(found, -1).to_numpy()
