"""A suite: what to run, from a YAML file or from Python."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationError

from ..datasets.errors import InputError, suggest
from ..datasets.metrics import Metric
from .parsing import explain, plain, read_yaml
from .schema import (
    Count,
    DatasetEntry,
    EntrySearch,
    Figure,
    Listed,
    ModelEntry,
    Override,
    Part,
    Perturb,
    Resources,
    Saved,
    Splits,
    Text,
    Train,
)

BUILT_IN = Path(__file__).parent / "suites"


class Suite(Part):
    """The keys of a suite file as keyword arguments. A dataset may also be a PyG `Data`, and a model a class."""

    name: Text = "study"
    description: Text | None = None
    datasets: Annotated[list[DatasetEntry], Listed, Field(min_length=1)]
    models: Annotated[list[ModelEntry], Listed, Field(min_length=1)]
    splits: Splits | None = None
    seeds: Count = 10
    repeats: Count = 1
    metric: Metric | None = None
    preset: Text | None = None
    train: dict[str, Any] = {}
    overrides: Annotated[list[Override], Listed] = []
    search: EntrySearch = None
    perturb: Annotated[list[Perturb], Listed] = []
    save: Annotated[list[Saved], Listed] = []
    figures: Annotated[list[Figure], Listed] | None = None
    published: Text | None = None
    plugins: Annotated[list[Annotated[str, BeforeValidator(str)]], Listed] = []
    resources: Resources = Resources()

    _place: str = PrivateAttr("the suite")
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**plain(keys))
        except ValidationError as error:
            raise InputError(explain(error)) from None
        if "/" in self.name or "\\" in self.name or self.name.startswith(".") or not self.name.isprintable():
            raise InputError(
                "name: it names the output folder, so it cannot hold a slash or start with a dot."
            )

    @classmethod
    def load(cls, name_or_path: str | Path) -> Self:
        """A built-in suite by its name, or a file. Paths inside a file are relative to it."""
        path, place = Path(name_or_path).expanduser(), str(name_or_path)
        if not path.is_file():
            if place.lower() not in built_in():
                advice = "" if path.suffix else f" {suggest(place, built_in())}"
                raise InputError(f"{place}: there is no such suite file or built-in suite.{advice}")
            path = built_in()[place.lower()]
        keys = read_yaml(path)
        if not isinstance(keys, dict):
            raise InputError(f"{place}: a suite is a mapping with at least the keys datasets and models.")
        try:
            suite = cls(
                **{"name": path.stem} | {str(key): value for key, value in keys.items() if value is not None}
            )
        except InputError as error:
            raise InputError(f"{place}, {error}") from None
        suite._place, suite._folder = place, path.absolute().parent
        return suite


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.yaml"))}


def json_schema() -> dict[str, Any]:
    """The schema for editors, with the short forms that validation spells out."""
    schema = Suite.model_json_schema()
    parts = schema["$defs"]
    train = Train.model_json_schema()
    train["properties"] = {
        key: {"anyOf": [value, {"type": "array", "items": value}]}
        for key, value in train["properties"].items()
    }
    for owner in (schema, parts["ModelEntry"], parts["Override"]):
        owner["properties"]["train"] = train
    parts["Resources"]["properties"]["memory"]["anyOf"].append({"type": "string"})
    for owner in (schema, *parts.values()):
        for key, value in owner["properties"].items():
            options = value.get("anyOf", [value])
            singles = [option["items"] for option in options if "items" in option]
            if singles or key == "search":
                owner["properties"][key] = {"anyOf": [*options, *(singles or [{"const": True}])]}
    for name, short in [
        ("DatasetEntry", {"type": "string"}),
        ("ModelEntry", {"type": "string"}),
        ("SplitEntry", {"type": "string"}),
        ("Figure", parts["Figure"]["properties"]["kind"]),
    ]:
        parts[name] = {"anyOf": [short, parts[name]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
