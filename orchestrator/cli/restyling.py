"""`report --set`: changing how stored results are shown."""

from collections.abc import Sequence
from dataclasses import replace

from nodebench.errors import InputError, located, suggest
from nodebench.orchestrator.config.cited_file import read_cited
from nodebench.orchestrator.config.suite import Suite
from nodebench.results import Results
from nodebench.results.store.dataframes import all_scored_by
from nodebench.results.store.manifest import CitedScore
from nodebench.results.tables.cited import table_names
from nodebench.results.tables.names import check_renamed

SHOWN_KEYS = ("metric", "table", "figures", "published", "cited", "description")


def restyled(results: Results, changes: Sequence[str] | None) -> Results:
    """The results with the `--set` changes applied to their suites. The store itself stays as it is."""
    if not changes:
        return results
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
        if any(steps[:2] in [("table",), ("table", "names")] for steps in suite._changes):
            _check_renamed(suite, results, [*results.cited, *manifest.cited])
        if ("metric",) in suite._changes:
            metric = suite.metric
            suite.metric = manifest.definition.get("metric")  # it chose the epochs and the winners
            if ("table", "metrics") not in suite._changes and suite.table.metrics:
                suite.table.metrics = []
        suites.append(replace(manifest, definition=suite.written()))
    return Results(all_scored_by(results.cells, metric) if metric else results.cells, suites)


def _check_renamed(suite: Suite, results: Results, cited: list[CitedScore]) -> None:
    rows = [name for cell in results.cells for name in (cell.label, cell.row)]
    graphs = [name for cell in results.cells for name in (cell.dataset, cell.graph_name)]
    names = {key: name for key, name in suite.table.names.items() if results.renamed.get(key) != name}
    with located(suite.place("table", "names")):
        check_renamed(names, [*rows, *(score.model for score in cited)], graphs)


def _check_names(suite: Suite, results: Results) -> None:
    """Refuse a new name that matches nothing. The report has a note for a baseline, a metric or a figure."""
    rows = {name.lower() for cell in results.cells for name in (cell.label, cell.model)}
    graphs = {name for cell in results.cells for name in cell.dataset_names}
    for steps, names, known in [
        (("table", "models"), suite.table.models, sorted(rows)),
        (("table", "datasets"), suite.table.datasets, sorted(graphs)),
        (("published",), [suite.published] if suite.published else [], table_names()),
    ]:
        is_changed = any(changed[:2] in (steps, steps[:1]) for changed in suite._changes)
        if is_changed and (unknown := [name for name in names if name.lower() not in known]):
            advice = suggest(unknown[0], known)
            raise InputError(f'{suite.place(*steps)}: the results have no "{unknown[0]}". {advice}')
