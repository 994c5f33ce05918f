"""Expanding a suite's datasets, splits, models and axes into table cells."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nodebench.datasets.metrics import METRICS
from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.splits import ClassQuotas, PerClass, Shares, SplitRule
from nodebench.errors import InputError, located, suggest, warn
from nodebench.models.code.own_metrics import OwnMetric, shipped_metric
from nodebench.models.code.shipping import Code, code_of
from nodebench.models.registry import MODELS, ModelSpec
from nodebench.orchestrator.config.schema import DatasetEntry, ModelEntry, Resources, SearchOptions, Settings
from nodebench.orchestrator.config.suite import Suite

from .cell import Cell
from .graph_sources import GraphSource, graph_sources
from .hyperparameters import (
    Hyperparameters,
    ModelVariant,
    axis_points,
    check_train,
    defaults,
    unused_train_keys,
    variants,
)
from .idle_settings import IdleSettings, idle_keys
from .model_options import sampling_of
from .overrides import Layer, OverrideTarget, load_preset, merged
from .search import combine
from .search import space as spaces
from .stored_winners import StoredWinners

MAX_RUNS = 1_000_000

Column = tuple[GraphSource, SplitRule, dict[str, float]]  # with the split's axes


@dataclass(frozen=True)
class Located:
    """An item of a suite's `datasets` or `models`, and where it was written."""

    place: str
    value: Any


Row = tuple[Located, ModelVariant]


