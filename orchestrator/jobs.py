"""The unit of work, and the key under which its result is stored."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..datasets.perturb import Perturbation
from ..datasets.splits import Rule

# Raised when a change to the loop, the operators, the splits or the generators alters any result.
ENGINE_REVISION = 1


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


class Needs(NamedTuple):
    """A run's resources. `memory` is in GB, and is a guess unless `memory_given`."""

    threads: int = 1
    memory: float = 0.0
    memory_given: bool = False
    gpu: float = 0.25
    time_limit: float = 86_400.0


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides a result, short of the seed; then what helps to schedule and to describe it."""

    graph: str
    split: Rule
    perturbation: Perturbation | None
    model: str
    revision: str
    settings: dict[str, Any]
    train: dict[str, Any]
    metric: str

    dataset: str = ""
    needs: Needs = field(default_factory=Needs)
    seconds: float = 1.0  # a first guess at one run's duration
    skip: str | None = None

    @cached_property
    def digest(self) -> str:
        # Every metric is recorded, so the choice matters only if it selects the epoch.
        selected_by = self.metric if self.train["select"] == "score" else None
        return digest(
            [ENGINE_REVISION, self.graph, self.split, self.perturbation, self.model, self.revision]
            + [self.settings, self.train, selected_by]
        )

    def key(self, seed: int, repeat: int) -> str:
        return hashlib.sha256(f"{self.digest}/{seed}/{repeat}".encode()).hexdigest()[:20]


class Job(NamedTuple):
    """One fit, and the test-time perturbations and saved outputs that are wanted of it."""

    key: str
    recipe: Recipe
    seed: int
    repeat: int
    tests: frozenset[Perturbation] = frozenset()
    save: frozenset[str] = frozenset()

    @property
    def tuning(self) -> bool:
        """Tuning has the negative seeds and repeats to itself. Its runs are never scored on test nodes."""
        return self.seed < 0 or self.repeat < 0


class Outcome(NamedTuple):
    record: dict[str, Any]
    arrays: dict[str, dict[str, Any]]
