"""The sections of a suite, as validated data."""

import itertools
import os
import re
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import to_jsonable_python

from nodebench.datasets import splits
from nodebench.datasets.features import Normalize
from nodebench.datasets.metrics import METRICS
from nodebench.datasets.perturb import KINDS
from nodebench.datasets.readers.networks import is_networkx
from nodebench.datasets.readers.pyg import is_pyg
from nodebench.datasets.readers.tables.columns import LISTS
from nodebench.datasets.targets import TARGETS
from nodebench.errors import suggest

USUAL_VAL_PER_CLASS = 30  # as in Shchur et al. 2018


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) or isinstance(value, os.PathLike) else value


def _target(name: str) -> str:
    return TARGETS.find(name).kind


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f'there is no encoding "{name}"') from None
    return name


def _seconds(value: Any) -> Any:
    """Read a time such as 1:30:00 as seconds."""
    if isinstance(value, str) and re.fullmatch(r"\d+(:\d\d?)+", value):
        return sum(int(part) * 60**power for power, part in enumerate(reversed(value.split(":"))))
    return value


def _gigabytes(value: Any) -> Any:
    return TypeAdapter(pydantic.ByteSize).validate_python(value) / 1e9 if isinstance(value, str) else value


Settings = dict[str, Any]  # what a user gives by name: a model's settings, keys of `train`, values of axes
Listed = BeforeValidator(_as_list)  # one item may stand for a list of one
Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Names = Annotated[list[Text], Listed]
Count = Annotated[int, Field(ge=1)]
# A user's own may come from a plugin, so the name is looked up when the study is made.
MetricName = Annotated[str, AfterValidator(str.lower), Field(json_schema_extra={"examples": list(METRICS)})]
TargetName = Annotated[str, AfterValidator(_target), Field(json_schema_extra={"enum": list(TARGETS)})]
Saved = Literal["curves", "predictions", "embeddings", "weights", "timing"]
FigureKind = Literal[
    "axis",
    "homophily-sweep",
    "missing-edges",
    "gpr-weights",
    "frequency-response",
    "weights-in-training",
    "curves",
    "embeddings",
    "ranks",
    "noise",
    "heatmap",
    "slices",
    "cost",
]


