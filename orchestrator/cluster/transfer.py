"""Sending a cluster only what it lacks: a store by its files' sizes, since they only grow, and data by content."""

import hashlib
import io
import re
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from nodebench.errors import InputError
from nodebench.results.store.files import write_file, writing

STORE_FILE = re.compile(r"format\.json|records/[\w-]+\.jsonl|manifests/[\w-]+\.json\.gz|arrays/\w+\.\w+\.npz")
PART_BYTES = 16_000_000
BATCH_BYTES = 80_000_000  # Ray's server refuses a request over 100 MiB
KEPT_SECONDS = 7 * 86_400
SUFFIX = ".part"


def inventory(root: Path) -> dict[str, int]:
    files = {path.relative_to(root).as_posix(): path for path in root.rglob("*")}
    return {name: path.stat().st_size for name, path in files.items() if STORE_FILE.fullmatch(name)}


def pack(root: Path, theirs: dict[str, int], limit: int) -> tuple[bytes, bool]:
    """A zip of what the other side lacks, cut off past `limit` bytes; and whether it is all."""
    lacking = [name for name, size in inventory(root).items() if _is_needed(name, size, theirs.get(name))]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        while lacking and buffer.tell() < limit:
            name = lacking.pop(0)
            archive.writestr(name, (root / name).read_bytes())
    return buffer.getvalue(), not lacking


def unpack(content: bytes, root: Path, replace_manifests: bool) -> None:
    with writing(root.parent), zipfile.ZipFile(io.BytesIO(content)) as archive:
        ours = inventory(root)
        for member in archive.infolist():
            name = member.filename
            keep_ours = name in ours and name.startswith("manifests/") and not replace_manifests
            wanted = _is_needed(name, member.file_size, ours.get(name)) and not keep_ours
            if wanted and STORE_FILE.fullmatch(name):
                write_file(root / name, archive.read(member))


def _is_needed(name: str, size: int, other: int | None) -> bool:
    """Whether the other side needs this file. A manifest is rewritten while its study runs, and may shrink."""
    return other is None or (size != other if name.startswith("manifests/") else size > other)


def split(content: bytes | memoryview) -> list[tuple[str, memoryview]]:
    pieces = (memoryview(content)[at : at + PART_BYTES] for at in range(0, len(content), PART_BYTES))
    return [(_name(piece), piece) for piece in pieces]


def _name(piece: bytes | memoryview) -> str:
    return hashlib.sha256(piece).hexdigest() + SUFFIX


def batches(parts: dict[str, memoryview]) -> Iterator[dict[str, memoryview]]:
    """Group the parts into batches that each fit in one request. There is always one at least."""
    batch: dict[str, memoryview] = {}
    for name, piece in parts.items():
        if sum(map(len, batch.values())) + len(piece) > BATCH_BYTES:
            yield batch
            batch = {}
        batch[name] = piece
    yield batch


class PartCache:
    """The head node's folder of parts. One that no study has asked for in a week is deleted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def receive(self, source: Path) -> None:
        with writing(self.folder):
            for path in source.glob(f"*{SUFFIX}"):
                write_file(self.folder / path.name, path.read_bytes())

    def lacking(self, names: Iterable[str]) -> list[str]:
        absent = []
        for name in names:
            if (self.folder / name).exists():
                (self.folder / name).touch()
            else:
                absent.append(name)
        delete_older(self.folder.glob(f"*{SUFFIX}"), KEPT_SECONDS)
        return absent

    def join(self, names: list[str]) -> bytearray:
        content = bytearray()
        for name in names:
            piece = (self.folder / name).read_bytes()
            if _name(piece) != name:
                (self.folder / name).unlink()
                raise InputError(
                    f"{self.folder / name} was damaged on the head node. Submit again to send it anew."
                )
            content += piece
        return content


def delete_older(paths: Iterable[Path], seconds: float) -> None:
    for path in paths:
        with suppress(FileNotFoundError):  # another job has just done so
            if time.time() - path.stat().st_mtime > seconds:
                path.unlink()
