"""Whether a run that was trained again agrees with its record. docs/submission.md states the rule."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from nodebench.results.store.records import Arrays, RunRecord, Status
from nodebench.results.store.stored_cells import StoredCell

# In points, for another kind of machine. docs/reproduction.md measures 8.2 for a run and 1.0 for a cell's mean.
MOST_FOR_A_RUN = 10.0
MOST_ON_AVERAGE = 1.0
LIBRARIES = ("torch", "torch_geometric", "numpy", "scipy")
ROUNDING = 1e-6


@dataclass(frozen=True)
class Rerun:
    """A run's stored record, and the record and the saved `arrays` of training it again."""

    cell: StoredCell
    then: RunRecord
    now: RunRecord
    arrays: Arrays

    @property
    def same_machine(self) -> bool:
        """Whether both had one kind of CPU and the same libraries, which leaves no cause for a difference."""
        before = self.then.versions or {}
        after = self.now.versions or {}
        same_libraries = all(before.get(name) == after.get(name) for name in LIBRARIES)
        on_cpus = self.then.device == self.now.device == "cpu"
        return on_cpus and same_libraries and self.then.hardware == self.now.hardware

    @property
    def exact(self) -> bool:
        """Whether every score that both records have is the same, by every metric."""
        return self.now.status is Status.OK and all(
            math.isclose(then[name], now[name], rel_tol=ROUNDING, abs_tol=ROUNDING)
            for then, now in self._parts()
            for name in then.keys() & now.keys()
        )

    @property
    def gaps(self) -> list[float]:
        """How many points better each stored score is: on test nodes, on validation nodes, and under perturbations.

        A point is 0.01, or for a metric without an upper bound a hundredth of the new score.
        """
        scorer = self.cell.scorer
        pairs = [(then.get(self.cell.metric), now.get(self.cell.metric)) for then, now in self._parts()]
        bounded = scorer.in_percent or math.isfinite(scorer.bounds[1])
        return [
            100 * scorer.signed(then - now) / (1 if bounded else max(abs(now), ROUNDING))
            for then, now in pairs
            if then is not None and now is not None
        ]

    @property
    def agrees(self) -> bool:
        if self.same_machine:
            return self.exact and all(map(self._saved_the_same, self.arrays))
        return self.exact or max(map(abs, self.gaps), default=math.inf) <= MOST_FOR_A_RUN

    def _saved_the_same(self, kind: str) -> bool:
        then, now = self.cell.store.arrays(self.then.key, kind) or {}, self.arrays[kind]
        names = [name for name in then.keys() & now.keys() if name.startswith(("logits", "val_", "train_"))]
        return all(
            then[name].shape == now[name].shape
            and np.allclose(then[name], now[name], atol=1e-4, equal_nan=True)
            for name in names
        )

    def _parts(self) -> list[tuple[dict[str, float], dict[str, float]]]:
        parts = [(self.then.test or {}, self.now.test or {}), (self.then.val or {}, self.now.val or {})]
        perturbed = self.now.perturbed or {}
        parts += [(then, perturbed.get(name, {})) for name, then in (self.then.perturbed or {}).items()]
        return [*parts, (self.then.logged or {}, self.now.logged or {})]


def mean_gap(reruns: list[Rerun]) -> tuple[float, float]:
    """How many points better the stored test scores are on average, and the most that another machine explains."""
    gaps = [rerun.gaps[0] for rerun in reruns if rerun.gaps] or [0.0]
    return fmean(gaps), MOST_ON_AVERAGE + MOST_FOR_A_RUN / len(gaps)