class SuiteExpander:
    """Makes a suite's cells. Later wins: a model's defaults, the preset, the suite's `train`, the entry, overrides."""

    def __init__(self, suite: Suite, data_dir: str | Path | None, plugins: Sequence[Path] = ()) -> None:
        self.suite, self.data_dir = suite, data_dir
        self.plugins = plugins
        self.specs: dict[str, ModelSpec] = {}
        self.codes: dict[str, Code] = {}
        self.own_metrics = _own_metrics(suite)
        self._table_metrics = tuple(name for name in shown_metrics(suite).values() if name in METRICS)
        self.axis_names: set[str] = set()
        self._idle, self._idle_overrides = IdleSettings(), IdleSettings()
        with located(suite.place("preset")):
            self.winners = StoredWinners(suite)
            self.preset = [] if self.winners.folder else load_preset(suite)
        for key, values in suite.train.items():
            with located(suite.place("train", key).removesuffix(f", train.{key}")):
                for point in axis_points({key: values}):
                    check_train({key: values} | point)
        for index, override in enumerate(suite.overrides):
            with located(suite.place("overrides", index)):
                check_train(override.train)
        self.save: frozenset[str] = frozenset(suite.save)
        if suite.track:
            self.save |= {"curves"}
        if any(figure.kind == "slices" for figure in suite.figures or ()):
            self.save |= {"slices"}

    def count(self, datasets: list[Located], models: list[Located], seeds: int | None) -> int:
        """The number of final runs on unchanged graphs, so that a huge suite is refused before it is built."""
        suite = self.suite
        columns = 0
        for dataset in (entry.value for entry in datasets):
            splits = len(self._split_rules(dataset)) or 1
            columns += _combinations(dataset.model_extra) * splits * (seeds or dataset.seeds or suite.seeds)
        rows = sum(
            _combinations(model.value.model_extra) * _combinations(suite.train | model.value.train)
            for model in models
        )
        return columns * rows * suite.repeats

    def refuse_beyond_limit(self, runs: int) -> None:
        if runs > MAX_RUNS:
            raise InputError(
                f"{self.suite.place()}: it expands to {runs:,} runs, over the limit of {MAX_RUNS:,}. "
                "Use fewer seeds or axis values, or split the suite."
            )

    def expand(
        self, datasets: list[Located], models: list[Located]
    ) -> Iterator[tuple[Located, Located, Cell]]:
        model_variants: list[Row] = []
        for model in models:
            with located(model.place):
                if model.value.name:
                    found = variants(model.value, self.suite.train, plugins=self.plugins)
                else:
                    above = _labelled([model.value.like], model_variants, "like: no row above it")
                    found = variants(model.value, {}, above[0][1].spec, self.plugins)
                model_variants += [(model, self._registered(variant)) for variant in found]
        self._check_space([variant.spec for _, variant in model_variants])
        seen: dict[str, Cell] = {}
        for dataset in datasets:
            with located(dataset.place):
                columns = list(self._columns(dataset.value))
                rows = _labelled(dataset.value.models, model_variants, "models: no row")
            for model, clean in (found for column in columns for found in self._cells(dataset, column, rows)):
                first = seen.setdefault(clean.id, clean)
                if first.fingerprint != clean.fingerprint or not first.source.has_origin_of(clean.source):
                    entry, named = (model, clean) if first.source is clean.source else (dataset, clean.source)
                    raise InputError(
                        f'{entry.place}: two different entries are called "{named.label}". Give one a label.'
                    )
                yield dataset, model, first
                for perturbation in self._perturbations("train", first):
                    yield dataset, model, replace(first, perturbation=perturbation, tests=frozenset())

    def check_whole(self) -> None:
        """What shows only once every cell has been expanded: a preset or a setting that has no effect in any."""
        self.winners.check()
        for problem in self._idle.problems():
            raise InputError(problem)
        for problem in self._idle_overrides.problems():
            warn(problem)

    def _cells(self, dataset: Located, column: Column, rows: list[Row]) -> Iterator[tuple[Located, Cell]]:
        above: dict[str, list[Cell]] = defaultdict(list)
        for model, variant in rows:
            with located(model.place):
                if model.value.name:
                    cells = [self._cell(dataset, column, model, variant)]
                elif bases := above[model.value.like.lower()]:
                    cells = [self._cell_like(base, model, variant) for base in bases]
                else:
                    raise InputError(
                        f"like: {column[0].label} does not have {model.value.like} among its models."
                    )
            above[variant.label.lower()] += cells
            for cell in cells:
                yield model, replace(cell, tests=frozenset(self._perturbations("test", cell)))

    def _cell_like(self, base: Cell, entry: Located, variant: ModelVariant) -> Cell:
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
            model_place=entry.place,
            label=variant.label,
            like=base,
            model_axes=base.model_axes | variant.axes_after(overrides),
            fixed=base.fixed | changes,
            changes=base.changes | changes,
            resources=_resources(base.resources, entry.value.resources),
            **variant.options_over(base.inputs, base.sampling),
        )
        idle = idle_keys(variant.spec, _alternatives(cell, variant.spec), variant.axes.train)
        self._idle.note(entry.place, sorted(variant.given.names), idle)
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

    def _registered(self, variant: ModelVariant) -> ModelVariant:
        spec = variant.spec
        for other in self.specs.values():
            if other.name.lower() == spec.name.lower() and other.factory is not spec.factory:
                raise InputError(f'two different models are named "{spec.name}". Give one another name.')
        if spec.name not in self.specs:
            self.specs[spec.name], self.codes[spec.name] = spec, code_of(spec)
        return replace(variant, spec=self.specs[spec.name])

    def _check_space(self, specs: list[ModelSpec]) -> None:
        for key in self.suite.search.space if self.suite.search else ():
            if not any(spaces.key_for(key, spec) for spec in specs):
                known = {name for spec in specs for name in spec.signature.names} | {"lr", "weight_decay"}
                place = self.suite.place("search", "space")
                raise InputError(f'{place}: no model has a setting "{key}". {suggest(key, sorted(known))}')

    def _split_rules(self, entry: DatasetEntry) -> list[SplitRule]:
        return [rule for split in entry.splits or self.suite.splits or () for rule in split.rules()]

    def _columns(self, entry: DatasetEntry) -> Iterator[Column]:
        """Each graph and split of an entry, with the split's axes."""
        given = self._split_rules(entry)
        distinct = {item for rule in given for item in _split_values(rule).items()}
        counts = Counter(name for name, _ in distinct)
        for source in graph_sources(entry, self.suite, self.data_dir):
            for rule in given or [source.default_split()]:
                axes = {name: value for name, value in _split_values(rule).items() if counts[name] > 1}
                yield source, rule, axes

    def _cell(self, dataset: Located, column: Column, entry: Located, variant: ModelVariant) -> Cell:
        source, split, split_axes = column
        suite = self.suite
        model = entry.value
        spec, axes = variant.spec, variant.axes
        values = source.axes | split_axes | axes.train | axes.settings
        place = OverrideTarget((source.label, source.name), (variant.label, spec.name), split, values)
        self.axis_names.update(values)
        # A user's class that happens to be called GCN is not the model that a preset means.
        registered = spec.name in MODELS and MODELS[spec.name].factory is spec.factory
        by_name = replace(place, model=(spec.name, spec.name) if registered else ("", ""))
        winners, preset_winners = self.winners.take(source, str(split), variant)
        preset = by_name.layers(self.preset, f"preset {suite.preset}", spec)
        layers = [Layer(defaults(spec)), *preset, *winners, Layer(variant.given)]
        override_layers = place.layers(suite.overrides, "overrides", spec)
        overrides = merged(override_layers)
        seeds = sorted({seed for layer in layers + override_layers for seed in layer.seeds})

        search = combine(suite.search, dataset.value.search, model.search)
        grids, lacked = self._grids(search, dataset.value, model, variant, overrides) if search else ((), ())
        above = dataset.value if "sampling" in dataset.value.model_fields_set else suite
        cell = Cell(
            place=dataset.place,
            model_place=entry.place,
            source=source,
            split=split,
            split_axes=split_axes,
            model=spec.name,
            revision=self.codes[spec.name].revision,
            label=variant.label,
            model_axes=variant.axes_after(overrides),
            fixed=merged(layers + override_layers, min(seeds, default=0)),
            by_seed={seed: merged(layers + override_layers, seed) for seed in seeds},
            preset_winners=preset_winners,
            unused_train=frozenset(unused_train_keys(spec)),
            candidates=spaces.candidates(search, spec, grids) if search else [Hyperparameters()],
            search=search,
            metric=dataset.value.metric or suite.metric,
            seeds=dataset.value.seeds or suite.seeds,
            repeats=suite.repeats,
            save=_saved_of(spec, self.save),
            space=grids,
            lacked=lacked,
            table_metrics=self._table_metrics,
            own_metrics=self.own_metrics,
            resources=_resources(suite.resources, dataset.value.resources, model.resources),
            **variant.options_over(spec.inputs, sampling_of(above.sampling)),
        )

        # Overrides may hold a search's winners, which must not make the entry's own settings look idle.
        without_overrides = [merged(layers) | candidate for candidate in cell.candidates]
        idle = idle_keys(spec, _alternatives(cell, spec) + without_overrides, axes.train)
        own_space = model.search.space if model.search else {}
        self._idle.note(entry.place, [*variant.given.settings, *model.train, *own_space], idle)
        self._idle.note(suite.place("train"), suite.train, idle)
        for override in filter(place.matches, suite.overrides):
            self._idle_overrides.note(suite.place("overrides"), [*override.settings, *override.train], idle)
        return cell

    def _grids(
        self,
        search: SearchOptions,
        dataset: DatasetEntry,
        model: ModelEntry,
        variant: ModelVariant,
        overrides: Hyperparameters,
    ) -> tuple[spaces.Grids, tuple[str, ...]]:
        """What a model searches, and the keys of a shared space that it lacks."""
        spec, suite = variant.spec, self.suite
        own, *shared = (
            level.space if level else {} for level in (model.search, dataset.search, suite.search)
        )
        space = next(filter(None, [own, *shared]), {})
        keys = {} if own else {name: spaces.key_for(name, spec, variant.given.settings) for name in space}
        # A space that names a key beats the suite's own `train`, but never an entry, an axis or an override.
        in_entry = {*(model.model_extra or ()), *model.settings, *model.train}
        beaten = (suite.train.keys() & space.keys()) - in_entry
        pinned = (variant.given.names - beaten) | variant.axes.names | overrides.names
        lacked = tuple(name for name, key in keys.items() if key is None)
        return spaces.grids_of(search, spec, space, keys, pinned), lacked


