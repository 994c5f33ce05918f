"""The graphs that a suite's dataset entries stand for, each loaded once."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from nodebench.datasets import Graph, InputError, load
from nodebench.datasets.builtin.catalogue import catalogue, find_source, has_named_splits
from nodebench.datasets.builtin.csbm import CSBM
from nodebench.datasets.cache.graphs import read_only
from nodebench.datasets.features import resolved
from nodebench.datasets.loading import is_path
from nodebench.datasets.readers.pyg import DatasetClass
from nodebench.datasets.readers.reader import FORMAT_KEYS, GRAPH_SUFFIXES
from nodebench.datasets.splits import Shares, SplitRule, is_random
from nodebench.errors import recording_warnings, suggest
from nodebench.models.code.discovery import code_at, load_plugins
from nodebench.models.code.files import Files
from nodebench.orchestrator.config.schema import DatasetEntry, Settings
from nodebench.orchestrator.config.suite import Suite
from nodebench.orchestrator.config.validation_errors import validated

from .graph_function import GraphFunction
from .hyperparameters import axis_points
from .keys import digest, hashed_fields

READING_KEYS = {*FORMAT_KEYS, "directed", "unlabelled", "target", "largest_component", "keep", "encoder"}
# Of built-in graphs, only GraphLand's can have `files`: with it, any other name is that of a user's graph.
FOR_OWN_GRAPHS = {*FORMAT_KEYS, "unlabelled", "keep", "encoder"} - {"files"}
FIXED_IN = ("npz", "ogb", "graphland", "wikics", "linkx")
OWN_SPLITS = {"planetoid": "public"} | dict.fromkeys(FIXED_IN, "fixed")  # by format


@dataclass(eq=False)
class GraphSource:
    """A graph of a suite, loaded on first use. `origin`, `options` and `splits` go to `datasets.load`."""

    name: str
    label: str
    origin: Any
    options: Settings
    axes: Settings
    data_dir: str | Path | None = None
    built_in: bool = True
    warnings: list[str] = field(default_factory=list)
    splits: tuple[SplitRule, ...] = ()

    @property
    def generated(self) -> bool:
        return isinstance(self.origin, str) and self.origin == "csbm"

    @property
    def function(self) -> GraphFunction | None:
        return self.origin if isinstance(self.origin, GraphFunction) else None

    @cached_property
    def graph(self) -> Graph:
        with recording_warnings(self.warnings):
            given = self.function.result if self.function else self.origin
            graph = load(given, data_dir=self.data_dir, splits=self.splits, **self.options)
        return read_only(graph).named(self.label)

    @cached_property
    def normalization(self) -> str:
        """How its features are scaled: `rows`, `standard` or `none`, which GraphLand's own treatment counts as."""
        return resolved(self.graph.scaling, self.graph.features).replace("graphland", "none")

    @cached_property
    def identity(self) -> str:
        """The graph's hash in a run's key. A generated graph's is of its parameters, as machines round differently."""
        return digest(["csbm", self.options]) if self.generated else self.graph.identity

    @cached_property
    def names(self) -> str | None:
        """A hash of what a user's graph calls its nodes and classes, which no run's key holds."""
        return None if self.built_in else digest([array.tolist() for array in self.graph.names.values()])

    def has_origin_of(self, other: "GraphSource") -> bool:
        is_name = isinstance(self.origin, str | Path)
        return self.origin == other.origin if is_name else self.origin is other.origin

    def default_split(self) -> SplitRule:
        """The split that came with the graph, or else 60/20/20."""
        if isinstance(self.origin, str):
            return OWN_SPLITS.get("" if self.generated else catalogue()[self.origin].format, Shares(0.6, 0.2))
        return Shares(0.6, 0.2) if self.graph.masks is None else "fixed"

    def __getstate__(self) -> dict[str, Any]:
        """What a cluster is sent: the arrays in place of a path, but only the parameters of a generated graph."""
        if self.generated:
            return {key: value for key, value in vars(self).items() if key != "graph"}
        return vars(self) | {"graph": self.graph, "origin": None}


