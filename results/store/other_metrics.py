"""Stored cells as another of their metrics, or a logged value, shows them. The selected epochs and winners stay."""

from dataclasses import replace

from nodebench.datasets.metrics import METRICS
from nodebench.errors import StoreError, some, suggest, warn

from .current import qualify_datasets, stored_runs
from .stored_cells import LOGGED, StoredCell


def stored_metrics(cells: list[StoredCell]) -> list[str]:
    return sorted({name for cell in cells for run in cell.ok for name in run.test or ()})


def logged_columns(cells: list[StoredCell]) -> list[str]:
    return sorted({name for cell in cells for run in cell.ok for name in run.logged_columns})


def stored_names(cells: list[StoredCell]) -> dict[str, str]:
    """What a table or a figure can name, each with the `metric` that it means. A metric hides a logged value."""
    logged = {column.removeprefix(LOGGED).lower(): column for column in logged_columns(cells)}
    logged |= {column.lower(): column for column in logged.values()}
    return logged | {name: name for name in stored_metrics(cells)}


def scored_by(cell: StoredCell, metric: str) -> StoredCell:
    """The cell under that metric. A run that is older than the metric counts as missing."""
    if metric == cell.metric:
        return cell
    scored = replace(cell, metric=metric, as_run=cell.as_run or cell)
    references = [(run.key, run.seed, run.repeat) for run in cell.runs]
    scored.runs = stored_runs(cell.store, references, scored, cell.latest)
    return scored


def those_scored_by(cells: list[StoredCell], name: str) -> list[StoredCell]:
    """Under a metric or a logged value, those of the cells that can have it. There are none if no run has it."""
    if not (metric := stored_names(cells).get(name.lower())):
        return []
    return [scored_by(cell, metric) for cell in cells if _knows(cell, metric)]


def _knows(cell: StoredCell, metric: str) -> bool:
    """Whether the metric is built in, or is one that the cell's suite names or that its model logs."""
    built_in = metric in METRICS and not METRICS[metric].own
    return built_in or metric in cell.own_metrics or metric in logged_columns([cell])


def all_scored_by(cells: list[StoredCell], metric: str) -> list[StoredCell]:
    """The cells under that metric. A graph on which no run has it keeps its own, with a warning."""
    having = [cell for cell in cells if metric in stored_metrics([cell])]
    if not having:
        raise StoreError(
            f'no stored run has a score by "{metric}". {suggest(metric, stored_metrics(cells))} '
            "To add a metric, list it under table.metrics and run the suite again."
        )
    graphs = {cell.graph_name for cell in having}
    if others := dict.fromkeys(cell.graph_name for cell in cells if cell.graph_name not in graphs):
        warn(f"no run on {some(others)} has a score by {metric}, so their own metric is shown.")
    shown = [
        scored_by(cell, metric) if cell.graph_name in graphs and _knows(cell, metric) else cell
        for cell in cells
    ]
    qualify_datasets(shown)
    return shown
