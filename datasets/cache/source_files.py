"""The files that a graph may be read from, which decide whether its cached copy is still true."""

from collections.abc import Mapping
from pathlib import Path

# A suite's folder has such files.
NEVER_DATA = (".py", ".ipynb", ".yaml", ".yml", ".md", ".log", ".out", ".err", ".sh")


def files_at(source: Path, named: Mapping[str, str]) -> list[Path]:
    """The files of a path, with those that `files:` names. One too many costs a reading; one too few, the truth."""
    home = source if source.is_dir() else source.parent
    given = [home / Path(name).expanduser() for name in named.values()]
    found = {source, *given}
    if source.suffix.lower() == ".net":
        found.add(source.with_suffix(".clu"))
    if source.is_dir():
        folders = {source, source / "raw", *source.glob("split/*/"), *given, *(path.parent for path in given)}
        found |= {path for folder in folders for path in folder.glob("[!.]*") if _may_be_data(path)}
    return sorted(path for path in found if path.is_file())


def _may_be_data(path: Path) -> bool:
    return path.suffix not in NEVER_DATA or path.name == "info.yaml"
