"""A search space, and the candidates that are taken from it."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nodebench.datasets.sampling import stream
from nodebench.errors import InputError
from nodebench.models.registry import ModelSpec
from nodebench.orchestrator.config.schema import Range, SearchOptions, Settings, Train
from nodebench.orchestrator.config.validation_errors import validated
from nodebench.orchestrator.study import hyperparameters
from nodebench.orchestrator.study.hyperparameters import Hyperparameters, ModelVariant, checked
from nodebench.orchestrator.study.keys import digest

MAX_CANDIDATES = 100_000

# A shared space reaches a model's width, depth and dropout under any of these names.
USUAL_NAMES = [
    """hidden hidden_channels hidden_dim hidden_size hidden_features hidden_units hid_channels hid_dim hid_feats
    h_feats n_hidden num_hidden nhid nhidden dim_h dim_hidden d_model width""".split(),
    "layers num_layers n_layers nlayers num_layer n_layer nlayer depth".split(),
    "dropout dropout_rate dropout_ratio dropout_prob dropout_p drop_rate drop_prob p_dropout p_drop".split(),
]


@dataclass(frozen=True)
class Dimension:
    """A searched key: its `choices`, or else its `range`, of `whole` numbers or not.

    Attributes:
        name: as the space has it. Draws go by this, so that rivals get the same whatever they call it.
        key: as the model has it, in its settings, in `train`, or for a method's `epochs` in both.
    """

    name: str
    key: str
    in_settings: bool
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


def point_at(values: list[tuple[Dimension, Any]]) -> Hyperparameters:
    settings = {dimension.key: value for dimension, value in values if dimension.in_settings}
    train = {dimension.key: value for dimension, value in values if dimension.in_train}
    return Hyperparameters(settings, train)


def key_for(name: str, spec: ModelSpec, given: Collection[str] = ()) -> str | None:
    """What a model calls a key of a shared space, if it has it. `given` are the settings that it is given."""
    own = {*spec.signature.names, *given}
    if name in own or name in Train.model_fields.keys() - hyperparameters.unused_train_keys(spec):
        return name
    others = [other for names in USUAL_NAMES if name in names for other in names if other in own]
    if len(others) > 1:
        raise InputError(
            f"search.space.{name}: it could be {' or '.join(others)} of {spec.name}. Give its entry a space of its own."
        )
    if others:
        return others[0]
    return name if spec.signature.takes_namespace else None


def grids_of(
    search: SearchOptions, variant: ModelVariant, shared: Settings, suite_train: Settings, overruled: set[str]
) -> tuple[Grids, tuple[str, ...]]:
    """The entry's space, the `shared` one or else the model's own grids; and the shared keys that it lacks."""
    spec, entry = variant.spec, variant.entry
    own = entry.search.space if entry.search else {}
    space = own or shared
    keys = {} if own else {name: key_for(name, spec, variant.given.settings) for name in shared}
    # A space that names a key beats the suite's own `train`, but never an entry, an axis or an override.
    beaten = (suite_train.keys() & space.keys()) - {*(entry.model_extra or ()), *entry.settings, *entry.train}
    pinned = (variant.given.names - beaten) | variant.axes.names | overruled
    grids = []
    for grid in [space] if space else spec.search_space:
        dimensions = {}
        for name, values in grid.items():
            key = keys.get(name, name)
            if key and key not in pinned and (key == name or key not in grid):
                dimensions[key] = _dimension(name, key, values, spec, search)
        grids.append(list(dimensions.values()))
    return grids, tuple(name for name, key in keys.items() if key is None)


def candidates(search: SearchOptions, spec: ModelSpec, grids: Grids) -> list[Hyperparameters]:
    """All of the grids, or with a budget a random sample. A larger budget leaves the start of the list as it was."""
    if search.budget is None and search.method == "tpe":
        raise InputError("search: tpe needs a budget, as in search: {method: tpe, budget: 50}.")
    has_range = any(dimension.range for grid in grids for dimension in grid)
    count = search.budget if has_range else sum(math.prod(len(d.choices) for d in grid) for grid in grids)
    if count is None:
        raise InputError("search: a range needs a budget, as in search: {budget: 20}.")
    if count > MAX_CANDIDATES:
        raise InputError(
            f"search: {count:,} candidates is over the limit of {MAX_CANDIDATES:,}. Use ranges, and a budget."
        )
    seed = search.sample_seed
    if has_range:
        points = [
            [(d, d.at(stream("search", seed, number, d.name).random())) for d in grids[0]]
            for number in range(count)
        ]
    else:
        points = [
            list(zip(grid, values, strict=True))
            for grid in grids
            for values in itertools.product(*(d.choices for d in grid))
        ]
        by_draw = {digest([seed, {d.name: value for d, value in each}]): each for each in points}
        points = [by_draw[draw] for draw in (sorted(by_draw)[: search.budget] if search.budget else by_draw)]
    return [checked(point_at(point), spec) for point in points]


def _dimension(name: str, key: str, values: Any, spec: ModelSpec, search: SearchOptions) -> Dimension:
    in_train = hyperparameters.is_train_key(key, spec)
    both = key in hyperparameters.handed_train_keys(spec) - hyperparameters.unused_train_keys(spec)
    dimension = Dimension(name, key, in_settings=not in_train, in_train=in_train or both)

    def valid(value: Any) -> Any:
        found = checked(point_at([(dimension, value)]), spec)
        return (found.settings | found.train).get(key, value)

    proposes = search.method == "tpe"
    if not isinstance(values, dict):
        if values == []:
            raise InputError(f"search.space.{name}: the list is empty.")
        choices = values if isinstance(values, list) else [values]
        return replace(dimension, choices=list(map(valid, choices)) if proposes else choices)
    interval = validated(Range, values, f"search.space.{name}")
    ends = [values["low"], values["high"]]
    if proposes:  # it may propose the ends themselves
        ends = list(map(valid, ends))
    is_float = isinstance(spec.signature.defaults().get(key), float)
    whole = not is_float and all(type(end) is int and type(valid(end)) is int for end in ends)
    if whole and ends == [0, 1]:
        raise InputError(f"search.space.{name}: write {{low: 0.0, high: 1.0}} for fractions, or else [0, 1].")
    return replace(dimension, range=interval, whole=whole)
