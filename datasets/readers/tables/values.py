"""Reading a table's values as text, as numbers, or as a matrix of features."""

import itertools
import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from nodebench.datasets.cleaning.raw import Matrix
from nodebench.datasets.features import one_hot
from nodebench.datasets.graph import dense
from nodebench.datasets.limits import check_size
from nodebench.datasets.text import as_integers
from nodebench.errors import InputError, some

from .data_table import DataTable

MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"])
EXPONENT = r"(e[+-]?\d+)?"
NUMBER = rf"[+-]?(\d+\.?\d*|\.\d+){EXPONENT}"
STYLES = {  # by the decimal mark, with the other mark or a space between thousands
    ".": rf"^[+-]?(([1-9]\d{{0,2}}([, ]\d{{3}})+|\d+)(\.\d*)?|\.\d+){EXPONENT}$",
    ",": rf"^[+-]?(([1-9]\d{{0,2}}([. ]\d{{3}})+|\d+)(,\d*)?|,\d+){EXPONENT}$",
}
BETWEEN = r"[\s,;|]+"  # the numbers of a list
LIST = rf"^[\[({{]?\s*{NUMBER}({BETWEEN}{NUMBER})*[\s,]*[\])}}]?$"
NAME_OF_A_LIST = re.compile(
    r"(node.?|edge.?)?(feat(ure)?s?|emb(ed|edding)?s?|vec(tor)?s?|attrs?|pos|coords?)", re.I
)
WHICH_MARK = 'Name the decimal mark with decimal: "." or decimal: ",".'
WAYS_OUT = (
    "Correct it, or list the column under columns: {categorical: [...]}, {text: [...]} or {ignore: [...]}."
)
MAX_GUESSED_CATEGORIES = 1000
DENSE_UP_TO = 256  # one-hot columns


def where(flags: pa.ChunkedArray) -> np.ndarray:
    """The positions of the true values."""
    return np.flatnonzero(pc.fill_null(flags, False))


def text(table: DataTable, index: int) -> pa.ChunkedArray:
    """The column as trimmed text, empty where it is null."""
    column = table.columns[index]
    if table.delimiter:
        return column
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        raise _wrong_type(table, index, "text or a number")
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return pc.utf8_trim_whitespace(pc.fill_null(pc.cast(column, pa.string()), ""))


def is_number(value: str) -> bool:
    return re.fullmatch(NUMBER, value.lower().replace(",", ".")) is not None


def numbers(table: DataTable, indices: Sequence[int], dtype: type = np.float32) -> dict[int, np.ndarray]:
    """A (rows, values) array for each column that holds numbers or lists of them, with NaN where one is missing.

    A column without any number is left out. The decimal mark is decided once for the file.
    """
    found: dict[int, np.ndarray] = {}
    written: dict[int, pa.ChunkedArray] = {}

    def keep(at: int, values: pa.ChunkedArray) -> None:
        doubles = pc.cast(values, pa.float64(), safe=False).to_numpy()
        with np.errstate(over="ignore"):
            found[at] = doubles.astype(dtype).reshape(len(table), -1)
        if (bad := np.flatnonzero(np.isinf(found[at]).any(axis=1))).size:
            raise _not_a_number(table, at, bad)

    for at in indices if len(table) else ():
        if pa.types.is_nested((column := table.columns[at]).type):
            keep(at, _flattened(table, at, column))
            continue
        try:
            keep(at, column)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if _is_list(table, at, cells := _tidied(text(table, at))):
                lists = pc.split_pattern_regex(pc.utf8_trim(cells, "[](){} ,\n"), BETWEEN)
                keep(at, _flattened(table, at, lists))
            elif cells.null_count == len(cells) or pc.any(_is_numeric(cells)).as_py():
                written[at] = cells
    for at, cells in written.items():
        if (bad := where(pc.invert(_is_numeric(cells)))).size:
            raise _not_a_number(table, at, bad)
    # Where a comma marks decimals, a point separates thousands, also in the columns that have no comma.
    singles = {at: table.columns[at] for at in found if table.delimiter and found[at].shape[1] == 1}
    with_points = {at: pc.utf8_lower(cells) for at, cells in singles.items() if _any_match(cells, r"\.")}
    mark = _decimal_mark(table, written | with_points)
    if mark == ",":
        written |= {at: _tidied(cells) for at, cells in with_points.items()}
    for at, cells in written.items():
        ungrouped = pc.replace_substring_regex(cells, "[, ]" if mark == "." else "[. ]", "")
        keep(at, pc.replace_substring(ungrouped, ",", "."))
    return found


