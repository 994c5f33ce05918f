"""The metrics that a suite names, which are known only once its plugins are loaded."""

from collections.abc import Collection

from nodebench.datasets.metrics import METRICS
from nodebench.errors import InputError, located
from nodebench.models.code.own_metrics import OwnMetric, shipped_metric
from nodebench.orchestrator.config.suite import Suite

from .cell import Cell


def own_metrics(suite: Suite) -> dict[str, OwnMetric]:
    """Those of the user's metrics that the suite names. Raises InputError for an unknown name."""
    named = {suite.place("metric"): suite.metric}
    named |= {suite.place("datasets", n, "metric"): entry.metric for n, entry in enumerate(suite.datasets)}
    named |= {suite.place("table", "metrics", n): name for n, name in enumerate(suite.table.metrics)}
    found = {}
    for place, name in named.items():
        with located(place):
            if name and METRICS.find(name).own:
                found[name] = shipped_metric(name)
    return found


def check_metric(cell: Cell) -> None:
    graph = cell.source.graph
    if not cell.has_metric(cell.metric_name):
        raise InputError(
            f"{cell.metric_name} does not apply to {graph.name}, which has a {graph.target_kind} target. "
            f"Give its entry another metric: {', '.join(graph.target.metrics)}."
        )


def check_table_metrics(suite: Suite, cells: Collection[Cell]) -> None:
    """Raise InputError for a metric of the table that applies to no graph."""
    for name in suite.table.metrics:
        if not any(name in cell.wanted_metrics for cell in cells):
            raise InputError(f"{suite.place('table', 'metrics')}: {name} applies to no graph's target.")
