"""A delimited text file or a Parquet file as columns, with a way back from a row to its line."""

import csv
import gzip
import io
import json
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from nodebench.datasets.limits import MAX_FILE_BYTES, check_size
from nodebench.datasets.readers.reader import GRAPH_SUFFIXES, TextForm, read_text, reading, refuse_by_start
from nodebench.errors import InputError, some, warn

DELIMITERS = "\t;,| "
NO_TABLES = (*GRAPH_SUFFIXES, ".npy", ".json", ".pt", ".pkl")
OTHER_FORMATS = {  # by how such a file starts
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "this is a spreadsheet or an archive, not text. Export it as CSV.",
    rb"%%MatrixMarket": "this is Matrix Market, not a table. Save the rows and columns of scipy.io.mmread as CSV.",
}
COMMENTS = ("#", "%")
LINES_TO_SNIFF = 200
MAX_TITLE_LINES = 3
R_TABLE = re.compile(r'("[^"\n]*"[ \t]?)+\n"')  # the start of what write.table saves
EMPTY_ROW = re.compile(rb'\n[ \t,;"]*\n[ \t,;"]*[^\s,;"#%]')  # with data right below it
OTHER_DELIMITER = 'If the delimiter was mistaken, name it, as in delimiter: ";".'
Test = Callable[[list[str]], bool]


@dataclass
class DataTable:
    """A file's columns. Without a header, they are called 1, 2 and so on. `locate` names a row's line."""

    path: Path
    header: list[str]
    columns: list[pa.ChunkedArray]
    locate: Callable[[int], str]
    delimiter: str = ""
    has_header: bool = True
    form: TextForm = TextForm()
    has_empty_rows: bool = False  # they are left out

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def row(self, number: int) -> list[str]:
        return [column[number].as_py() for column in self.columns]

    def with_first_row_as_header(self) -> "DataTable":
        below = replace(self, columns=[column[1:] for column in self.columns], has_header=True)
        return replace(below, header=self.row(0), locate=lambda row: self.locate(row + 1))

    def error(self, rows: np.ndarray, problem: str, advice: str = "") -> InputError:
        """An error about the first of `rows` that counts the others."""
        more = "1 more line has" if len(rows) == 2 else f"{len(rows) - 1:,} more lines have"
        others = f" ({more} this problem)" if len(rows) > 1 else ""
        return InputError(f"{self.path}, {self.locate(int(rows[0]))}: {problem}{others}. {advice}".rstrip())

    def warn(self, message: str) -> None:
        warn(f"{self.path}: {message}")


