"""A user's graph as tables: one of edges, one of nodes or labels, and perhaps a file of features."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodebench.datasets.cleaning.raw import RawGraph, with_gaps_noted
from nodebench.errors import InputError, warn

from .reader import ReadOptions, TextForm
from .tables import node_table
from .tables.columns import Columns, is_index, looks_like_header
from .tables.data_table import DataTable, first_lines, read_table
from .tables.edge_list import edge_values, read_edges
from .tables.feature_file import read_feature_file
from .tables.file_roles import find_files
from .tables.node_ids import BY_ROW, first_row_id, positions, read_ids, row_numbers
from .tables.values import side_by_side, text, where

TAKEN_FOR = {
    "nodes": "a table with a row for each node",
    "edges": "a table with a row for each edge",
    "labels": "a table with a row for each node's label",
    "features": "the features, as numbers for each node",
    "split": "a table with a row for each node's part of the split",
}


def read_folder(folder: Path, options: ReadOptions) -> RawGraph:
    """Read the tables. An error about one of them shows how it starts, since it may be something else."""
    files = find_files(folder, options.files)
    try:
        return _read_tables(files, options)
    except InputError as error:
        for role, path in files.items():
            if str(error).startswith((f"{path}:", f"{path},")) and path.is_file():
                taken = f"{path.name} was taken for {TAKEN_FOR[role]}.{first_lines(path, options.encoding)}"
                raise InputError(f"{str(error).rstrip()}\n{taken}") from error.__cause__
        raise


def _read_tables(files: dict[str, Path], options: ReadOptions) -> RawGraph:
    """The nodes come in order of id, so that the order of the rows does not matter."""
    columns = Columns(options)
    path = files.get("nodes") or files["labels"]
    if "split" in files:
        columns.named.pop("split", None)  # it names a column of that file
    listed, nodes, by_row, has_header = _read_nodes(path, options.form("nodes"), columns, "labels" in files)
    if by_row:
        either = row_numbers(len(listed) + 1)
        table, ends = read_edges(files["edges"], options.form("edges"), columns, either)
        if columns.first_row is None:
            columns.first_row = first_row_id(table, ends, len(listed), path)
        listed = row_numbers(len(listed), columns.first_row)
    ids = listed
    # A file of labels may leave nodes out, unless it holds their features too.
    may_lack_nodes = "labels" in files and nodes.features is None and not by_row
    if "features" in files:
        extra_ids, extra = read_feature_file(files["features"], options, columns, ids, by_row)
        if (unknown := extra_ids.filter(positions(extra_ids, ids) < 0)) and not may_lack_nodes:
            raise InputError(f'{files["features"]}: node "{unknown[0]}" is not in {path.name}. {BY_ROW}')
        ids = pa.concat_arrays([ids, unknown])
    if not by_row:
        table, ends = read_edges(files["edges"], options.form("edges"), columns, ids)
    _check_size_line(table, len(listed))
    if may_lack_nodes and "features" not in files:
        ids = _with_ends(ids, table, ends)
    if unlisted := ids[len(listed) :]:
        warn(f'{path}: it lacks {len(unlisted):,} nodes, such as "{unlisted[0]}". They are unlabelled.')
    ids = _in_order(ids)
    edges = _edges(table, ends, ids, files.get("features", path) if may_lack_nodes else path)
    _check_commented_rows(path, ids, edges)
    if by_row and not has_header and options.form("nodes").header is None and "id" not in options.columns:
        _check_first_row(path, nodes.labels, edges)
    lacks_the_next_id = unlisted.to_pylist() == [str(len(listed))]
    if lacks_the_next_id and ids[0].as_py() == "0" and 0 not in edges:
        raise InputError(
            f"{path}: its ids count from 0, and those of {files['edges'].name} seem to count from 1. Make them agree. "
            f"If they do, add a row for node {len(listed)} with an empty label."
        )
    values = edge_values(table, columns, ends)
    columns.check_all_found(path)
    del table

    parts = [(nodes, row := positions(ids, listed))]
    if "features" in files:
        parts.append((extra, extra_row := positions(ids, extra_ids)))
        if lacking := ids.filter(extra_row < 0):
            problem = f'it lacks {len(lacking):,} of the nodes, such as "{lacking[0]}"'
            raise InputError(f"{files['features']}: {problem}. {BY_ROW}")
    raw = replace(
        nodes,
        features=side_by_side([part.features[rows] for part, rows in parts if part.features is not None]),
        feature_names=[name for part, _ in parts for name in part.feature_names],
        attributes={name: _rows(a, rows) for part, rows in parts for name, a in part.attributes.items()},
        labels=_rows(nodes.labels, row, np.nan if nodes.labels.ndim == 2 else ""),
        masks=_masks_of(nodes.masks, row),
        ids=ids.to_numpy(zero_copy_only=False),
        edges=edges,
        edge_values=values,
        edge_place=str(files["edges"]),
    )
    if "split" in files:
        raw = with_split(raw, files["split"], options, by_row)
    return with_gaps_noted(raw) if options.inductive else raw


def _read_nodes(
    path: Path, form: TextForm, columns: Columns, of_labels: bool
) -> tuple[pa.Array, RawGraph, bool, bool]:
    """The ids, what the table says of each node, whether the ids are the rows' numbers, and any header."""
    by_position = columns.named.get("label", "").isdigit()

    def is_header(fields: list[str]) -> bool:
        has_id = columns.names_all(fields, "id") or any(map(is_index, fields[:1]))
        needs_no_id = columns.by_row or len(fields) == 1
        return not by_position and (has_id or needs_no_id) and columns.names_all(fields, "label")

    table = read_table(path, form, lambda fields: len(fields) > 1 and is_header(fields))
    if not table.has_header and form.header is None and len(table):
        if len(first := table.row(0)) == 1:  # only its name tells such a header from a rare class
            has_header = is_header(first) and looks_like_header(table)
        else:
            has_header = (not by_position and columns.names_all(first, "id")) or looks_like_header(table)
        if has_header:
            table = table.with_first_row_as_header()
    if (labels := node_table.label_matrix(table, columns)) is not None:
        ids, _ = read_ids(table, None, columns.first_row)
        return ids, RawGraph(None, labels, place=str(path)), True, False
    width = len(table.header)
    by_row = width == 1 or (columns.by_row and not columns.names_all(table.header, "id"))
    id_at = None
    if not by_row:
        id_at = columns.need(table, "id") if table.has_header or "id" in columns.named else 0
        if columns.target == "multi-label" and len(others := columns.remaining(table, [id_at])) == 1:
            table = node_table.with_labels_joined(table, id_at, others[0])
    several = "For a row for each of its labels, add target: multi-label, and ignore any further columns."
    ids, taken = read_ids(table, id_at, columns.first_row, f"A node has one row. {several}")
    only_labels = of_labels and columns.target != "class"
    if width > 1 and not only_labels and not table.has_header and "label" not in columns.named:
        guess = f"1 is taken as the id and column {width}" if taken else f"{width} is taken"
        advice = f"To confirm that, add columns: {{label: {width}}}."
        table.warn(f"it has no header, so column {guess} as the label. {advice}")
    nodes = node_table.read_nodes(table, columns, taken, only_labels)
    node_table.check_totals(table, ids, nodes.labels)
    return ids, nodes, by_row, table.has_header


