"""Expanding a suite's datasets, splits, models and axes into table cells."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from nodebench.datasets.metrics import METRICS
from nodebench.datasets.perturb import OWN_PERTURBATIONS, Perturbation
from nodebench.datasets.splits import OWN_SPLITS, ClassQuotas, OwnSplit, PerClass, Shares, SplitRule
from nodebench.errors import InputError, located, suggest, warn
from nodebench.models.code.shipping import Code, OwnMetric, code_of, code_of_function, shipped_metric
from nodebench.models.registry import MODELS, ModelSpec
from nodebench.orchestrator.config.schema import Override, Resources, Settings
from nodebench.orchestrator.config.suite import Suite

from . import hyperparameters
from .cell import Cell, ModelFacts
from .graph_sources import GraphSource, graph_sources
from .hyperparameters import Hyperparameters, IdleSettings, ModelVariant, idle_keys
from .model_options import filled_in, sampling_of
from .overrides import Layer, OverrideTarget, StoredWinners, load_preset, merged
from .search import space as spaces
from .search.method import combine

MAX_RUNS = 1_000_000
PLAIN_COST = 15.0  # an epoch on PyG's layers, relative to the built-in GCN's


class Located(NamedTuple):
    """An item of a suite's `datasets` or `models`, and where it was written."""

    place: str
    value: Any


class Column(NamedTuple):
    """A graph and a split of a dataset's entry, with the split's axes."""

    dataset: Located
    source: GraphSource
    split: SplitRule
    axes: dict[str, float]