def read_table(path: Path, form: TextForm, is_header: Test, is_data: Test = lambda _: False) -> DataTable:
    """Read a table. `is_header` and `is_data` pick out the lines that are sure to be one or the other."""
    with reading(path):
        if path.suffix.lower() == ".parquet":
            return _read_parquet(path)
        content = _utf8(path, form.encoding)
    lines = [line.decode() for line in islice(io.BytesIO(content), LINES_TO_SNIFF)]
    uncommented = [line for line in lines if line.strip() and not _is_comment(line)]
    delimiter, width = _dialect(uncommented or lines, form.delimiter or DELIMITERS)
    if form.header is False:
        start, header = _start(path, lines, delimiter, width, lambda fields: False, is_data)
    elif R_TABLE.match("".join(lines[:2])) and len(first := _fields(lines[0], delimiter)) == width - 1:
        warn(f"{path}: its header is one name short, so the first column is taken as R's row names.")
        start, header = 1, ["", *first]
    else:
        start, header = _start(path, lines, delimiter, width, is_header, is_data)
    width = len(header or (_fields(lines[start], delimiter) if start < len(lines) else "12"))
    body = content[sum(len(line.encode()) for line in lines[:start]) :]
    del content
    if delimiter == " ":
        body = _without_comments(path, _single_spaced(body), start, width)
    elif b' "' in body:  # a quote counts only at the very start of a value
        body = re.sub(rb'(?<![^%b\n]) *("(?:[^"]++|"")*+"?)' % re.escape(delimiter).encode(), rb"\1", body)

    def rows() -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and values. It is slow, and serves only to name a line."""
        csv.field_size_limit(max(csv.field_size_limit(), len(body)))
        reader = csv.reader(io.TextIOWrapper(io.BytesIO(body), "utf-8"), delimiter=delimiter)
        first = 1
        for fields in reader:
            if "".join(fields).strip() and not _is_comment_row(fields, width):
                yield start + first, fields
            first = reader.line_num + 1

    def locate(row: int) -> str:
        return f"line {next(islice(rows(), row, None))[0]}"

    try:
        columns = _parse(body, delimiter, width)
    except pa.ArrowInvalid as error:
        uneven = ((line, fields) for line, fields in rows() if len(fields) != width)
        line, fields = next(uneven, (start + 1, []))
        cause = f"Every line needs the same columns; quote any value that contains {delimiter!r}. {OTHER_DELIMITER}"
        below = Counter(len(values) for _, values in islice(rows(), 1, LINES_TO_SNIFF))
        if len(below) == 1 and below.total() > 2 and not header:
            cause = "Only the first row differs. If it is no data, such as a line of sizes, remove it."
        elif len(below) > 2 and 4 * max(below.values()) < 3 * below.total():
            cause = f"Its lines have {min(below)} to {max(below)} values, as lists or free text do. {OTHER_DELIMITER}"
        if "\n" in "".join(fields):
            cause = "Is a quote left open?"
        problem = f"expected {width} values and found {len(fields)}"
        raise InputError(f"{path}, line {line}: {problem}. {cause}") from error
    names = header or [str(number + 1) for number in range(width)]
    has_empty_rows = EMPTY_ROW.search(body) is not None
    table = DataTable(path, names, columns, locate, delimiter, bool(header), form, has_empty_rows)
    if b'"' in body:
        _check_quotes(table, spaced=f"{delimiter} " in lines[0])
    return table.with_first_row_as_header() if form.header and not header and len(table) else table


def first_lines(path: Path, encoding: str | None) -> str:
    """For a message, how a file starts, if it is text."""
    with suppress(OSError, EOFError, LookupError, zlib.error):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as stream:
            start = stream.read(4096)
        lines = start.decode(encoding or json.detect_encoding(start), "replace").splitlines()[:3]
        if lines and all(line.expandtabs().isprintable() for line in lines):
            return " It starts:" + "".join(f"\n    {line[:70]}{'...' * (len(line) > 70)}" for line in lines)
    return ""


def _utf8(path: Path, encoding: str | None) -> bytes:
    """The file's text in one Unicode form, with plain newlines."""
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        with gzip.open(path) as stream:
            data = b"".join(islice(iter(lambda: stream.read(1 << 24), b""), (MAX_FILE_BYTES >> 24) + 1))
        check_size(file_bytes=len(data))
    if path.suffix.lower() in NO_TABLES:
        whole = " A file with a whole graph is named alone, as the dataset's path."
        raise InputError(f"this is not a table, but a {path.suffix} file.{whole}")
    refuse_by_start(data, OTHER_FORMATS)
    data = unicodedata.normalize("NFC", read_text(data, encoding, path)).encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").removesuffix(b"\x1a")


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENTS)


def _is_comment_row(fields: list[str], width: int) -> bool:
    """Whether a row is a comment. One that has the table's columns needs a space, or it could be an id like #tag."""
    return fields[0].lstrip().startswith("# ") if len(fields) == width else _is_comment(fields[0])


