"""The user's own files in a package, and the suite with its paths leading to them."""

import os
import warnings
from pathlib import Path

from nodebench.datasets.cache.graphs import files_at
from nodebench.datasets.loading import read_options
from nodebench.datasets.readers.formats import read_own
from nodebench.datasets.readers.pyg import DatasetClass
from nodebench.errors import InputError, InputWarning
from nodebench.models.code.file_watch import files_read
from nodebench.orchestrator.config.schema import DatasetEntry
from nodebench.orchestrator.config.suite import Suite
from nodebench.orchestrator.study.graph_sources import GraphSource, graph_sources
from nodebench.results.store.files import write_file
from nodebench.results.store.manifest import SuiteKeys

from .replanning import Replanning

OWN_FOLDERS = ("code", "modules", "graphs", "inputs")


def code_places(groups: list[list[Path]]) -> dict[Path, Path]:
    """Where files and folders go in a package. Those of one group stay in their places to each other."""
    roots = {Path(os.path.commonpath([p if p.is_dir() else p.parent for p in group])) for group in groups}
    outermost = sorted(root for root in roots if roots.isdisjoint(root.parents))

    def place(path: Path) -> Path:
        root = next(root for root in outermost if path.is_relative_to(root))
        part = str(outermost.index(root) + 1) if len(outermost) > 1 else ""
        return Path("code", part, path.relative_to(root))

    return {path: place(path) for group in groups for path in group}


def copy_modules(replanning: Replanning, package: Path) -> None:
    """Copy the user's modules that a suite names by an import path, and that no plugin brings along."""
    in_plugins = {path for found in replanning.plugins.values() for path in found}
    codes = [function.code for function in replanning.functions.values()]
    for cell in (planned.cell for planned in replanning.cells.values()):
        codes += [cell.facts.code, *(step.code for step in cell.transforms if step.code)]
        codes += [*(own.code for own in cell.own_metrics.values()), *cell.suite_functions.values()]
    for code in codes:
        for name, path in code.sources.own_files().items():
            if path not in in_plugins:
                parts = [*name.split("."), "__init__"] if path.stem == "__init__" else name.split(".")
                write_file(package.joinpath("modules", *parts).with_suffix(".py"), path.read_bytes())


def own_graph(entry: DatasetEntry, suite: Suite) -> GraphSource | None:
    """The entry's graph, if that is in the user's files."""
    try:
        source = graph_sources(entry, suite, None)[0]
    except InputError:  # it was passed from Python
        return None
    has_root = isinstance(source.origin, DatasetClass) and "root" in entry.arguments
    return source if has_root or isinstance(source.origin, Path) else None


def packed_entry(entry: DatasetEntry, source: GraphSource, place: Path) -> SuiteKeys:
    """A graph's entry, once its files are in the folder `place`."""
    keys = entry.written()
    if isinstance(source.origin, DatasetClass):
        return keys | {"arguments": entry.arguments | {"root": place.as_posix()}}
    if entry.files:
        keys["files"] = {role: _name_in_package(role, name) for role, name in entry.files.items()}
    path = place / source.origin.relative_to(_folder_of(source))
    return keys | {"name": source.name, "path": path.as_posix()}


def graph_files(entry: DatasetEntry, source: GraphSource) -> dict[str, Path]:
    """The files that reading the graph opens, by their places in its folder. No other file there is the study's."""
    base = _folder_of(source)
    if isinstance(source.origin, DatasetClass):  # which downloads its raw files again if they are missing
        dataset = source.origin.make()
        paths = map(Path, [*dataset.raw_paths, *dataset.processed_paths])
        return {os.path.relpath(path, base): path for path in paths}
    with warnings.catch_warnings(action="ignore", category=InputWarning), files_read() as read:
        read_own(source.name, source.origin, read_options(**source.options))
    places = {os.path.relpath(path, base): path for path in files_at(source.origin, entry.files)}
    files = {name: path for name, path in places.items() if path in read and not name.startswith("..")}
    named = {_name_in_package(*item): base / Path(item[1]).expanduser() for item in entry.files.items()}
    return files | named


def _name_in_package(role: str, name: str) -> str:
    path = Path(name).expanduser()
    return f"{role}/{path.name}" if path.is_absolute() or ".." in path.parts else name


def _folder_of(source: GraphSource) -> Path:
    if isinstance(source.origin, DatasetClass):
        return Path(str(source.origin.arguments["root"]))
    return source.origin.parent if source.origin.suffix and not source.origin.is_dir() else source.origin


def copy_files(files: dict[str, Path], folder: Path) -> None:
    for name, path in files.items():
        if path.is_file():
            write_file(folder / name, path.read_bytes())
