"""A table cell with its stored runs, as the tables and figures read it."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from nodebench.datasets.metrics import METRICS, MetricStyle
from nodebench.datasets.statistics import GraphFacts

from .files import PER_NODE, Store
from .manifest import Manifest, ManifestCell
from .records import RunRecord, Scores, Settings, Status

K = TypeVar("K")
T = TypeVar("T")
Row = dict[str, Any]  # of a table or a CSV file, by column

# The columns of runs.csv that every run has.
IDENTITY = ["key", "dataset", "model", "label", "split", "split_index", "seed", "repeat"]
OUTCOME = (
    "status metric val_score test_score epochs best_epoch train_seconds parameters device host reason".split()
)
COSTS = ["accelerated", "peak_memory_mb", "prepare_seconds", "replayed"]
RUN_COLUMNS = [*IDENTITY, *OUTCOME, *COSTS]
LOGGED = "logged_"  # before the name of a value that a model logs, wherever it stands in for a metric
PERTURBATION_COLUMNS = ["perturb_kind", "perturb_rate", "kind", "when", "rate"]


@dataclass
class StoredRun(RunRecord):
    """A record in a table's cell, with the `metric` that it is shown by."""

    metric: str = ""

    @classmethod
    def missing(cls, key: str, seed: int, repeat: int) -> "StoredRun":
        return cls(key, 0.0, "", "", "", None, "", "", {}, {}, seed, repeat, Status.MISSING)

    def score_in(self, scores: Scores | None) -> float | None:
        return (scores or {}).get(self.metric)

    @property
    def logged_columns(self) -> Scores:
        return {LOGGED + name: value for name, value in (self.logged or {}).items()}

    @property
    def val_score(self) -> float | None:
        return self.score_in(self.logged_columns if self.metric.startswith(LOGGED) else self.val)

    @property
    def test_score(self) -> float | None:
        return self.score_in(self.logged_columns if self.metric.startswith(LOGGED) else self.test)

    @property
    def total_seconds(self) -> float | None:
        """Preparation and training, if both were measured."""
        if self.prepare_seconds is None or self.train_seconds is None:
            return None
        return self.prepare_seconds + self.train_seconds

    def row(self, dataset: str, label: str) -> Row:
        """Its `RUN_COLUMNS`, under the names that a table gives its graph and its model."""
        given: Row = {"dataset": dataset, "label": label, "status": self.status.value}
        given |= {"accelerated": bool(self.accelerated), "replayed": bool(self.replayed)}
        return {name: given[name] if name in given else getattr(self, name) for name in RUN_COLUMNS}


RunScore = Callable[[StoredRun], float | None]
Samples = dict[Any, float]  # by split, or on a single split by seed and repeat


