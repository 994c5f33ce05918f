"""The tables in pieces, each with the subjects that it is about. The report picks those that its filter shows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from nodebench.results.statistics.inference import LEVEL, critical_difference
from nodebench.results.statistics.leaderboard import ALL_PAIRS_UP_TO, Leaderboard
from nodebench.results.store.stored_cells import StoredCell, show
from nodebench.results.tables import latex_table
from nodebench.results.tables.formats import markdown_entry
from nodebench.results.tables.latex_table import column_widths, height_of, latex_entry, length_of
from nodebench.results.tables.summaries import RANKS, UNRANKED, signed_mean
from nodebench.results.tables.table import MOST_PARTS, Phrase, Table, TableValue

PAIRS_KEPT_UP_TO = 120  # rows of a column. The page has no † for some rows of a longer one
Json = dict[str, Any]  # an object that the page's scripts read
Piece = str | list[str]  # as plain text, as Markdown and as LaTeX, or once where those are the same


class Subjects:
    """Numbers a page's subjects as they are asked for. Each is a value for dataset, split, model and each axis."""

    def __init__(self, names: Callable[[str], str]) -> None:
        self.names = names
        self.numbers: dict[tuple[tuple[str, str], ...], int] = {}  # by a subject's items
        self._of_cell = cache(lambda cell: self._number(cell, names(cell.label)))

    def of(self, cells: Iterable[StoredCell]) -> list[int]:
        return list(dict.fromkeys(map(self._of_cell, cells)))

    def of_score(self, table: Table, row: list[TableValue], column: int) -> list[int]:
        """The subject of an entry, if that is a score. A cited one has its row's name and its column's graph."""
        if cell := row[column].cell:
            return self.of([cell])
        if not table.scores or row[column].value is None:
            return []
        return [self._number(replace(table.boards[column - 1].cells[0], model_axes={}), row[0].text)]

    def _number(self, cell: StoredCell, model: str) -> int:
        subject = {"dataset": self.names(cell.dataset), "split": cell.split, "model": model}
        subject |= {name: show(value) for name, value in cell.axes.items()}
        return self.numbers.setdefault(tuple(subject.items()), len(self.numbers))


def piece(
    entry: TableValue | str, width: int | None = None, left: bool = True, is_header: bool = False
) -> Piece:
    entry = TableValue(entry) if isinstance(entry, str) else entry
    forms = [entry.text, markdown_entry(entry), latex_entry(entry, width, left, is_header)]
    return forms if len(set(forms)) > 1 else entry.text


def shared_data() -> Json:
    """What the page needs to join any table."""
    return {
        "mostParts": MOST_PARTS,
        "level": LEVEL,
        "allPairsUpTo": ALL_PAIRS_UP_TO,
        "ranks": {"caption": RANKS, "unranked": UNRANKED},
        "symbols": {symbol: piece(symbol) for symbol in "±%–"},
        "latex": {
            "templates": latex_table.TEMPLATES,
            "beyondPdflatex": latex_table.BEYOND_PDFLATEX,
            "rowsAPage": latex_table.ROWS_A_PAGE,
            "scoresLength": latex_table.SCORES_LENGTH,
            "captionLength": latex_table.CAPTION_LENGTH,
        },
    }


def table_data(table: Table, numbers: dict[StoredCell, int], subjects: Subjects) -> Json:
    widths = column_widths(table)

    def entry_data(entry: TableValue, column: int, is_header: bool = False) -> Json:
        """An entry with each mark that it can have, and the `length` that it then takes of LaTeX's line."""
        marked = {mark: entry.marked(mark) for mark in (["", "best", "tied"] if entry.texts else [""])}
        left, width = table.aligns_left(column), widths[column]
        return {
            "pieces": {mark: piece(each, width, left, is_header) for mark, each in marked.items()},
            "lengths": {mark: length_of(each.text, width) for mark, each in marked.items()},
            "value": entry.value,
            "cell": entry.cell and numbers[entry.cell],
        }

    rows: list[Json] = []
    for row, cells in zip(table.rows, table.about or [()] * len(table.rows), strict=True):
        entries = [
            entry_data(entry, column) | {"about": subjects.of_score(table, row, column)}
            for column, entry in enumerate(row)
        ]
        about = subjects.of(cells) + [number for entry in entries for number in entry["about"]]
        rows.append({"entries": entries, "about": about, "height": height_of(row, widths)})
    return {
        **{name: getattr(table, name) for name in ("name", "labels", "scores", "pooled")},
        "title": piece(table.title),
        "caption": piece(table.caption),
        "header": [entry_data(TableValue(text), column, True) for column, text in enumerate(table.header)],
        "rows": rows,
        "note": [_phrase(phrase, rows, subjects) for phrase in table.note],
        "tests": [_tests(board, numbers) for board in table.boards],
        "standings": standings(table.ranked, subjects),
    }


def _tests(board: Leaderboard, numbers: dict[StoredCell, int]) -> Json:
    """A column's cells with their signed means, and the unadjusted p-values of each against those before it."""
    cells = list(board.means) if board.metric.ranked else []
    paired = cells if len(cells) <= PAIRS_KEPT_UP_TO else []
    return {
        "cells": [numbers[cell] for cell in cells],
        "means": [round(board.metric.signed(board.means[cell]), 10) for cell in cells],
        "p": [[board.unadjusted_p(a, b, board.corrected) for b in paired[:n]] for n, a in enumerate(paired)],
        "tied": [numbers[cell] for cell in board.tied],
    }


def standings(cells: Sequence[StoredCell], subjects: Subjects) -> Json | None:
    """What ranks are taken from: each cell's signed mean if it is complete, and the gap for any number of rows."""
    if not (clean := [cell for cell in cells if not cell.perturbation]):
        return None
    listed = [
        {
            "about": subjects.of([cell]),
            "row": piece(subjects.names(cell.row)),
            "column": f"{cell.graph_name} {cell.split}",
            "mean": round(signed_mean(cell), 10) if len(cell.ok) == cell.expected else None,
        }
        for cell in clean
    ]
    rows = len({cell.row for cell in clean})
    gaps = [critical_difference(count, 1) for count in range(2, rows + 1)]
    return {"cells": listed, "gapsOfOneColumn": gaps}


def _phrase(phrase: Phrase, rows: list[Json], subjects: Subjects) -> Json:
    about = subjects.of(phrase.cells) + [number for row in phrase.rows for number in rows[row]["about"]]
    parts = [_phrase(part, rows, subjects) for part in phrase.parts]
    texts = {name: piece(getattr(phrase, name)) for name in ("text", "separator", "end", "value")}
    return texts | {"about": about, "parts": parts, "ofMarks": phrase.of_marks}
