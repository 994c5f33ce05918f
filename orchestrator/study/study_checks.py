"""Mistakes in a suite that show only beside its graphs, found before anything is trained."""

from collections.abc import Collection, Iterable

from nodebench.datasets.builtin.catalogue import names as dataset_names
from nodebench.datasets.metrics import METRICS
from nodebench.datasets.splits import GIVEN, check_split
from nodebench.errors import InputError, StoreError, located, recording_warnings, suggest, warn
from nodebench.models.registry import MODELS
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.config.suite import Suite
from nodebench.results.store.manifest import CitedScore
from nodebench.results.tables.cited import Column, in_columns
from nodebench.results.tables.names import check_renamed, find_row
from nodebench.results.tables.published import table_names

from .cell import Cell
from .entry_list import EntryList

SPLITS_CHECKED = 20  # seeds; a later one that proves unusable fails its own run


def check_references(suite: Suite, datasets: EntryList, models: EntryList, axes: set[str]) -> None:
    """A name that matches nothing would be ignored in silence."""
    known = {
        "dataset": sorted({*datasets.names(), *dataset_names()}),
        "model": sorted({*models.names(), *MODELS}),
    }
    mentions = [
        (suite.place(part, index), kind, name)
        for part, suffix in [("overrides", ""), ("figures", "s")]
        for index, item in enumerate(getattr(suite, part) or ())
        for kind in known
        for name in getattr(item, kind + suffix)
    ]
    mentions += [
        (suite.place("perturb", n), "row", name) for n, p in enumerate(suite.perturb) for name in p.models
    ]
    mentions += [(suite.place("table", "models"), "row", name) for name in suite.table.models]
    known["row"] = sorted(models.names())
    for place, kind, name in mentions:
        if name.lower() not in known[kind]:
            raise InputError(f'{place}: there is no {kind} "{name}". {suggest(name, known[kind])}')
    named_axes = {
        suite.place("overrides", n, "where"): list(override.where)
        for n, override in enumerate(suite.overrides)
    }
    named_axes |= {suite.place("figures", n, "x"): figure.x for n, figure in enumerate(suite.figures or ())}
    named_axes |= {suite.place("figures", n, "y"): [f.y] for n, f in enumerate(suite.figures or ()) if f.y}
    for place, names in named_axes.items():
        for axis in (name for name in names if name not in axes and name.removeprefix("train_") not in axes):
            hint = suggest(axis, sorted(axes))
            raise InputError(f'{place}: no run has the axis "{axis}". {hint}')
    if suite.published and suite.published not in table_names():
        raise InputError(
            f'{suite.place("published")}: there is no table "{suite.published}". '
            f"{suggest(suite.published, table_names())}"
        )


def check_shown(
    suite: Suite, cited: list[CitedScore], cells: Collection[Cell], chosen: Collection[Cell]
) -> None:
    """Check `table.names` against all of the cells, and the cited scores against the chosen, whose graphs are read."""
    rows = [name for cell in cells for name in (cell.label, cell.row)]
    graphs = [name for cell in cells for name in (cell.source.label, cell.graph_name)]
    with located(suite.place("table", "names")):
        check_renamed(suite.table.names, [*rows, *(score.model for score in cited)], graphs)
    columns = [
        Column(
            graph=cell.graph_name,
            dataset=cell.source.label,
            split=str(cell.split),
            metric=metric,
            scorer=METRICS[metric],
            own=metric == cell.metric_name,
        )
        for cell in chosen
        for metric in {cell.metric_name, *cell.wanted_metrics}
    ]
    in_columns(cited, columns)


def check_baseline(suite: Suite, cells: Iterable[Cell]) -> None:
    if suite.table.baseline:
        rows = ((cell.row, cell.label, "" if cell.like else cell.model) for cell in cells)
        try:
            find_row(rows, suite.table.baseline)
        except StoreError as error:
            raise InputError(f"{suite.place('table', 'baseline')}: {error}") from None


def check_table_metrics(suite: Suite, cells: Collection[Cell]) -> None:
    """Raise InputError for a metric of the table that applies to no graph."""
    for name in suite.table.metrics:
        if not any(name in cell.wanted_metrics for cell in cells):
            raise InputError(f"{suite.place('table', 'metrics')}: {name} applies to no graph's target.")


def check_own_splits(cells: Collection[Cell]) -> None:
    """A split that came with a user's graph is used, or they are told."""
    used = {cell.source.label for cell in cells if cell.split in GIVEN}
    for source in dict.fromkeys(cell.source for cell in cells):
        if not source.built_in and source.graph.masks is not None and source.label not in used:
            with recording_warnings(source.warnings):
                warn(f"{source.label}: its own split is not used. To use it, add fixed to splits.")


def check_graphs(cells: Iterable[Cell]) -> None:
    seen = set()
    for cell in cells:
        with located(cell.place), recording_warnings(cell.source.warnings):
            graph = cell.source.graph
            for perturbation in filter(None, [*cell.tests, cell.perturbation]):
                perturbation.check(graph)
            if (column := (cell.source, cell.split)) in seen:
                continue
            seen.add(column)
            if not cell.has_metric(cell.metric_name):
                raise InputError(
                    f"{cell.metric_name} does not apply to {graph.name}, which has a {graph.target_kind} target. "
                    f"Give its entry another metric: {', '.join(graph.target.metrics)}."
                )
            metrics = [name for name in cell.wanted_metrics if name not in cell.own_metrics]
            for name in metrics:
                if warning := graph.target.metric_warning(name, graph.labels):
                    warn(f"{graph.name}: {warning}")
            if cell.unusable(Train()):
                continue  # its runs are recorded as skipped
            for seed in range(min(cell.seeds, SPLITS_CHECKED)):
                check_split(graph, cell.split, seed, metrics)