def dataset_label(entry: DatasetEntry, folder: Path) -> str:
    return entry.label or (entry.function and entry.name) or _name_and_origin(entry, folder)[0]


def encoder_folder(entry: DatasetEntry, suite: Suite) -> str | None:
    """The entry's encoder, if that is a folder and not a name."""
    path = suite.folder / Path(entry.encoder or "").expanduser()
    return str(path.resolve()) if entry.encoder and path.is_dir() else None


def lone_source(entry: DatasetEntry, suite: Suite, data_dir: str | Path | None) -> GraphSource:
    """An entry's first graph outside a study, which would have loaded the plugins."""
    if entry.function:
        with Files(suite.folder).in_use():
            load_plugins([suite.folder / Path(path).expanduser() for path in suite.plugins])
    return graph_sources(entry, suite, data_dir)[0]


def graph_sources(entry: DatasetEntry, suite: Suite, data_dir: str | Path | None) -> list[GraphSource]:
    """An entry's graphs: one for each combination of its axes. Being inductive is one, so that tables show it."""
    name, origin = _name_and_origin(entry, suite.folder)
    given = entry.model_extra or {}
    built_in = isinstance(origin, str)
    generated = built_in and origin == "csbm"
    parameters = list(CSBM.model_fields) if generated else []
    for key in given:
        if key not in parameters:
            known = [item.alias or key for key, item in DatasetEntry.model_fields.items()]
            raise InputError(f'{name} has no key "{key}". {suggest(key, known + parameters)}')
    reading = entry.model_dump(include=READING_KEYS, exclude_defaults=True)
    if built_in and (wrong := [key for key in reading if key in FOR_OWN_GRAPHS]):
        raise InputError(f"{wrong[0]} applies only to a graph of your own.")
    if built_in and not generated:
        find_source(origin)
    if folder := encoder_folder(entry, suite):
        reading["encoder"] = folder
    options: Settings = {"normalize": entry.normalize, **reading}
    splits = () if built_in else entry.splits or suite.splits or ()
    if split_by := dict.fromkeys(split.by for split in splits if split.by):
        options["split_by"] = list(split_by)
    # Random rules are all alike to the search for leaks, so one cached graph serves them.
    rules = ("dense" if is_random(rule) else rule for split in splits for rule in split.rules())
    label, searched = entry.label or name, tuple(dict.fromkeys(rules))

    scalings = axis_points({"normalize": entry.normalize})
    settings = [{"inductive": True} if on else {} for on in dict.fromkeys(entry.inductive or suite.inductive)]
    sources = []
    for point, scaling, setting in itertools.product(axis_points(given), scalings, settings):
        csbm = validated(CSBM, given | point, "csbm") if generated else None
        axes = {key: getattr(csbm, key) for key in point} | scaling | setting
        chosen = options | (hashed_fields(csbm) if csbm else {}) | scaling | setting
        sources.append(GraphSource(name, label, origin, chosen, axes, data_dir, built_in, splits=searched))
    return sources


def _name_and_origin(entry: DatasetEntry, folder: Path) -> tuple[str, Any]:
    name = entry.name or ""
    if entry.data is not None:
        return name, entry.data
    if entry.function:
        return name, GraphFunction(code_at(entry.function), entry.arguments, Files(folder))
    if entry.dataset_class:
        arguments = dict(entry.arguments)
        if "root" in arguments:
            arguments["root"] = str(folder / Path(arguments["root"]).expanduser())
        return name, DatasetClass(entry.dataset_class, arguments)
    chooses_split = list(entry.files) == ["split"] and has_named_splits(name)
    if entry.files and not entry.path and not chooses_split:
        return name, folder
    if not entry.path and not is_path(name, folder):
        return name.lower(), name.lower()
    path = (folder / Path(entry.path or name).expanduser()).resolve()
    if name and entry.path:
        return name, path
    return path.stem if path.suffix in GRAPH_SUFFIXES else path.name, path
