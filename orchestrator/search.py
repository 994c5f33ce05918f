"""Tuning: the candidates of a search, and the choice among them by validation scores alone."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..datasets.errors import InputError
from ..datasets.sampling import stream
from ..models.registry import ModelSpec
from .jobs import digest
from .layers import Layer, checked
from .parsing import explain
from .schema import Range, Search, Train

MAX_CANDIDATES = 100_000
KEPT_SHARE = 1 / 3  # of the candidates, after each round of successive halving


def combine(*levels: Search | bool | None) -> Search | None:
    """The suite's, the dataset's and the model's `search`, later keys winning; None if there is no tuning."""
    if any(level is False for level in levels[1:]) or not any(levels):
        return None
    keys: dict[str, Any] = {}
    for level in levels:
        if isinstance(level, Search):
            keys |= level.model_dump(exclude_unset=True, exclude={"space"})
    return Search(**keys)


def applies(key: str, spec: ModelSpec) -> bool:
    return key in Train.model_fields or key in spec.signature.names


def candidates(search: Search, spec: ModelSpec, space: dict[str, Any], pinned: Layer) -> list[Layer]:
    """The suite's `space`, or else the model's own, less whatever the suite has set by hand.

    A larger budget extends the list and leaves its start as it was.
    """
    fixed = {*pinned.settings, *pinned.train}
    grids: list[dict[str, Any]] = [
        {key: _values(key, values) for key, values in grid.items() if key not in fixed}
        for grid in ([space] if space else spec.traits.search_space)
    ]
    if any(isinstance(values, Range) for grid in grids for values in grid.values()):
        if search.budget is None:
            raise InputError("search: a range needs a budget, as in search: {budget: 20}.")
        _check_count(search.budget)
        points = [_draw(grids[0], search.sample_seed, number) for number in range(search.budget)]
    else:
        _check_count(sum(math.prod(map(len, grid.values())) for grid in grids))
        points = [
            dict(zip(grid, point, strict=True))
            for grid in grids
            for point in itertools.product(*grid.values())
        ]
        points = list({digest(point): point for point in points}.values())
        if search.budget is not None:
            points = sorted(points, key=lambda point: digest([search.sample_seed, point]))[: search.budget]
    return [checked(_as_layer(point, spec), spec) for point in points]


def _check_count(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise InputError(
            f"search: {count:,} candidates is over the limit of {MAX_CANDIDATES:,}. Use ranges, and a budget."
        )


def _values(key: str, values: Any) -> list[Any] | Range:
    if isinstance(values, dict):
        try:
            return Range(**values)
        except ValidationError as error:
            raise InputError(explain(error, f"search.space.{key}")) from None
    if values == []:
        raise InputError(f"search.space.{key}: the list is empty.")
    return values if isinstance(values, list) else [values]


def _draw(space: dict[str, Any], seed: int, number: int) -> dict[str, Any]:
    point = {}
    for key, values in space.items():
        u = stream("search", seed, number, key).random()
        if isinstance(values, list):
            point[key] = values[int(u * len(values))]
        else:
            low, high = values.low, values.high
            point[key] = float(f"{low * (high / low) ** u if values.log else low + u * (high - low):.3g}")
    return point


def _as_layer(point: dict[str, Any], spec: ModelSpec) -> Layer:
    train = {
        key: value
        for key, value in point.items()
        if key in Train.model_fields and key not in spec.signature.names
    }
    return Layer({key: value for key, value in point.items() if key not in train}, train)


class Round(NamedTuple):
    candidates: int
    seeds: int


def rounds(count: int, search: Search) -> list[Round]:
    """With halving, 1, 2, 4, ... tuning seeds, and a third of the candidates going on each time."""
    if count == 1:
        return []
    plan, seeds = [], 1 if search.halving else search.seeds
    while True:
        plan.append(Round(count, seeds))
        if seeds == search.seeds:
            return plan
        count, seeds = max(2, math.ceil(count * KEPT_SHARE)), min(2 * seeds, search.seeds)


def run_count(count: int, search: Search) -> int:
    plan = rounds(count, search)
    return sum(
        now.candidates * (now.seeds - before.seeds)
        for before, now in itertools.pairwise([Round(0, 0), *plan])
    )


@dataclass(frozen=True)
class Selection:
    """`asked` is every (candidate, tuning seed) looked at so far; `winner` is None until all have a score."""

    asked: list[tuple[int, int]]
    winner: int | None = None
    val_score: float | None = None


def select(count: int, search: Search, val_score: Callable[[int, int], float | None]) -> Selection:
    """Rank candidates by mean validation score; the earlier one wins a tie.

    `val_score` is all that the selector is given. It returns None for a run that is still to do, and
    -inf for one that gave no score.
    """
    alive = list(range(count))
    asked: dict[tuple[int, int], float | None] = {}
    means: dict[int, float] = {}
    for size, seeds in rounds(count, search):
        alive = alive[:size]
        scores = {
            (candidate, seed): val_score(candidate, seed) for candidate in alive for seed in range(seeds)
        }
        asked |= scores
        if None in scores.values():
            return Selection(list(asked))
        means = {c: math.fsum(scores[c, seed] or 0.0 for seed in range(seeds)) / seeds for c in alive}
        alive.sort(key=lambda candidate: (-round(means[candidate], 12), candidate))
    best = means.get(alive[0], -math.inf)
    return Selection(list(asked), alive[0], best if math.isfinite(best) else None)
