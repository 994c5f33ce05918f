"""The files of `timings/`, from which `make figures` builds the manual's tables."""

import datetime
import importlib.metadata
import json
import os
import platform
import sys
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nodebench.orchestrator.training.memory import keep_freed_memory
from nodebench.orchestrator.training.process import processor, torch_settings

FOLDER = Path(__file__).with_name("timings")
PACKAGES = ["torch", "torch_geometric", "numpy", "numba", "ray"]

Row = dict[str, Any]


def save(name: str, rows: Iterable[Row]) -> None:
    """Print each row as it comes, and then write them all, with the hardware and the versions."""
    kept = []
    for row in rows:
        print(name, json.dumps(row), flush=True)
        kept.append(row)
    if not kept:
        return
    versions = {package: importlib.metadata.version(package) for package in PACKAGES if find_spec(package)}
    contents = {
        "date": datetime.date.today().isoformat(),
        "hardware": f"{processor()}, {os.cpu_count()} CPUs",
        "versions": {"python": platform.python_version(), **versions},
        "rows": kept,
    }
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json").write_text(json.dumps(contents, indent=1) + "\n")


def saved(name: str) -> list[Row]:
    path = FOLDER / f"{name}.json"
    return json.loads(path.read_text())["rows"] if path.exists() else []


def run_parts(*parts: Callable[[], Iterable[Row]]) -> None:
    """Run and save the parts that the command line names, or all of them, on one thread."""
    by_name = {part.__name__.replace("_", "-"): part for part in parts}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"There is no part {min(unknown)}. The parts are {', '.join(by_name)}.")
    keep_freed_memory()
    with torch_settings(threads=1):
        for name in sys.argv[1:] or by_name:
            save(name, by_name[name]())
