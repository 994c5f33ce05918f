"""The user's own files in a package, and the suite with its paths leading to them."""

import os
import re
import shutil
import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from nodebench.datasets.cache.folders import no_cache
from nodebench.datasets.cache.source_files import files_at
from nodebench.datasets.readers.pyg import DatasetClass
from nodebench.errors import InputError, InputWarning
from nodebench.models.code.file_watch import files_read
from nodebench.models.code.shipping import Code
from nodebench.orchestrator.config.schema import DatasetEntry
from nodebench.orchestrator.config.suite import Suite
from nodebench.orchestrator.study.graph_sources import GraphSource, graph_sources
from nodebench.results.store.files import write_file
from nodebench.results.store.manifest import CitedScore, SuiteKeys

from .replanning import Replanning

OWN_FOLDERS = ("code", "modules", "graphs", "inputs")


def code_places(groups: Iterable[Collection[Path]]) -> dict[Path, Path]:
    """Where files and folders go in a package. Those of one group stay in their places to each other."""
    groups = list(groups)
    roots = {Path(os.path.commonpath([p if p.is_dir() else p.parent for p in group])) for group in groups}
    outermost = sorted(root for root in roots if roots.isdisjoint(root.parents))

    def place(path: Path) -> Path:
        root = next(root for root in outermost if path.is_relative_to(root))
        part = str(outermost.index(root) + 1) if len(outermost) > 1 else ""
        return Path("code", part, path.relative_to(root))

    return {path: place(path) for group in groups for path in group}


def all_codes(replanning: Replanning) -> list[Code]:
    """The code of a suite's models, transforms and metrics."""
    plans = replanning.cells.values()
    transforms = [step.code for planned in plans for step in planned.cell.transforms if step.code]
    metrics = [own.code for planned in plans for own in planned.cell.own_metrics.values()]
    return [planned.model.code for planned in plans] + transforms + metrics


def copy_modules(replanning: Replanning, package: Path) -> None:
    """Copy the user's modules that a suite names by an import path, and that no plugin brings along."""
    in_plugins = {path for found in replanning.plugins.values() for path in found}
    for code in all_codes(replanning):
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


def packed_graph(
    entry: DatasetEntry, source: GraphSource, top: str
) -> tuple[SuiteKeys, Path, dict[str, Path]]:
    """A graph's entry in a package whose top the suite reaches by `top`, its folder there, and its named files."""
    home = Path("graphs", re.sub(r"[^\w.-]+|^\.", "_", source.label))
    keys = entry.written()
    if isinstance(source.origin, DatasetClass):
        return keys | {"arguments": entry.arguments | {"root": Path(top, home).as_posix()}}, home, {}
    base = _folder_of(source)
    keys |= {"name": source.name, "path": Path(top, home, source.origin.relative_to(base)).as_posix()}
    named = {}
    for role, name in entry.files.items():
        given = Path(name).expanduser()
        if given.is_absolute() or ".." in given.parts:
            keys["files"][role] = f"{role}/{given.name}"
        named[keys["files"][role]] = base / given
    return keys, home, named


def graph_files(source: GraphSource, named: dict[str, Path]) -> dict[str, Path]:
    """The files that reading the graph opens, by their places in its folder. No other file there is the study's."""
    base = _folder_of(source)
    with no_cache(), warnings.catch_warnings(action="ignore", category=InputWarning), files_read() as read:
        _ = source.graph
    if isinstance(source.origin, DatasetClass):  # which downloads its raw files again if they are missing
        dataset = source.origin.make()
        paths = [Path(path) for path in (*dataset.raw_paths, *dataset.processed_paths)]
    else:
        paths = [
            path
            for path in files_at(source.origin, source.options.get("files", {}))
            if path.resolve() in read
        ]
    inside = [
        path for path in paths if path.is_relative_to(base) and ".." not in path.relative_to(base).parts
    ]
    return {path.relative_to(base).as_posix(): path for path in inside} | named


def _folder_of(source: GraphSource) -> Path:
    if isinstance(source.origin, DatasetClass):
        return Path(str(source.origin.arguments["root"]))
    return source.origin.parent if source.origin.suffix and not source.origin.is_dir() else source.origin


def copy_files(files: Mapping[Any, Path], package: Path) -> None:
    for place, path in files.items():
        if path.is_file():
            (package / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, package / place)


def cited_csv(scores: list[CitedScore]) -> bytes:
    """The cited scores as they are stored, whatever has become of their file."""
    frame = pd.DataFrame(map(vars, scores))
    frame["mean"] = [f"{score.mean}%" if score.percent else score.mean for score in scores]
    columns = ["model", "dataset", "mean", "spread", "source", "cite", "split", "metric"]
    return frame[columns].to_csv(index=False, lineterminator="\n").encode()
