"""Which cells of a store the tables show, each as the newest invocation asked for it, and under a name of its own."""

from collections import defaultdict

from .files import Store
from .manifest import History, Manifest, ManifestCell, RunReference, with_histories
from .records import RunRecord, Status
from .stored_cells import StoredCell, StoredRun, grouped, with_axes


def current_cells(store: Store) -> tuple[list[StoredCell], list[Manifest]]:
    """The cells in the order of their suites, and the newest manifest of each history, newest first.

    Where stores were merged, a suite has a history from each, and a cell may come once from each of those.
    """
    newest: dict[str, Manifest] = {}
    suite_of: dict[str, str] = {}  # by a cell's id: of two suites that have it, the later one shows it
    graphs: dict[tuple[str, str], tuple[str, str]] = {}
    cells: dict[tuple[str, str], StoredCell] = {}
    for manifest, history in with_histories(store.manifests()):
        latest = newest.setdefault(history[0].id, history[0])
        for cell in manifest.cells:
            if (latest.id, cell.id) in cells or not _is_current(cell, history):
                continue
            # A fingerprint leaves out the graph's content, which only an invocation that loads it can know.
            content = (cell.data_hash, cell.metric)
            if graphs.setdefault((latest.id, with_axes(cell.dataset, cell.dataset_axes)), content) != content:
                continue
            if suite_of.setdefault(cell.id, manifest.suite) == manifest.suite:
                cells[latest.id, cell.id] = _with_runs(cell, history, store)
    manifests = list(newest.values())
    order = {id: n for n, id in enumerate(id for suite in reversed(manifests) for id in suite.current)}
    return sorted(cells.values(), key=lambda cell: order.get(cell.id, len(order))), manifests


def _is_current(cell: ManifestCell, history: History) -> bool:
    """Whether the newest manifest that knows the cell's dataset and model asks for the same thing.

    That is the newest of all, unless a flag added one of them and later invocations lacked its plugin or file.
    """
    names = {f"datasets:{cell.dataset}", f"models:{cell.label}"}
    knowing = next(manifest for manifest in history if names <= manifest.entries.keys())
    unknown = names - history[0].entries.keys()
    same = knowing.current.get(cell.id) == cell.fingerprint and knowing.context == history[0].context
    return same and all(knowing.entries[name] == "flag" for name in unknown)


def stored_runs(
    store: Store, references: list[RunReference], cell: ManifestCell, latest: Manifest
) -> list[StoredRun]:
    """The runs under the cell's metric. One that has finished without a score by it counts as missing."""
    runs = []
    for key, seed, repeat in references:
        run = _in_cell(record, cell) if (record := store.get(key, latest.files)) else None
        if run is None or (run.status is Status.OK and run.val_score is None):
            run = StoredRun.missing(key, seed, repeat)
        runs.append(run)
    return runs


def _in_cell(record: RunRecord, cell: ManifestCell) -> StoredRun:
    return StoredRun(**vars(record.without_stale_scores(cell.revisions)), metric=cell.metric)


def _with_runs(cell: ManifestCell, history: History, store: Store) -> StoredCell:
    manifest = history[-1]
    failed_refits = []
    for key, _, _ in cell.references:
        if (failure := store.failed_refit(key)) and (record := store.get(key, history[0].files)):
            tested = all(f"{kind}:{rate!r}" in (record.perturbed or {}) for kind, rate in cell.tests)
            scores = record.without_stale_scores(cell.revisions).val or {}
            scored = {cell.metric, *cell.own_metrics} <= scores.keys()
            if not tested or not scored or not set(cell.save) <= store.saved(record):
                failed_refits.append(_in_cell(failure, cell))
    return StoredCell(
        **vars(cell),
        graph=manifest.graphs[cell.data_hash],
        suite=manifest.suite,
        store=store,
        runs=stored_runs(store, cell.references, cell, history[0]),
        tuning=stored_runs(store, cell.search.runs if cell.search else [], cell, history[0]),
        failed_refits=failed_refits,
        unavailable=cell.id not in history[0].current,
        listed_by=manifest,
        latest=history[0],
    )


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
    places = grouped(cells, lambda cell: (cell.id, cell.data_hash, cell.qualified(cell.metric)))
    clashing = {cell.label for copies in places.values() if len(copies) > 1 for cell in copies}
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
