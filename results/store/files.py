"""The store: append-only plain files that any number of writers can share. docs/store.md has the format."""

import gzip
import io
import json
import math
import os
import secrets
import time
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from nodebench.errors import StoreError, StoreWarning

from .manifest import Manifest, replaced_by
from .records import Arrays, RunRecord, Status

FORMAT = 1
ARRAY_KINDS = ("curves", "predictions", "embeddings", "weights")
PER_NODE = {"predictions", "embeddings"}  # these kinds name the nodes and the classes
SECONDS_BETWEEN_SYNCS = 1.0
UNREADABLE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)
_MANIFEST = TypeAdapter(Manifest)


class Store:
    """The records, manifests and arrays of an output folder. Use it as a context manager to write.

    It also has the records of the `baselines` folder, which it copies when it is first written to.
    """

    def __init__(self, folder: Path, baselines: Path | None = None) -> None:
        self.folder = folder
        self.root = folder / "store"
        self._writer = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
        self._file: io.FileIO | None = None
        self._synced = 0.0
        self._own_manifest: Path | None = None
        self._follows: list[str] = []
        if self.exists:
            self._check_format()
        if baselines and not Store(baselines).exists:
            raise StoreError(f"--baselines: {baselines} has no store. Name the output folder of a run.")
        lent = Store(baselines)._record_paths() if baselines else []
        sizes = {path.name: path.stat().st_size for path in self._record_paths()} if lent else {}
        self._borrowed = [path for path in lent if path.stat().st_size > sizes.get(path.name, 0)]

    @property
    def exists(self) -> bool:
        return os.path.exists(self.root / "format.json")  # noqa: PTH110 (never raises, unlike Path.exists)

    def __enter__(self) -> Self:
        with writing(self.folder):
            for part in ("records", "manifests"):
                (self.root / part).mkdir(parents=True, exist_ok=True)
            write_file(self.root / "format.json", json.dumps({"format": FORMAT}).encode() + b"\n")
            while self._borrowed:
                path = self._borrowed.pop()
                write_file(self.root / "records" / path.name, path.read_bytes())
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            with suppress(OSError), self._file:
                os.fsync(self._file.fileno())
            self._file = None

    def get(self, key: str, files: Mapping[str, str] | None = None) -> RunRecord | None:
        """The newest final record of a run, or else its newest failure.

        Given the digests of `files`, only the records after the last one that read other content count.
        """
        records = self.records(key)
        stale = [each.time for each in records if each.status.final and each.read_other_files(files or {})]
        if not (records := [record for record in records if record.time > max(stale, default=-math.inf)]):
            return None
        *older, newest = sorted(records, key=lambda record: (record.status.final, record.time))
        for other in reversed(older):  # extra outputs are of use only if they come from the very same fit
            same_scores = newest.test and (other.val, other.test) == (newest.val, newest.test)
            if same_scores and not other.read_other_files(newest.files or {}):
                newest.perturbed = (other.perturbed or {}) | (newest.perturbed or {})
                if other.timing and not newest.timing:
                    newest.timing, newest.train_seconds = other.timing, other.train_seconds
                    newest.prepare_seconds = other.prepare_seconds
                    newest.device, newest.hardware = other.device, other.hardware
        return newest

    def failed_refit(self, key: str) -> RunRecord | None:
        """The newest record of a finished run, if it is a failed attempt to train it again for an extra output."""
        if len(self._lines.get(key, ())) < 2:
            return None
        records = sorted(self.records(key), key=lambda record: record.time)
        finished = any(record.status is Status.OK for record in records)
        return records[-1] if finished and records[-1].status is Status.FAILED else None

    def add(self, record: RunRecord, arrays: Arrays) -> None:
        """Store a run. Its arrays go first, so that a record never names a file that is not there."""
        record.checksum = record.checksum or record.whole_checksum()
        line = record.to_line()
        lines = self._lines[record.key]
        for kind, content in arrays.items():
            self.add_arrays(record.key, kind, content)
        with writing(self.folder):
            self._file = self._file or io.FileIO(self.root / "records" / f"{self._writer}.jsonl", "a")
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
            if time.monotonic() - self._synced > SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        lines.append(line)

    def add_arrays(self, key: str, kind: str, content: dict[str, np.ndarray]) -> None:
        with writing(self.folder):
            np.savez_compressed(buffer := io.BytesIO(), **content)  # type: ignore[arg-type]
            write_file(self._array_path(key, kind), buffer.getvalue())
        self.array_names.add(f"{key}.{kind}.npz")

    def saved(self, record: RunRecord) -> set[str]:
        kinds = {kind for kind in ARRAY_KINDS if f"{record.key}.{kind}.npz" in self.array_names}
        if "embeddings" in kinds and _holds_logits(self._array_path(record.key, "embeddings")):
            kinds.remove("embeddings")
        return kinds | {kind for kind in ("timing", "slices") if getattr(record, kind)}

    def arrays(self, key: str, kind: str) -> dict[str, np.ndarray] | None:
        path = self._array_path(key, kind)
        if kind == "embeddings" and _holds_logits(path):
            return None
        try:
            with np.load(path, allow_pickle=False) as content:
                return dict(content)
        except FileNotFoundError:
            return None
        except UNREADABLE:
            _warn(f"{path} is damaged. Delete it and run the suite again.")
            return None

    def manifests(self) -> Iterator[Manifest]:
        """The stored manifests, newest first."""
        for path in self._manifest_paths():
            try:
                manifest = _MANIFEST.validate_json(gzip.decompress(path.read_bytes()))
                yield replace(manifest, id=path.name.removesuffix(".json.gz")[-8:])
            except FileNotFoundError:
                continue  # its writer has just replaced it
            except (OSError, ValueError, EOFError, zlib.error):
                _warn(f"{path} is damaged. Running its suite again lists its runs anew.")

    def add_manifest(self, manifest: Manifest) -> None:
        """Write this invocation's manifest, in place of the one that it wrote before."""
        newest = next(self.manifests(), None)
        if newest and _as_json(manifest, None) == _as_json(newest, None):
            return
        if self._own_manifest is None:
            self._follows = replaced_by(manifest, self.manifests())
            # Later than every other, even if this machine's clock is behind theirs.
            numbers = [int(path.name[:20]) + 1 for path in self._manifest_paths()]
            name = f"{max([time.time_ns(), *numbers]):020d}-{self._writer[-8:]}.json.gz"
            self._own_manifest = self.root / "manifests" / name
        text = _as_json(manifest, self._follows)
        with writing(self.folder):
            write_file(self._own_manifest, gzip.compress(text, compresslevel=6, mtime=0))

    def records(self, key: str) -> list[RunRecord]:
        """Every record of a run, as it was written."""
        return [RunRecord.from_line(line) for line in self._lines.get(key, ())]

    def _record_paths(self) -> list[Path]:
        return sorted((self.root / "records").glob("*.jsonl"))

    def _manifest_paths(self) -> list[Path]:
        return sorted((self.root / "manifests").glob("[0-9]" * 20 + "*.json.gz"), reverse=True)

    def _array_path(self, key: str, kind: str) -> Path:
        return self.root / "arrays" / f"{key}.{kind}.npz"

    @cached_property
    def array_names(self) -> set[str]:
        return {path.name for path in (self.root / "arrays").glob("*.npz")}

    @cached_property
    def _lines(self) -> dict[str, list[bytes]]:
        """The valid lines by key. Kept as text and parsed again on demand, they take a fifth of the memory."""
        lines = defaultdict(list)
        for path in self._record_paths() + self._borrowed:
            try:
                content = path.read_bytes().splitlines(keepends=True)
            except OSError as error:
                raise StoreError(f"{path}: cannot be read ({error.strerror}).") from error
            for number, line in enumerate(content, start=1):
                try:
                    lines[RunRecord.from_line(line).key].append(line)
                except ValueError:
                    torn = not line.endswith(b"\n")  # what a kill leaves, or a writer that is still at work
                    if line.strip() and not torn:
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


def _as_json(manifest: Manifest, follows: list[str] | None) -> bytes:
    stored = replace(manifest, id="", follows=follows)
    return _MANIFEST.dump_json(stored, by_alias=True, exclude_defaults=True)


def _holds_logits(path: Path) -> bool:
    """Whether a file of embeddings has a model's outputs, which versions before 0.4 saved if it gave no others."""
    with suppress(*UNREADABLE), np.load(path, allow_pickle=False) as content:
        if "embeddings" in content and "hidden" not in content:
            return content["embeddings"].shape[1] <= len(content["classes"])
    return False


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a failure to write in `folder` into a StoreError."""
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"{folder}: cannot write there ({error.strerror}). What was stored before is intact. "
            "Free some space or choose another --out, then run the same command."
        ) from error


def write_file(path: Path, content: bytes) -> None:
    """Write a file atomically, whoever else is writing it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _warn(message: str) -> None:
    warnings.warn(message, StoreWarning, stacklevel=1)
