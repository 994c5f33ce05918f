"""A study: the cells that one invocation asks for, checked against their graphs and models."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..datasets.catalogue import names as dataset_names
from ..datasets.errors import InputError, located, suggest
from ..datasets.loading import is_path
from ..datasets.splits import check_split
from ..models.checks import Probe
from ..models.plugins import load_plugins
from ..models.registry import OWN_MODEL, REGISTRY, ModelSpec, find
from ..models.shipping import Code
from ..results.published import table_names
from .cells import Cell, Entry, Expander
from .graphs import dataset_label
from .jobs import digest
from .layers import model_spec
from .schema import DatasetEntry, ModelEntry
from .suite import Suite

SHARED_KEYS = ("splits", "metric", "preset", "train", "overrides", "search")  # all that shapes an added cell
SPLITS_CHECKED = 20  # seeds; a later one that proves unusable fails its own run


@dataclass(frozen=True)
class Traits:
    """What planning needs to know of a model, without its class."""

    code: Code
    built_in: bool
    cost: float
    max_nodes: int | None


@dataclass(frozen=True)
class Study:
    """It pickles whole, graphs and users' code included, which is how it reaches a cluster.

    Attributes:
        header: the part of the manifest that describes the suite as a whole.
    """

    cells: list[Cell]
    models: dict[str, Traits]
    header: dict[str, Any]


def make_study(
    suite: Suite,
    earlier: dict[str, Any] | None = None,
    *,
    datasets: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    seeds: int | None = None,
    plugins: Sequence[str | Path] = (),
    data_dir: str | Path | None = None,
) -> tuple[Study, dict[str, ModelSpec]]:
    """`earlier` is the suite's newest manifest in the store, whose rows and columns added by flags stay."""
    if seeds is not None and seeds < 1:
        raise InputError(f"--seeds: {seeds} should be at least 1.")
    own_plugins = [suite._folder / Path(path).expanduser() for path in suite.plugins]
    by_flag = [
        spec.name
        for specs in load_plugins([*own_plugins, *map(Path, plugins)])[len(own_plugins) :]
        for spec in specs
    ]
    columns = _Entries(suite, "datasets", datasets, earlier)
    rows = _Entries(suite, "models", models, earlier, also=by_flag if models is None else ())

    expander = Expander(suite, data_dir)
    expander.refuse_beyond_limit(expander.count(columns.chosen, rows.chosen, seeds))
    expander.refuse_beyond_limit(expander.count(columns.all, rows.all, 1))
    current, cells = {}, {}
    for column, row, cell in expander.expand(columns.all, rows.all):
        current[cell.id] = cell.fingerprint
        if columns.is_chosen(column) and rows.is_chosen(row):
            cells[cell.id] = replace(cell, seeds=seeds) if seeds else cell
    expander.refuse_beyond_limit(sum(cell.seeds * cell.repeats + cell.tuning_runs for cell in cells.values()))
    _check_references(suite, columns, rows, expander.axis_names)
    _check_graphs(cells.values())
    if suite.perturb:
        _check_caches(suite, cells.values(), expander.specs)

    definition = suite.model_dump(mode="json", exclude_unset=True)
    header = {
        "suite": suite.name,
        "definition": definition,
        "context": digest([definition.get(key) for key in SHARED_KEYS]),
        "current": current,
        "entries": columns.origins() | rows.origins(),
        "added": {"datasets": columns.added, "models": rows.added},
    }
    used = {name: expander.specs[name] for name in dict.fromkeys(cell.model for cell in cells.values())}
    traits = {name: Traits(s.code, s.built_in, s.traits.cost, s.traits.max_nodes) for name, s in used.items()}
    return Study(list(cells.values()), traits, header), used