def with_split(raw: RawGraph, path: Path, options: ReadOptions, by_row: bool) -> RawGraph:
    """The graph with the split that is in a table of its own. With `by_row`, that table needs no ids."""
    if any(mask is not None for mask in raw.masks):
        raise InputError(f"{raw.place}: it holds a split, and so does {path.name}. Keep one.")
    ids = row_numbers(len(raw.labels)) if raw.ids is None else pa.array(raw.ids).cast(pa.string())
    columns = Columns(options)

    def is_header(fields: list[str]) -> bool:
        return columns.names_all(fields, "split") or columns.names_all(fields, "train_mask")

    table = read_table(path, options.form("split"), is_header)
    at = node_table.split_columns(table, columns) or {"split": len(table.header) - 1}
    others = [column for column in range(len(table.header)) if column not in at.values()]
    has_named_id = table.has_header and columns.names_all(table.header, "id")
    id_at = columns.need(table, "id") if has_named_id else next(iter(others), None)
    first_row = int(ids[0].as_py()) if by_row else 0
    listed, taken = read_ids(table, id_at, first_row, "A node is in one part at most.")
    if not taken and (not by_row or len(table) != len(ids)):
        raise InputError(
            f"{path}: it needs an id column and a split column, or a row for each row of labels."
        )
    if (unknown := np.flatnonzero(positions(listed, ids) < 0)).size:
        raise table.error(unknown, f'node "{listed[int(unknown[0])]}" is not in the graph')
    return replace(raw, masks=_masks_of(node_table.read_masks(table, at), positions(ids, listed)))


