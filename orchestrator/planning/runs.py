"""A run: one model trained once, on one split of one graph."""

import hashlib
import math
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from nodebench.datasets.metrics import METRICS, MetricStyle
from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.splits import SplitRule
from nodebench.models.code.shipping import Code, OwnMetric
from nodebench.orchestrator.config.schema import Settings, Train
from nodebench.orchestrator.study import keys
from nodebench.orchestrator.study.keys import digest, hashed_fields, newer_options
from nodebench.orchestrator.study.model_options import ModelOptions
from nodebench.results.store.records import Outcome, RunRecord, Status


class Needs(NamedTuple):
    """A run's resources. `memory` is in GB, and is a guess unless `memory_given`.

    `peak` is the GB that its worker is expected to use, with the graph that workers share.
    """

    threads: int = 1
    memory: float = 0.0
    memory_given: bool = False
    gpu: float = 0.25
    time_limit: float = 86_400.0
    peak: float = 0.0


@dataclass(frozen=True, eq=False)
class Recipe(ModelOptions):
    """What the runs of one cell, or of one tuning candidate, share: everything but the seed.

    Its options and the fields up to `follows_edges` decide the result, and so make the key. The others only
    describe and schedule it.

    Attributes:
        graph: the graph's hash.
        code: the model's. Its revision stands for it in the key.
        preprocessing: the settings that only its transforms or `normalize` use, which the model does not get.
        functions: the user's own, for its `split`, its `perturbation` and its runs' tests.
        follows_edges: a perturbation of its runs changes features that are made from the edges.
        unused_train, axes: the keys of `train` that its model does not use, and the keys that name its row.
        seconds: a first guess at one run's duration.
        skip: why the runs cannot be done, if they cannot.
        wanted_metrics: those that the tables need. Of `own_metrics`, the others are recorded if they can be.
    """

    graph: str
    split: SplitRule
    perturbation: Perturbation | None
    model: str
    code: Code
    settings: Settings
    train: Train
    metric: str
    preprocessing: Settings = field(default_factory=dict)
    functions: dict[str, Code] = field(default_factory=dict)
    follows_edges: bool = False

    dataset: str = ""
    unused_train: frozenset[str] = frozenset()
    axes: frozenset[str] = frozenset()
    needs: Needs = field(default_factory=Needs)
    seconds: float = 1.0
    skip: str | None = None
    first_split: int | None = None  # the number that planning found for seed 0, which workers must find too
    wanted_metrics: tuple[str, ...] = ()
    own_metrics: dict[str, OwnMetric] = field(default_factory=dict)

    @property
    def scorer(self) -> MetricStyle:
        """The direction and format of `metric`."""
        return own.style if (own := self.own_metrics.get(self.metric)) else METRICS[self.metric]

    @property
    def metric_revisions(self) -> dict[str, str]:
        return {name: own.revision for name, own in self.own_metrics.items()}

    @property
    def used_train(self) -> Settings:
        """The keys of `train` for its record."""
        train = hashed_fields(self.train)
        return {key: value for key, value in train.items() if key not in self.unused_train}

    @property
    def own_code(self) -> tuple[str, ...]:
        """The revisions of all users' code that its runs use."""
        model = [] if self.code.built_in else [self.code.revision]
        codes = [*(step.code for step in self.transforms if step.code), *self.functions.values()]
        return (*model, *(code.revision for code in codes), *self.metric_revisions.values())

    @cached_property
    def digest(self) -> str:
        # Every metric is recorded, so the choice matters only if it selects the epoch.
        selected_by = self.metric if self.train.select == "score" else None
        if selected_by and (own := self.own_metrics.get(selected_by)):
            selected_by = f"{own.revision} {own.style.higher_is_better}"
        functions = {name: code.revision for name, code in self.functions.items()}
        newer = self.hashed_options | {"preprocessing": self.preprocessing}
        return digest(
            [keys.ENGINE_REVISION, self.graph, self.split, self.perturbation, self.model, self.code.revision]
            + [self.settings, hashed_fields(self.train), selected_by]
            + newer_options(**newer, follows_edges=self.follows_edges, functions=functions)
        )

    def signed_val_score(self, record: RunRecord) -> float:
        """What a search goes by. A run without a score has lost."""
        score = (record.val or {}).get(self.metric)
        return -math.inf if score is None else self.scorer.signed(score)

    def run(self, seed: int, repeat: int) -> "Run":
        key = hashlib.sha256(f"{self.digest}/{seed}/{repeat}".encode()).hexdigest()[:20]
        return Run(key, self, seed, repeat)


class Run(NamedTuple):
    """A recipe with a seed. `tests` are the test-time perturbations, and `save` the extra outputs, wanted of it."""

    key: str
    recipe: Recipe
    seed: int
    repeat: int
    tests: frozenset[Perturbation] = frozenset()
    save: frozenset[str] = frozenset()

    @property
    def tuning(self) -> bool:
        """Whether it is a tuning run. Those have a negative seed or repeat, and are never scored on test nodes."""
        return self.seed < 0 or self.repeat < 0

    @property
    def timed(self) -> bool:
        return "timing" in self.save

    def outcome(self, status: Status, reason: str | None = None) -> Outcome:
        """An outcome that says what was asked, and has no measurements yet."""
        recipe = self.recipe
        record = RunRecord(
            key=self.key,
            time=round(time.time(), 3),
            dataset=recipe.dataset,
            data_hash=recipe.graph,
            split=str(recipe.split),
            perturbation=str(recipe.perturbation) if recipe.perturbation else None,
            model=recipe.model,
            revision=f"{keys.ENGINE_REVISION}/{recipe.code.revision}",
            settings=recipe.settings | recipe.preprocessing,
            train=recipe.used_train,
            sampling=recipe.sampling.key if recipe.sampling else None,
            seed=self.seed,
            repeat=self.repeat,
            status=status,
            reason=reason,
            files={} if recipe.own_code else None,
            metric_revisions=recipe.metric_revisions or None,
        )
        return Outcome(record, {})