class Section(pydantic.BaseModel):
    """A mapping in a suite. An unknown key is refused, with the nearest known one."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        value = cls._long_form(value)
        if isinstance(value, dict) and cls.model_config["extra"] == "forbid":
            for key in value:
                if key not in cls.model_fields:
                    raise ValueError(f'there is no key "{key}". {suggest(key, cls.model_fields)}')
        return value

    @classmethod
    def _long_form(cls, value: Any) -> Any:
        """The mapping that a short form stands for."""
        return value

    def written(self) -> Settings:
        """The keys that were given, as a file would have them."""
        return self.model_dump(mode="json", exclude_unset=True, by_alias=True)


class Train(Section):
    """How one run is trained. The defaults are GPR-GNN's protocol.

    Attributes:
        epochs: The largest number of epochs.
        optimizer: `adam`, `adamw` or `sgd`.
        lr: The learning rate.
        weight_decay: The optimiser's weight decay.
        momentum: The momentum of `sgd`.
        warmup: Epochs over which the rate rises linearly to `lr`.
        schedule: With `cosine`, the rate then falls towards 0.
        clip: The largest norm of all gradients together.
        label_smoothing: It applies to the training loss only.
        class_weights: With `balanced`, all classes weigh the same in the training loss.
        select: Score the epoch with the lowest validation `loss`, or with the best validation `score`.
        stop: `moving-mean` stops once the validation loss exceeds its mean over the last `window` epochs.
            `patience` stops after `window` epochs without a new best. `never` runs every epoch.
        window: The number of epochs that `stop` looks back.
        ties: Whether the `first` or the `last` of equally good epochs is scored.
        precision: The arithmetic of the training steps: `float32`, `tf32` or `bfloat16`. Evaluation is in float32.
        rewind: The epoch after which training goes back to the best weights so far, or a setting that holds it.
    """

    epochs: Count = 1000
    lr: float = Field(default=0.01, gt=0)
    weight_decay: float = Field(default=5e-4, ge=0)
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    stop: Literal["moving-mean", "patience", "never"] = "moving-mean"
    window: Count = 200
    select: Literal["loss", "score"] = "loss"
    momentum: float = Field(default=0.0, ge=0, lt=1)
    schedule: Literal["constant", "cosine"] = "constant"
    warmup: int = Field(default=0, ge=0)
    clip: float | None = Field(default=None, gt=0)
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    class_weights: Literal["none", "balanced"] = "none"
    ties: Literal["first", "last"] = "first"
    rewind: Count | Text | None = None
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"


SELECTION_KEYS = {"epochs", "stop", "window", "select", "ties"}  # the keys that hold for a method too


class Resources(Section):
    """What a run may use.

    Attributes:
        threads: 1 by default. More can change the rounding, and so a score.
        memory: In GB. By default it is estimated.
        gpu: A share of one GPU. By default a quarter, or all of it for a run of over 4 GB.
        time_limit: In seconds, or as `1:30:00`. By default a day.
    """

    threads: Count | None = None
    memory: Annotated[float, BeforeValidator(_gigabytes), Field(gt=0)] | None = None
    gpu: float | None = Field(default=None, ge=0.01, le=1)
    time_limit: Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=1e8)] | None = None


class SamplingEntry(Section):
    """Training on batches: of `batch` nodes, alone or with a `fanout` for each hop; or of random `parts`."""

    kind: Literal["neighbor", "partition", "node"]
    batch: Count | None = None
    fanout: Annotated[list[Annotated[int, Field(ge=-1)]], Field(min_length=1)] | None = None
    parts: Count | None = None

    @model_validator(mode="after")
    def _has_the_keys_of_its_kind(self) -> Self:
        keys, example = {
            "neighbor": ({"batch", "fanout"}, "batch: 1024, fanout: [15, 10, 5]"),
            "partition": ({"parts"}, "parts: 10"),
            "node": ({"batch"}, "batch: 4096"),
        }[self.kind]
        if {key for key, value in self if value is not None} != {"kind", *keys}:
            raise ValueError(
                f"the kind {self.kind} takes {' and '.join(sorted(keys))}, as in {{kind: {self.kind}, {example}}}"
            )
        if 0 in (self.fanout or ()):
            raise ValueError("a fan-out is 1 or more, or -1 for all neighbours")
        return self


# The keys that each form of a split needs, and those that it may have.
SPLIT_FORMS: list[tuple[set[str], set[str]]] = [
    ({"name"}, set()),
    ({"train", "val"}, set()),
    ({"by", "train", "val"}, {"test"}),
    ({"per_class", "val"}, {"test", "imbalance"}),
    ({"per_class", "val_per_class"}, {"test", "imbalance"}),
    ({"per_class", "imbalance"}, {"test"}),
]


class SplitEntry(Section):
    """A split's name; shares of the labelled nodes; counts, with `per_class`; or limits or values of the column `by`.

    All the keys beside a user's own split are its `arguments`. A list of sizes, imbalances or arguments is an axis.
    """

    name: str | None = None
    train: Annotated[list[int | float | str], Listed] = []
    val: Annotated[list[int | float | str], Listed] = []
    per_class: Annotated[list[Count], Listed] = []
    val_per_class: Count | None = None
    imbalance: Annotated[list[Annotated[float, Field(ge=1)]], Listed] = []
    test: Count | Annotated[list[int | float | str], Listed] | None = None
    by: Text | None = None
    arguments: dict[str, Annotated[list[float | int | bool | str | None], Listed, Field(min_length=1)]] = {}

    @classmethod
    def _long_form(cls, value: Any) -> Any:
        name = value.get("name") if isinstance(value, dict) and len(value) > 1 else None
        if isinstance(name, str) and name.lower() not in splits.NAMES and "arguments" not in value:
            return {"name": name, "arguments": {key: each for key, each in value.items() if key != "name"}}
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _usable(self) -> Self:
        given = {key for key, value in self if value not in (None, []) and key != "arguments"}
        if self.arguments and (self.name or "dense").lower() in splits.NAMES:
            raise ValueError("only a split of your own has arguments")
        if not any(needed <= given <= needed | optional for needed, optional in SPLIT_FORMS):
            raise ValueError(
                "give a split's name, or its keys as in {train: 0.6, val: 0.2}, {per_class: 20, val: 500, test: 1000}, "
                "{by: year, train: 2017, val: 2018} or {by: country, train: [de, fr], val: [es], test: [pt]}. "
                "With per_class, give either val or val_per_class"
            )
        for rule in self.rules():
            _check_split(rule)
        return self

    def rules(self) -> list[splits.SplitRule]:
        if self.name and self.name.lower() in splits.NAMES:
            return [self.name.lower()]
        if self.name:
            axes = [[(key, each) for each in self.arguments[key]] for key in sorted(self.arguments)]
            return [splits.OwnSplit(self.name.lower(), point) for point in itertools.product(*axes)]
        if self.by and self.test is not None:
            return [splits.ByValues(self.by, tuple(self.train), tuple(self.val), tuple(_as_list(self.test)))]
        if isinstance(self.test, list):
            raise ValueError("with per_class, test is a number of nodes")
        if self.val_per_class or self.imbalance:
            val_per_class = None if self.val else self.val_per_class or USUAL_VAL_PER_CLASS
            vals: list[Any] = [*self.val] or [None]
            return [
                splits.ClassQuotas(train, val_per_class, val, self.test, float(ratio))
                for train, val, ratio in itertools.product(self.per_class, vals, self.imbalance or [1])
            ]
        values: list[tuple[Any, Any]] = list(itertools.product(self.per_class or self.train, self.val))
        if self.per_class:
            return [splits.PerClass(train, val, self.test) for train, val in values]
        return [splits.ByColumn(self.by, *pair) if self.by else splits.Shares(*pair) for pair in values]


def _check_split(rule: splits.SplitRule) -> None:
    if isinstance(rule, splits.ByValues):
        listed = [str(value) for values in rule[1:] for value in values]
        if twice := [value for value in listed if listed.count(value) > 1]:
            raise ValueError(f"{twice[0]} is listed twice, but a node can be in only one part")
    if isinstance(rule, splits.Shares):
        if not all(isinstance(share, float) and 0 < share < 1 for share in rule):
            raise ValueError(
                "train and val are shares between 0 and 1. For counts, use {per_class: 20, val: 500}"
            )
        if sum(rule) >= 1:
            raise ValueError("train and val must add up to less than 1, so that there are test nodes")
    counts_val = isinstance(rule, splits.PerClass | splits.ClassQuotas) and rule.val is not None
    if counts_val and not (isinstance(rule.val, int) and rule.val > 0):  # type: ignore[union-attr]
        raise ValueError("with per_class, val is a number of nodes")
    if isinstance(rule, splits.ByColumn) and splits.as_number(rule.train) >= splits.as_number(rule.val):
        raise ValueError("val must be later than train")


Inductive = Annotated[list[bool], Listed, Field(min_length=1)]  # both values are an axis
Splits = Annotated[list[SplitEntry], Listed, Field(min_length=1)]


class Range(Section):
    """An interval for a random or a TPE search."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


