"""The files that users' code reads: their names in a record, their digests, and their way to another machine.

A name is relative to the suite's folder, in which that code runs, or else absolute for a file far from it.
`folder/` is a folder's list of entries. `folder/.` says that the code was a plugin there, since a copy of that plugin
in another folder has the same revision, and may read the files beside itself.
"""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from nodebench.errors import some

from .file_watch import absolute, unwatched

Digests = dict[str, str]  # by name

ABSENT, FOLDER, PLUGIN = "absent", "folder", "plugin"  # in place of a digest
SETTLED_SECONDS = 2.0  # a file that changed since may change again within one tick of its file system's clock

_in_use: list["Files"] = []


@dataclass(eq=False)
class Files:
    """What a study knows of the files that its users' code reads.

    Attributes:
        home: the suite's folder.
        plugins: the names of its plugins' folders.
        names: all that its code has been seen to read, in planning or in a run.
        digests: those of the files that records name, as they were last seen.
        contents: once it is `packed`, the files by name. `digests` then has all of `names`.
        copy: while it is in use on a machine that lacks the files, the folder that stands for /.
    """

    home: Path
    plugins: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    digests: Digests = field(default_factory=dict)
    contents: dict[str, bytes] | None = None
    _packed: "Files | None" = field(default=None, init=False)
    copy: Path | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.home = self.home.resolve()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_packed": None, "copy": None}

    def changed(self, read: Mapping[str, str] | None) -> list[str]:
        """Those of a record's `files` that are not as it read them, or that it cannot see from this machine."""
        changed = []
        for name, then in (read or {}).items():
            if self.contents is None or (name not in self.digests and self._can_see(name)):
                self.names.add(name)
                self.digests[name] = self.digest(name)
            if self.digests.get(name) != then:
                changed.append(name)
        return changed

    def why_changed(self, names: list[str]) -> str:
        """Why a run, however often it is tried, reads these files otherwise than they are here."""
        if any(name not in self.digests for name in names):
            return f"it looks for {some(names)}, which was not sent to the cluster. Submit again, which sends it."
        return (
            f"it reads {some(names)}, which changes while it runs or is another file on its worker. A run cannot "
            "go on from what another has written: write to a new temporary folder, or open a log with mode 'a'."
        )

    def recall(self, names: Iterable[str]) -> None:
        """Look again at the files of an earlier invocation, whose other cells stay in the tables."""
        self.changed({name: "" for name in names if not name.endswith("/.")})

    def paths(self, names: Iterable[str]) -> dict[str, Path]:
        """Those of the names that are files here."""
        return {name: self._path(name) for name in names if self._path(name).is_file()}

    def packed(self) -> "Files":
        """A copy with the contents, for other machines. It is the same object until a file is added or changes."""
        if self.contents is not None:
            return self
        listed = [name for name in self.names if name.endswith("/") and self._path(name).is_dir()]
        entries = [os.path.normpath(name + entry) for name in listed for entry in _entries(self._path(name))]
        digests = {name: self.digest(name) for name in sorted({*self.names, *self.plugins, *entries})}
        if self._packed is None or self._packed.digests != digests:
            contents = {name: path.read_bytes() for name, path in self.paths(digests).items()}
            self._packed = replace(self, names=set(digests), digests=digests, contents=contents)
        return self._packed

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside, users' code runs in `home`, or on another machine in a new copy of it."""
        with ExitStack() as stack:
            if self.contents is not None and not self.copy and not self._is_at_home():
                self.copy = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
                stack.callback(setattr, self, "copy", None)
                self._unpack(self.contents)
            _in_use.append(self)
            stack.callback(_in_use.remove, self)
            yield

    def name(self, path: str, near: Path | None = None) -> str:
        """The name of a path that code uses now. It is relative unless it is far from `home` and from `near`."""
        original = self._original(path)
        is_near = any(original.is_relative_to(folder.parent) for folder in (self.home, near or self.home))
        return os.path.relpath(original, self.home) if is_near or not path.startswith("/") else str(original)

    def redirected(self, path: str) -> str:
        """Where a path of the study's machine is on this one."""
        if self.copy and os.path.lexists(copied := f"{self.copy}{self._original(path)}"):
            return copied
        return path

    def discard(self, written: Iterable[Path]) -> None:
        """Remove from the copy what code has written. The study's machine lacks it, so no later run may read it."""
        for path in written if self.copy else ():
            with suppress(OSError):
                Path(f"{self.copy}{path}").unlink()

    def digest(self, name: str) -> str:
        if name.endswith("/."):
            return PLUGIN if name in self.plugins else ABSENT
        with unwatched():
            path = Path(self.redirected(str(self._path(name))))
            try:
                if name.endswith("/"):
                    return hashlib.sha256(repr(_entries(path)).encode()).hexdigest()[:16]
                if not path.is_file():
                    return FOLDER if path.is_dir() else ABSENT
                state = path.stat()
                is_settled = time.time() - state.st_ctime > SETTLED_SECONDS
                return _file_digest(path, state.st_size, state.st_ctime_ns if is_settled else time.time_ns())
            except OSError:
                return ABSENT

    def _path(self, name: str) -> Path:
        return absolute(self.home / name)

    def _original(self, path: str) -> Path:
        """A path as it is on the study's machine."""
        here = absolute(path)
        return "/" / here.relative_to(self.copy) if self.copy and here.is_relative_to(self.copy) else here

    def _is_at_home(self) -> bool:
        return self.home.is_dir() and all(self.digest(name) == then for name, then in self.digests.items())

    def _can_see(self, name: str) -> bool:
        """Whether this machine has a file that was not packed, as where it shares the study's folders."""
        return self._path(name).exists() or self._is_at_home()

    def _unpack(self, contents: Mapping[str, bytes]) -> None:
        for name, digest in ({"./": FOLDER} | self.digests).items():
            path = Path(f"{self.copy}{self._path(name)}")
            if name in contents:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(contents[name])
            elif digest != ABSENT:
                path.mkdir(parents=True, exist_ok=True)


def files_in_use() -> Files:
    """Those of the study that is being planned or run. Outside one, users' code runs in the working folder."""
    return _in_use[-1] if _in_use else Files(Path.cwd())


def _entries(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith((".", "__pycache__")))


@cache
def _file_digest(path: Path, *state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
