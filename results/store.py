"""The store: append-only plain files that any number of writers can share. docs/store.md has the format."""

import gzip
import io
import json
import os
import re
import secrets
import time
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

FORMAT = 1
FINAL = ("ok", "diverged", "skipped")
ARRAY_KINDS = ("curves", "predictions", "embeddings", "weights")
SECONDS_BETWEEN_SYNCS = 1.0
KEY = re.compile(rb'\{"key": ?"(\w+)"')

Record = dict[str, Any]


class StoreError(ValueError):
    """A folder that cannot be read or written as a store."""


class StoreWarning(UserWarning):
    """Part of a store is damaged, and was passed over."""


class Store:
    """Use it as a context manager to write."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, folder / "store"
        self._writer = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
        self._file: io.FileIO | None = None
        self._synced = 0.0
        self._own_manifest: Path | None = None
        if self.exists:
            self._check_format()

    @property
    def exists(self) -> bool:
        return os.path.exists(self.root / "format.json")  # noqa: PTH110 (never raises, unlike Path.exists)

    def __enter__(self) -> Self:
        with writing(self.folder):
            for part in ("records", "manifests"):
                (self.root / part).mkdir(parents=True, exist_ok=True)
            write_file(self.root / "format.json", json.dumps({"format": FORMAT}).encode() + b"\n")
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            with suppress(OSError), self._file:
                os.fsync(self._file.fileno())
            self._file = None

    def get(self, key: str) -> Record | None:
        """The newest final record of a run, or else its newest failure."""
        records = [record for line in self._lines.get(key, ()) if (record := _parse(line))]
        if len(records) < 2:
            return records[0] if records else None
        *older, newest = sorted(records, key=lambda record: (record["status"] in FINAL, record["time"]))
        for other in reversed(older):  # extras are of use only if they come from the very same fit
            if "test" in newest and (other.get("val"), other.get("test")) == (newest["val"], newest["test"]):
                newest["perturbed"] = other.get("perturbed", {}) | newest.get("perturbed", {})
                if "timing" in other and "timing" not in newest:
                    newest |= {
                        field: other[field] for field in ("timing", "train_seconds", "device", "hardware")
                    }
        if (
            newest["status"] == "ok"
            and (last := max(records, key=lambda record: record["time"]))["status"] == "failed"
        ):
            newest["later_failure"] = last
        return newest

    def add(self, record: Record, arrays: dict[str, dict[str, Any]]) -> None:
        """Arrays go first, so that a record never names a file that is not there."""
        line = json.dumps({"key": record["key"]} | record, separators=(",", ":")).encode() + b"\n"
        lines = self._lines[record["key"]]
        with writing(self.folder):
            for kind, content in arrays.items():
                np.savez_compressed(buffer := io.BytesIO(), **content)
                write_file(self._array_path(record["key"], kind), buffer.getvalue())
                self.array_names.add(f"{record['key']}.{kind}.npz")
            self._file = self._file or io.FileIO(self.root / "records" / f"{self._writer}.jsonl", "a")
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
            if time.monotonic() - self._synced > SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        lines.append(line)

    def saved(self, record: Record) -> set[str]:
        kinds = {kind for kind in ARRAY_KINDS if f"{record['key']}.{kind}.npz" in self.array_names}
        return kinds | ({"timing"} if "timing" in record else set())

    def arrays(self, key: str, kind: str) -> dict[str, np.ndarray] | None:
        path = self._array_path(key, kind)
        try:
            with np.load(path, allow_pickle=False) as content:
                return dict(content)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            _warn(f"{path} is damaged. Delete it and run the suite again.")
            return None

    def manifests(self) -> Iterator[dict[str, Any]]:
        """Newest first."""
        for path in self._manifest_paths():
            try:
                yield json.loads(gzip.decompress(path.read_bytes()))
            except FileNotFoundError:
                continue  # its writer has just replaced it
            except (OSError, ValueError, EOFError, zlib.error):
                _warn(f"{path} is damaged. Running its suite again lists its runs anew.")

    def newest_manifest(self, suite: str) -> dict[str, Any] | None:
        return next((manifest for manifest in self.manifests() if manifest["suite"] == suite), None)

    def add_manifest(self, manifest: dict[str, Any]) -> None:
        """An invocation has one manifest, which it rewrites as its searches advance."""
        text = json.dumps(manifest, separators=(",", ":"))
        if json.loads(text) == next(self.manifests(), None):
            return
        if self._own_manifest is None:
            # Later than every other, even if this machine's clock is behind theirs.
            numbers = [int(path.name[:20]) + 1 for path in self._manifest_paths()]
            name = f"{max([time.time_ns(), *numbers]):020d}-{self._writer[-8:]}.json.gz"
            self._own_manifest = self.root / "manifests" / name
        with writing(self.folder):
            write_file(self._own_manifest, gzip.compress(text.encode(), compresslevel=6, mtime=0))

    def _manifest_paths(self) -> list[Path]:
        return sorted((self.root / "manifests").glob("[0-9]" * 20 + "*.json.gz"), reverse=True)

    def _array_path(self, key: str, kind: str) -> Path:
        return self.root / "arrays" / f"{key}.{kind}.npz"

    @cached_property
    def array_names(self) -> set[str]:
        return {path.name for path in (self.root / "arrays").glob("*.npz")}

    @cached_property
    def _lines(self) -> dict[str, list[bytes]]:
        """Kept as text and parsed on demand, which takes a fifth of the memory."""
        lines = defaultdict(list)
        for path in sorted((self.root / "records").glob("*.jsonl")):
            try:
                content = path.read_bytes().splitlines(keepends=True)
            except OSError as error:
                raise StoreError(f"{path}: cannot be read ({error.strerror}).") from error
            for number, line in enumerate(content, start=1):
                if (match := KEY.match(line)) and line.rstrip().endswith(b"}"):
                    lines[match[1].decode()].append(line)
                elif line.strip() and number < len(content):  # a torn last line is what a kill leaves
                    _warn(f"{path}, line {number} is damaged. Its run counts as missing.")
        return lines

    def _check_format(self) -> None:
        path = self.root / "format.json"
        try:
            found = int(json.loads(path.read_bytes())["format"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(f'{path}: cannot be read. It should hold {{"format": {FORMAT}}}.') from error
        if found > FORMAT:
            raise StoreError(
                f"{self.folder}: its store has format {found}, and this nodebench reads {FORMAT}. Upgrade."
            )


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"{folder}: cannot write there ({error.strerror}). What was stored before is intact. "
            "Free some space or choose another --out, then run the same command."
        ) from error


def write_file(path: Path, content: bytes) -> None:
    """Whole or not at all, whoever else is writing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _parse(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if {"status", "time"} <= record.keys() else None


def _warn(message: str) -> None:
    warnings.warn(message, StoreWarning, stacklevel=1)
