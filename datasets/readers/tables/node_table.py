"""What a table says of its nodes: labels, split, features and attributes, all in the order of its rows."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodebench.datasets.cleaning.raw import PARTS, RawGraph
from nodebench.datasets.text import as_integers
from nodebench.errors import InputError, some

from .columns import GUESSED_LABELS, SYNONYMS, Columns, plain
from .data_table import DataTable
from .values import MISSING, feature_blocks, numbers, side_by_side, text, where

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], 0),
    **dict.fromkeys(["val", "valid", "validation", "dev"], 1),
    **dict.fromkeys(["test", "testing"], 2),
    **dict.fromkeys(["", "none", "unused", "na", "nan"], -1),
}
LOOKS_LIKE_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


def with_labels_joined(table: DataTable, id_at: int, label_at: int) -> DataTable:
    """The table with a row for each node, if it has one for each of a node's labels."""
    if len((ids := text(table, id_at)).unique()) == len(table):
        return table
    labels = text(table, label_at)
    if (lists := where(pc.match_substring_regex(labels, "[,;|]"))).size:
        problem = f'"{labels[int(lists[0])]}" could be one label or several'
        raise table.error(lists, problem, "Leave out , ; and |.")
    rows = pa.table({"id": ids, "label": labels, "row": np.arange(len(table))})
    joined = rows.group_by("id", use_threads=False).aggregate([("label", "list"), ("row", "min")])
    columns = [column.take(joined["row_min"]) for column in table.columns]
    columns[label_at] = pc.binary_join(joined["label_list"], ";")
    return replace(table, columns=columns, locate=lambda row: table.locate(joined["row_min"][row].as_py()))


def check_totals(table: DataTable, ids: pa.Array, labels: np.ndarray) -> None:
    is_plain_node = labels.dtype.kind != "f" and labels[-1]  # a total of numbers is a number too
    if not is_plain_node and ids[-1].as_py().lower().rstrip(":") in LOOKS_LIKE_TOTALS:
        problem = f'"{ids[-1].as_py()}" looks like a spreadsheet\'s row of totals'
        raise table.error(np.array([len(ids) - 1]), problem, "Remove it, or move it up if it is a node.")


def label_matrix(table: DataTable, columns: Columns) -> np.ndarray | None:
    """The labels of a table that has no ids, and only a column of 0 or 1 for each class or label; else None."""
    if table.has_header or "label" in columns.named or len(table) < 3 or len(table.header) < 2:
        return None
    allowed = pa.array(["0", "1"] if columns.target == "class" else ["0", "1", "-1", *MISSING.to_pylist()])
    if all(pc.all(pc.is_in(pc.utf8_lower(as_integers(column)), allowed)).as_py() for column in table.columns):
        return _label_numbers(table, list(range(len(table.header))))
    return None


def read_nodes(table: DataTable, columns: Columns, taken: list[int], only_labels: bool = False) -> RawGraph:
    """Read every column but those in `taken`, which name the nodes. With `only_labels`, any may be a label's."""
    split_at = split_columns(table, columns)
    taken = [*taken, *split_at.values()]
    label_at = _label_columns(table, columns, taken, only_labels)
    names = tuple(table.header[at] for at in label_at)
    if len(label_at) > 1 or columns.target == "regression":
        labels = _label_numbers(table, label_at)
    elif columns.target != "class" and pa.types.is_nested(table.columns[label_at[0]].type):
        labels = np.array(["" if row is None else str(row) for row in table.columns[label_at[0]].to_pylist()])
    else:
        labels = text(table, label_at[0]).to_numpy()
    nodes = read_features(table, columns, taken + label_at)
    names = names if table.has_header and labels.shape[1:] == (len(names),) else ()
    return replace(nodes, labels=labels, masks=read_masks(table, split_at), label_names=names)


def _label_columns(table: DataTable, columns: Columns, taken: list[int], only_labels: bool) -> list[int]:
    if len(columns.labels) > 1:
        return columns.need_labels(table)
    if columns.labels:
        return [columns.need(table, "label", taken)]
    if only_labels and columns.find(table, "label", taken) is None:
        used = (columns.listed(table, role) for role in ("features", "categorical", "attributes"))
        if found := columns.remaining(table, [*taken, *chain(*used)]):
            if len(found) > 1:
                guess = f"columns {some(table.header[at] for at in found)} are taken as the labels"
                table.warn(f"{guess}. Say which with columns: {{label: [...]}}.")
            return found
    is_last = not table.has_header or len(table.header) == 1
    label_at = len(table.header) - 1 if is_last else columns.need(table, "label", taken)
    _warn_of_label_guess(table, label_at, columns.remaining(table, [*taken, label_at]))
    return [label_at]


