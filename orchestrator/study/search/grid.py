"""Searches over a fixed list of candidates: the grid, or with a budget a random sample, whole or by halving."""

import itertools
import math
from collections.abc import Iterator

from .method import SEARCH_METHODS, SearchMethod, TuningRun

KEPT_SHARE = 1 / 3
FEW_NODES = 100


class Grid(SearchMethod):
    """Every candidate on every tuning seed, in one round."""

    def total(self) -> int:
        return len(self._rivals) * self.options.tuning_seeds

    def ask(self) -> list[TuningRun]:
        return self.unscored(self._rivals, self.options.tuning_seeds)

    @property
    def _rivals(self) -> range:
        """The candidates that need runs. A lone one wins without any."""
        return range(len(self.candidates) if len(self.candidates) > 1 else 0)


SEARCH_METHODS.add("grid", Grid)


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


SEARCH_METHODS.add("halving", Halving)
