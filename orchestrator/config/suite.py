"""A suite: what to run, from a YAML file or from Python, and its JSON Schema for editors."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationError, field_validator

from nodebench.errors import InputError, suggest

from . import schema
from .schema import Count, EntrySearch, Inductive, Listed, MetricName, Saved, Section, Settings, Splits, Text
from .validation_errors import explain, key_path
from .yaml_file import Steps, YamlFile, apply_change, read_yaml

BUILT_IN = Path(__file__).parent.parent / "suites"


class Suite(Section):
    """What to run: a suite file's keys as keyword arguments. A dataset may also be a PyG `Data`, a model a class.

    Attributes:
        datasets: The graphs. Required.
        models: The table's rows. Required.
        plugins: Your Python files of models and functions.
        name: The name of the output folder. A file's suite is named after the file.
        description: A line for the report.
        splits: How nodes are split. By default the graph's own split, or else 60/20/20.
        inductive: Whether to train without the held-out nodes.
        seeds: The number of seeds. Each has its own initialisation, and its own split if that is random.
        repeats: Initialisations on each seed's split.
        metric: The score that tunes and ranks. By default the dataset's.
        train: How each run is trained.
        sampling: Training on batches. By default a step takes the whole graph.
        search: How models are tuned. `true` takes all the defaults.
        overrides: Changes for some of the runs.
        preset: A file of overrides.
        perturb: Changes to edges, labels or features.
        save: Any of `curves`, `predictions`, `embeddings`, `weights` and `timing`.
        table: How scores are shown.
        figures: Which figures are drawn.
        cited: A CSV file of other papers' scores.
        published: Scores to compare with: `gprgnn-paper`, `graph-mlp-paper`, `heterophily-paper` or `modern`.
        track: With `tensorboard`, each run is written for TensorBoard.
        resources: What a run may use.
    """

    name: Text = "study"
    description: Text | None = None
    datasets: Annotated[list[schema.DatasetEntry], Listed, Field(min_length=1)]
    models: Annotated[list[schema.ModelEntry], Listed, Field(min_length=1)]
    splits: Splits | None = None
    inductive: Inductive = [False]
    sampling: schema.SamplingEntry | None = None
    seeds: Count = 10
    repeats: Count = 1
    metric: MetricName | None = None
    preset: Text | None = None
    train: Settings = {}
    overrides: Annotated[list[schema.Override], Listed] = []
    search: EntrySearch = None
    perturb: Annotated[list[schema.PerturbEntry], Listed] = []
    save: Annotated[list[Saved], Listed] = []
    figures: Annotated[list[schema.FigureEntry], Listed] | None = None
    table: schema.TableOptions = schema.TableOptions()
    track: Literal["tensorboard"] | None = None
    published: Annotated[Text, AfterValidator(str.lower)] | None = None
    cited: Annotated[str, BeforeValidator(str)] | None = None
    plugins: Annotated[list[Annotated[str, BeforeValidator(str)]], Listed] = []
    resources: schema.Resources = schema.Resources()

    _source: str = PrivateAttr("the suite")
    _file: YamlFile | None = PrivateAttr(None)
    _changes: dict[Steps, str] = PrivateAttr({})
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**_as_plain_values(keys))
        except ValidationError as error:
            raise InputError(explain(error)) from error

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if "/" in name or "\\" in name or name.startswith(".") or not name.isprintable():
            raise ValueError("it names the output folder, so it cannot hold a slash or start with a dot")
        return name

    @classmethod
    def load(cls, name_or_path: str | Path, changes: Sequence[str] = ()) -> Self:
        """A built-in suite by its name, or a file. `changes` are the texts of `--set`."""
        path, place = Path(name_or_path).expanduser(), str(name_or_path)
        if not path.is_file():
            if place.lower() not in built_in():
                advice = "" if path.suffix else f" {suggest(place, built_in())}"
                raise InputError(f"{place}: there is no such suite file or built-in suite.{advice}")
            path = built_in()[place.lower()]
        file = read_yaml(path)
        if not isinstance(keys := file.values, dict):
            raise InputError(f"{place}: a suite is a mapping with at least the keys datasets and models.")
        given = {"name": path.stem} | {str(key): value for key, value in keys.items() if value is not None}
        return cls.with_changes(given, changes, place, file).in_folder(path.absolute().parent)

    @classmethod
    def with_changes(
        cls, keys: dict[str, Any], changes: Sequence[str], source: str, file: YamlFile | None = None
    ) -> Self:
        """The suite of `keys` with each `--set` applied. A mistake is placed at its `--set`, or else in the file."""
        keys = dict(keys)
        changed = {apply_change(keys, text): text for text in changes}
        try:
            suite = cls(**keys)
        except InputError as error:
            steps = error.__cause__.errors()[0]["loc"] if isinstance(error.__cause__, ValidationError) else ()
            raise InputError(f"{_origin(source, file, changed, steps)}, {error}") from None
        suite._source, suite._file, suite._changes = source, file, changed
        return suite

    @property
    def folder(self) -> Path:
        """The folder that the suite's paths are relative to."""
        return self._folder

    def in_folder(self, folder: Path) -> Self:
        """A copy whose paths are relative to `folder`."""
        copy = self.model_copy()
        copy._folder = folder
        return copy

    def relative(self, path: str | Path) -> str:
        """A path of the command line, as the suite's file would give it."""
        return os.path.relpath(Path(path).expanduser().resolve(), self._folder.resolve())

    def place(self, *steps: str | int) -> str:
        """Where these keys and indices lead, for a message: `study.yaml, line 7, models[1]`."""
        origin = _origin(self._source, self._file, self._changes, steps)
        return f"{origin}, {key_path(steps)}" if steps else origin


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.yaml"))}


def _origin(source: str, file: YamlFile | None, changes: dict[Steps, str], steps: Sequence[str | int]) -> str:
    place = f"{source}, line {line}" if file and (line := file.line(steps)) else source
    near = [text for at, text in changes.items() if all(a == b for a, b in zip(at, steps, strict=False))]
    return f"{place}, with --set {' --set '.join(near)}" if near else place


def _as_plain_values(value: Any) -> Any:
    """Tuples, ranges and NumPy's arrays and numbers as the lists and numbers that YAML would give."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_as_plain_values(item) for item in value]
    return {key: _as_plain_values(item) for key, item in value.items()} if isinstance(value, dict) else value


def json_schema() -> dict[str, Any]:
    """The schema for editors, with the short forms that validation spells out."""
    top = Suite.model_json_schema()
    parts = top["$defs"]
    train = schema.Train.model_json_schema()
    for key, value in train["properties"].items():
        train["properties"][key] = {"anyOf": [value, {"type": "array", "items": value}]}
    for owner in (top, parts["ModelEntry"], parts["Override"]):
        owner["properties"]["train"] = train
    parts["Resources"]["properties"]["memory"]["anyOf"].append({"type": "string"})
    for owner in (top, *parts.values()):
        for key, value in owner["properties"].items():
            options = value.get("anyOf", [value])
            singles = [option["items"] for option in options if "items" in option]
            if singles or key == "search":
                owner["properties"][key] = {"anyOf": [*options, *(singles or [{"const": True}])]}
    for name, short in [
        ("DatasetEntry", {"type": "string"}),
        ("ModelEntry", {"type": "string"}),
        ("SplitEntry", {"type": ["string", "object"], "required": ["name"]}),
        ("FigureEntry", parts["FigureEntry"]["properties"]["kind"]),
    ]:
        parts[name] = {"anyOf": [short, parts[name]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top}