class SearchOptions(Section):
    """Tuning on validation scores.

    Attributes:
        space: Lists or ranges, for settings and keys of `train`. Each model takes those that it has.
            By default, the model's own grid.
        budget: The number of candidates, drawn at random. By default the whole grid is tried.
        seeds: The number of tuning seeds. By default 1 within each split, and otherwise 3.
        method: `halving` (the default), `grid` or `tpe`.
        halving: `false` is the same as `method: grid`.
        within_split: Whether each split chooses its own winner. By default, wherever the splits differ.
        sample_seed: The seed for the draw of candidates.
    """

    method: Text | None = None
    space: Settings = {}
    budget: Count | None = None
    seeds: Count | None = None
    halving: bool = True
    within_split: bool | None = None
    sample_seed: int = 0

    @property
    def tuning_seeds(self) -> int:
        return self.seeds or (1 if self.within_split else 3)


def _optional_search(value: Any) -> Any:
    if value is None or value is False:
        return value
    return SearchOptions.model_validate({} if value is True else value)


# On an entry: keys laid over the suite's `search`, or false for no tuning.
EntrySearch = Annotated[SearchOptions | Literal[False] | None, BeforeValidator(_optional_search)]


class DatasetEntry(Section):
    """A graph. Further keys are cSBM's parameters, where a list is an axis.

    Attributes:
        name: A built-in graph, or a name for yours.
        label: Its name in tables.
        path: Your graph's folder or file.
        files: Which file has the `nodes`, `edges`, `labels`, `features` or `split`.
        columns: The roles of a table's columns.
        class: A PyG dataset's import path.
        function: A plugin's function that returns the graph.
        arguments: The arguments of either.
        target: `class` (the default), `multi-label` or `regression`.
        directed: Whether to keep the edges' direction.
        unlabelled: Labels that mean "no label".
        normalize: How features are scaled.
        largest_component: Whether to keep only the largest connected component.
        encoding: The tables' encoding, if it is not UTF-8 or UTF-16.
        delimiter: The tables' delimiter, if the guess is wrong. For one table, write `{edges: ";"}`.
        decimal: The decimal mark, given in the same way.
        header: Whether there is a header, given in the same way.
        encoder: A sentence-transformers model for its text, in place of TF-IDF.
        keep: Attributes, `edge_weight` or features that look as if they gave away labels, and do not.
        models: The labels of the rows to run on it.
    """

    model_config = ConfigDict(extra="allow")

    name: Text | None = None
    path: Annotated[str, BeforeValidator(_as_text)] | None = None
    data: SkipJsonSchema[Any] = Field(default=None, exclude=True)
    label: Text | None = None
    splits: Splits | None = None
    models: Annotated[list[Text], Listed, Field(min_length=1)] | None = None
    seeds: Count | None = None
    normalize: Annotated[list[Normalize], Field(min_length=1)] | Normalize = "auto"
    metric: MetricName | None = None
    target: TargetName | None = None
    largest_component: bool = False
    encoder: Text | None = None
    keep: Names = []
    columns: dict[str, Any] = {}
    files: dict[str, Annotated[str, BeforeValidator(str)]] = {}
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    delimiter: str | dict[str, str] | None = None
    decimal: str | dict[str, str] | None = None
    header: bool | dict[str, bool] | None = None
    directed: bool | None = None
    inductive: Inductive | None = None
    sampling: SamplingEntry | None = None
    unlabelled: Annotated[list[str | int | float], Listed] | None = None
    dataset_class: Text | None = Field(default=None, alias="class")
    function: Text | None = None
    arguments: Settings = {}
    search: EntrySearch = None
    resources: Resources = Resources()

    @classmethod
    def _long_form(cls, value: Any) -> Any:
        if is_pyg(value) or is_networkx(value):
            return {"data": value, "name": str(getattr(value, "name", "") or "graph")}
        if isinstance(value, os.PathLike):
            return {"path": value}
        if not isinstance(value, str | int | dict | DatasetEntry):
            raise ValueError(
                f"a dataset is a name, a path, a mapping, a NetworkX graph or a PyG Data, not a {type(value).__name__}"
            )
        return {"name": value} if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not self.name and not self.path:
            raise ValueError("a dataset needs a name or a path")
        origins = [self.data is not None, self.path or self.files, self.dataset_class, self.function]
        if sum(map(bool, origins)) > 1:
            raise ValueError("give one of a path (or files), a class, a function and data")
        if self.arguments and not (self.dataset_class or self.function):
            raise ValueError(
                "arguments needs a class or a function, as in {class: torch_geometric.datasets.WikiCS, "
                "arguments: {root: data}}"
            )
        for role, names in self.columns.items():
            is_list = role in LISTS or (role == "label" and isinstance(names, list))
            self.columns[role] = [str(name) for name in _as_list(names)] if is_list else str(names)
        return self


