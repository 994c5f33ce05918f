"""Expanding a suite into cells. A cell is one entry of a table: a dataset, a split and a model, over seeds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..datasets.errors import InputError, located, suggest
from ..datasets.perturb import Perturbation
from ..datasets.splits import Rule, Shares
from ..models.registry import REGISTRY, ModelSpec
from . import search as searching
from .graphs import GraphSource, graph_sources
from .jobs import ENGINE_REVISION, digest
from .layers import Layer, Place, Variant, check_train, load_preset, overlay, resolved, variants
from .schema import DatasetEntry, ModelEntry, Resources, Search
from .suite import Suite

MAX_RUNS = 1_000_000


@dataclass(frozen=True, eq=False)
class Cell:
    """`candidates` holds complete settings: one, unless the cell is tuned. `searched` is how they differ."""

    place: str
    source: GraphSource
    split: Rule
    split_axes: dict[str, float]
    model: str
    revision: str
    label: str
    model_axes: dict[str, Any]
    perturbation: Perturbation | None
    candidates: list[Layer]
    searched: list[Layer]
    search: Search | None
    metric: str | None
    seeds: int
    repeats: int
    tests: frozenset[Perturbation]
    save: frozenset[str]
    resources: Resources

    @cached_property
    def id(self) -> str:
        """Where the cell stands in the tables."""
        return digest(
            [self.source.label, self.source.axes, self.split, self.label, self.model_axes, self.perturbation]
        )

    @cached_property
    def fingerprint(self) -> str:
        """What the suite asks of it, short of the graph's content and the number of seeds."""
        candidates = [[layer.settings, layer.train] for layer in self.candidates]
        search = self.search and self.search.model_dump()
        graph, model = [self.source.name, self.source.options], [self.model, self.revision]
        return digest([ENGINE_REVISION, graph, model, candidates, search, self.metric])

    @property
    def tuning_runs(self) -> int:
        if self.search is None:
            return 0
        return searching.run_count(len(self.candidates), self.search) * (
            self.seeds if self.search.within_split else 1
        )


@dataclass(frozen=True)
class Entry:
    """A dataset's or a model's entry and where it was written."""

    place: str
    value: Any


