"""What the report's filter knows of a cell. Every row, column, point and phrase on the page is about some."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from nodebench.results.store.stored_cells import StoredCell, show
from nodebench.results.tables.table import Table, TableValue

Subject = dict[str, str]  # a value for dataset, split, model and each axis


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
