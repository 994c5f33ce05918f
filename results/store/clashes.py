"""One name that stands for different things in the studies of a report. Each thing gets its suite's name too."""

from collections import Counter, defaultdict

from .stored_cells import StoredCell


def qualify_metrics(cells: list[StoredCell]) -> None:
    """Tell apart users' metrics that share a name, but not their code, direction or unit."""
    suites: dict[str, dict[object, str]] = defaultdict(dict)  # by name and meaning, the first that has it
    found = {}
    for cell in cells:
        for name, own in cell.own_metrics.items():
            meaning = (own.revision, own.style.higher_is_better, own.style.scale)
            found[cell, name] = suites[name].setdefault(meaning, cell.suite)
    for (cell, name), suite in found.items():
        if len(suites[name]) > 1:
            cell.qualifiers[name] = f" [{suite}]"


def qualify_labels(cells: list[StoredCell]) -> None:
    """Give a row to each copy of a label that two folders ran on one graph with different settings."""
    places = {cell: (cell.id, cell.data_hash, cell.qualified(cell.metric)) for cell in cells}
    copies = Counter(places.values())
    clashing = {cell.label for cell in cells if copies[places[cell]] > 1}
    for cell in cells:
        if cell.label in clashing:
            cell.label += f" [{cell.suite}]"


def qualify_datasets(cells: list[StoredCell]) -> None:
    """Give a column to each graph or metric that a dataset's name stands for."""
    meanings = defaultdict(set)
    for cell in cells:
        meanings[cell.dataset, cell.graph_name].add((cell.data_hash, cell.qualified(cell.metric)))
    clashing = {dataset for (dataset, _), found in meanings.items() if len(found) > 1}
    for cell in cells:
        if cell.dataset in clashing:
            cell.dataset += f" [{cell.suite}]"