def _label_numbers(table: DataTable, label_at: list[int]) -> np.ndarray:
    found = numbers(table, label_at, np.float64)
    if words := [table.header[at] for at in label_at if at not in found]:
        raise InputError(f'{table.path}: the label "{words[0]}" must hold numbers, and holds none.')
    return np.hstack([found[at] for at in label_at])


def read_features(table: DataTable, columns: Columns, taken: list[int]) -> RawGraph:
    """Nodes that have only their features and attributes."""
    attributes = columns.listed(table, "attributes")
    categorical = columns.listed(table, "categorical")
    chosen = columns.remaining(table, [*taken, *attributes])
    if columns.has_features_list:
        left_out = attributes | columns.listed(table, "ignore")
        chosen = [at for at in columns.listed(table, "features") | categorical if at not in left_out]
    if wrong := [table.header[at] for at in (*chosen, *categorical, *attributes) if at in taken]:
        raise InputError(f'{table.path}: "{wrong[0]}" is the id, label or split, so it cannot be a feature.')
    blocks = feature_blocks(table, chosen, categorical, fill=columns.fill_gaps)
    return RawGraph(
        side_by_side(list(blocks.values())),
        place=str(table.path),
        feature_names=[table.header[at] for at, block in blocks.items() for _ in range(block.shape[1])],
        attributes={name: _attribute(table, at, name, columns) for at, name in attributes.items()},
    )


def _attribute(table: DataTable, at: int, name: str, columns: Columns) -> np.ndarray:
    """The column as numbers, or as text if it is that or names groups. ISO dates become seconds since 1970."""
    if name in columns.lists["text"]:
        return text(table, at).to_numpy().astype(object)
    with suppress(ValueError, InputError):
        if pc.any(pc.match_substring_regex(column := text(table, at), r"^\d{4}-\d\d")).as_py():
            dates = np.array(pc.utf8_rtrim(column, "Z").to_numpy(), dtype="datetime64[s]")
            return np.where(np.isnat(dates), np.nan, dates.astype(np.int64))
    if at not in (found := numbers(table, [at], np.float64)):
        if name in columns.split_by or len(text(table, at).unique()) <= len(table) / 4:
            return text(table, at).to_numpy().astype(object)
        wanted = "numbers, dates such as 2017-12-31, or a few groups"
        raise InputError(f'{table.path}: "{table.header[at]}" must hold {wanted}.')
    return found[at][:, 0] if found[at].shape[1] == 1 else found[at]


def _warn_of_label_guess(table: DataTable, label_at: int, others: list[int]) -> None:
    label = table.header[label_at]
    if plain(label) not in chain(*GUESSED_LABELS):
        synonyms = set(chain(*SYNONYMS["label"][:2], ["y"]))
        others = [at for at in others if plain(table.header[at]) in synonyms]
    rivals = [table.header[at] for at in others if _has_few_values(table, at)]
    if rivals or plain(label) in ("y", "value"):
        could = f" It could also be {some(rivals)}." if rivals else ""
        table.warn(f'"{label}" is taken as the label.{could} Say which with columns: {{label: NAME}}.')


def _has_few_values(table: DataTable, at: int) -> bool:
    column = table.columns[at]
    return not pa.types.is_nested(column.type) and 1 < len(column.unique()) <= min(100, len(table) / 4)


def split_columns(table: DataTable, columns: Columns) -> dict[str, int]:
    """The columns that hold a split, by role."""
    roles = ("split", *(f"{part}_mask" for part in PARTS))
    return {role: at for role in roles if (at := columns.find(table, role)) is not None}


def read_masks(table: DataTable, at: dict[str, int]) -> list[np.ndarray | None]:
    if "split" in at:
        if len(at) > 1:
            raise InputError(f"{table.path}: there are both a split column and mask columns. Keep one kind.")
        words = pc.utf8_lower(text(table, at["split"]))
        known = pc.index_in(words, pa.array(list(SPLIT_WORDS)))
        if (odd := where(pc.is_null(known))).size:
            word = words[int(odd[0])].as_py()
            raise table.error(odd, f'the split is "{word}"', "Use train, val, test, or leave it empty.")
        part = np.array(list(SPLIT_WORDS.values()))[known.to_numpy()]
        return [part == number for number in range(3)]
    masks = [_flags(table, at[key]) if (key := f"{part}_mask") in at else None for part in PARTS]
    if at and (overlap := np.flatnonzero(np.sum([m for m in masks if m is not None], axis=0) > 1)).size:
        raise table.error(overlap, "the masks overlap", "A node can be in one of train, val and test.")
    return masks


def _flags(table: DataTable, at: int) -> np.ndarray:
    values = np.nan_to_num(numbers(table, [at]).get(at, np.full((len(table), 1), 2))[:, 0])
    if (odd := np.flatnonzero((values != 0) & (values != 1))).size:
        raise table.error(odd, f'"{table.header[at]}" is neither true nor false')
    return values == 1
