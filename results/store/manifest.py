"""A manifest: the table cells that one invocation asked for, and the keys of their runs.

A suite's history is the manifests that each replace the one before. Copying one store over another joins two.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from nodebench.datasets.metrics import MetricStyle
from nodebench.datasets.statistics import GraphFacts

from .records import Settings

SuiteKeys = dict[str, Any]  # a suite or a part of one, as its file has it
RunReference = tuple[str, int, int]  # key, seed and repeat


@dataclass
class Winner:
    """The searched values of the best candidate, and its mean validation score."""

    settings: Settings
    train: Settings
    val_score: float | None


@dataclass
class SearchRecord:
    """A cell's search, as far as it has come.

    Attributes:
        total: the number of tuning runs in the whole search, of which `runs` are known so far.
        winners: one, or with `within_split` one for each seed. None until it is chosen.
        lacked: the keys of a shared search that the model does not have.
    """

    budget: int | None
    seeds: int
    halving: bool
    within_split: bool
    sample_seed: int
    candidates: int
    total: int
    runs: list[RunReference]
    winners: list[Winner | None]
    method: str | None = None
    lacked: list[str] = field(default_factory=list)

    @property
    def scored_winners(self) -> list[Winner | None]:
        """The `winners`, with None where no candidate had a score and one merely stands in."""
        return [winner if winner and winner.val_score is not None else None for winner in self.winners]

    @property
    def has_no_winner(self) -> bool:
        """Whether the search is over, and no candidate has won on a validation score."""
        return bool(self.winners) and all(self.winners) and not any(self.scored_winners)


@dataclass
class OwnMetricFacts:
    """All that a report needs of a user's metric, so that it needs no plugin."""

    style: MetricStyle
    revision: str


@dataclass(eq=False, kw_only=True)
class ManifestCell:
    """One model on one graph and split, over seeds.

    Attributes:
        id: a hash of where the cell stands in the tables.
        fingerprint: a hash of what the suite asks of it. When that changes, its stored runs leave the tables.
        perturbation: the kind and rate of the change to the graph before training.
        tests: the same for each change that is made at test time only.
        transforms: each step that prepares the graph for the model, with its arguments.
        split_keys: the split as a suite writes it, unless it is a name or shares.
        function_revisions: those of the user's split and perturbations.
        like: the label of the row whose settings and winners it takes.
        preset_winners: where it takes another study's winners, how those were chosen.
        names: where outputs for each node are saved, the hash under which the store has the graph's ids and classes.
        references: its runs. A tuned cell has none until it has a winner.
    """

    id: str
    fingerprint: str
    dataset: str
    dataset_name: str
    dataset_axes: Settings
    split: str
    split_axes: Settings
    model: str
    label: str
    built_in: bool
    model_axes: Settings
    perturbation: tuple[str, float] | None
    tests: list[tuple[str, float]]
    save: list[str]
    metric: str
    settings: Settings
    train: Settings
    seeds: int
    repeats: int
    transforms: list[str] = field(default_factory=list)
    normalize: str | None = None
    search: SearchRecord | None = None
    split_keys: SuiteKeys | None = None
    function_revisions: dict[str, str] = field(default_factory=dict)
    like: str | None = None
    preset_winners: Literal["within_split", "across_splits"] | None = None
    names: str | None = None
    graph_warnings: list[str] = field(default_factory=list)
    own_metrics: dict[str, OwnMetricFacts] = field(default_factory=dict)
    data_hash: Annotated[str, Field(alias="graph")]
    references: Annotated[list[RunReference], Field(alias="runs")]

    @property
    def revisions(self) -> dict[str, str]:
        return {name: own.revision for name, own in self.own_metrics.items()}


@dataclass(frozen=True)
class CitedScore:
    """A line of a `cited` file, in the units of the tables.

    Attributes:
        percent: whether it was written with a % sign.
        cite: its source's BibTeX keys, with commas between them.
    """

    model: str
    dataset: str
    mean: float
    source: str
    place: str = field(compare=False)
    spread: float | None = None
    percent: bool = False
    split: str = ""
    metric: str = ""
    cite: str = ""


@dataclass
class Manifest:
    """What one invocation of a suite asked for. It is rewritten as the searches advance.

    Attributes:
        definition: the suite, as its keys were given.
        resolved: the suite as it ran, with all that flags changed or added.
        context: a hash of the suite's keys that also shape a dataset or model that a flag adds.
        current: the fingerprint of every cell of the suite by its id, those left out by flags included.
        entries: for each "datasets:LABEL" and "models:LABEL", whether the suite or a flag named it.
        added: the datasets and the models that flags have added to the suite.
        graphs: by their hashes.
        files: the digest of each file that users' code has read, as it was then. A run that read another is stale.
        not_chosen: the ids of the suite's cells that flags left out. An earlier invocation may have run them.
        sources: the suite's folder and then each plugin that a flag named, relative to the output folder.
        suite_file: in an exported package, the suite's file.
        left_out: in an exported package, the datasets whose files it does not have.
        id: the end of its file's name.
        follows: the ids of the suite's earlier manifests that it replaces. None in a store of version 0.2.0.
    """

    suite: str
    definition: SuiteKeys
    context: str
    current: dict[str, str]
    entries: dict[str, Literal["suite", "flag"]]
    added: dict[str, list[str]]
    resolved: SuiteKeys | None = None
    suite_file: str | None = None
    graphs: dict[str, GraphFacts] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    not_chosen: list[str] = field(default_factory=list)
    cells: list[ManifestCell] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    cited: list[CitedScore] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    id: str = ""
    follows: list[str] | None = None

    def replaces(self, older: "Manifest") -> bool:
        """Whether it goes on from `older`. It does not if that was copied in from another store."""
        if self.suite != older.suite:
            return False
        return older.follows is None if self.follows is None else older.id in self.follows


History = list[Manifest]  # newest first, and without their cells


def with_histories(manifests: Iterable[Manifest]) -> Iterator[tuple[Manifest, History]]:
    """Each manifest, newest first, with each history that it belongs to, as far back as itself."""
    histories: list[History] = []
    for manifest in manifests:
        own = [history for history in histories if history[0].replaces(manifest)]
        if not own:
            own = [[]]
            histories += own
        for history in own:
            history.append(replace(manifest, cells=[]))
            yield manifest, history


def replaced_by(new: Manifest, stored: Iterable[Manifest]) -> list[str]:
    """The ids of the manifests that a new one replaces: the history most like it, and any that has no more cells."""
    of_suite = (manifest for manifest in stored if manifest.suite == new.suite)
    histories = {history[0].id: history for _, history in with_histories(of_suite)}
    if not histories:
        return []

    def likeness(manifest: Manifest) -> tuple[int, int]:
        same = manifest.current.items() & new.current.items()
        return len(manifest.current.keys() & new.current.keys()), len(same)

    nearest = max((history[0] for history in histories.values()), key=likeness)
    known = new.current.keys() | nearest.current.keys()
    replaced = [history for history in histories.values() if history[0].current.keys() <= known]
    return sorted({manifest.id for history in replaced for manifest in history})
