"""Noticing an edit to a record or a file, and where it differs. A careful forgery passes a checksum."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nodebench.results.store.files import write_file
from nodebench.results.store.records import RunRecord, Status

FILE_LIST = "SHA256SUMS"
CLOSED_FOLDERS = ("store", "tables", "figures", "code", "modules", "inputs")  # a reviewer adds nothing
WITHOUT_CHECKSUMS = ("0.1.0", "0.2.0")  # versions of nodebench
NUMBER = re.compile(r"(\d+\.\d+(?:e[+-]?\d+)?)")
ROUNDING = 1e-9
QUOTED = 60  # characters


def is_edited(record: RunRecord) -> bool:
    """Whether the record was changed after it was stored."""
    if record.checksum:
        return record.checksum not in (record.whole_checksum(), record.checksum_of_scores())
    if record.versions is None:  # no worker has had the run
        return record.status is Status.OK
    return record.versions.get("nodebench") not in WITHOUT_CHECKSUMS


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)


def write_file_list(package: Path) -> None:
    (package / FILE_LIST).unlink(missing_ok=True)
    lines = [f"{_digest(path)}  {path.relative_to(package).as_posix()}\n" for path in files_in(package)]
    write_file(package / FILE_LIST, "".join(lines).encode())


def intact_files(folder: Path) -> dict[str, bool]:
    """For each file that a package lists, whether it is as it was packed. An output folder lists none."""
    if not (folder / FILE_LIST).is_file():
        return {}
    lines = (line.partition("  ") for line in (folder / FILE_LIST).read_text("utf-8", "replace").splitlines())
    return {name: (folder / name).is_file() and _digest(folder / name) == digest for digest, _, name in lines}


def changed_files(package: Path, intact: dict[str, bool]) -> list[str]:
    """The files that were edited, deleted or added."""
    present = [path.relative_to(package) for folder in CLOSED_FOLDERS for path in files_in(package / folder)]
    present = [path for path in present if path.parts[0] != "code" or path.suffix == ".py"]  # not its logs
    added = [path.as_posix() for path in present if path.as_posix() not in intact and path.name[0] != "."]
    return [name for name in (*intact, *added) if not intact.get(name)]


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def differences(found: Any, expected: Any, place: str = "", *, partial: bool = False) -> Iterator[str]:
    """A phrase for each difference between two JSON values. With `partial`, `found` may lack keys."""
    if isinstance(found, dict) and isinstance(expected, dict):
        for key in found if partial else found | expected:
            inner = f"{place}.{key}" if place else key
            yield from differences(found.get(key), expected.get(key), inner, partial=partial)
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, f"{place}[{index}]", partial=partial)
    elif isinstance(found, list) and isinstance(expected, list):
        yield f"{place} has {len(found)} items, not {len(expected)}"
    elif found != expected and not _close(found, expected):
        yield f"{place} is {str(found)[:QUOTED]}, not {str(expected)[:QUOTED]}"


def differing_lines(found: str, expected: str) -> Iterator[str]:
    """A phrase for each line of `found` that is not as expected."""
    lines = itertools.zip_longest(found.splitlines(), expected.splitlines(), fillvalue="")
    for number, (line, wanted) in enumerate(lines, start=1):
        for piece, other in itertools.zip_longest(_pieces(line), _pieces(wanted), fillvalue=""):
            if piece != other and not _close(piece, other):
                yield f'line {number} has "{str(piece)[:QUOTED]}", not "{str(other)[:QUOTED]}"'
                break


def _pieces(line: str) -> list[str | float]:
    """Its decimal numbers, and the text between them."""
    return [float(piece) if index % 2 else piece for index, piece in enumerate(NUMBER.split(line))]


def _close(first: Any, second: Any) -> bool:
    both_numbers = isinstance(first, float) and isinstance(second, float)
    return both_numbers and math.isclose(first, second, rel_tol=ROUNDING, abs_tol=ROUNDING**2)