class _Entries:
    """The suite's datasets or models, those that flags have added to them, and those chosen this time."""

    def __init__(
        self,
        suite: Suite,
        kind: str,
        flag: Sequence[str] | None,
        earlier: dict[str, Any] | None,
        also: Sequence[str] = (),
    ) -> None:
        self.suite, self.kind = suite, kind
        self.own = [
            Entry(f"{suite._place}, {kind}[{n}]", value) for n, value in enumerate(getattr(suite, kind))
        ]
        self.all, self.added = list(self.own), list[str]()
        if flag is not None and not flag:
            raise InputError(f"--{kind}: the list is empty.")
        self.chosen = [] if flag else list(self.own)
        for name in [*(flag or ()), *also]:
            with located(f"--{kind}"):
                self.chosen += self._named(name) or [self._add(name)]
        for name in earlier["added"][kind] if earlier else ():
            with suppress(InputError):  # its plugin or its file is gone, so its cells stay as stored
                if not self._named(name):
                    self._add(name)
        self.chosen = [entry for entry in self.all if self.is_chosen(entry)]

    def is_chosen(self, entry: Entry) -> bool:
        return any(entry is other for other in self.chosen)

    def label(self, entry: Entry) -> str:
        if self.kind == "datasets":
            return dataset_label(entry.value, self.suite._folder)
        with located(entry.place):
            return entry.value.label or model_spec(entry.value).name

    def origins(self) -> dict[str, str]:
        return {
            f"{self.kind}:{self.label(entry)}": "suite" if index < len(self.own) else "flag"
            for index, entry in enumerate(self.all)
        }

    def names(self) -> set[str]:
        return {name.lower() for entry in self.all for name in (entry.value.name, self.label(entry)) if name}

    def _named(self, name: str) -> list[Entry]:
        return [
            entry
            for entry in self.all
            if name.lower() in (self.label(entry).lower(), (entry.value.name or "").lower())
            or (self.kind == "datasets" and self._is_at(entry.value, name))
        ]

    def _is_at(self, entry: DatasetEntry, path: str) -> bool:
        own = self.suite._folder / (entry.path or entry.name or "")
        return is_path(path, Path()) and own.resolve() == Path(path).expanduser().resolve()

    def _add(self, name: str) -> Entry:
        value: DatasetEntry | ModelEntry
        if self.kind == "models":
            if name.lower() not in REGISTRY and "." not in name:
                hint = suggest(name, sorted({*REGISTRY, *self.names()}))
                raise InputError(f'there is no model "{name}". {hint} {OWN_MODEL}')
            value = ModelEntry(name=find(name).name)
        elif name.lower() in dataset_names():
            value = DatasetEntry(name=name)
        elif Path(name).expanduser().exists():
            name = str(Path(name).expanduser().resolve())
            value = DatasetEntry(path=name)
        else:
            known = sorted({*dataset_names(), *self.names()})
            raise InputError(f'"{name}" is neither a dataset nor an existing path. {suggest(name, known)}')
        self.added.append(name)
        self.all.append(Entry(f"--{self.kind} {name}", value))
        return self.all[-1]


def _check_references(suite: Suite, columns: _Entries, rows: _Entries, axes: set[str]) -> None:
    """A name that matches nothing would be ignored in silence."""
    known = {
        "dataset": sorted({*columns.names(), *dataset_names()}),
        "model": sorted({*rows.names(), *REGISTRY}),
    }
    mentions = [
        (f"{part}[{index}]", kind, name)
        for part, suffix in [("overrides", ""), ("figures", "s")]
        for index, item in enumerate(getattr(suite, part) or ())
        for kind in known
        for name in getattr(item, kind + suffix)
    ]
    for place, kind, name in mentions:
        if name.lower() not in known[kind]:
            raise InputError(
                f'{suite._place}, {place}: there is no {kind} "{name}". {suggest(name, known[kind])}'
            )
    named_axes = {f"overrides[{n}].where": list(override.where) for n, override in enumerate(suite.overrides)}
    named_axes |= {f"figures[{n}].x": figure.x for n, figure in enumerate(suite.figures or ())}
    for place, names in named_axes.items():
        for axis in (name for name in names if name not in axes and name.removeprefix("train_") not in axes):
            hint = suggest(axis, sorted(axes))
            raise InputError(f'{suite._place}, {place}: no run has the axis "{axis}". {hint}')
    if suite.published and suite.published not in table_names():
        raise InputError(
            f'{suite._place}, published: there is no table "{suite.published}". '
            f"{suggest(suite.published, table_names())}"
        )


def _check_graphs(cells: Iterable[Cell]) -> None:
    seen = set()
    for cell in cells:
        with located(cell.place):
            graph = cell.source.graph
            for perturbation in filter(None, [*cell.tests, cell.perturbation]):
                perturbation.check(graph)
            if (column := (cell.source, cell.split)) in seen:
                continue
            seen.add(column)
            metric = cell.metric or graph.metric
            if metric == "roc_auc" and graph.num_classes != 2:
                raise InputError(f"roc_auc needs two classes, and {graph.name} has {graph.num_classes}.")
            for seed in range(min(cell.seeds, SPLITS_CHECKED)):
                check_split(graph, cell.split, seed, metric)


def _check_caches(suite: Suite, cells: Iterable[Cell], specs: dict[str, ModelSpec]) -> None:
    users = {(c.label, repr(c.candidates[0].settings)): c for c in cells if not specs[c.model].built_in}
    for cell in users.values():
        graph, stale = cell.source.graph, False
        with suppress(Exception):  # a model that cannot run at all fails in its own runs, with the cause
            sizes = (graph.num_features, graph.num_classes)
            stale = Probe(specs[cell.model], cell.candidates[0].settings, *sizes).keeps_old_graph()
        if stale:
            raise InputError(
                f"{suite._place}, perturb: {cell.label} keeps using the first graph that it sees, so changing the "
                "edges would seem to do it no harm. Remove its cache, such as PyG's cached=True."
            )
