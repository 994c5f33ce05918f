"""Mistakes in a suite that show only beside its graphs and its user's models, found before anything is trained.

The probes are on the CPU, since this process need not have a GPU, nor take a share of one. A model that cannot run
there, or on the small test graph, passes. Its own runs repeat the probes.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress

import torch

from nodebench.datasets.builtin.catalogue import names as dataset_names
from nodebench.datasets.cache.folders import no_cache
from nodebench.datasets.cleaning.label_leaks import why_withheld
from nodebench.datasets.metrics import METRICS
from nodebench.datasets.splits import GIVEN, OwnSplit, check_split, make_split
from nodebench.errors import InputError, located, recording_warnings, some, suggest, warn
from nodebench.models.checks.probe import Probe, without_warnings
from nodebench.models.checks.table import run_checks
from nodebench.models.code.shipping import Code
from nodebench.models.devices import confined_to
from nodebench.models.registry import MODELS, ModelSpec
from nodebench.models.time_limit import TimeLimitExceeded, time_limit
from nodebench.models.transforms.own_perturbation import Perturbed
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.config.suite import Suite
from nodebench.results.store.manifest import CitedScore
from nodebench.results.store.stored_cells import LOGGED
from nodebench.results.tables.cited import Column, in_columns, table_names, usual_metric
from nodebench.results.tables.names import check_renamed, find_row

from .cell import Cell
from .entry_list import EntryList
from .expansion import shown_metrics
from .model_options import filled_in

SPLITS_CHECKED = 20  # seeds; a later one that proves unusable fails its own run
PROBE_SECONDS = 20.0
LARGEST_TRIED = 1e8  # feature values of a graph on which a user's perturbation is tried in planning


def check_references(suite: Suite, datasets: EntryList, models: EntryList, axes: set[str]) -> None:
    """A name that matches nothing would be ignored in silence."""
    known = {
        "dataset": {*datasets.names(), *dataset_names()},
        "model": {*models.names(), *MODELS},
        "row": models.names(),
        "column": datasets.names(),
        "axis": axes,
        "table": set(table_names()),
    }

    def check(kind: str, names: Iterable[str | None], *steps: str | int) -> None:
        for name in filter(None, names):
            spellings = {name, name.removeprefix("train_") if kind == "axis" else name.lower()}
            if not spellings & known[kind]:
                hint = suggest(name, sorted(known[kind]))
                raise InputError(f'{suite.place(*steps)}: there is no {kind} "{name}". {hint}')

    entries = [split for entry in suite.datasets for split in entry.splits or ()] + (suite.splits or [])
    known["split"] = {str(rule) for entry in entries for rule in entry.rules()}
    for index, override in enumerate(suite.overrides):
        own = [rule for entry in override.split for rule in entry.rules() if isinstance(rule, OwnSplit)]
        check("split", map(str, own), "overrides", index)
        check("dataset", override.dataset, "overrides", index)
        check("model", override.model, "overrides", index)
        check("axis", override.where, "overrides", index, "where")
    for index, figure in enumerate(suite.figures or ()):
        check("dataset", figure.datasets, "figures", index)
        check("model", figure.models, "figures", index)
        check("axis", figure.x, "figures", index, "x")
        check("axis", [figure.y], "figures", index, "y")
    for index, entry in enumerate(suite.perturb):
        check("row", entry.models, "perturb", index)
    check("row", suite.table.models, "table", "models")
    check("column", suite.table.datasets, "table", "datasets")
    check("table", [suite.published], "published")


def check_shown(suite: Suite, cited: list[CitedScore], cells: list[Cell], chosen: list[Cell]) -> None:
    """Check `table` against all of the cells, and the cited scores against the chosen, whose graphs are read."""
    if baseline := suite.table.baseline:
        with located(suite.place("table", "baseline")):
            find_row(((cell.row, cell.label, "" if cell.like else cell.model) for cell in cells), baseline)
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
            own=metric == cell.metric_name == usual_metric(cell.source.name, cell.source.graph.target_kind),
        )
        for cell in chosen
        for metric in {cell.metric_name, *cell.wanted_metrics}
    ]
    in_columns(cited, columns)


def check_shown_metrics(suite: Suite, cells: list[Cell], logged: set[str] | None, all_graphs: bool) -> None:
    """Refuse a name that no run would have. `logged` is what the models were seen to log, or None if unknown."""
    known = {name.lower() for name in logged or ()}
    for place, name in shown_metrics(suite).items():
        if name not in METRICS and name not in known and logged is not None and not name.startswith(LOGGED):
            raise InputError(
                f'{place}: there is no metric "{name}", and no model logs it at its start. '
                f"{suggest(name, [*METRICS, *sorted(known)])} For a value that is logged later, write {LOGGED}{name}."
            )
        if name in METRICS and all_graphs and not any(name in cell.wanted_metrics for cell in cells):
            with located(place):
                _check_attributes(cells[0], name)
            raise InputError(f"{place}: {name} applies to no graph's target.")


def _check_attributes(cell: Cell, metric: str) -> None:
    graph = cell.source.graph
    for name in cell.lacked_by(metric):
        known = some(["labels", "predictions", "probabilities", "logits", "nodes", *graph.attributes], 20)
        way_out = f"It can ask for {known}. List a table's column under columns: {{attributes: [...]}}."
        why = why_withheld(name) if name in graph.withheld else way_out
        raise InputError(f'the metric {metric} has the argument "{name}", which {graph.name} lacks. {why}')


def check_seeds(cells: Iterable[Cell]) -> None:
    """Where seeds have values of their own, none may fall back on other values, or on another split's winner."""
    for cell in cells:
        if cell.by_seed and (without := [seed for seed in range(cell.seeds) if seed not in cell.by_seed]):
            raise InputError(
                f"{cell.model_place}: {cell.title} has values for each seed, from the preset or "
                f"overrides, but none for the seeds {some(without)}. Tune with {cell.seeds} seeds first, or use fewer."
            )


