"""Noting the files on which a user's code depends: those that it reads or looks for, and has not written itself."""

import hashlib
import os
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from types import FrameType

from nodebench.datasets.cache.folders import cache_root
from nodebench.errors import InputError

from .file_watch import Use, absolute, watching
from .files import FOLDER, PLUGIN, Digests, Files, files_in_use
from .sources import STANDARD_LIBRARY, Sources, is_installed

SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", sys.prefix, sys.base_prefix)
OF_LIBRARIES = (".cache", ".config", ".local")  # in the home folder
# What these modules read is no input.
MACHINERY = ("nodebench.", "importlib.metadata.", "inspect.", "linecache.", "tempfile.")
# These read a file again whenever they are asked. Any other library may keep what it has read, for a later run.
KEEP_NOTHING = "numpy scipy pandas pyarrow polars torch torch_geometric safetensors h5py joblib yaml".split()
OVERWRITTEN = "another run has written {} since this one did. Keep it in memory, or in tempfile.mkdtemp()"

_collecting: dict[int, Digests] = {}
_kept_by: dict[tuple[Path, str], Digests] = defaultdict(dict)  # by the suite's folder and the library


@contextmanager
def noting_files() -> Iterator[Digests]:
    """Collects the files on which users' code depends inside, each with its digest when it was first read."""
    read: Digests = {}
    _collecting[id(read)] = read
    try:
        yield read
    finally:
        del _collecting[id(read)]


def reusable(read: Mapping[str, str]) -> bool:
    """Whether what was computed from these files still holds. If so, whatever is being noted depends on them too."""
    files = files_in_use()
    if holds := all(files.digest(name) == digest for name, digest in read.items()):
        depend_on(read)
    return holds


def depend_on(read: Mapping[str, str]) -> None:
    files_in_use().names.update(read)
    for collected in _collecting.values():
        collected.update(dict(read) | collected)


@contextmanager
def as_users_code(sources: Sources, pickled: bytes = b"") -> Iterator["Reads"]:
    """Around a user's code: it runs in the suite's folder, and what it reads is noted."""
    files = files_in_use()
    reads = Reads(files, sources)
    redirected = files.redirected if files.copy else None
    try:
        with chdir(files.redirected(str(files.home))), watching(reads.touched, redirected):
            yield reads
    except FileNotFoundError as error:
        error.add_note("(Your code runs in the suite's folder.)")
        raise
    finally:
        files.discard(reads.written)
        for claim in reads.claims.values():
            claim.unlink(missing_ok=True)
        depend_on(reads.digests)
        texts = [pickled, *(source.text for source in sources.modules.values())]
        for (home, library), kept in _kept_by.items():
            if home == files.home and any(library.encode() in text for text in texts):
                depend_on(kept)
        if reads.digests and sources.folder and (name := plugin_name(sources.folder)) in files.plugins:
            depend_on({name: PLUGIN})


def plugin_name(folder: Path) -> str:
    return os.path.relpath(folder, files_in_use().home) + "/."


class Reads:
    """What one import of a user's code, and all that is done with it, has read."""

    def __init__(self, files: Files, sources: Sources) -> None:
        self.digests: Digests = {}
        self._files = files
        self._folder = sources.folder
        self._code = {source.path for source in sources.modules.values()}
        self._opened: set[str] = set()
        self.written: set[Path] = set()
        self.claims: dict[Path, Path] = {}
        own_places = [*map(Path, SYSTEM), cache_root(), *(Path.home() / name for name in OF_LIBRARIES)]
        self._not_inputs = [place for place in own_places if not files.home.is_relative_to(place)]

    def touched(self, path: str, use: Use) -> None:
        if use == "write":
            self._wrote(path)
        elif use == "read" and (claim := self.claims.get(absolute(path))) and not claim.exists():
            raise InputError(OVERWRITTEN.format(path))
        elif (libraries := self._asked_through()) is not None:
            for name in self.add(path, use):
                for library in libraries:
                    _kept_by[self._files.home, library][name] = self.digests[name]

    def add(self, path: str, use: Use = "read") -> list[str]:
        """Note a path, unless it is no input. Returns the names, which are many where a library reads a folder."""
        name = self._files.name(path, self._folder)
        if not path or not self._is_input(absolute(self._files.home / name)):
            return []
        name += "/" if use == "list" else ""
        if (digest := self.digests.get(name) or self._files.digest(name)) != FOLDER:
            self.digests[name] = digest
            self._opened |= {name} if use == "read" else set()
            return [name]
        if use != "read":
            return []
        entries = [f"{path}/{entry.name}" for entry in Path(self._files.redirected(path)).iterdir()]
        return self.add(path, "list") + [name for entry in entries for name in self.add(entry)]

    def _is_input(self, path: Path) -> bool:
        is_code = str(path) in self._code or "__pycache__" in path.parts or is_installed(path)
        is_own = not self.written.isdisjoint([path, *path.parents])
        return not (is_code or is_own or any(map(path.is_relative_to, self._not_inputs)))

    def _wrote(self, path: str) -> None:
        """An output is no input, nor is its folder's list. A file that was read before it is written stays one."""
        name = self._files.name(path, self._folder)
        if not Path(path).is_dir():  # `makedirs` also tries a folder that is there
            self.written.add(absolute(self._files.home / name))
            self._claim(absolute(path))
        for output in {name, f"{name}/", f"{Path(name).parent}/"} - self._opened:
            self.digests.pop(output, None)

    def _claim(self, path: Path) -> None:
        """Leave a mark that this run is the last to have written a file, in place of any other run's."""
        folder, name = cache_root() / "written", hashlib.sha256(bytes(path)).hexdigest()[:20]
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            for claim in folder.glob(f"{name}-*"):
                claim.unlink(missing_ok=True)
            (claim := folder / f"{name}-{uuid.uuid4()}").touch()
            self.claims[path] = claim

    def _asked_through(self) -> set[str] | None:
        """The libraries that may keep what a user's code is reading now. None if that code has not asked for it."""
        libraries = set()
        frame: FrameType | None = sys._getframe(1)
        while frame:
            module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
            is_import = frame.f_code.co_name == "_find_and_load"
            frame = frame.f_back
            if module in (__name__, watching.__module__):
                continue
            if is_import or f"{module}.".startswith(MACHINERY):
                return None
            if installed := is_installed(Path(file)):
                libraries.add(module.partition(".")[0])
            if file in self._code or not (installed or file.startswith((STANDARD_LIBRARY, "<frozen"))):
                break
        return libraries - set(KEEP_NOTHING)
