"""`report --set`: changing how stored results are shown."""

from collections.abc import Sequence
from dataclasses import replace

from nodebench.errors import InputError, located, suggest
from nodebench.orchestrator.config.cited_file import read_cited
from nodebench.orchestrator.config.suite import Suite
from nodebench.results import Results
from nodebench.results.store.dataframes import all_scored_by, stored_names, those_scored_by
from nodebench.results.store.manifest import CitedScore
from nodebench.results.tables.cited import Column, in_columns, table_names
from nodebench.results.tables.names import check_renamed, row_of

SHOWN_KEYS = ("metric", "table", "figures", "published", "cited", "description")


def restyled(results: Results, changes: Sequence[str]) -> Results:
    """The results with the `--set` changes applied to their suites. The store itself stays as it is."""
    suites = []
    metric = None
    for manifest in results.suites:
        suite = Suite.with_changes(manifest.definition, changes, manifest.suite)
        for steps, text in suite._changes.items():
            if steps[0] not in SHOWN_KEYS:
                raise InputError(
                    f"--set {text}: that needs training, so give it to run. report takes {', '.join(SHOWN_KEYS)}."
                )
        _check_names(suite, results)
        if ("cited",) in suite._changes:
            manifest = replace(manifest, cited=read_cited(suite))
            in_columns(manifest.cited, _columns(suite, results))
        if any(steps[:2] in [("table",), ("table", "names")] for steps in suite._changes):
            _check_renamed(suite, results, [*results.cited, *manifest.cited])
        if ("metric",) in suite._changes:
            metric = suite.metric
            suite.metric = manifest.definition.get("metric")  # it chose the epochs and the winners
            if ("table", "metrics") not in suite._changes and suite.table.metrics:
                suite.table.metrics = []
        suites.append(
            replace(manifest, definition=suite.model_dump(mode="json", exclude_unset=True, by_alias=True))
        )
    return Results(all_scored_by(results.cells, metric) if metric else results.cells, suites)


def _columns(suite: Suite, results: Results) -> list[Column]:
    cells = list({Column.of(cell): cell for cell in results.cells}.values())
    metrics = [name for name in (suite.metric, *suite.table.metrics) if name]
    others = [cell for name in metrics for cell in those_scored_by(cells, name)]
    return [Column.of(cell) for cell in (*cells, *others)]


def _check_renamed(suite: Suite, results: Results, cited: list[CitedScore]) -> None:
    rows = [name for cell in results.cells for name in (cell.label, cell.row)]
    graphs = [name for cell in results.cells for name in (cell.dataset, cell.graph_name)]
    names = {key: name for key, name in suite.table.names.items() if results.renamed.get(key) != name}
    with located(suite.place("table", "names")):
        check_renamed(names, [*rows, *(score.model for score in cited)], graphs)


def _check_names(suite: Suite, results: Results) -> None:
    changed = {steps[:2] for steps in suite._changes}
    rows = dict.fromkeys(name.lower() for cell in results.cells for name in (cell.label, cell.model))
    axes = dict.fromkeys(name for cell in results.cells for name in cell.suite_axes)
    mentions: list[tuple[tuple[str | int, ...], str, Sequence[str]]] = [
        (("table", "models"), name.lower(), list(rows)) for name in suite.table.models
    ]
    graphs = list(dict.fromkeys(name for cell in results.cells for name in sorted(cell.dataset_names)))
    mentions += [(("table", "datasets"), name.lower(), graphs) for name in suite.table.datasets]
    mentions += [
        (("table", "metrics"), name, list(stored_names(results.cells))) for name in suite.table.metrics
    ]
    if suite.published:
        mentions.append((("published",), suite.published, table_names()))
    for number, figure in enumerate(suite.figures or ()):
        mentions += [(("figures", number), axis, list(axes)) for axis in [*figure.x, figure.y] if axis]
    for steps, name, known in mentions:
        if changed & {steps, steps[:1]} and name not in known:
            raise InputError(f'{suite.place(*steps)}: the results have no "{name}". {suggest(name, known)}')
    if suite.table.baseline and changed & {("table",), ("table", "baseline")}:
        with located(suite.place("table", "baseline")):
            row_of(results.cells, suite.table.baseline)
