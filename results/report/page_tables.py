"""The tables in pieces, each with the subjects that it is about. The report picks those that its filter shows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from nodebench.results.statistics.inference import LEVEL, critical_difference
from nodebench.results.statistics.leaderboard import ALL_PAIRS_UP_TO, Leaderboard
from nodebench.results.store.stored_cells import StoredCell, show
from nodebench.results.tables import latex_table
from nodebench.results.tables.formats import markdown_entry
from nodebench.results.tables.latex_table import column_widths, height_of, latex_entry, length_of
from nodebench.results.tables.summaries import RANKS, UNRANKED, signed_mean
from nodebench.results.tables.table import MOST_PARTS, Phrase, Table, TableValue

Subject = dict[str, str]  # a value for dataset, split, model and each axis
PAIRS_KEPT_UP_TO = 120  # rows of a column. The page has no † for some rows of a longer one
Json = dict[str, Any]  # an object that the page's scripts read
Piece = str | list[str]  # as plain text, as Markdown and as LaTeX, or once where those are the same


class Subjects:
    """Numbers the distinct subjects of a page, in the order in which they are asked for."""

    def __init__(self, names: Callable[[str], str]) -> None:
        self.listed: list[Subject] = []
        self.names = names
        self._numbers: dict[tuple[tuple[str, str], ...], int] = {}
        self._of_cell: dict[StoredCell, int] = {}

    def of(self, cells: Iterable[StoredCell]) -> list[int]:
        found = []
        for cell in cells:
            if cell not in self._of_cell:
                names = {
                    "dataset": self.names(cell.dataset),
                    "split": cell.split,
                    "model": self.names(cell.label),
                }
                axes = {name: show(value) for name, value in cell.axes.items()}
                self._of_cell[cell] = self._number(names | axes)
            found.append(self._of_cell[cell])
        return list(dict.fromkeys(found))

    def of_scores(self, table: Table, row: list[TableValue]) -> list[list[int]]:
        """The subject of each score in a row. A cited one has its row's name and its column's graph."""
        found = []
        for column, entry in enumerate(row):
            if entry.cell:
                found.append(self.of([entry.cell]))
            elif entry.value is None:
                found.append([])
            else:
                found.append([self._number(self._graph(table, column) | {"model": row[0].text})])
        return found

    def _graph(self, table: Table, column: int) -> Subject:
        cell = next((row[column].cell for row in table.rows if row[column].cell), None)
        if cell is None:
            return {"dataset": table.header[column]}
        axes = {name: show(value) for name, value in replace(cell, model_axes={}).axes.items()}
        return {"dataset": self.names(cell.dataset), "split": cell.split} | axes

    def _number(self, subject: Subject) -> int:
        key = tuple(subject.items())
        if key not in self._numbers:
            self._numbers[key] = len(self.listed)
            self.listed.append(subject)
        return self._numbers[key]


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
        of_entries = subjects.of_scores(table, row) if table.scores else [[]] * len(row)
        entries = [
            entry_data(entry, column) | {"about": of_entries[column]} for column, entry in enumerate(row)
        ]
        about = subjects.of(cells) + [number for found in of_entries for number in found]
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
    is_kept = len(cells) <= PAIRS_KEPT_UP_TO
    return {
        "cells": [numbers[cell] for cell in cells],
        "means": [round(board.metric.signed(board.means[cell]), 10) for cell in cells],
        "p": [
            [board.unadjusted_p(a, b, board.corrected) for b in cells[:n]]
            for n, a in enumerate(cells)
            if is_kept
        ],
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
    return {
        "cells": listed,
        "gapsOfOneColumn": [critical_difference(count, 1) for count in range(2, rows + 1)],
    }


def _phrase(phrase: Phrase, rows: list[Json], subjects: Subjects) -> Json:
    about = subjects.of(phrase.cells) + [number for row in phrase.rows for number in rows[row]["about"]]
    parts = [_phrase(part, rows, subjects) for part in phrase.parts]
    texts = {name: piece(getattr(phrase, name)) for name in ("text", "separator", "end", "value")}
    return texts | {"about": about, "parts": parts, "ofMarks": phrase.of_marks}
