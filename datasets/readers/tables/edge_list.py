"""A user's table of edges."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodebench.datasets.graph import dense
from nodebench.datasets.readers.reader import TextForm
from nodebench.errors import InputError, some

from .columns import Columns, is_index, looks_like_header
from .data_table import OTHER_DELIMITER, DataTable, read_table
from .values import feature_blocks, numbers, side_by_side

NUMBERED = ["0", "1"]  # what pandas calls the columns of a bare array
INDEXED = ["", *NUMBERED]


def read_edges(path: Path, form: TextForm, columns: Columns, ids: pa.Array) -> tuple[DataTable, list[int]]:
    """The table, and its source and target columns."""
    by_position = columns.named.get("source", "").isdigit()

    def is_node(name: str) -> bool:
        return pc.index(ids, name).as_py() >= 0

    def is_header(fields: list[str]) -> bool:
        numbered = fields[:3] == INDEXED or (fields == NUMBERED and not any(map(is_node, NUMBERED)))
        return not by_position and (numbered or columns.names_all(fields, "source", "target"))

    table = read_table(path, form, is_header, is_data=lambda fields: len(fields) > 1 and is_node(fields[0]))
    if looks_like_header(table) and not any(map(is_node, table.row(0)[:2])):
        table = table.with_first_row_as_header()
    rows, width = len(table), len(table.columns)
    if not table.has_header and width > max(5, rows - 2):
        raise InputError(
            f"{path}: it has {rows:,} lines of {width:,} values, but an edge list has a line for each edge. "
            "Transpose an edge_index, and save the non-zeros of an adjacency matrix."
        )
    ends = _end_columns(table, columns)
    if not rows:
        table.warn("there are no edges, so every node is isolated.")
    if not rows or form.header is not None:
        return table, ends
    if table.has_header and all(is_node(table.header[at]) for at in ends) and table.header[:3] != INDEXED:
        table.warn(
            f'"{",".join(table.header)}" is read as the header, though it names two nodes. '
            "If it is an edge, add header: {edges: false}."
        )
    elif not table.has_header and table.delimiter == "," and table.row(0) == NUMBERED:
        table.warn(
            '"0,1" is read as an edge, though pandas writes it as a header. '
            "Say which with header: {edges: true} or header: {edges: false}."
        )
    return table, ends


def _end_columns(table: DataTable, columns: Columns) -> list[int]:
    first_two = [at for at, name in enumerate(table.header) if not is_index(name)][:2]
    if len(table.header) > 1 and any(columns.find(table, role) is not None for role in ("source", "target")):
        return [columns.need(table, "source"), columns.need(table, "target")]
    if len(first_two) < 2:
        raise InputError(f"{table.path}: an edge needs two columns, source and target. {OTHER_DELIMITER}")
    source, target = (table.header[at] for at in first_two)
    if table.has_header and [source, target] != NUMBERED:
        table.warn(
            f'"{source}" is taken as the source and "{target}" as the target. To confirm that, add columns: '
            "{source: NAME, target: NAME}."
        )
    return first_two


def edge_values(table: DataTable, columns: Columns, taken: list[int]) -> dict[str, np.ndarray]:
    """`edge_weight`; and `edge_attr`, which holds the other numeric columns and those listed as categorical."""
    values = {}
    if (at := columns.find(table, "weight", taken)) is not None and len(table):
        values["edge_weight"] = weights = numbers(table, [at]).get(at, np.full((len(table), 1), np.nan))
        if (bad := np.flatnonzero(np.isnan(weights[:, 0]) | (weights.shape[1] > 1))).size:
            problem = f'the weight, "{table.header[at]}", is not a number'
            raise table.error(bad, problem, "Correct it, or ignore the column.")
        taken = [*taken, at]
    if not table.has_header:  # `ignore` and `categorical` would mean the same positions in the table of nodes
        filled = [at for at, column in enumerate(table.columns) if pc.any(pc.not_equal(column, "")).as_py()]
        if extra := [table.header[at] for at in filled if at not in taken]:
            table.warn(f"not used: column {some(extra)}. For weights, add columns: {{weight: {extra[0]}}}.")
        return values
    others = columns.remaining(table, taken)
    categorical = columns.listed(table, "categorical")
    to_read = others if len(table) else []
    blocks = feature_blocks(table, to_read, categorical, skip_text=True, fill=columns.fill_gaps)
    if unused := [table.header[at] for at in others if at not in blocks]:
        advice = "List each under columns: {categorical: [...]} or {ignore: [...]}."
        table.warn(f"not used: {some(unused)}. {advice}")
    if guessed := [table.header[at] for at in blocks if at not in categorical]:
        table.warn(f"read as edge_attr: {some(guessed)}. For weights, add columns: {{weight: NAME}}.")
    return values | {"edge_attr": dense(side_by_side(list(blocks.values())))} if blocks else values
