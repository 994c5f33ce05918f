"""The files that a study reads, which no command may write."""

import re
from pathlib import Path

from nodebench.datasets.readers.tables.file_roles import ROLES
from nodebench.errors import InputError
from nodebench.results.report.writing import written_files

from .config.suite import Suite

GRAPH_TABLE = re.compile(rf"(.*[\W_])?({'|'.join(ROLES.values())}|split)\..*", re.IGNORECASE)


def is_input(path: Path, suite: Suite) -> bool:
    """Whether the suite names this file, or would take it for one of a graph's tables."""
    named = [suite.preset, suite.cited, *suite.plugins]
    folders = []
    for entry in suite.datasets:
        graph = suite.folder / Path(entry.path or ("" if entry.files else entry.name or "")).expanduser()
        beside = graph.parent if graph.is_file() else graph
        named += [str(graph), *(str(beside / Path(name).expanduser()) for name in entry.files.values())]
        folders.append(graph.resolve())
    paths = {(suite.folder / Path(name).expanduser()).resolve() for name in named if name}
    paths.add(Path(suite._source).expanduser().resolve())
    return path.resolve() in paths or (
        path.resolve().parent in folders and bool(GRAPH_TABLE.fullmatch(path.name))
    )


def check_output_folder(folder: Path, suite: Suite) -> None:
    """Refuse a suite that reads what the last report in `folder` wrote, since the next one replaces that."""
    for name in (name for name in written_files(folder) if is_input(folder / name, suite)):
        raise InputError(
            f"{folder / name} is an input of this study, and its report would replace it. "
            "Copy it to another folder, or choose another --out."
        )