class SuiteExpander:
    """Makes a suite's cells. Later wins: a model's defaults, the preset, the suite's `train`, the entry, overrides."""

    def __init__(self, suite: Suite, data_dir: str | Path | None) -> None:
        self.suite, self.data_dir = suite, data_dir
        self.specs: dict[str, ModelSpec] = {}
        self._facts: dict[str, ModelFacts] = {}
        self.own_metrics = _own_metrics(suite)
        self._table_metrics = tuple(name for name in shown_metrics(suite).values() if name in METRICS)
        self._normalized: dict[tuple[GraphSource, str], GraphSource] = {}
        self.axis_names: set[str] = set()
        self._idle, self._idle_overrides = IdleSettings(), IdleSettings()
        with located(suite.place("preset")):
            self.winners = StoredWinners(suite)
            self.preset = [] if self.winners.folder else load_preset(suite)
        self._own_functions = _own_functions(suite, self.preset)
        for key, values in suite.train.items():
            with located(suite.place("train", key).removesuffix(f", train.{key}")):
                for point in hyperparameters.axis_points({key: values}):
                    hyperparameters.check_train({key: values} | point)

    def refuse_beyond_limit(self, runs: int) -> None:
        if runs > MAX_RUNS:
            raise InputError(
                f"{self.suite.place()}: it expands to at least {runs:,} runs, over the limit of {MAX_RUNS:,}. "
                "Use fewer seeds or axis values, or split the suite."
            )

    def cells(self, datasets: list[Located], models: list[Located]) -> Iterator[Cell]:
        rows: list[ModelVariant] = []
        for place, model in models:
            with located(place):
                if model.name:
                    spec, train = self._registered(hyperparameters.model_spec(model)), self.suite.train
                else:
                    spec, train = _labelled([model.like], rows, "like: no row above it")[0].spec, {}
                rows += hyperparameters.variants(place, model, spec, train)
        self._check_space([variant.spec for variant in rows])
        seen: dict[str, Cell] = {}
        runs = 0
        for cell in (cell for dataset in datasets for cell in self._cells_of(dataset, rows)):
            first = seen.setdefault(cell.id, cell)
            if first.fingerprint != cell.fingerprint or not first.source.has_origin_of(cell.source):
                is_model = first.source is cell.source
                place, label = (cell.model_place, cell.label) if is_model else (cell.place, cell.source.label)
                raise InputError(f'{place}: two different entries are called "{label}". Give one a label.')
            if first is cell:
                self.refuse_beyond_limit(runs := runs + cell.seeds * cell.repeats)
                yield replace(cell, tests=frozenset(self._perturbations("test", cell)))
                yield from (replace(cell, perturbation=each) for each in self._perturbations("train", cell))

    def check_whole(self) -> None:
        """What shows only once every cell has been expanded: a preset or a setting that has no effect in any."""
        self.winners.check()
        for problem in self._idle.problems():
            raise InputError(problem)
        for problem in self._idle_overrides.problems():
            warn(problem)

    def _cells_of(self, dataset: Located, rows: list[ModelVariant]) -> Iterator[Cell]:
        with located(dataset.place):
            columns = list(self._columns(dataset))
            rows = _labelled(dataset.value.models, rows, "models: no row")
        for column in columns:
            above: dict[str, list[Cell]] = defaultdict(list)
            for variant in rows:
                with located(variant.place):
                    if not (like := variant.entry.like):
                        cells = [self._with_graphs(self._cell(column, variant))]
                    elif bases := above[like.lower()]:
                        cells = [self._with_graphs(self._cell_like(base, variant)) for base in bases]
                    else:
                        raise InputError(f"like: {like} is not among the models of {column.source.label}.")
                above[variant.label.lower()] += cells
                yield from cells

    def _with_graphs(self, cell: Cell) -> Cell:
        """The cell with its graph under each value of `normalize` that it may use. Cells share them."""
        source = cell.source
        words = [values.settings.get("normalize") for values in (cell.fixed, *cell.by_seed.values())]
        words += [word for grid in cell.space for d in grid if d.key == "normalize" for word in d.choices]
        normalized = dict(cell.normalized)  # a row that is like another runs that one's search
        for word in filter(None, words if "normalize" in cell.preprocessing else ()):
            other = replace(source, options=source.options | {"normalize": word}, warnings=[])
            normalized[word] = self._normalized.setdefault((source, word), other)
        return replace(cell, normalized=normalized)

    def _cell_like(self, base: Cell, variant: ModelVariant) -> Cell:
        """The cell `base` with the changes of `variant`, and over those the overrides that name its own label."""
        axes = base.axes | variant.axes.train | variant.axes.settings
        self.axis_names.update(axes)
        place = OverrideTarget((base.source.label, base.source.name), (variant.label,) * 2, base.split, axes)
        own = [override for override in self.suite.overrides if override.model]
        layers = place.layers(own, "overrides", variant.spec)
        if any(layer.seeds for layer in layers):
            raise InputError(f"an override with seeds cannot name this row. Let it name {base.label}.")
        overrides = merged(layers)
        changes = variant.given | overrides
        if clash := sorted(changes.names & base.model_axes.keys()):
            raise InputError(f'"{clash[0]}" is an axis of {base.label}. Add the value to that list instead.')
        cell = replace(
            base,
            model_place=variant.place,
            label=variant.label,
            like=base,
            model_axes=base.model_axes | variant.axes_after(overrides),
            fixed=base.fixed | changes,
            changes=base.changes | changes,
            preprocessing=base.preprocessing | variant.preprocessing,
            resources=_resources(base.resources, variant.entry.resources),
            **variant.options | {"inputs": base.inputs | variant.options.get("inputs", {})},
        )
        idle = idle_keys(variant.spec, _alternatives(cell, variant.spec), variant.axes.train)
        self._idle.note(variant.place, sorted(variant.given.names), idle)
        return cell

    def _perturbations(self, when: str, cell: Cell) -> dict[Perturbation, None]:
        names = {cell.label.lower(), "" if cell.like else cell.model.lower()}
        return {
            Perturbation(entry.kind, rate): None
            for entry in self.suite.perturb
            for rate in entry.rates
            if rate
            and entry.when == when
            and (not entry.models or names & {name.lower() for name in entry.models})
        }

    def _registered(self, spec: ModelSpec) -> ModelSpec:
        for other in self.specs.values():
            if other.name.lower() == spec.name.lower() and other.factory is not spec.factory:
                raise InputError(f'two different models are named "{spec.name}". Give one another name.')
        if spec.name not in self.specs:
            self.specs[spec.name] = spec
            self._facts[spec.name] = ModelFacts(
                code=code_of(spec),
                cost=PLAIN_COST if spec.plain else spec.declared.cost,
                max_nodes=spec.declared.max_nodes,
                targets=spec.declared.targets,
                batch_kinds=spec.batch_kinds,
                unused_train=frozenset(hyperparameters.unused_train_keys(spec)),
            )
        return self.specs[spec.name]

    def _check_space(self, specs: list[ModelSpec]) -> None:
        for key in self.suite.search.space if self.suite.search else ():
            if not any(spaces.key_for(key, spec) for spec in specs):
                known = {name for spec in specs for name in spec.signature.names} | {"lr", "weight_decay"}
                place = self.suite.place("search", "space")
                raise InputError(f'{place}: no model has a setting "{key}". {suggest(key, sorted(known))}')

    def _columns(self, dataset: Located) -> Iterator[Column]:
        given = [rule for split in dataset.value.splits or self.suite.splits or () for rule in split.rules()]
        distinct = {item for rule in given for item in _split_values(rule).items()}
        counts = Counter(name for name, _ in distinct)
        for source in graph_sources(dataset.value, self.suite, self.data_dir):
            for rule in given or [source.default_split()]:
                axes = {name: value for name, value in _split_values(rule).items() if counts[name] > 1}
                yield Column(dataset, source, rule, axes)

    def _cell(self, column: Column, variant: ModelVariant) -> Cell:
        (dataset_place, dataset), source, split, split_axes = column
        suite, model, spec, axes = self.suite, variant.entry, variant.spec, variant.axes
        values = source.axes | split_axes | axes.train | axes.settings
        place = OverrideTarget((source.label, source.name), (variant.label, spec.name), split, values)
        self.axis_names.update(values)
        # A user's class that happens to be called GCN is not the model that a preset means.
        registered = spec.name in MODELS and MODELS[spec.name].factory is spec.factory
        by_name = replace(place, model=(spec.name, spec.name) if registered else ("", ""))
        winners, preset_winners = self.winners.take(source, str(split), variant)
        preset = by_name.layers(self.preset, f"preset {suite.preset}", spec)
        layers = [Layer(hyperparameters.defaults(spec)), *preset, *winners, Layer(variant.given)]
        override_layers = place.layers(suite.overrides, "overrides", spec)
        overrides = merged(override_layers)
        seeds = sorted({seed for layer in layers + override_layers for seed in layer.seeds})

        search = combine(suite.search, dataset.search, model.search)
        grids: spaces.Grids = ()
        lacked: tuple[str, ...] = ()
        if search:
            shared = (dataset.search and dataset.search.space) or (suite.search and suite.search.space) or {}
            grids, lacked = spaces.grids_of(search, variant, shared, suite.train, overrides.names)
        above = dataset if "sampling" in dataset.model_fields_set else suite
        options: Settings = {"sampling": sampling_of(above.sampling)} | variant.options
        options["inputs"] = spec.inputs | options.get("inputs", {})
        cell = Cell(
            place=dataset_place,
            model_place=variant.place,
            source=source,
            split=split,
            split_axes=split_axes,
            model=spec.name,
            facts=self._facts[spec.name],
            label=variant.label,
            model_axes=variant.axes_after(overrides),
            fixed=merged(layers + override_layers, min(seeds, default=0)),
            by_seed={seed: merged(layers + override_layers, seed) for seed in seeds},
            preset_winners=preset_winners,
            candidates=spaces.candidates(search, spec, grids) if search else [Hyperparameters()],
            search=search,
            metric=dataset.metric or suite.metric,
            seeds=dataset.seeds or suite.seeds,
            repeats=suite.repeats,
            save=_saved_of(spec, suite),
            space=grids,
            lacked=lacked,
            preprocessing=variant.preprocessing,
            table_metrics=self._table_metrics,
            own_metrics=self.own_metrics,
            suite_functions=self._own_functions,
            resources=_resources(suite.resources, dataset.resources, model.resources),
            **options,
        )

        # Overrides may hold a search's winners, which must not make the entry's own settings look idle.
        without_overrides = [merged(layers) | candidate for candidate in cell.candidates]
        idle = idle_keys(spec, _alternatives(cell, spec) + without_overrides, axes.train)
        own_space = model.search.space if model.search else {}
        self._idle.note(variant.place, [*variant.given.settings, *model.train, *own_space], idle)
        self._idle.note(suite.place("train"), suite.train, idle)
        for override in filter(place.matches, suite.overrides):
            self._idle_overrides.note(suite.place("overrides"), [*override.settings, *override.train], idle)
        return cell


