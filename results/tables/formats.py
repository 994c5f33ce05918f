"""A table as Markdown, as CSV and on a terminal. Users' text stays text in all of them."""

import re
from collections.abc import Iterable

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from .table import PAD, Table, TableValue

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def printable(text: str) -> str:
    """The text without control characters, which would break a row or drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def markdown(table: Table) -> str:
    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(texts)} |"

    rule = line(":--" if table.aligns_left(column) else "--:" for column in range(len(table.header)))
    body = [line(map(markdown_entry, row)) for row in table.rows]
    header, description = line(map(markdown_text, table.header)), markdown_text(table.description)
    return "\n".join([header, rule, *body, "", description, ""])


def markdown_entry(entry: TableValue) -> str:
    text = markdown_text(entry.text)
    return re.sub(f"[^{PAD}].*", r"**\g<0>**", text) if entry.bold else text


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", printable(text))


def csv(frame: pd.DataFrame) -> str:
    """A DataFrame as CSV. Text that a spreadsheet would take for a formula gets a leading apostrophe."""

    def guard(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
        return f"'{value}" if is_formula and not NUMBER.fullmatch(str(value)) else value

    safe = frame.rename(columns=guard)
    for name in [name for name, dtype in safe.dtypes.items() if dtype.kind == "O"]:
        safe[name] = safe[name].map(guard)
    return safe.to_csv(index=False, lineterminator="\n")


def print_table(table: Table) -> None:
    """Print a table. On a narrow terminal its columns go on in further blocks, so that no number is cut."""
    console = Console()
    widths = [max(map(len, column)) + 3 for column in table.columns]
    room = console.width if console.is_terminal else max(console.width, 160)
    labels = range(min(table.labels, len(widths)))
    blocks = [list(labels)]
    for column in range(len(labels), len(widths)):
        if len(blocks[-1]) > len(labels) and sum(widths[c] for c in (*blocks[-1], column)) > room:
            blocks.append(list(labels))
        blocks[-1].append(column)
    for block in blocks:
        shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for column in block:
            justify = "left" if table.aligns_left(column) else "right"
            shown.add_column(Text(printable(table.header[column])), justify=justify, overflow="fold")  # type: ignore[arg-type]
        for row in table.rows:
            shown.add_row(*(Text(printable(row[c].text), "bold" if row[c].bold else "") for c in block))
        console.print()
        Console(file=console.file, width=room).print(shown)
    if table.caption:
        console.print()
        console.print(Text(printable(table.description), "dim"))