class ModelEntry(Section):
    """A model. Further keys are its settings, where a list is an axis.

    Attributes:
        name: A registered model, or a class's import path.
        label: Its name in tables, as plain text.
        like: In place of `name`, the label of a row above.
        settings: Settings that are never axes.
        transform: Changes to the graph that it sees.
        inputs: Arguments of `forward` that get an adjacency matrix.
        accelerate: Whether your module is sped up.
        replay: Whether its epochs may be replayed.
        output: What your model returns: `logits`, `probabilities` or `log_probabilities`.
        standardize: Whether your model is trained on a standardised regression target.
    """

    model_config = ConfigDict(extra="allow")

    name: Text = ""
    model: SkipJsonSchema[Any] = Field(default=None, exclude=True)
    label: Text | None = None
    settings: Settings = {}
    like: Text | None = None
    # These are checked with the model, which may have a setting of such a name. `ModelOptions` has their types.
    inputs: Any = None
    accelerate: Any = True
    transform: Any = None
    sampling: Any = None
    replay: Any = True
    output: Any = None
    standardize: Any = None
    train: Settings = {}
    search: EntrySearch = None
    resources: Resources = Resources()

    @classmethod
    def _long_form(cls, value: Any) -> Any:
        if hasattr(value, "state_dict") and not isinstance(value, type):
            raise ValueError("pass the model's class, not an instance: each run builds a fresh one")
        if isinstance(value, str) or callable(value):
            value = {"name": value}
        if isinstance(value, dict) and callable(value.get("name")):
            value = {key: item for key, item in value.items() if key != "name"} | {"model": value["name"]}
        if isinstance(value, dict) and callable(value.get("model")):
            value = {"name": getattr(value["model"], "__name__", "model")} | value
        elif isinstance(value, dict) and "model" in value:
            raise ValueError('a model is named by "name", not by "model"')
        return value

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not self.name and not self.like:
            raise ValueError("a model needs a name, or like with the label of a row above it")
        if self.name and self.like:
            raise ValueError("give name or like, not both. A setting that is called like goes under settings")
        if not self.name and not self.label:
            raise ValueError("a row that is like another needs a label of its own")
        if not self.name and "search" in self.model_fields_set:
            raise ValueError(f"it takes the winners of {self.like}, so it has no search of its own")
        return self

    @pydantic.field_serializer("transform", when_used="json")
    def _objects_by_name(self, value: Any) -> Any:
        return to_jsonable_python(value, fallback=lambda each: getattr(each, "__name__", type(each).__name__))


