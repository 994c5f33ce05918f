"""The user's own files in a package, and the suite with its paths leading to them."""

import os
import re
import shutil
from pathlib import Path

import pandas as pd

from nodebench.datasets.readers.pyg import DatasetClass
from nodebench.errors import InputError
from nodebench.models.code.shipping import Code
from nodebench.orchestrator.config.suite import Suite
from nodebench.orchestrator.study.graph_sources import graph_sources
from nodebench.results.store.files import write_file
from nodebench.results.store.manifest import CitedScore, SuiteKeys

from .replanning import Replanning

OWN_FOLDERS = ("code", "modules", "graphs", "inputs")


def copy_plugins(files: dict[Path, list[Path]], package: Path) -> dict[Path, str]:
    """Copy each plugin with the modules that it imports, laid out as they were. Returns where each plugin is."""
    roots = {Path(os.path.commonpath([path.parent for path in found])) for found in files.values()}
    outermost = sorted(root for root in roots if roots.isdisjoint(root.parents))

    def place(path: Path) -> Path:
        root = next(root for root in outermost if path.is_relative_to(root))
        part = str(outermost.index(root) + 1) if len(outermost) > 1 else ""
        return Path("code", part, path.relative_to(root))

    for path in {path for found in files.values() for path in found}:
        write_file(package / place(path), path.read_bytes())
    return {plugin: place(plugin).as_posix() for plugin in files}


def all_codes(replanning: Replanning) -> list[Code]:
    """The code of a suite's models, transforms and metrics."""
    plans = replanning.cells.values()
    transforms = [step.code for planned in plans for step in planned.cell.transforms if step.code]
    metrics = [own.code for planned in plans for own in planned.cell.own_metrics.values()]
    return [planned.model.code for planned in plans] + transforms + metrics


def copy_modules(replanning: Replanning, package: Path) -> None:
    """Copy the user's modules that a suite names by an import path, and that no plugin brings along."""
    in_plugins = {path for found in replanning.files.values() for path in found}
    for code in all_codes(replanning):
        for name, path in code.sources.own_files().items():
            if path not in in_plugins:
                parts = [*name.split("."), "__init__"] if path.stem == "__init__" else name.split(".")
                write_file(package.joinpath("modules", *parts).with_suffix(".py"), path.read_bytes())


def own_graph(keys: SuiteKeys, number: int, suite: Suite) -> tuple[SuiteKeys, dict[Path, Path]] | None:
    """For a graph in the user's files: its entry in a package, and each file by its place there."""
    entry = suite.datasets[number]
    try:
        source = graph_sources(entry, suite, None)[0]
    except InputError:  # it was passed from Python
        return None
    home = Path("graphs", re.sub(r"[^\w.-]+|^\.", "_", source.label))
    if isinstance(source.origin, DatasetClass) and "root" in entry.arguments:
        root = suite.folder / Path(entry.arguments["root"]).expanduser()
        return keys | {"arguments": entry.arguments | {"root": home.as_posix()}}, _files_under(
            root, home, suite
        )
    if not isinstance(source.origin, Path):
        return None
    if source.origin.suffix and not source.origin.is_dir():
        place = home / source.origin.name
        return keys | {"name": source.name, "path": place.as_posix()}, {place: source.origin}
    keys = keys | {"name": source.name, "path": home.as_posix()}
    files = _files_under(source.origin, home, suite) if entry.path or not entry.files else {}
    for role, name in entry.files.items():
        path = source.origin / Path(name).expanduser()
        if files.get(home / name) != path:
            place = home / path.name if home / path.name not in files else home / f"{role}-{path.name}"
            files[place] = path
            keys["files"] = keys["files"] | {role: place.name}
    return keys, files


def _files_under(folder: Path, home: Path, suite: Suite) -> dict[Path, Path]:
    """A folder's visible files. Of one that holds the suite too, only those at its top."""
    paths = folder.glob("*") if suite.folder.is_relative_to(folder) else folder.rglob("*")
    places = [path.relative_to(folder) for path in paths]
    return {home / place: folder / place for place in places if "/." not in f"/{place.as_posix()}"}


def copy_files(files: dict[Path, Path], package: Path) -> None:
    for place, path in files.items():
        if path.is_file():
            (package / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, package / place)


def cited_csv(scores: list[CitedScore]) -> bytes:
    """The cited scores as they are stored, whatever has become of their file."""
    frame = pd.DataFrame(map(vars, scores))
    frame["mean"] = [f"{score.mean}%" if score.percent else score.mean for score in scores]
    columns = ["model", "dataset", "mean", "spread", "source", "split", "metric"]
    return frame[columns].to_csv(index=False, lineterminator="\n").encode()