class Expander:
    def __init__(self, suite: Suite, data_dir: str | Path | None) -> None:
        self.suite, self.data_dir = suite, data_dir
        self.specs: dict[str, ModelSpec] = {}
        self.axis_names: set[str] = set()
        with located(f"{suite._place}, preset"):
            self.preset = load_preset(suite)
        with located(suite._place):
            check_train(suite.train, lists=True)
        for index, override in enumerate(suite.overrides):
            with located(f"{suite._place}, overrides[{index}]"):
                check_train(override.train)
        rates = [(p.when, Perturbation(p.kind, rate)) for p in suite.perturb for rate in p.rates if rate > 0]
        self.tests = frozenset(perturbation for when, perturbation in rates if when == "test")
        self.before_training = list(
            dict.fromkeys(perturbation for when, perturbation in rates if when == "train")
        )

    def count(self, datasets: list[Entry], models: list[Entry], seeds: int | None) -> int:
        """The final runs, by arithmetic alone, so that a huge suite is refused before it is built."""
        suite, columns, rows = self.suite, 0, 0
        for dataset in (entry.value for entry in datasets):
            splits = sum(
                len(split.train) * len(split.val) or 1 for split in dataset.splits or suite.splits or ()
            )
            columns += (
                _combinations(dataset.model_extra) * (splits or 1) * (seeds or dataset.seeds or suite.seeds)
            )
        for model in (entry.value for entry in models):
            rows += _combinations(model.model_extra) * _combinations(suite.train | model.train)
        return columns * rows * suite.repeats * (1 + len(self.before_training))

    def refuse_beyond_limit(self, runs: int) -> None:
        if runs > MAX_RUNS:
            raise InputError(
                f"{self.suite._place}: it expands to {runs:,} runs, over the limit of {MAX_RUNS:,}. "
                "Use fewer seeds or axis values, or split the suite."
            )

    def expand(self, datasets: list[Entry], models: list[Entry]) -> Iterator[tuple[Entry, Entry, Cell]]:
        rows = []
        for model in models:
            with located(model.place):
                rows += [
                    (model, self._registered(variant)) for variant in variants(model.value, self.suite.train)
                ]
        self._check_space([variant.spec for _, variant in rows])
        seen: dict[str, Cell] = {}
        for dataset in datasets:
            with located(dataset.place):
                columns = list(self._columns(dataset.value))
            for (source, split, split_axes), (model, variant) in ((c, r) for c in columns for r in rows):
                with located(model.place):
                    clean = self._cell(dataset, source, split, split_axes, model.value, variant)
                twin = seen.setdefault(clean.id, clean)
                if twin.fingerprint != clean.fingerprint or not twin.source.has_origin_of(source):
                    what = (
                        (model.place, clean.label) if twin.source is source else (dataset.place, source.label)
                    )
                    raise InputError(
                        f'{what[0]}: two different entries are called "{what[1]}". Give one a label.'
                    )
                yield dataset, model, twin
                for perturbation in self.before_training:
                    yield dataset, model, replace(twin, perturbation=perturbation, tests=frozenset())

    def _registered(self, variant: Variant) -> Variant:
        spec = variant.spec
        for other in self.specs.values():
            if other.name.lower() == spec.name.lower() and other.factory is not spec.factory:
                raise InputError(f'two different models are named "{spec.name}". Give one another name.')
        return replace(variant, spec=self.specs.setdefault(spec.name, spec))

    def _check_space(self, specs: list[ModelSpec]) -> None:
        for key in self.suite.search.space if self.suite.search else ():
            if not any(searching.applies(key, spec) for spec in specs):
                known = {name for spec in specs for name in spec.signature.names} | {"lr", "weight_decay"}
                raise InputError(
                    f'{self.suite._place}, search.space: no model has a setting "{key}". {suggest(key, sorted(known))}'
                )

    def _columns(self, entry: DatasetEntry) -> Iterator[tuple[GraphSource, Rule, dict[str, float]]]:
        given = [rule for split in entry.splits or self.suite.splits or () for rule in split.rules()]
        shares = [rule for rule in given if isinstance(rule, Shares)]
        varying = [part for part in Shares._fields if len({getattr(rule, part) for rule in shares}) > 1]
        for source in graph_sources(entry, self.suite._folder, self.data_dir):
            for rule in given or [source.default_split()]:
                yield (
                    source,
                    rule,
                    {f"{part}_share": getattr(rule, part) for part in varying if rule in shares},
                )

    def _cell(
        self,
        dataset: Entry,
        source: GraphSource,
        split: Rule,
        split_axes: dict[str, float],
        model: ModelEntry,
        variant: Variant,
    ) -> Cell:
        suite, spec, axes = self.suite, variant.spec, variant.axes
        values = source.axes | split_axes | axes.train | axes.settings
        place = Place((source.label, source.name), (variant.label, spec.name), split, values)
        self.axis_names.update(values)
        # A user's class that happens to be called GCN is not the model that a preset means.
        registered = spec.name in REGISTRY and REGISTRY[spec.name].factory is spec.factory
        by_name = replace(place, model=(spec.name * registered,) * 2)
        preset = overlay(self.preset, f"preset {suite.preset}", by_name, spec)
        overrides = overlay(suite.overrides, "overrides", place, spec)
        given = variant.given | overrides

        search, searched = searching.combine(suite.search, dataset.value.search, model.search), [Layer()]
        if search:
            space = self._space(dataset.value, model, spec)
            # A space that names a key beats the suite's own `train`, but never an entry, an axis or an override.
            own = {*model.train, *axes.train, *overrides.train}
            pinned = Layer(
                given.settings, {k: v for k, v in given.train.items() if k in own or k not in space}
            )
            searched = searching.candidates(search, spec, space, pinned)

        # An override that fixes an axis's value removes that axis from the cell.
        model_axes = {key: value for key, value in axes.settings.items() if key not in overrides.settings}
        for key, value in axes.train.items():
            if key not in overrides.train:
                model_axes[f"train_{key}" if key in model_axes else key] = value
        resources: dict[str, Any] = {}
        for level in (suite, dataset.value, model):
            resources |= level.resources.model_dump(exclude_none=True)
        return Cell(
            place=dataset.place,
            source=source,
            split=split,
            split_axes=split_axes,
            model=spec.name,
            revision=spec.code.revision,
            label=variant.label,
            model_axes=model_axes,
            perturbation=None,
            candidates=[resolved(preset | given | layer, spec) for layer in searched],
            searched=searched,
            search=search,
            metric=dataset.value.metric or suite.metric,
            seeds=dataset.value.seeds or suite.seeds,
            repeats=suite.repeats,
            tests=self.tests,
            save=frozenset(suite.save),
            resources=Resources(**resources),
        )

    def _space(self, dataset: DatasetEntry, model: ModelEntry, spec: ModelSpec) -> dict[str, Any]:
        if model.search and model.search.space:
            return model.search.space
        shared = next(
            (level.space for level in (dataset.search, self.suite.search) if level and level.space), {}
        )
        return {key: values for key, values in shared.items() if searching.applies(key, spec)}


def _combinations(keys: dict[str, Any] | None) -> int:
    return math.prod(len(values) for values in (keys or {}).values() if isinstance(values, list))
