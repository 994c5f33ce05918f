"""A package's README."""

import shlex
from pathlib import Path

from nodebench.errors import some

from .as_run import SuiteAsRun
from .installation import SOURCE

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


def readme(package: Path, suites: list[SuiteAsRun], python: str) -> str:
    """The text for `package`, whose own store `suites` are from."""
    prefix = "PYTHONPATH=modules " if (package / "modules").exists() else ""
    files = [str(each.manifest.suite_file) for each in suites]
    left_out = some(name for each in suites for name in each.manifest.left_out)
    commands = [f"{prefix}nodebench run {shlex.quote(file)} --out again" for file in files]
    return TEXT.format(
        names=", ".join(each.manifest.suite for each in suites),
        python=python,
        prefix=prefix,
        source=SOURCE,
        left_out=left_out
        and f"\nNot included, so that their runs cannot be checked or repeated: {left_out}.",
        suites="`, `".join(files),
        commands="\n".join(commands),
    )
