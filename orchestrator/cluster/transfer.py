"""Sending the other side only what it lacks of a store, judged by its files' sizes, since they only grow."""

import io
import re
import zipfile
from pathlib import Path

from nodebench.results.store.files import write_file, writing

STORE_FILE = re.compile(r"format\.json|records/[\w-]+\.jsonl|manifests/[\w-]+\.json\.gz|arrays/\w+\.\w+\.npz")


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