def check_own_splits(cells: list[Cell]) -> None:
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
            if cell.functions and not cell.unusable(Train()):
                _ = cell.first_split  # here, where a user's split has the suite's files
            if (column := (cell.source, cell.split)) in seen:
                continue
            seen.add(column)
            _check_attributes(cell, cell.metric_name)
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
                check_split(graph, cell.split, seed, metrics, cell.functions)


def check_own_perturbations(cells: Iterable[Cell]) -> None:
    """Try each once on each graph. One that is slow, or needs a GPU, is left to its runs."""
    uses = [(cell, change) for cell in cells for change in (*sorted(cell.tests), cell.perturbation) if change]
    for cell, change in {(c.source, change.kind, not c.tests): (c, change) for c, change in uses}.values():
        graph, own = cell.source.graph, cell.functions.get(f"perturbation {change.kind}")
        if own and graph.num_nodes * graph.num_features <= LARGEST_TRIED:
            with located(cell.place), no_cache(), _briefly(cell):
                try:
                    train = make_split(graph, cell.split, 0, cell.functions).train
                    Perturbed(own, change, graph, train, 0, at_test=bool(cell.tests))
                except InputError as error:
                    if "cuda" not in str(error.__cause__).lower():
                        raise


def check_own_models(cells: list[Cell], specs: dict[str, ModelSpec]) -> set[str] | None:
    """Raises InputError for a mistake. Returns the names that the models log, or None if those are not all known."""
    distinct = {}
    for cell in cells:
        _check_settings(cell, specs[cell.model])
        if cell.transforms or not specs[cell.model].built_in:
            distinct[_as_probed(cell)] = cell
    logged = [_check(cell, cell.facts.code) for cell in distinct.values()]
    return None if None in logged else set().union(*filter(None, logged))


def _check(cell: Cell, code: Code) -> set[str] | None:
    with located(f"{cell.model_place}: {cell.label}"):
        if (probe := _probe(cell, code)) and not code.built_in:
            with _briefly(cell):
                run_checks(probe)
                return probe.logged if code.plain else None
    return set() if code.built_in else None


def _check_settings(cell: Cell, spec: ModelSpec) -> None:
    settings, train = cell.resolve(cell.candidates[0])
    if isinstance(train.rewind, str) and not isinstance(settings.get(train.rewind), int):
        raise InputError(
            f'{cell.model_place}: rewind is an epoch, or a setting that holds one, and not "{train.rewind}".'
        )
    if "embeddings" in cell.save and not spec.plain:
        with located(f"{cell.model_place}: {cell.label}"):
            for candidate in cell.candidates:
                spec.declared.require_embeddings(cell.resolve(candidate)[0])


def _as_probed(cell: Cell) -> str:
    """What a cell's probe depends on. Cells on graphs of one form share theirs."""
    graph = cell.source.graph
    form = [graph.target_kind, min(graph.target.width, 3), graph.directed, graph.inductive, graph.withheld]
    extras = [*graph.attributes, *graph.edge_set.values]
    return repr([cell.label, cell.fixed.settings, cell.tests, cell.sampling, form, extras])


def _probe(cell: Cell, code: Code) -> Probe | None:
    """The cell's first candidate on a small graph or, if its transforms fail there, on its own."""
    settings, train = cell.resolve(cell.candidates[0])
    transforms = filled_in(cell.transforms, cell.values(cell.candidates[0]).settings)
    probe = Probe(code, cell.source.graph, settings, cell.inputs, dict(train), cell.tests, cell.output)
    with suppress(InputError), _briefly(cell):
        return probe.on_small_graph().after(transforms, cell.sampling)
    with _briefly(cell):
        return probe.after(transforms, cell.sampling)
    return None


@contextmanager
def _briefly(cell: Cell) -> Iterator[None]:
    """Around a user's code at planning: on the CPU, in silence and for a short time. Only an InputError gets out."""
    seconds = min(PROBE_SECONDS, cell.resources.time_limit or PROBE_SECONDS)
    cpu = torch.device("cpu")
    try:
        with time_limit(seconds), confined_to(cpu), redirect_stdout(io.StringIO()), without_warnings():
            yield
    except InputError:
        raise
    except (Exception, SystemExit, TimeLimitExceeded):
        pass  # each run checks again, on its own graph and device
