"""A search space, and the candidates that are taken from it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nodebench.datasets.sampling import stream
from nodebench.errors import InputError
from nodebench.models.registry import ModelSpec
from nodebench.orchestrator.config.schema import SELECTION_KEYS, Range, SearchOptions, Settings, Train
from nodebench.orchestrator.config.validation_errors import validated
from nodebench.orchestrator.study.hyperparameters import Hyperparameters, checked, is_train_key
from nodebench.orchestrator.study.keys import digest

MAX_CANDIDATES = 100_000


@dataclass(frozen=True)
class Dimension:
    """A searched key of `train` or of the settings: its `choices`, or else its `range`, of `whole` numbers or not."""

    key: str
    in_train: bool
    choices: Sequence[Any] = ()
    range: Range | None = None
    whole: bool = False

    def at(self, u: float) -> Any:
        """The value a share `u` of the way along."""
        if not self.range:
            return self.choices[int(u * len(self.choices))]
        low, high = self.range.low, self.range.high + self.whole
        value = low * (high / low) ** u if self.range.log else low + u * (high - low)
        return int(value // 1) if self.whole else float(f"{value:.3g}")


Grids = Sequence[Sequence[Dimension]]


def applies(key: str, spec: ModelSpec) -> bool:
    in_train = key in Train.model_fields and (not spec.method or key in SELECTION_KEYS)
    return in_train or key in spec.signature.names or spec.signature.takes_namespace


def grids_of(search: SearchOptions, spec: ModelSpec, space: Settings, pinned: Hyperparameters) -> Grids:
    """The suite's `space`, or else the model's own, less whatever the suite has set by hand."""
    fixed = {*pinned.settings, *pinned.train}
    return [
        [_dimension(key, values, spec, search) for key, values in grid.items() if key not in fixed]
        for grid in ([space] if space else spec.search_space)
    ]


def candidates(search: SearchOptions, spec: ModelSpec, grids: Grids) -> list[Hyperparameters]:
    """All of the grids, or with a budget a random sample. A larger budget leaves the start of the list as it was."""
    if search.budget is None and search.method == "tpe":
        raise InputError("search: tpe needs a budget, as in search: {method: tpe, budget: 50}.")
    if any(dimension.range for grid in grids for dimension in grid):
        if search.budget is None:
            raise InputError("search: a range needs a budget, as in search: {budget: 20}.")
        _check_count(search.budget)
        points = [
            {d.key: d.at(stream("search", search.sample_seed, number, d.key).random()) for d in grids[0]}
            for number in range(search.budget)
        ]
    else:
        _check_count(sum(math.prod(len(d.choices) for d in grid) for grid in grids))
        points = [
            {d.key: value for d, value in zip(grid, point, strict=True)}
            for grid in grids
            for point in itertools.product(*(d.choices for d in grid))
        ]
        points = list({digest(point): point for point in points}.values())
        if search.budget is not None:
            points = sorted(points, key=lambda point: digest([search.sample_seed, point]))[: search.budget]
    return [_checked(point, spec) for point in points]


def _check_count(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise InputError(
            f"search: {count:,} candidates is over the limit of {MAX_CANDIDATES:,}. Use ranges, and a budget."
        )


def _dimension(key: str, values: Any, spec: ModelSpec, search: SearchOptions) -> Dimension:
    def valid(value: Any) -> Any:
        found = _checked({key: value}, spec)
        return (found.settings | found.train)[key]

    in_train = is_train_key(key, spec)
    proposes = search.method == "tpe"
    if not isinstance(values, dict):
        if values == []:
            raise InputError(f"search.space.{key}: the list is empty.")
        choices = values if isinstance(values, list) else [values]
        return Dimension(key, in_train, list(map(valid, choices)) if proposes else choices)
    interval = validated(Range, values, f"search.space.{key}")
    ends = [values["low"], values["high"]]
    if proposes:  # it may propose the ends themselves
        ends = list(map(valid, ends))
    default = spec.signature.defaults().get(key)
    whole = not isinstance(default, float) and all(
        type(end) is int and type(valid(end)) is int for end in ends
    )
    if whole and ends == [0, 1]:
        raise InputError(f"search.space.{key}: write {{low: 0.0, high: 1.0}} for fractions, or else [0, 1].")
    return Dimension(key, in_train, range=interval, whole=whole)


def _checked(point: Settings, spec: ModelSpec) -> Hyperparameters:
    train = {key: value for key, value in point.items() if is_train_key(key, spec)}
    settings = {key: value for key, value in point.items() if key not in train}
    return checked(Hyperparameters(settings, train), spec)
