"""What all readers share: a dataset's options, and opening a user's file."""

import json
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from nodebench.datasets.limits import check_size
from nodebench.datasets.splits import SplitRule
from nodebench.datasets.text import decode
from nodebench.errors import InputError, located, suggest, warn

READ_ERRORS = (OSError, ValueError, LookupError, EOFError, SyntaxError, zlib.error, zipfile.BadZipFile)
ColumnNames: TypeAlias = Mapping[str, str | int | Sequence[str | int]]  # by role
GRAPH_SUFFIXES = (".npz", ".mat", ".graphml", ".gml", ".gexf", ".net")  # of files that hold a whole graph
TABLE_ROLES = ("nodes", "edges", "labels", "features", "split")
FORMAT_KEYS = ("columns", "files", "encoding", "delimiter", "decimal", "header")
STAND_INS = {  # how a file starts that was fetched in place of the data
    rb"version https://git-lfs": "this is a Git LFS pointer, not the data. Run git lfs pull in its repository.",
    rb"/annex/objects/": "this is a git-annex pointer, not the data. Run git annex get in its repository.",
    rb"\s*<(!doctype )?html": "this is a web page, not the data. Download the raw file.",
}


@dataclass(frozen=True)
class TextForm:
    """How one table is written. What is None is guessed."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None


@dataclass(frozen=True)
class ReadOptions:
    """What a suite's dataset entry says about its graph. `datasets.load` describes the fields."""

    columns: ColumnNames = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    delimiter: str | Mapping[str, str] | None = None
    decimal: str | Mapping[str, str] | None = None
    header: bool | Mapping[str, bool] | None = None
    split_by: Sequence[str] = ()
    normalize: str = "auto"
    inductive: bool = False
    target: str | None = None
    directed: bool | None = None
    unlabelled: Sequence[object] | None = None
    largest_component: bool = False
    keep: Sequence[str] = ()
    splits: Sequence[SplitRule] = ()
    encoder: str | None = None

    @property
    def text(self) -> list[str]:
        """The columns that hold the nodes' text."""
        return list(dict.fromkeys(column_names(self.columns.get("text", ()))))

    def given(self) -> list[str]:
        """The keys that are set, of those that only some formats heed."""
        return [key for key in FORMAT_KEYS if getattr(self, key) not in (None, {})]

    def form(self, role: str) -> TextForm:
        """The form of the table with that role. A key has one value for all tables, or one for each."""
        values: dict[str, Any] = {"delimiter": self.delimiter, "decimal": self.decimal, "header": self.header}
        for key, value in values.items():
            if isinstance(value, Mapping):
                check_keys(key, value, TABLE_ROLES)
                twin = {"nodes": "labels", "labels": "nodes"}.get(role)  # a graph has only one of the two
                values[key] = value.get(role, value.get(twin))
        if values["delimiter"] == "\\t":
            values["delimiter"] = "\t"
        form = TextForm(self.encoding, **values)
        if form.delimiter is not None and not re.fullmatch(r"[\t !#-~]", form.delimiter):
            raise InputError(f'delimiter is one character, such as ";" or "\\t", and not "{form.delimiter}".')
        if form.decimal not in (None, ".", ","):
            raise InputError(f'decimal is "." or ",", and not "{form.decimal}".')
        return form


def column_names(given: object) -> list[str]:
    return list(map(str, given)) if isinstance(given, list | tuple) else [str(given)]


def derives_from(kind: type, package: str, *names: str) -> bool:
    """Whether a class derives from one of a package's, judged by name so that the package need not be imported."""
    return any(base.__module__.startswith(package) and base.__name__ in names for base in kind.__mro__)


def check_keys(what: str, given: Iterable[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            raise InputError(f'{what} has no key "{key}". {suggest(key, known)}')


@contextmanager
def reading(path: Path, *own_errors: type[Exception]) -> Iterator[None]:
    """Refuse a file that is too large or is not the data, and turn a library's error into one that names the file."""
    with located(str(path)):
        try:
            check_size(file_bytes=path.stat().st_size)
            if path.is_file():
                with path.open("rb") as stream:
                    refuse_by_start(stream.read(100), STAND_INS)
            yield
        except InputError:
            raise
        except READ_ERRORS + own_errors as error:
            raise InputError(f"cannot be read ({getattr(error, 'strerror', None) or error}).") from error


def refuse_by_start(start: bytes, problems: dict[bytes, str]) -> None:
    for pattern, problem in problems.items():
        if re.match(pattern, start, re.I):
            raise InputError(problem)


def read_text(data: bytes, encoding: str | None, path: Path) -> str:
    """A data file's text. Without an `encoding`, what is no Unicode is taken as Windows-1252, with a warning."""
    try:
        return decode(data, encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if encoding:
            raise InputError(f"line {line} is not in {encoding}. Correct it, or the encoding.") from error
    way_out = "name the file's encoding in the dataset's entry, as in encoding: windows-1252"
    if not data.decode(errors="ignore").isascii():
        raise InputError(f"line {line} is not UTF-8, though other text is. Correct that line, or {way_out}.")
    warn(f"{path}: line {line} is not UTF-8, so the file is taken as Windows-1252. To be sure, {way_out}.")
    return decode(data)
