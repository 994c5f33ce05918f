"""What a search method is, their registry, and the two that go through a fixed list of candidates."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nodebench.errors import InputError, located
from nodebench.orchestrator.config.schema import SearchOptions, Settings
from nodebench.orchestrator.study.hyperparameters import Hyperparameters
from nodebench.registry import Registry

from .space import Grids

KEPT_SHARE = 1 / 3
FEW_NODES = 100


class TuningRun(NamedTuple):
    """One tuning run: a position in the method's `candidates`, and a tuning seed from 0."""

    candidate: int
    seed: int


@dataclass
class SearchMethod(ABC):
    """Asks for rounds of evaluations, and is told their validation scores. It is given nothing else.

    Every invocation starts a search anew and tells it the stored scores. So `ask` must depend on the
    options and the scores alone, which also makes the result the same on any number of workers.

    Attributes:
        candidates: the searched values of each. A method that proposes its own appends them.
        space: what a method may propose from.
        val_nodes: the size of one split's validation set.
        scores: all that it has been told, as `MetricStyle.signed`: larger is better. A run that failed scores -inf.
    """

    options: SearchOptions
    candidates: list[Hyperparameters]
    space: Grids = ()
    val_nodes: float = math.inf
    scores: dict[TuningRun, float] = field(default_factory=dict)

    def total(self) -> int:
        """The number of evaluations in the whole search. A lone candidate wins without any."""
        return len(self.candidates) * self.options.tuning_seeds if len(self.candidates) > 1 else 0

    @abstractmethod
    def ask(self) -> list[TuningRun]:
        """The next round, whose runs can be done in parallel. An empty one ends the search."""

    def tell(self, scores: dict[TuningRun, float]) -> None:
        """Take the scores of a whole round."""
        self.scores |= scores

    def winner(self) -> tuple[int, float | None]:
        """The best of the candidates that have had every tuning seed, and its mean score."""
        seeds = self.options.tuning_seeds
        finalists = [candidate for candidate, seed in self.scores if seed == seeds - 1]
        if not finalists:
            return 0, None
        best = self.ranked(finalists, seeds)[0]
        mean = self.mean(best, seeds)
        return best, mean if math.isfinite(mean) else None

    def mean(self, candidate: int, seeds: int) -> float:
        return math.fsum(self.scores[TuningRun(candidate, seed)] for seed in range(seeds)) / seeds

    def ranked(self, candidates: Iterable[int], seeds: int) -> list[int]:
        """The candidates by mean score over the first `seeds`, best first. The earlier one wins a tie."""
        return sorted(candidates, key=lambda candidate: (-round(self.mean(candidate, seeds), 12), candidate))

    def unscored(self, candidates: Iterable[int], seeds: int) -> list[TuningRun]:
        wanted = (TuningRun(candidate, seed) for candidate in candidates for seed in range(seeds))
        return [evaluation for evaluation in wanted if evaluation not in self.scores]


SEARCH_METHODS = Registry[type[SearchMethod]]("search method")


def method_of(options: SearchOptions) -> type[SearchMethod]:
    with located("search.method"):
        return SEARCH_METHODS.find(options.method or ("halving" if options.halving else "grid"))


def combine(*levels: SearchOptions | bool | None) -> SearchOptions | None:
    """The suite's, the dataset's and the model's `search`, later keys winning; None if there is no tuning."""
    if any(level is False for level in levels[1:]) or not any(levels):
        return None
    keys: Settings = {}
    for level in (level for level in levels if isinstance(level, SearchOptions)):
        given = level.model_dump(exclude_unset=True, exclude={"space"})
        # `method: grid` and `halving: false` are one search, which gets one spelling, as does their opposite.
        if level.method or "halving" in given:
            name = (level.method or ("halving" if level.halving else "grid")).lower()
            if given.setdefault("halving", name == "halving") != (name == "halving"):
                raise InputError(f"search: method: {name} and halving disagree. Keep one.")
            given["method"] = None if name in ("grid", "halving") else name
        keys |= given
    return SearchOptions(**keys)


class Grid(SearchMethod):
    """Every candidate on every tuning seed, in one round."""

    def ask(self) -> list[TuningRun]:
        return self.unscored(range(len(self.candidates)), self.options.tuning_seeds) if self.total() else []


class Halving(SearchMethod):
    """Rounds of 1, 2, 4, ... tuning seeds. The best third of the candidates go on from each.

    Under `FEW_NODES` validation nodes, one seed's ranking is noise, so the first round has seeds for twice that many.
    """

    def total(self) -> int:
        rounds = itertools.pairwise([(0, 0), *self._rounds()])
        return sum(count * (seeds - before) for (_, before), (count, seeds) in rounds)

    def ask(self) -> list[TuningRun]:
        ranking = list(range(len(self.candidates)))
        for count, seeds in self._rounds():
            if unscored := self.unscored(ranking[:count], seeds):
                return unscored
            ranking = self.ranked(ranking[:count], seeds)
        return []

    def _rounds(self) -> Iterator[tuple[int, int]]:
        """The numbers of candidates and of seeds. A lone candidate wins without a run."""
        first = math.ceil(2 * FEW_NODES / max(self.val_nodes, 1)) if self.val_nodes < FEW_NODES else 1
        count = len(self.candidates)
        seeds = min(first, self.options.tuning_seeds)
        while count > 1:
            yield count, seeds
            if seeds == self.options.tuning_seeds:
                return
            count = max(2, math.ceil(count * KEPT_SHARE))
            seeds = min(2 * seeds, self.options.tuning_seeds)


SEARCH_METHODS.add("grid", Grid)
SEARCH_METHODS.add("halving", Halving)
