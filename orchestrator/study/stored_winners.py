"""`preset: FOLDER`, which gives a suite the winners of the searches in another study's output folder."""

from pathlib import Path

from nodebench.errors import InputError, some, warn
from nodebench.orchestrator.config.schema import Settings
from nodebench.orchestrator.config.suite import Suite
from nodebench.results.store.dataframes import load
from nodebench.results.store.files import Store
from nodebench.results.store.stored_cells import StoredCell, with_axes

from .hyperparameters import Hyperparameters, ModelVariant, checked
from .overrides import presets


class StoredWinners:
    """The winners in the preset's `folder`, if it is one, by dataset, split, label and axes."""

    def __init__(self, suite: Suite) -> None:
        name = suite.preset or ""
        path = suite.folder / Path(name).expanduser()
        self.folder = path if name and name.lower() not in presets() and Store(path).exists else None
        cells = load(path).cells if self.folder else []
        tuned = [
            cell for cell in cells if cell.search and not cell.search.has_no_winner and not cell.perturbation
        ]
        self._tuned = {_place(cell.graph_name, cell.split, cell.row): cell for cell in tuned}
        self._taken = 0
        self._without: dict[str, None] = {}

    def take(self, dataset: str, axes: Settings, split: str, variant: ModelVariant) -> Hyperparameters:
        """A cell's winner. If the suite has new axes, all their values share the winner of the row without them."""
        if not self.folder:
            return Hyperparameters()
        graph = with_axes(dataset, axes)
        row = with_axes(variant.label, variant.axes_after(Hyperparameters()))
        exact = self._tuned.get(_place(graph, split, row))
        cell = exact or self._tuned.get(_place(graph, split, variant.label))
        if cell is None:
            self._without[f"{variant.label} on {graph} ({split})"] = None
            return Hyperparameters()
        if cell.model != variant.spec.name:
            raise InputError(
                f"preset: {cell.label} is a {cell.model} in {self.folder}, and a {variant.spec.name} here."
            )
        self._taken += 1
        return checked(_winner(cell, self.folder), variant.spec)

    def check(self, place: str) -> None:
        if self.folder and not self._taken:
            tuned = some(f"{c.row} on {c.graph_name} ({c.split})" for c in self._tuned.values()) or "nothing"
            raise InputError(
                f"{place}: {self.folder} has no winner for any cell of this suite. It has tuned {tuned}."
            )
        if self._without:
            warn(
                f"{place}: {self.folder} has no winner for {some(self._without)}, which keep their own settings."
            )


def _place(*names: str) -> tuple[str, ...]:
    return tuple(name.lower() for name in names)


def _winner(cell: StoredCell, folder: Path) -> Hyperparameters:
    if not cell.search or not all(cell.search.winners) or not (winner := cell.search.usual_winner):
        raise InputError(
            f"preset: the search for {cell.row} on {cell.graph_name} in {folder} is not finished."
        )
    if cell.search.within_split:
        warn(f"{folder}: each split had its own winner, and the most frequent one is taken.")
    return Hyperparameters(winner.settings, winner.train)
