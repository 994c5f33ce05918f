"""A table as content, before it takes any output's form. Its note is in parts that know which cells they are about."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from statistics import mode
from typing import Any, NamedTuple

import pandas as pd

from nodebench.results.statistics.leaderboard import Leaderboard
from nodebench.results.store.stored_cells import Row, StoredCell, grouped

MOST_PARTS = 8
PAD = "\u2007"  # as wide as a digit
MARK = "†"
CITED = " (cited: "  # between the model and the source, in the name of a cited row
NAME_COLUMNS = ("model", "dataset", "datasets")
ABOUT = "about"  # the key, in a record for `simple_table`, of the cells that its row describes


@dataclass(frozen=True)
class Phrase:
    """Some `text` about some `cells`, with a list of `parts` and an `end`. Without cells, it needs a part.

    Attributes:
        rows: cited scores have no cells, so text about them has the numbers of their rows in the table.
        value: what a part says of its cells. If all the parts of a list say the same, that alone is written.
        of_marks: it explains the marks, so it is said only if some score is bold.
    """

    text: str
    cells: Sequence[StoredCell] = ()
    parts: Sequence["Phrase"] = ()
    separator: str = ", "
    end: str = ""
    rows: Sequence[int] = ()
    value: str = ""
    of_marks: bool = False

    def __str__(self) -> str:
        values = {part.value for part in self.parts}
        if len(values) == 1 and all(values):
            return self.text + values.pop() + self.end
        listed = self.separator.join(map(str, self.parts[:MOST_PARTS]))
        if more := len(self.parts[MOST_PARTS:]):
            listed += f" and {more} more"
        return self.text + listed + self.end

    def about(self, shown: Container[StoredCell]) -> "Phrase | None":
        """What it says of these cells, if anything."""
        parts = [kept for part in self.parts if (kept := part.about(shown))]
        cells = [cell for cell in self.cells if cell in shown]
        applies = cells if self.cells else parts or not self.parts
        return replace(self, cells=cells, parts=parts) if applies else None

    def renamed(self, name: Callable[[str], str]) -> "Phrase":
        parts = [part.renamed(name) for part in self.parts]
        return replace(self, text=name(self.text), value=name(self.value), parts=parts)


def varying(title: str, cells: list[StoredCell], fact: Callable[[StoredCell], str]) -> Phrase:
    """A sentence with a fact once if all cells share it, else with each value and where it holds."""
    values = {cell: fact(cell) for cell in cells}
    if len(set(values.values())) == 1:
        return Phrase(f"{title}: {values[cells[0]]}.", cells)
    namings = (lambda c: c.dataset, lambda c: c.label, lambda c: c.graph_name, lambda c: c.row)
    wordings = [Phrase(f"{title}: ", parts=_by_value(values, name), end=".") for name in namings]
    return min(wordings, key=lambda phrase: (sum(len(part.parts) for part in phrase.parts), len(str(phrase))))


def _by_value(values: dict[StoredCell, str], name: Callable[[StoredCell], str]) -> list[Phrase]:
    """Each value with its cells' names. One that differs from most others of its name leads, by its full name."""
    usual = {text: mode(values[cell] for cell in cells) for text, cells in grouped(values, name).items()}
    parts, commonest = [], mode(values.values())
    for value, cells in grouped(values, values.__getitem__).items():
        exceptions = grouped((cell for cell in cells if value != usual[name(cell)]), lambda cell: cell.title)
        others = grouped((cell for cell in cells if value == usual[name(cell)]), name)
        if value == commonest and len(others) > MOST_PARTS:
            others = {"all others": [cell for named in others.values() for cell in named]}
        names = [Phrase(*each) for each in (exceptions | others).items()]
        parts.append(Phrase(f"{value} (", parts=names, end=")", value=value))
    return parts


class TableValue(NamedTuple):
    """An entry of a table: its plain `text`, the `value` that it sorts by, and the `cell` that it opens.

    Attributes:
        texts: of a score that is compared with others, its text without and with a †.
        cite: the BibTeX keys that follow it in LaTeX, in place of its source.
    """

    text: str
    bold: bool = False
    value: float | None = None
    cell: StoredCell | None = None
    texts: tuple[str, str] | None = None
    cite: str = ""

    def marked(self, mark: str) -> "TableValue":
        """The entry as the "best" of its column, as "tied" with that, or with no mark."""
        return self._replace(text=self.texts[mark == "tied"], bold=mark == "best") if self.texts else self


@dataclass
class Table:
    """A table's texts and numbers, from which every output format is written.

    Attributes:
        data: the numbers unrounded, for the CSV file.
        labels: how many columns name the row.
        note: what goes on from the caption, and in LaTeX stands below the table.
        about: the cells that each row describes, by which the report filters it. A row of scores has its entries'.
        pooled: what the report adds to the note while its filter hides some of the cells behind a number.
        boards: in a comparison, the tests behind each column's marks.
        ranked: in a table of ranks, the cells that they are taken over.
        scores: the other columns are graphs. Their entries are padded to line up from the left.
    """

    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[TableValue]]
    data: pd.DataFrame = field(default_factory=pd.DataFrame)
    labels: int = 1
    note: Sequence[Phrase] = ()
    scores: bool = False
    about: Sequence[Sequence[StoredCell]] = ()
    pooled: str = ""
    boards: Sequence[Leaderboard] = ()
    ranked: Sequence[StoredCell] = ()

    @property
    def note_text(self) -> str:
        has_marks = any(entry.bold for row in self.rows for entry in row)
        return " ".join(str(phrase) for phrase in self.note if has_marks or not phrase.of_marks)

    @property
    def description(self) -> str:
        return f"{self.caption} {self.note_text}".strip()

    @property
    def columns(self) -> list[list[str]]:
        """Each column's texts, with its header's first."""
        return [[title, *(row[n].text for row in self.rows)] for n, title in enumerate(self.header)]

    def aligns_left(self, column: int) -> bool:
        return self.scores or column < self.labels

    def renamed(self, name: Callable[[str], str]) -> "Table":
        """A copy with `name` applied wherever it mentions models and graphs, except in `data`."""
        rows = [list(row) for row in self.rows]
        for column, title in enumerate(self.header[: self.labels]):
            if title in NAME_COLUMNS:
                for row in rows:
                    row[column] = row[column]._replace(text=name(row[column].text))
        header = [self.header[0], *map(name, self.header[1:])] if self.scores else self.header
        note = [phrase.renamed(name) for phrase in self.note]
        title, caption = name(self.title), name(self.caption)
        return replace(self, title=title, caption=caption, header=header, rows=rows, note=note)


def simple_table(
    name: str, title: str, caption: str, records: list[Row], formats: dict[str, str], labels: int = 1
) -> Table:
    """A table whose columns are the records' keys. `formats` gives a format for each numeric column."""

    def entry(key: str, value: Any) -> TableValue:
        if value is None:
            return TableValue("–")
        if isinstance(value, bool):
            return TableValue("yes" if value else "no")
        if key in formats:
            return TableValue(format(value, formats[key]), value=value)
        return TableValue(str(value))

    about = [record.get(ABOUT, ()) for record in records]
    records = [{key: value for key, value in record.items() if key != ABOUT} for record in records]
    header = [key.replace("_", " ") for key in next(iter(records), {})]
    rows = [[entry(key, value) for key, value in record.items()] for record in records]
    return Table(name, title, caption, header, rows, pd.DataFrame(records), labels, about=about)