def _tidied(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without a spreadsheet's spellings of numbers, and with null for a missing one."""
    column = pc.utf8_lower(column)
    for old, new in [
        ("^true$", "1"),
        ("^false$", "0"),
        ("\N{MINUS SIGN}", "-"),
        ("(\\d)['’\xa0\u202f\u2009](\\d{3})", r"\1 \2"),
    ]:
        column = pc.replace_substring_regex(column, old, new)
    return pc.if_else(pc.is_in(column, MISSING), None, column)


def _any_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _is_numeric(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, "|".join(STYLES.values()))


def _is_list(table: DataTable, at: int, cells: pa.ChunkedArray) -> bool:
    """Whether the cells are lists. Where "3,5" could be a number, the column's name decides, with a warning."""
    if not pc.all(pc.match_substring_regex(cells, LIST)).as_py():
        return False
    as_list = NAME_OF_A_LIST.fullmatch(table.header[at]) is not None
    counts = pc.min_max(pc.count_substring_regex(cells, NUMBER)).as_py()
    if not any(pc.all(pc.match_substring_regex(cells, style)).as_py() for style in STYLES.values()):
        numeric = _is_numeric(cells)
        return not pc.all(numeric).as_py() and (counts["min"] > 1 or not pc.any(numeric).as_py() or as_list)
    padded = _any_match(cells, r"[, ]0\d|^-0,")
    if counts["max"] < 2 or counts["min"] < counts["max"] or padded:
        return False
    if table.form.decimal:
        return as_list and not pc.all(pc.match_substring_regex(cells, STYLES[table.form.decimal])).as_py()
    if as_list or table.delimiter != ";" or counts["max"] > 2:
        table.warn(
            f'"{cells.drop_null()[0]}" in "{table.header[at]}" is read as {"a list" if as_list else "one number"}. '
            f"{WHICH_MARK} Write a list in brackets."
        )
    return as_list


def _flattened(table: DataTable, at: int, lists: pa.ChunkedArray) -> pa.ChunkedArray:
    if hasattr(lists.type, "value_type"):
        lengths = pc.fill_null(pc.list_value_length(lists), 0).to_numpy()
        if (uneven := np.flatnonzero(lengths != lengths[0])).size:
            found = f"{lengths[uneven[0]]} values, but {lengths[0]} in the first row"
            raise table.error(uneven, f'"{table.header[at]}" has {found}')
    try:
        return pc.cast(pc.list_flatten(lists), pa.float64(), safe=False)
    except pa.ArrowException:
        raise _wrong_type(table, at, "a number or a list of numbers") from None


def _decimal_mark(table: DataTable, columns: dict[int, pa.ChunkedArray]) -> str:
    """The decimal mark: the given one, or else the one that the columns' numbers allow."""
    given = table.form.decimal
    if given != "," and not any(_any_match(cells, r",|\..*\.") for cells in columns.values()):
        if not given:
            _warn_of_thousands(table, list(columns.values()), ".")
        return "."
    against = {}  # for each mark, the first value that rules it out, and its row
    for mark, cells in itertools.product(STYLES, columns.values()):
        if mark not in against and (rows := _ruling_out(cells, mark)).size:
            against[mark] = (cells[int(rows[0])], rows)
    if given in against:
        value, rows = against[given]
        raise table.error(rows, f'"{value}" is no number under decimal: "{given}"', "Correct one of the two.")
    if given:
        return given
    if len(against) == 2:
        (comma, here), (point, there) = against["."], against[","]
        problem = f'"{comma}" has a comma, but "{point}" on {table.locate(int(there[0]))} has a point'
        raise table.error(here[:1], problem, "Write numbers with one kind of decimal mark.")
    if against:
        return "." if "," in against else ","
    if table.delimiter == ";":
        _warn_of_thousands(table, list(columns.values()), ",")
        return ","
    cells = next(cells for cells in columns.values() if _any_match(cells, ","))
    rows = where(pc.match_substring(cells, ","))
    problem = f'the comma in "{cells[int(rows[0])]}" could mark decimals or thousands'
    raise table.error(rows, problem, WHICH_MARK)


def _ruling_out(cells: pa.ChunkedArray, mark: str) -> np.ndarray:
    """The rows whose numbers cannot have that decimal mark."""
    return where(pc.and_not(_is_numeric(cells), pc.match_substring_regex(cells, STYLES[mark])))


def _warn_of_thousands(table: DataTable, columns: list[pa.ChunkedArray], mark: str) -> None:
    """Warn if the mark, which is taken for decimals, could as well separate thousands, as in 1.200 beside 950."""
    if any(_ruling_out(cells, "," if mark == "." else ".").size for cells in columns):
        return
    for cells in columns:
        marked = cells.filter(pc.match_substring(cells, mark))
        if len(marked) and (table.delimiter == ";" or _any_match(cells, r"^[+-]?\d+$")):
            table.warn(f'"{marked[0]}" is read with three decimals, but could be thousands. {WHICH_MARK}')
            return


def _not_a_number(table: DataTable, at: int, rows: np.ndarray) -> InputError:
    value = str(table.columns[at][int(rows[0])].as_py())[:40]
    return table.error(rows, f'"{table.header[at]}" is "{value}", which is not a finite number', WAYS_OUT)


def _wrong_type(table: DataTable, index: int, wanted: str) -> InputError:
    name, found = table.header[index], table.columns[index].type
    return InputError(f'{table.path}: column "{name}" holds {found}, where {wanted} is needed.')


def feature_blocks(
    table: DataTable, indices: list[int], categorical: Collection[int], fill: bool, skip_text: bool = False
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
        advice = "Confirm it with columns: {categorical: [...]}, or use ignore."
        table.warn(f"read as categorical: {some(guessed)}. {advice}")
    if gaps:
        count = sum(gaps.values())
        table.warn(f"{count:,} missing values are filled with their column's mean, in {some(gaps)}.")
    return blocks


def side_by_side(blocks: list[Matrix]) -> Matrix | None:
    if len(blocks) < 2:
        return blocks[0] if blocks else None
    if sum(block.shape[1] for block in blocks if sp.issparse(block)) > DENSE_UP_TO:
        return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")
    return np.concatenate(list(map(dense, blocks)), axis=1)