class Override(Section):
    """Settings for the runs that match. A name matches an entry's name or label, or with `exact` its label alone."""

    dataset: Names = []
    model: Names = []
    split: Annotated[list[SplitEntry], Listed] = []
    where: Settings = {}
    seeds: list[Annotated[int, Field(ge=0)]] = []
    exact: bool = False
    train: Settings = {}
    settings: Settings = {}


class PerturbEntry(Section):
    """A change to the graph at each of some rates, made before training or at test time only, for some `models`."""

    kind: Annotated[Text, AfterValidator(str.lower), Field(json_schema_extra={"examples": list(KINDS)})]
    rates: Annotated[list[Annotated[float, Field(ge=0, le=1)]], Listed, Field(min_length=1)]
    when: Literal["test", "train"] = "test"
    models: Names = []

    @model_validator(mode="after")
    def _labels_flip_in_training(self) -> Self:
        if self.kind == "flip-labels":
            if self.when == "test" and "when" in self.model_fields_set:
                raise ValueError("flip-labels changes the training labels only, so it takes when: train")
            self.when = "train"
        return self


class FigureEntry(Section):
    """A figure of some kind, over all of the runs or over those of some datasets, models and splits.

    `metric` is another stored metric, or a logged value, to show in place of the score.
    """

    kind: FigureKind
    name: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")
    x: Names = []
    xlabel: Text | None = None
    y: Text | None = None
    metric: MetricName | None = None
    by: Literal["local-homophily", "degree", "class"] | None = None
    datasets: Names = []
    models: Names = []
    splits: Names = []

    @classmethod
    def _long_form(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_axis(self) -> Self:
        if self.kind == "axis" and not self.x:
            raise ValueError("an axis figure needs x, as in {kind: axis, x: hidden}")
        if self.kind == "heatmap" and (not self.x or not self.y or self.y in self.x):
            raise ValueError("a heatmap needs two axes, as in {kind: heatmap, x: hops, y: alpha}")
        for key, kind in [("y", "heatmap"), ("by", "slices")]:
            if getattr(self, key) and self.kind != kind:
                raise ValueError(f"{key} applies only to a figure of the kind {kind}")
        return self


class TableOptions(Section):
    """How scores are shown.

    Attributes:
        spread: What follows ±: `ci95`, the standard deviation `std`, or the standard error `sem`.
        decimals: How many decimals, from 0 to 6.
        baseline: A row whose mean is subtracted from the others, in brackets.
        test: The test behind the †: `paired` or `corrected`.
        models: The rows that the main table and the ranks compare. By default all.
        datasets: The datasets that they are compared on. By default all.
        metrics: Several metrics to show side by side.
        names: New names for rows and datasets, as in `{my-gnn: Ours}`.
    """

    spread: Literal["ci95", "std", "sem"] = "ci95"
    decimals: int = Field(default=2, ge=0, le=6)
    baseline: Text | None = None
    test: Literal["paired", "corrected"] = "paired"
    metrics: Annotated[list[MetricName], Listed] = []
    names: dict[Text, Text] = {}
    datasets: Names = []
    models: Names = []