def _masks_of(masks: Sequence[np.ndarray | None], row: np.ndarray) -> list[np.ndarray | None]:
    """The masks' rows in that order, and false for a node that has none."""
    return [None if mask is None else mask[row] & (row >= 0) for mask in masks]


def _with_ends(ids: pa.Array, table: DataTable, ends: list[int]) -> pa.Array:
    names = pa.chunked_array([pc.unique(text(table, at)) for at in ends])
    known = positions(names, ids) >= 0
    if len(names) and not known.any():
        return ids  # the two files do not belong together, which the caller reports
    return pa.concat_arrays([ids, pc.unique(names.filter(~known & pc.not_equal(names, "").to_numpy()))])


def _in_order(ids: pa.Array) -> pa.Array:
    """The ids sorted by value if all are integers, and else as Python sorts text."""
    if pc.all(pc.match_substring_regex(ids, r"^-?\d{1,38}$")).as_py():
        keys = pa.table({"value": pc.cast(ids, pa.decimal128(38)), "text": ids})
        return ids.take(pc.sort_indices(keys, [("value", "ascending"), ("text", "ascending")]))
    return ids.sort()


def _edges(table: DataTable, ends: list[int], ids: pa.Array, nodes_path: Path) -> np.ndarray:
    edges = np.stack([positions(text(table, at), ids) for at in ends])
    if (unknown := np.flatnonzero((edges < 0).any(axis=0))).size:
        row = int(unknown[0])
        node = text(table, ends[int(edges[0, row] >= 0)])[row].as_py()
        could_be_header = row == 0 and not table.has_header
        advice = "If that line is a header, add header: {edges: true}." if could_be_header else ""
        raise table.error(unknown, f'node "{node}" is not in {nodes_path.name}', advice)
    return edges


def _check_first_row(path: Path, labels: np.ndarray, edges: np.ndarray) -> None:
    """Refuse labels without ids whose first line could be a header, if the edges have no use for the last row."""
    first, *others = labels.reshape(len(labels), -1)[:, 0].astype(str)
    could_be_header = first in ("0", "0.0") or (labels.ndim == 1 and first not in others)
    if could_be_header and edges.size and edges.max() < len(others):
        raise InputError(
            f"{path}: row i is node i, but no edge has the last node, and the first line could be a header. "
            "Say which with header: {labels: true} or header: {labels: false}."
        )


def _check_size_line(table: DataTable, nodes: int) -> None:
    """Refuse a first row that counts the nodes and the rows below it, as in Matrix Market without its banner."""
    if table.has_header or table.form.header is not None or len(table) < 10:
        return
    first = table.row(0)
    if first[0] == str(nodes) and first[-1] == str(len(table) - 1):
        advice = "If it does, remove it. If it is an edge, add header: {edges: false}."
        raise table.error(np.array([0]), "this line seems to give the numbers of nodes and edges", advice)


def _check_commented_rows(path: Path, ids: pa.Array, edges: np.ndarray) -> None:
    """Refuse a few ids that start with # and have no edge: they are rows that were commented out."""
    marked = where(pc.starts_with(ids, "#"))
    if 0 < 2 * len(marked) < len(ids) and not np.isin(marked, edges).any():
        advice = "Remove its row, or put a space after #."
        raise InputError(f'{path}: the id "{ids[int(marked[0])]}" looks like a comment. {advice}')


def _rows(array: np.ndarray, row: np.ndarray, missing: float | str = np.nan) -> np.ndarray:
    """The array's rows in that order, with `missing` for a node that has none."""
    return np.where((row < 0).reshape(-1, *[1] * (array.ndim - 1)), missing, array[row])
