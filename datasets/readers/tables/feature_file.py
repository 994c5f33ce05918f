"""Features that come in a file of their own: JSON, a NumPy array or a table."""

import json
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from nodebench.datasets.cleaning.raw import Matrix, RawGraph
from nodebench.datasets.readers.reader import ReadOptions, read_text, reading
from nodebench.errors import InputError, warn

from .columns import Columns, looks_like_header
from .data_table import DataTable, read_table
from .node_ids import positions, read_ids, row_numbers
from .node_table import read_features
from .values import is_number

MAX_FEATURE_NUMBER = 10_000_000


def read_feature_file(
    path: Path, options: ReadOptions, columns: Columns, listed: pa.Array, by_row: bool
) -> tuple[pa.Array, RawGraph]:
    """Ids and their features. `listed` are the ids of the table of nodes, which are its rows' numbers if `by_row`."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".npy"):
        with reading(path):
            if suffix == ".json":
                names, matrix = _json(path, options.encoding)
            else:
                names, matrix = None, np.load(path, allow_pickle=False)
            if matrix.ndim != 2:
                raise InputError(f"it has shape {matrix.shape}, not (nodes, features).")
        rows, width = matrix.shape
        ids = pa.array(names) if names else _ids_by_position(path, rows, listed, columns.first_row)
        return ids, RawGraph(matrix, feature_names=[None] * width)

    def is_header(fields: list[str]) -> bool:
        has_id = columns.names_all(fields, "id") and not is_number(columns.named.get("id", ""))
        return has_id or fields[:2] == ["", "0"]

    table = read_table(path, options.form("features"), is_header)
    if looks_like_header(table):
        table = table.with_first_row_as_header()
    # Beside labels without ids, a table of features may still name its nodes.
    id_at = None if by_row else 0
    if table.has_header and (not by_row or columns.names_all(table.header, "id")):
        id_at = columns.need(table, "id")
    ids, taken = read_ids(table, id_at, columns.first_row, f"A node has one row.{_if_triplets(table)}")
    if not taken and len(table) != len(listed):
        raise InputError(
            f"{path}: row i is node i, but it has {len(table):,} rows for {len(listed):,} nodes. "
            f"If a header was mistaken, say header: true or header: false.{_if_triplets(table)}"
        )
    return ids, read_features(table, columns, taken)


def _if_triplets(table: DataTable) -> str:
    """Advice for a table that may list a sparse matrix's entries, as karateclub's do."""
    if len(table.header) not in (2, 3) or not table.delimiter:
        return ""
    header = 0 if table.has_header else None
    read = f"{str(table.path)!r}, sep={table.delimiter!r}, comment='#', header={header}"
    return (
        " If each row is one entry of a sparse matrix (id, feature, value), write a row for each node, and name that "
        f"file under files, as features: t = pandas.read_csv({read}).assign(one=1); t.pivot_table(t.columns[2], "
        f"*t.columns[:2], fill_value=0).rename_axis('id').to_csv({str(table.path.with_name('wide.csv'))!r})\n"
    )


def _ids_by_position(path: Path, rows: int, listed: pa.Array, first: int | None) -> pa.Array:
    rule = f"it has no ids, so its row 0 is the node with id {first or 0}, and so on"
    numbers = row_numbers(rows, first)
    row = positions(listed, numbers)
    if (row < 0).any():
        raise InputError(f'{path}: {rule}. That leaves no row for "{listed[int(row.argmin())].as_py()}".')
    if len(row) == rows and (np.diff(row) < 0).any():
        raise InputError(
            f"{path}: it has no ids, and the table lists the nodes in another order than by id, so its rows could "
            "follow either. Sort the table by id, and the features with it if they follow the table."
        )
    return numbers


def _json(path: Path, encoding: str | None) -> tuple[list[str] | None, Matrix]:
    """The ids, if any, and the matrix. A node's list holds its values, or the numbers of the features that it has."""
    content = json.loads(read_text(path.read_bytes(), encoding, path), object_pairs_hook=_without_repeats)
    ids = list(content) if isinstance(content, dict) else None
    rows = list(content.values()) if ids else content
    if not isinstance(rows, list) or not rows or not all(isinstance(row, list) for row in rows):
        raise InputError('it should hold a list of numbers for each node, as in {"id": [0.5, 1.0]}.')
    values = np.array([value for row in rows for value in row])
    lengths = np.array(list(map(len, rows)))
    if values.dtype.kind not in "biuf" or values.ndim != 1:
        raise InputError("its lists should hold numbers alone.")
    even = lengths.min() == lengths.max()
    are_indices = values.dtype.kind == "i" and values.min() >= 0
    if even and not (are_indices and all(len(set(row)) == len(row) for row in rows)):
        return ids, values.reshape(len(rows), -1)
    if not are_indices or values.max() > MAX_FEATURE_NUMBER or (values.max() == 1 and lengths.max() > 2):
        found = f"from {lengths.min()} to {lengths.max()} values"
        raise InputError(f"its lists have {found}. Give each node equally many.")
    if even:
        advice = "If they are values, write 1.0 for 1."
        warn(f"{path}: each list is read as the numbers of the features that its node has. {advice}")
    matrix = sp.csr_array((np.ones(len(values), np.float32), values, np.r_[0, lengths.cumsum()]))
    matrix.sum_duplicates()
    return ids, matrix.sign()


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f'id "{repeated[0]}" is repeated.')
    return {unicodedata.normalize("NFC", key).strip(): value for key, value in pairs}
