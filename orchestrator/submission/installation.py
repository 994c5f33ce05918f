"""What a reviewer needs to use a package: its README, this nodebench's own source, and the versions of all else."""

import importlib.metadata
import json
import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nodebench.errors import some
from nodebench.models.code.sources import imports_in
from nodebench.orchestrator.execution.version import FOLDERS, ROOT
from nodebench.results.store.files import write_file
from nodebench.results.store.records import RunRecord

from .as_run import SuiteAsRun

SOURCE = "nodebench-source"
LIBRARIES = ("torch", "torch_geometric", "numpy", "scipy")  # those that can change a score
PROJECT = """\
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "nodebench"
version = "{version}"
license = "MIT"
requires-python = "{python}"
dependencies = {dependencies}

[project.scripts]
nodebench = "nodebench.orchestrator.cli:main"

[tool.setuptools.packages.find]
include = ["nodebench*"]

[tool.setuptools.package-data]
"*" = ["*.*"]
"""
TEXT = """\
# Supplementary material: {names}

Open `report.html` for the results. To check them, with Python {python} on Linux, in this folder:

```
python -m venv .venv && . .venv/bin/activate
pip install -r requirements.txt
{prefix}nodebench verify .
```

`verify` plans the runs from the suite, makes the tables and figures from the store, and compares them with these.
Then it trains a random sample of the runs again; `--runs 50` takes more.
nodebench is on no package index: `requirements.txt` installs it from `{source}/`, and pins the libraries.
Public graphs are downloaded when they are first needed.{left_out}

`{suites}` says what was run. `store/` has every run's record, and `nodebench report .` makes `tables/`, `figures/`
and `runs.csv` from it. Any `code/`, `modules/`, `graphs/` and `inputs/` are the authors' own files.

To train everything again (`--datasets` and `--models` take a part):

```
{commands}
```
"""


def copy_nodebench(package: Path) -> None:
    """Write the running nodebench as a project that pip can install, since no package index has it."""
    paths = [*ROOT.glob("*.py"), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("[!.]*.*"))]
    for path in paths:
        place = path.relative_to(ROOT)
        if path.is_file() and {"__pycache__", "reference"}.isdisjoint(place.parts):
            write_file(package / SOURCE / "nodebench" / place, path.read_bytes())
    installed = importlib.metadata.distribution("nodebench")
    python, dependencies = installed.metadata["Requires-Python"], json.dumps(_dependencies(), indent=4)
    project = PROJECT.format(version=installed.version, python=python, dependencies=dependencies)
    write_file(package / SOURCE / "pyproject.toml", project.encode())
    write_file(package / SOURCE / "LICENSE", (installed.read_text("licenses/LICENSE") or "").encode())


def stored_version(records: Iterable[RunRecord], name: str) -> str | None:
    """The version of a library, or of Python, that most runs had, without the name of its build."""
    counts = Counter((record.versions or {}).get(name, "").partition("+")[0] for record in records)
    return max(filter(None, counts), key=counts.__getitem__, default=None)


def requirements(records: list[RunRecord], package: Path, suites: Iterable[SuiteAsRun]) -> str:
    """nodebench's libraries and those that the user's code imports: as the runs had them, or else as they are here."""
    own_files = [*package.glob("code/**/*.py"), *package.glob("modules/**/*.py")]
    imported = {name.partition(".")[0] for path in own_files for name in imports_in(path.read_bytes())}
    imported |= {record.model.partition(".")[0] for record in records if "." in record.model}
    if any(entry.encoder for each in suites for entry in each.suite.datasets):
        imported |= {"sentence_transformers", "transformers"}
    owners = importlib.metadata.packages_distributions()
    names = {re.split(r"[^\w.-]", line)[0] for line in _dependencies()}
    names |= {owner for name in imported for owner in owners.get(name, ())}
    pins = {}
    for name in {name.lower().replace("-", "_") for name in names} - {"nodebench"}:
        with suppress(importlib.metadata.PackageNotFoundError):
            pins[name] = importlib.metadata.version(name).partition("+")[0]
    pins |= {name: version for name in LIBRARIES if (version := stored_version(records, name))}
    return "".join(f"{name}=={version}\n" for name, version in sorted(pins.items())) + f"./{SOURCE}\n"


def _dependencies() -> list[str]:
    """A checkout's own list, since an editable install's metadata stays as it was when that was made."""
    if (project := ROOT / "pyproject.toml").exists():
        return tomllib.loads(project.read_text())["project"]["dependencies"]
    return [line for line in importlib.metadata.requires("nodebench") or () if "extra ==" not in line]


def readme(package: Path, suites: list[SuiteAsRun], python: str) -> str:
    """The text for `package`, whose own store `suites` are from."""
    prefix = "PYTHONPATH=modules " if (package / "modules").exists() else ""
    files = [str(each.manifest.suite_file) for each in suites]
    lacking = some(name for each in suites for name in each.manifest.left_out)
    commands = [f"{prefix}nodebench run {shlex.quote(file)} --out again" for file in files]
    return TEXT.format(
        names=", ".join(each.manifest.suite for each in suites),
        python=".".join(python.split(".")[:2]),
        prefix=prefix,
        source=SOURCE,
        left_out=lacking and f"\nNot included, so that their runs cannot be checked or repeated: {lacking}.",
        suites="`, `".join(files),
        commands="\n".join(commands),
    )
