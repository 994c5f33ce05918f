"""The built-in graphs: where their files are, and what they must contain."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from nodebench.datasets.features import Normalize
from nodebench.errors import InputError, suggest


@dataclass(frozen=True)
class Download:
    """A file's address, and its checksum: a SHA-256, or a Git blob id, or empty where neither is known."""

    url: str
    checksum: str

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


@dataclass(frozen=True)
class CatalogueEntry:
    """A built-in graph. catalogue.yaml describes the fields."""

    name: str
    files: tuple[Download, ...]
    counts: list[int | None]
    credit: str
    format: str = "npz"
    metric: str = "accuracy"
    normalize: Normalize = "rows"
    directed: bool = False
    parts: list[str] | None = None
    has_direction: bool = False
    folder: str = ""

    @property
    def is_archive(self) -> bool:
        """Whether its one file is a zip archive of a folder."""
        return self.format in ("ogb", "graphland")


@cache
def catalogue() -> dict[str, CatalogueEntry]:
    here = Path(__file__).parent
    rows = list(csv.DictReader((here / "files.csv").read_text().splitlines()))
    entries = {}
    for name, facts in YAML(typ="safe").load(here / "catalogue.yaml").items():
        files = tuple(Download(row["url"], row["checksum"]) for row in rows if row["dataset"] == name)
        entries[name] = CatalogueEntry(name, files, **facts)
    return entries


def names() -> list[str]:
    return [*catalogue(), "csbm"]


def has_named_splits(name: str) -> bool:
    """Whether this is a built-in graph whose split is chosen with `files`."""
    return name.lower() in catalogue() and catalogue()[name.lower()].format == "graphland"


def find_source(name: str) -> CatalogueEntry:
    if name.lower() == "csbm":
        raise InputError("csbm is generated, so it has no files.")
    if name.lower() not in catalogue():
        raise InputError(f'"{name}" is neither a dataset nor an existing path. {suggest(name, names())}')
    return catalogue()[name.lower()]