def _alternatives(cell: Cell, spec: ModelSpec) -> list[Hyperparameters]:
    """The values of each candidate and of each seed, checked, since some settings are valid only together."""
    found = [cell.values(candidate) for candidate in cell.candidates]
    found += [cell.values(cell.candidates[0], seed) for seed in cell.by_seed]
    for values in found:
        spec.signature.resolve(values.settings)
        filled_in(cell.transforms, values.settings)
    return found


def _saved_of(spec: ModelSpec, suite: Suite) -> frozenset[str]:
    """What a model's runs save. We hold no weights of a method, so `predict` goes by its predictions."""
    save = {"predictions" if spec.method and kind == "weights" else kind for kind in suite.save}
    slices = {figure.kind for figure in suite.figures or ()} & {"slices"}
    return frozenset({*save, *slices, *(["curves"] if suite.track else [])})


def _labelled(wanted: list[str] | None, rows: list[ModelVariant], problem: str) -> list[ModelVariant]:
    """The rows that have the `wanted` labels, or else all."""
    labels = dict.fromkeys(variant.label.lower() for variant in rows)
    for name in wanted or ():
        if name.lower() not in labels:
            raise InputError(f'{problem} has the label "{name}". {suggest(name, labels)}')
    return [variant for variant in rows if not wanted or variant.label.lower() in map(str.lower, wanted)]