def _alternatives(cell: Cell, spec: ModelSpec) -> list[Hyperparameters]:
    """The values of each candidate and of each seed, checked, since some settings are valid only together."""
    found = [cell.values(candidate) for candidate in cell.candidates]
    found += [cell.values(cell.candidates[0], seed) for seed in cell.by_seed]
    for values in found:
        spec.signature.resolve(values.settings)
    return found


def _saved_of(spec: ModelSpec, save: frozenset[str]) -> frozenset[str]:
    """What a model's runs save. We hold no weights of a method, so `predict` goes by its predictions."""
    return save - {"weights"} | {"predictions"} if spec.method and "weights" in save else save


def _labelled(wanted: list[str] | None, rows: list[Row], problem: str) -> list[Row]:
    """The rows that have the `wanted` labels, or else all."""
    labels = [variant.label.lower() for _, variant in rows]
    for name in wanted or ():
        if name.lower() not in labels:
            raise InputError(f'{problem} has the label "{name}". {suggest(name, dict.fromkeys(labels))}')
    chosen = {name.lower() for name in wanted or labels}
    return [row for row, label in zip(rows, labels, strict=True) if label in chosen]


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


def _resources(*levels: Resources) -> Resources:
    """Later levels win, key by key."""
    return Resources(**{key: value for level in levels for key, value in level if value is not None})


def _combinations(keys: Settings | None) -> int:
    return math.prod(len(values) for values in (keys or {}).values() if isinstance(values, list))


def _split_values(rule: SplitRule) -> dict[str, float]:
    if isinstance(rule, Shares):
        return {"train_share": rule.train, "val_share": rule.val}
    if isinstance(rule, ClassQuotas):
        return {"per_class": rule.train, "imbalance": rule.imbalance}
    return {"per_class": rule.train} if isinstance(rule, PerClass) else {}
