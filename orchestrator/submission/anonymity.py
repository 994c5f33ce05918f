"""What could give an author away: looking for it in a package's files."""

import getpass
import gzip
import io
import os
import re
import socket
import sys
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from nodebench.results.store.records import RunRecord

# Accounts and hosts of these names are nobody's in particular, and the words are all over any program.
COMMON_NAMES = {"root", "user", "admin", "ubuntu", "ec2-user", "jovyan", "runner", "ray", "localhost"}
PATH_START = r"(?:(?<![\w.:/~)\]<*-])/(?=[\w.@+-]+/[\w.])|(?<=\w:)/(?=\w)|(?<=file://)/|\b[A-Z]:\\+(?=\w))"
PATH = re.compile(rf"""(?<=["']){PATH_START}[^"'\n]*(?=["'])|{PATH_START}[^\s"',;:()\[\]]*""")
HOME = re.compile(r"(?:/home/|/Users/|\\Users\\+)([\w.-]+)")
EMAIL = re.compile(r"\b[\w.+-]{1,64}@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}\b")
SHORTEST_IN_BINARY = 6  # characters; a shorter name turns up in compressed bytes by chance


class Giveaways:
    """The author's folders, and the names of their accounts and machines, here and in the records."""

    def __init__(self, folders: Iterable[Path], records: list[RunRecord]) -> None:
        known = [*folders, Path.home(), Path.cwd(), Path(sys.prefix), Path(__file__).parents[2]]
        texts = [*map(str, known), *(record.traceback or "" for record in records)]
        hosts = {socket.gethostname(), *(record.host for record in records if record.host)}
        names = {*hosts, *(host.partition(".")[0] for host in hosts), *_account_names()}
        names |= {name for text in texts for name in HOME.findall(text)}
        names = {name for name in names - COMMON_NAMES if len(name) > 1 and not name.isdigit()}
        self.names = re.compile(rf"(?<![^\W_]){_any_of(names)}(?![^\W_])", re.IGNORECASE)  # as whole words
        paths = {str(path) for folder in known for path in (folder.absolute(), folder.resolve())}
        self._folders = re.compile(rf"(?<![\w.<]){_any_of(paths - {'/'})}(?![\w-])")

    def found_in(self, path: Path, own: bool) -> dict[str, set[str]]:
        """The paths, names and emails in a file, by kind. In a file of the user's `own`, any path counts."""
        found: dict[str, set[str]] = {"path": set(), "name": set(), "email": set()}
        for content in _contents(path.read_bytes()):
            text = content.decode(errors="replace")
            binary = "\0" in text
            found["path"].update(self._folders.findall(text), (home[0] for home in HOME.finditer(text)))
            names = self.names.findall(text)
            found["name"].update(name for name in names if not binary or len(name) >= SHORTEST_IN_BINARY)
            if own and not binary:
                found["path"].update(PATH.findall(text.removeprefix("#!/usr/bin/env")))
                found["email"].update(EMAIL.findall(text))
        return {kind: texts for kind, texts in found.items() if texts}


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for any of the texts, the longest first."""
    return f"(?:{'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})"


def _account_names() -> set[str]:
    """The user's login, and their full name if the system has it."""
    names = set()
    with suppress(KeyError, OSError, ImportError):
        names.add(getpass.getuser())
        import pwd

        account = pwd.getpwuid(os.getuid())
        names |= {account.pw_name, account.pw_gecos.partition(",")[0]}
    return names


def _contents(content: bytes) -> Iterator[bytes]:
    """A file's bytes, or what it holds if it is gzip or zip, as an npz is. NumPy's text is made UTF-8."""
    if content.startswith(b"\x1f\x8b"):
        yield from _contents(gzip.decompress(content))
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from [name.encode(), *_contents(archive.read(name))]
    elif content.startswith(b"\x93NUMPY") and b"'descr': '<U" in content[:64]:
        yield "\n".join(np.load(io.BytesIO(content)).ravel()).encode()
    else:
        yield content