@dataclass(eq=False, kw_only=True)
class StoredCell(ManifestCell):
    """A manifest's cell, with what the store has of its runs.

    Attributes:
        failed_refits: failed attempts to train a finished run again, for an added output or test-time rate.
        unavailable: a flag added its model or graph, and the newest invocation lacked that plugin or file.
        listed_by, latest: the manifest that it comes from, and the newest of that one's history.
        qualifiers: what follows the name of a user's metric, where another suite has a different one of that name.
        as_run: where it is shown by another metric, the cell under the one that selected and tuned it.
    """

    graph: GraphFacts
    suite: str
    store: Store
    runs: list[StoredRun]
    tuning: list[StoredRun]
    failed_refits: list[StoredRun]
    unavailable: bool
    listed_by: Manifest
    latest: Manifest
    qualifiers: dict[str, str] = field(default_factory=dict)
    as_run: "StoredCell | None" = None

    @property
    def row(self) -> str:
        """The model's name in a table."""
        return with_axes(self.label, self.model_axes)

    @property
    def model_names(self) -> set[str]:
        """The names, in lower case, by which a suite can pick this row for a table or a figure."""
        return {self.label.lower()} if self.like else {self.label.lower(), self.model.lower()}

    @property
    def dataset_names(self) -> set[str]:
        """Likewise for its dataset."""
        return {self.dataset.lower(), self.dataset_name.lower()}

    @property
    def title(self) -> str:
        return f"{self.row} on {self.graph_name}"

    @property
    def graph_name(self) -> str:
        return with_axes(self.dataset, self.dataset_axes)

    @property
    def change(self) -> str:
        """How its graph was perturbed before training, if it was."""
        return "{} {:g}".format(*self.perturbation) if self.perturbation else ""

    @property
    def scorer(self) -> MetricStyle:
        """The metric, or the logged value, that `metric` names."""
        if own := self.own_metrics.get(self.metric):
            return replace(own.style, title=own.style.title + self.qualifiers.get(self.metric, ""))
        if self.metric.startswith(LOGGED):
            name = self.metric.removeprefix(LOGGED)
            return MetricStyle(f"logged {name}", scale=1.0, decimals=4, ranked=False)
        return METRICS[self.metric]

    @property
    def curve_name(self) -> str:
        """Which of a run's saved curves has the course of `metric`."""
        return self.metric if self.metric.startswith(LOGGED) else f"val_{self.metric}"

    def qualified(self, metric: str) -> str:
        """A metric's name, in a form that no different metric has."""
        return metric + self.qualifiers.get(metric, "")

    @property
    def suite_axes(self) -> Settings:
        """Every axis under its name in the suite."""
        return self.dataset_axes | self.split_axes | self.model_axes

    @property
    def axes(self) -> Settings:
        """Every axis under its column's name in runs.csv."""
        groups = {"dataset": self.dataset_axes, "split": self.split_axes, "model": self.model_axes}
        scores = [f"test_{metric}" for metric in (*METRICS, *self.own_metrics)]
        axes: Settings = {}
        for group, values in groups.items():
            for name, value in values.items():
                trains = group == "model" and name in self.train and name not in self.settings
                prefix = "train" if trains else group
                is_taken = name in (*axes, *RUN_COLUMNS, *PERTURBATION_COLUMNS, *scores)
                axes[f"{prefix}_{name}" if is_taken or name.startswith(LOGGED) else name] = value
        return axes

    @property
    def expected(self) -> int:
        return self.seeds * self.repeats

    @property
    def ok(self) -> list[StoredRun]:
        return [run for run in self.runs if run.status is Status.OK]

    @property
    def statuses(self) -> Counter[Status]:
        unlisted = Counter({Status.MISSING: self.expected - len(self.runs)})
        return Counter(run.status for run in self.runs) + unlisted

    @property
    def own_split(self) -> str | None:
        """The name of the user's function that makes its split, if one does."""
        return (self.split_keys or {}).get("name")

    @property
    def single_split(self) -> bool:
        if self.split == "fixed" or self.own_split:
            return self.seeds > 1 and len({run.split_index for run in self.ok}) == 1
        return self.split == "public" or self.split.startswith("by ")

    @property
    def has_one_split(self) -> bool:
        """Whether there is no other split of its kind, even among those that it does not use."""
        if self.split == "fixed" and self.graph.fixed_splits:
            return self.graph.fixed_splits == 1
        return self.single_split

    def arrays(self, key: str, kind: str) -> dict[str, np.ndarray] | None:
        """A run's saved outputs, with the nodes and classes under the names that the graph last gave them."""
        arrays = self.store.arrays(key, kind)
        if arrays and self.names and kind in PER_NODE:
            arrays |= self.store.arrays(self.names, "names") or {}
        return arrays

    def samples(self, value: RunScore = lambda run: run.test_score) -> Samples:
        """Independent observations of a score. Runs that share one of several splits are averaged into one."""
        groups = defaultdict(list)
        single = self.single_split or self.seeds == 1
        for run in self.ok:
            if (found := value(run)) is not None:
                groups[(run.seed, run.repeat) if single else run.split_index].append(found)
        return {unit: float(np.mean(runs)) if len(runs) > 1 else runs[0] for unit, runs in groups.items()}

    def shown(self, value: RunScore = lambda run: run.test_score) -> np.ndarray:
        """The same observations, in the units of tables and figures."""
        return self.scorer.shown(np.array(list(self.samples(value).values())))

    def shown_mean(self, scores: list[float]) -> float | None:
        """The mean of some scores by this cell's metric, in the units of tables and figures."""
        return self.scorer.shown(float(np.mean(scores))) if scores else None


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def show(value: Any) -> str:
    """A setting's value as text."""
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)


def with_axes(name: str, axes: Settings) -> str:
    return f"{name} ({', '.join(f'{key}={show(value)}' for key, value in axes.items())})" if axes else name


def listing(settings: Settings) -> str:
    return ", ".join(f"{key}={show(value)}" for key, value in settings.items() if value is not None) or "none"
