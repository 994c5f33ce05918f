"""The models of one column compared: which is best, and how sure that is."""

import math
from itertools import combinations

import numpy as np

from nodebench.results.store.stored_cells import Samples, StoredCell

from .inference import LEVEL, MAX_PAIRS, Difference, Overlap, holm, paired_test, pairs_needed

ALL_PAIRS_UP_TO = 40  # rows; beyond that the untested pairs count as Bonferroni would count them


class Leaderboard:
    """The cells of one graph and split, each tested against the best.

    Attributes:
        best: the cells with the best mean. The others are tested against the first of them.
        p: the p-values by the test that `corrected` chooses, with Nadeau and Bengio's term or plain.
        tied: the cells that this test does not tell from the best, the nearest first.
    """

    def __init__(self, cells: list[StoredCell], corrected: bool) -> None:
        self.cells = cells
        self.corrected = corrected
        self.metric = cells[0].scorer
        self.samples = {cell: found for cell in cells if (found := cell.samples())}
        self.means = {cell: float(np.mean(list(found.values()))) for cell, found in self.samples.items()}
        signed_scores = {cell: round(self.metric.signed(mean), 10) for cell, mean in self.means.items()}
        top = max(signed_scores.values(), default=None)
        self.best = [cell for cell in signed_scores if signed_scores[cell] == top and self.metric.ranked]
        self.p_corrected, self.p_paired = self._p_values(corrected=True), self._p_values(corrected=False)
        self.p = self.p_corrected if corrected else self.p_paired
        self.tied = sorted((cell for cell, p in self.p.items() if p is not None and p >= LEVEL), key=self.gap)

    def unadjusted_p(self, a: StoredCell, b: StoredCell, corrected: bool) -> float | None:
        """The p-value of one pair, if it has two seeds in common."""
        found = difference(a, self.samples[a], self.samples[b], corrected)
        return found and found.p

    def _p_values(self, corrected: bool) -> dict[StoredCell, float | None]:
        """The adjusted p-value of each cell against the best.

        The best is picked by the same scores, so Holm's correction runs over all pairs, not only those with it.
        """
        if not self.best:
            return {}
        best = self.best[0]
        others = [cell for cell in self.samples if cell is not best]
        pairs = [(best, other) for other in others]
        if len(self.samples) <= ALL_PAIRS_UP_TO:
            pairs += combinations(others, 2)
        untested = [1.0] * (math.comb(len(self.samples), 2) - len(pairs))
        raw = {pair: p for pair in pairs if (p := self.unadjusted_p(*pair, corrected)) is not None}
        adjusted = dict(zip(raw, holm([*raw.values(), *untested]).tolist(), strict=False))
        return {cell: adjusted.get((best, cell)) for cell in others if cell not in self.best}

    def gap(self, cell: StoredCell) -> float:
        """How far a cell's mean is behind the best, unscaled."""
        return abs(self.means[self.best[0]] - self.means[cell])

    def seeds_needed(self, cell: StoredCell) -> str:
        """How many seeds would tell a tied cell from the best, as a clause."""
        best = self.best[0]
        found = difference(best, self.samples[best], self.samples[cell], self.corrected)
        needed = found and pairs_needed(found, math.comb(len(self.samples), 2))
        if not needed:
            return f"not even {MAX_PAIRS:,} seeds would tell them apart"
        if cell.single_split or cell.split != "fixed":
            return f"about {needed:,} seeds would tell them apart"
        given = cell.graph.fixed_splits
        limit = f", but the graph has only {given}" if given and given < needed else ""
        return f"about {needed:,} splits would tell them apart{limit}"

    def summary(self) -> str:
        """A sentence that says which model is best, and by how much."""
        if len(self.samples) < 2:
            return f"Only {self.best[0].row} has a score." if self.best else "No run has a score."
        names = " and ".join(cell.row for cell in self.best[:4])
        verb = "is" if len(self.best) == 1 else "are equal"
        score = self.metric.brief(self.means[self.best[0]]) + "%" * self.metric.in_percent
        text = f"{names} {verb} best, at a test {self.metric.title} of {score}"
        if untested := sum(p is None for p in self.p.values()):
            text += f"; one seed is too few to test that against {untested} of the others: use ten"
        if self.tied:
            near, *others = self.tied
            gap = self.metric.brief(self.gap(near))
            text += f"; it is not significantly better than {near.row}"
            text += f", which is {gap} behind ({self.seeds_needed(near)})"
            if others:
                text += f", or than {len(others)} more"
        elif self.p and not untested:
            text += f", and ahead of every other by {self.metric.brief(min(map(self.gap, self.p)))} or more"
        return f"{text}."


def difference(first: StoredCell, a: Samples, b: Samples, corrected: bool = True) -> Difference | None:
    """The paired test of a − b, or None if the two have no finished split in common."""
    shared = [unit for unit in a if unit in b]
    if not shared:
        return None
    sizes = first.ok[0].sizes or [1, 0, 1]
    several_splits = not isinstance(shared[0], tuple)
    overlap = Overlap(sizes[0] + sizes[1], sizes[2]) if several_splits and corrected else None
    x, y = (np.array([samples[unit] for unit in shared]) for samples in (a, b))
    return paired_test(x, y, overlap, accuracy=first.metric == "accuracy")
