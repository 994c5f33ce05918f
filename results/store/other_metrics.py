"""Stored cells as another of their stored metrics scores them. The selected epochs and the winners stay."""

from dataclasses import replace

from nodebench.errors import StoreError, some, suggest, warn

from .current import stored_runs
from .stored_cells import StoredCell


def stored_metrics(cells: list[StoredCell]) -> list[str]:
    return sorted({name for cell in cells for run in cell.ok for name in run.test or ()})


def scored_by(cell: StoredCell, metric: str) -> StoredCell:
    """The cell under that metric. A run that is older than the metric counts as missing."""
    if metric == cell.metric:
        return cell
    scored = replace(cell, metric=metric, as_run=cell.as_run or cell)
    scored.runs = stored_runs(cell.store, [(run.key, run.seed, run.repeat) for run in cell.runs], scored)
    return scored


def all_scored_by(cells: list[StoredCell], metric: str) -> list[StoredCell]:
    """The cells under that metric. A graph on which no run has it keeps its own, with a warning."""
    graphs = {cell.graph_name for cell in cells if metric in stored_metrics([cell])}
    if not graphs:
        raise StoreError(
            f'no stored run has a score by "{metric}". {suggest(metric, stored_metrics(cells))} '
            "To add a metric, list it under table.metrics and run the suite again."
        )
    if others := dict.fromkeys(cell.graph_name for cell in cells if cell.graph_name not in graphs):
        warn(f"no run on {some(others)} has a score by {metric}, so their own metric is shown.")
    return [scored_by(cell, metric) if cell.graph_name in graphs else cell for cell in cells]