def shown_metrics(suite: Suite) -> dict[str, str]:
    """The metrics and logged values that the table and the figures name, by their places."""
    named = {suite.place("table", "metrics", n): name for n, name in enumerate(suite.table.metrics)}
    figures = enumerate(suite.figures or ())
    return named | {suite.place("figures", n, "metric"): each.metric for n, each in figures if each.metric}


def _own_metrics(suite: Suite) -> dict[str, OwnMetric]:
    """Those of the user's metrics that the suite names. Raises InputError if it is scored by an unknown one."""
    named = {suite.place("metric"): suite.metric}
    named |= {suite.place("datasets", n, "metric"): entry.metric for n, entry in enumerate(suite.datasets)}
    named |= {place: name for place, name in shown_metrics(suite).items() if name in METRICS}
    found = {}
    for place, name in named.items():
        with located(place):
            if name and METRICS.find(name).own:
                found[name] = shipped_metric(name)
    return found


def _own_functions(suite: Suite, preset: list[Override]) -> dict[str, Code]:
    """The user's splits and perturbations that the suite names."""
    lists: dict[tuple[Any, ...], Any] = {("splits",): suite.splits or ()}
    lists |= {("datasets", n, "splits"): entry.splits or () for n, entry in enumerate(suite.datasets)}
    lists |= {("overrides", n, "split"): override.split for n, override in enumerate(suite.overrides)}
    named = [(suite.place(*at, n), OWN_SPLITS, e.name) for at in lists for n, e in enumerate(lists[at])]
    named += [(suite.place("preset"), OWN_SPLITS, e.name) for override in preset for e in override.split]
    named += [(suite.place("perturb", n), OWN_PERTURBATIONS, e.kind) for n, e in enumerate(suite.perturb)]
    found = {}
    for place, registry, name in named:
        if name and (name := name.lower()) not in registry.built_in:
            with located(place):
                found[f"{registry.kind} {name}"] = code_of_function(name, registry.find(name), shared_as="it")
    for number, entry in enumerate(suite.perturb):
        own = OWN_PERTURBATIONS.get(entry.kind.lower())
        if own and len({*entry.rates} - {0}) > 1 and "rate" not in inspect.signature(own).parameters:
            raise InputError(
                f"{suite.place('perturb', number)}: {entry.kind} takes no rate, so give it only one."
            )
    return found


def _resources(*levels: Resources) -> Resources:
    """Later levels win, key by key."""
    return Resources(**{key: value for level in levels for key, value in level if value is not None})


def _split_values(rule: SplitRule) -> dict[str, float]:
    if isinstance(rule, OwnSplit):
        return dict(rule.arguments)
    if isinstance(rule, Shares):
        return {"train_share": rule.train, "val_share": rule.val}
    if isinstance(rule, ClassQuotas):
        return {"per_class": rule.train, "imbalance": rule.imbalance}
    return {"per_class": rule.train} if isinstance(rule, PerClass) else {}
