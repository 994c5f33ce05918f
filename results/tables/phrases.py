"""A table's note, in parts that know their cells, so that it says nothing of those that are not shown."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

from nodebench.results.store.stored_cells import StoredCell

MOST_PARTS = 8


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
    wordings = [_worded(title, _named(values, name)) for name in namings]
    return min(wordings, key=lambda phrase: (sum(len(part.parts) for part in phrase.parts), len(str(phrase))))


def _worded(title: str, named: dict[str, dict[str, list[StoredCell]]]) -> Phrase:
    """Each value with its names. The usual value goes without them if they are many."""
    usual = max(named, key=lambda value: sum(map(len, named[value].values())))
    names = {value: [Phrase(*item) for item in found.items()] for value, found in named.items()}
    if len(names[usual]) <= MOST_PARTS:
        parts = [Phrase(f"{value} (", parts=these, end=")", value=value) for value, these in names.items()]
        return Phrase(f"{title}: ", parts=parts, end=".")
    parts = [Phrase(usual, [cell for name in names[usual] for cell in name.cells], value=usual)]
    for value, these in names.items():
        if value != usual:
            parts.append(Phrase(f"{value} for ", parts=these, value=value))
    if exceptions := [name for name in names[usual] if name.text == name.cells[0].title]:
        parts.append(Phrase(f"{usual} for ", parts=exceptions, value=usual))
    return Phrase(f"{title}: ", parts=parts, separator="; ", end=".")


def _named(
    values: dict[StoredCell, str], name: Callable[[StoredCell], str]
) -> dict[str, dict[str, list[StoredCell]]]:
    """The cells by value and name. One that differs from most others of its name comes last, by its full name."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, value in values.items():
        votes[name(cell)][value] += 1
    found: dict[str, dict[str, list[StoredCell]]] = defaultdict(lambda: defaultdict(list))
    exceptions = []
    for cell, value in values.items():
        if value == votes[name(cell)].most_common(1)[0][0]:
            found[value][name(cell)].append(cell)
        else:
            exceptions.append(cell)
    for cell in exceptions:
        found[values[cell]][cell.title].append(cell)
    return found
