"""Finding a built-in graph's files on disk, or downloading them."""

import hashlib
import os
import stat
import sys
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import platformdirs

from nodebench.datasets.limits import check_size
from nodebench.datasets.readers.reader import reading
from nodebench.errors import InputError, located

from .catalogue import CatalogueEntry, Download

# By format, how the names start that are unpacked from an archive. The first shows that it has been.
CONTENTS = {"ogb": ("raw/", "split/"), "graphland": ("info.yaml", "")}


def fetch(entry: CatalogueEntry, data_dir: str | Path | None = None) -> dict[str, Path]:
    """The graph's files by name, each with its checksum verified. An archive is given as the folder that it unpacks to.

    They are looked for in the data folder and then in the user's cache. What is missing is downloaded
    into the data folder, or into the cache if that folder is read-only.
    """
    roots = [platformdirs.user_cache_path("nodebench") / "data"]
    if given := data_dir or os.environ.get("NODEBENCH_DATA"):
        roots.insert(0, Path(given).expanduser())
    find = _unpacked if entry.is_archive else _file
    return {file.name: find(file, entry, roots) for file in entry.files}


def _file(file: Download, entry: CatalogueEntry, roots: list[Path]) -> Path:
    for root in roots:
        if (path := root / (entry.folder or entry.name) / file.name).exists():
            with reading(path):
                if not _is_intact(path, file):
                    again = f"Delete it and run: nodebench data fetch {entry.name}"
                    raise InputError(f"the file is damaged (its checksum is wrong). {again}")
            return path
    return _download(file, _destination(entry, roots))


def _unpacked(file: Download, entry: CatalogueEntry, roots: list[Path]) -> Path:
    """The archive's folder: ours, or one that OGB's own loader or its user has unpacked."""
    stem = file.name.removesuffix(".zip")
    for root in roots:
        for name in (f"{entry.name}/{stem}", entry.name.replace("-", "_"), entry.name, stem):
            if (root / name / CONTENTS[entry.format][0]).exists():
                return root / name
    archive = _file(file, entry, roots)
    folder = _destination(entry, roots) / stem
    try:
        with located(str(archive)):
            _unpack(archive, folder, CONTENTS[entry.format])
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        again = f"If it is damaged, delete it and run: nodebench data fetch {entry.name}"
        raise InputError(f"{archive}: cannot be unpacked into {folder} ({error}). {again}") from error
    return folder


def _unpack(archive: Path, folder: Path, contents: tuple[str, ...]) -> None:
    """Unpack the graph and its splits. The folder appears whole or not at all, so two processes can do it at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(archive) as opened, tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        wanted = tuple(f"{folder.name}/{start}" for start in contents)
        members = [member for member in opened.infolist() if member.filename.startswith(wanted)]
        check_size(file_bytes=sum(member.file_size for member in members))
        opened.extractall(scratch, members)
        if not Path(scratch, wanted[0]).exists():
            raise zipfile.BadZipFile(f"it has no {wanted[0]}")
        try:
            Path(scratch, folder.name).rename(folder)
        except OSError:
            if not (folder / contents[0]).exists():
                raise


def _destination(entry: CatalogueEntry, roots: list[Path]) -> Path:
    return next(filter(_writable, roots), roots[-1]) / (entry.folder or entry.name)


def _writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return os.access(nearest, os.W_OK) and bool(nearest.stat().st_mode & stat.S_IWUSR)


def _is_intact(path: Path, file: Download) -> bool:
    if not file.checksum:
        return True
    is_blob_id = len(file.checksum) == 40
    hashed = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if is_blob_id else hashlib.sha256()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashed).hexdigest() == file.checksum


def _download(file: Download, folder: Path) -> Path:
    """Download into the folder. Pooch renames a temporary file, so two processes can fetch one at once."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    print(f"Downloading {folder.name}/{file.name}", file=sys.stderr)
    store = pooch.Pooch(folder, "", {file.name: None}, {file.name: file.url}, retry_if_failed=2)

    def download(url: str, output: str, owner: object) -> None:
        pooch.HTTPDownloader(sys.stderr.isatty(), timeout=30)(url, output, owner)
        if not _is_intact(Path(output), file):
            raise ValueError("its checksum is wrong")
        if file.name.endswith(".zip") and not zipfile.is_zipfile(output):
            raise ValueError("it is no zip archive")

    try:
        folder.mkdir(parents=True, exist_ok=True)
        path = Path(store.fetch(file.name, downloader=download))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{folder / file.name} is missing, and downloading {file.url} failed ({type(error).__name__}: {error}). "
            "Check the connection, or point --data-dir at a folder that has the file."
        ) from error
    with suppress(OSError):
        path.chmod(0o644)  # temporary files are private, and a lab may share its data folder
    return path