def _start(
    path: Path, lines: list[str], delimiter: str, width: int, is_header: Test, is_data: Test
) -> tuple[int, list[str] | None]:
    """The number of lines before the first row, and the header if there is one."""
    tabular, other = list[int](), list[int]()
    commented = None  # NumPy and SNAP write the header as a comment
    for number, line in enumerate(lines):
        fields = _fields(line, delimiter)
        if is_header(fields) and not _is_comment(line):
            if len(tabular) > MAX_TITLE_LINES:
                problem = f"the header stands below {len(tabular)} rows"
                raise InputError(f"{path}, line {number + 1}: {problem}. Move it to the top.")
            if tabular:
                warn(f"{path}: lines above the header are not read: line {some(n + 1 for n in tabular)}.")
            return number + 1, fields
        if is_data(fields):
            tabular.append(number)
            break
        if _is_comment(line):
            named = _fields(line.lstrip("#% "), delimiter)
            if not tabular and len(named) == width and is_header(named):
                commented = named
            if len(fields) == width and named != commented and re.match(r"[#%]\w", line):
                other.append(number)  # it could be a row whose id starts so
        elif any(fields) and len(fields) == width and (any(fields[1:]) or tabular):
            tabular.append(number)
        elif any(fields):
            other.append(number)
    start = min(tabular or other or [len(lines)])
    above = [number for number in other if number < start]
    if skipped := [n + 1 for n in above if delimiter in lines[n] or re.match(r"\W*\d", lines[n])]:
        warn(
            f"{path}: lines that are a title or a comment, or that lack the table's columns, are not read: "
            f"line {some(skipped)}."
        )
    return start, commented


def _parse(body: bytes, delimiter: str, width: int) -> list[pa.ChunkedArray]:
    """Trimmed text columns, without blank rows and comments."""
    if not body.strip():
        return [pa.chunked_array([], pa.string())] * width

    def on_odd(row: pyarrow.csv.InvalidRow) -> str:
        is_blank = not row.text.strip(f' \t"{delimiter}')
        return "skip" if "\n" not in row.text and (is_blank or _is_comment(row.text)) else "error"

    names = list(map(str, range(width)))
    columns = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_odd),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns
    filled = np.zeros(len(columns[0]), dtype=bool)
    for index in range(width):
        columns[index] = pc.utf8_trim_whitespace(columns[index])
        filled |= pc.not_equal(columns[index], "").to_numpy()
    filled &= ~pc.starts_with(columns[0], "# ").to_numpy()
    return columns if filled.all() else [column.filter(filled) for column in columns]


def _check_quotes(table: DataTable, spaced: bool) -> None:
    """Refuse a value whose further lines look like rows: a quote was left open and has swallowed them.

    Prose has a space after each comma, which rows have only in a file that is `spaced`.
    """
    mark = table.delimiter
    for column in table.columns:
        for row in np.flatnonzero(pc.match_substring(column, "\n").to_numpy()):
            inner = [line for line in column[int(row)].as_py().split("\n")[1:] if line.strip()]
            rows = [line for line in inner if line.count(mark) == len(table.columns) - 1]
            if 2 * sum(spaced or mark in line.replace(f"{mark} ", "") for line in rows) > len(inner):
                problem = f"a quote opens here, and takes in the next {len(inner):,} lines"
                raise table.error(np.array([row]), problem, "Close it.")


def _dialect(lines: list[str], candidates: str) -> tuple[str, int]:
    """The delimiter that cuts the most lines into equally many values, and that number."""
    best = (0, "," if "," in candidates else candidates, 1)
    for delimiter in candidates:
        widths = Counter(len(_fields(line, delimiter)) for line in lines)
        width, agreeing = max(widths.items(), key=lambda item: (item[0] > 1, item[1]), default=(1, 0))
        # A later candidate must do clearly better: a title, or decimal commas, can fit by accident.
        if width > 1 and agreeing > best[0] + (2 if best[0] > 1 else 0):
            best = (agreeing, delimiter, width)
    return best[1:]


def _fields(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [field.strip() for field in fields]


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")


def _without_comments(path: Path, text: bytes, start: int, width: int) -> bytes:
    """Empty the comments among space-separated rows, where one such as "# end" would pass for a row."""
    if b"# " not in text and b"% " not in text:
        return text
    comment = re.compile(rb"^[#%%](?: \S+){%d}$" % (width - 1), re.MULTILINE)
    if first := comment.search(text):
        line = start + text.count(b"\n", 0, first.start()) + 1
        warn(
            f"{path}: line {line} and any like it are skipped as comments. "
            "If an id starts with # or %, put it in quotes."
        )
    return comment.sub(b"", text)


def _read_parquet(path: Path) -> DataTable:
    shape = pyarrow.parquet.read_metadata(path)
    check_size(feature_values=shape.num_rows * shape.num_columns)
    table = pyarrow.parquet.read_table(path)
    return DataTable(path, table.column_names, table.columns, lambda row: f"row {row + 1}")
