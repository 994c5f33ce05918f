"""The id of each row of a table: the value in one of its columns, or the row's own number."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodebench.datasets.text import as_integers
from nodebench.errors import InputError

from .data_table import DataTable
from .values import text, where

BY_ROW = "If the file has no ids, and row i is node i, add columns: {id: row}."


def read_ids(
    table: DataTable, at: int | None, first_row: int | None, if_repeated: str = ""
) -> tuple[pa.Array, list[int]]:
    """The ids in column `at`, or without one the rows' numbers; and the column that holds them, if any does.

    `if_repeated` is the advice for a repeated id.
    """
    if not len(table):
        raise InputError(f"{table.path}: the table has no rows.")
    if at is None:
        return _by_row(table, first_row)
    ids = text(table, at).combine_chunks()
    if (empty := where(pc.equal(ids, ""))).size:
        raise table.error(empty, "the id is empty")
    headers = [row for row in where(pc.equal(ids, table.header[at])) if table.row(int(row)) == table.header]
    if headers and table.delimiter and table.has_header:
        raise table.error(np.array(headers), "the header comes again", "Remove it.")
    first = pc.index_in(ids, ids).to_numpy()
    if (again := np.flatnonzero(first != np.arange(len(ids)))).size:
        problem = f'id "{ids[again[0]]}" is repeated; it is first on {table.locate(int(first[again[0]]))}'
        raise table.error(again, problem, if_repeated if table.has_header else f"{if_repeated} {BY_ROW}")
    return ids, [at]


def row_numbers(rows: int, first: int | None = None) -> pa.Array:
    return pa.array(np.arange(rows) + (first or 0)).cast(pa.string())


def _by_row(table: DataTable, first_row: int | None) -> tuple[pa.Array, list[int]]:
    ids = row_numbers(len(table), first_row)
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
    return ids, [0] if could_be_ids and as_integers(text(table, 0)).combine_chunks().equals(ids) else []


def first_row_id(table: DataTable, ends: list[int], rows: int, nodes_path: Path) -> int:
    """Whether a table of edges counts the rows of `nodes_path` from 0 or from 1, if its numbers show that."""
    names = pa.chunked_array([pc.unique(text(table, at)) for at in ends])
    used = positions(names, row_numbers(rows + 1))
    if not len(used) or used.min() <= 0:
        return 0
    if used.max() == rows:
        table.warn(
            f"its nodes run up to {rows:,} and none is 0, so node 1 is the first row of {nodes_path.name}."
        )
        return 1
    raise InputError(
        f"{table.path}: no edge has node 0 or node {rows:,}, so it could count the rows of {nodes_path.name} from 0 "
        "or from 1. Say which with columns: {id: row-from-0} or columns: {id: row-from-1}."
    )


def positions(names: pa.Array | pa.ChunkedArray, known: pa.Array) -> np.ndarray:
    """Each name's place among the ids, or -1. An integer may have been written as a float."""
    found = pc.index_in(names, known)
    if found.null_count:
        found = pc.coalesce(found, pc.index_in(as_integers(names), as_integers(known)))
    return pc.fill_null(found, -1).to_numpy()
