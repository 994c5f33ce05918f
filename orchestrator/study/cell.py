"""A table cell as a suite asks for it: one model on one graph and split, over seeds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from nodebench.datasets.metrics import METRICS, OF_NODES
from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.splits import OwnSplit, SplitRule, is_random, keys_of, make_split
from nodebench.models.code.shipping import Code, OwnMetric
from nodebench.orchestrator.config.schema import Resources, SearchOptions, Settings, Train
from nodebench.results.store.stored_cells import with_axes

from . import keys
from .graph_sources import GraphSource
from .hyperparameters import Hyperparameters
from .keys import digest, hashed_fields, newer_options
from .model_options import ModelOptions
from .search.method import SearchMethod, method_of
from .search.space import Grids

Chosen = Literal["within_split", "across_splits"]  # how another study chose its winners


class ModelFacts(NamedTuple):
    """What planning needs to know of a model, without its class. `unused_train` are keys that do nothing for it."""

    code: Code
    cost: float
    max_nodes: int | None
    targets: tuple[str, ...]
    batch_kinds: tuple[str, ...]
    unused_train: frozenset[str]


@dataclass(frozen=True, eq=False)
class Cell(ModelOptions):
    """One model on one graph and split, with all that the planner needs to make its runs.

    Attributes:
        place, model_place: where its dataset and its model were written, for messages.
        fixed: the hyperparameters that are not searched, the model's defaults included.
        by_seed: each seed's `fixed`, where a preset or overrides tell seeds apart. `fixed` is then the first's.
        search: as the suite asks for it. `tuning` has the defaults that depend on the splits.
        lacked: the keys of a shared space that its model does not have.
        preprocessing: the settings that are not for its model. Its `transforms` may have a `$NAME` for any setting.
        normalized: its graph under each other value of `normalize` that those settings may have.
        candidates: the searched values of each tuning candidate. Without a search there is one, and it is empty.
        perturbation: the change to the graph before training; `tests` are made at test time only.
        like: the cell whose settings and winners it takes, but for its `changes`.
        table_metrics: those that the table shows. `own_metrics` are the user's, of all that the suite names.
        suite_functions: the user's splits and perturbations, under names such as "split long-tail".
    """

    place: str
    model_place: str
    source: GraphSource
    split: SplitRule
    split_axes: dict[str, float]
    model: str
    facts: ModelFacts
    label: str
    model_axes: Settings
    fixed: Hyperparameters
    candidates: list[Hyperparameters]
    search: SearchOptions | None
    metric: str | None
    seeds: int
    repeats: int
    save: frozenset[str]
    resources: Resources
    perturbation: Perturbation | None = None
    tests: frozenset[Perturbation] = frozenset()
    space: Grids = ()
    preprocessing: set[str] = field(default_factory=set)
    normalized: dict[str, GraphSource] = field(default_factory=dict)
    lacked: tuple[str, ...] = ()
    by_seed: dict[int, Hyperparameters] = field(default_factory=dict)
    preset_winners: Chosen | None = None
    like: "Cell | None" = None
    changes: Hyperparameters = field(default_factory=Hyperparameters)
    table_metrics: tuple[str, ...] = ()
    own_metrics: dict[str, OwnMetric] = field(default_factory=dict)
    suite_functions: dict[str, Code] = field(default_factory=dict)

    @property
    def functions(self) -> dict[str, Code]:
        """Those of `suite_functions` that its runs use."""
        used = {f"perturbation {change.kind}" for change in (*self.tests, self.perturbation) if change}
        used |= {f"split {self.split.name}"} if isinstance(self.split, OwnSplit) else set()
        return {name: own for name, own in self.suite_functions.items() if name in used}

    @property
    def function_revisions(self) -> dict[str, str]:
        return {name: code.revision for name, code in self.functions.items()}

    @property
    def axes(self) -> Settings:
        return self.source.axes | self.split_axes | self.model_axes

    @property
    def row(self) -> str:
        return with_axes(self.label, self.model_axes)

    @property
    def title(self) -> str:
        return f"{self.row} on {self.graph_name}"

    @property
    def graph_name(self) -> str:
        return with_axes(self.source.label, self.source.axes)

    @property
    def metric_name(self) -> str:
        """The suite's metric, or else the graph's own."""
        return self.metric or self.source.graph.metric

    def has_metric(self, name: str) -> bool:
        reads = (self.own_metrics.get(name) or METRICS[name]).reads
        return self.source.graph.target.gives(reads) and not self.lacked_by(name)

    def lacked_by(self, metric: str) -> list[str]:
        """The attributes that a metric asks for, and that its graph does not have."""
        reads = (self.own_metrics.get(metric) or METRICS[metric]).reads
        asked = [read.removeprefix(OF_NODES) for read in reads if read.startswith(OF_NODES)]
        return [name for name in asked if name not in ("nodes", *self.source.graph.attributes)]

    @cached_property
    def wanted_metrics(self) -> tuple[str, ...]:
        """Its metric, and those of the table's that apply to its graph."""
        return tuple(dict.fromkeys([self.metric_name, *filter(self.has_metric, self.table_metrics)]))

    def unusable(self, train: Train) -> str | None:
        """Why its split or these training keys mean nothing for its graph's target, if they do not."""
        graph = self.source.graph
        used = {*(keys_of(self.split) or ()), *train.model_dump(exclude_defaults=True)}
        wrong = [key for key in graph.target.unusable if key in used]
        return f"{wrong[0]} does not apply to a {graph.target_kind} target" if wrong else None

    @cached_property
    def id(self) -> str:
        """A hash of where the cell stands in the tables."""
        column = [self.source.label, self.source.axes, self.split]
        return digest([*column, self.label, self.model_axes, self.perturbation])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the suite asks of it, short of the graph's content and the number of seeds."""
        values = map(self.values, self.candidates)
        candidates = [[each.settings, hashed_fields(Train(**each.train))] for each in values]
        needs_graph = self.search and self.search.within_split is None and self.split == "fixed"
        options = self.search if needs_graph else self.tuning
        search = options and hashed_fields(options)
        graph = [self.source.name, self.source.options]
        model = [self.model, self.facts.code.revision]
        newer = newer_options(
            **self.hashed_options,
            like=self.like and self.like.fingerprint,
            metrics={name: own.revision for name, own in self.own_metrics.items()},
            functions=self.function_revisions,
            by_seed={seed: vars(values) for seed, values in self.by_seed.items()},
        )
        return digest([keys.ENGINE_REVISION, graph, model, candidates, search, self.metric, *newer])

    @cached_property
    def split_count(self) -> int | None:
        """How many splits its seeds go round. None if each seed draws its own."""
        if self.split == "fixed" and (masks := self.source.graph.masks) is not None:
            return len(masks)
        return None if is_random(self.split) else 1

    @cached_property
    def tuning(self) -> SearchOptions | None:
        """Its search. One split's validation nodes are another's test nodes, so by default each has its own."""
        if (search := self.search) is None:
            return None
        if search.within_split is None:
            search = search.model_copy(update={"within_split": self.split_count != 1})
        return search.model_copy(update={"seeds": search.tuning_seeds})

    @property
    def tuned_splits(self) -> list[int | None]:
        """For each search, the first seed that has its split; or None for one search that serves all splits."""
        if self.tuning and self.tuning.within_split:
            return list(range(self.seeds)[: self.split_count])
        return [None] if self.tuning else []

    @cached_property
    def tuning_runs(self) -> int:
        return len(self.tuned_splits) * self.new_search().total() if self.search else 0

    @cached_property
    def searched(self) -> "Cell":
        """The cell whose runs its search is made of."""
        if self.like is None:
            return replace(self, tests=frozenset()) if self.tests else self
        return replace(self.like, perturbation=self.perturbation).searched

    def new_search(self) -> SearchMethod:
        assert self.tuning is not None
        return method_of(self.tuning)(self.tuning, list(self.candidates), self.space, self.first_split[1])

    @cached_property
    def first_split(self) -> tuple[int, int]:
        """The `number` of seed 0's split, and how many validation nodes it has."""
        split = make_split(self.source.graph, self.split, 0, self.functions)
        return split.number, len(split.val)

    def values(self, candidate: Hyperparameters, seed: int = 0) -> Hyperparameters:
        """All that is set for a candidate's runs on a seed."""
        return self.by_seed.get(seed, self.fixed) | candidate | self.changes

    def resolve(self, candidate: Hyperparameters, seed: int = 0) -> tuple[Settings, Train]:
        """The settings that the model gets, and every key of `train`."""
        values = self.values(candidate, seed)
        settings = {key: value for key, value in values.settings.items() if key not in self.preprocessing}
        return settings, Train(**values.train)

    @property
    def sources(self) -> dict[str, GraphSource]:
        """The graphs that its runs may train on, by the hash that a recipe has."""
        return {source.identity: source for source in (self.source, *self.normalized.values())}
