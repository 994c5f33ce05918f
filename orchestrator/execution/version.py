"""The exact version of this nodebench, which tells two checkouts apart."""

import hashlib
import importlib.metadata
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = ("datasets", "models", "orchestrator", "results")


@cache
def fingerprint(root: Path = ROOT) -> str:
    """The version and a hash of the code. A study's machines exchange pickles, so they must agree on it.

    Only modules count, since a checkout also has scripts that a wheel lacks.
    """
    folders = [file.parent for name in FOLDERS for file in (root / name).rglob("__init__.py")]
    modules = [root / "errors.py", root / "registry.py"]
    modules += sorted(path for folder in folders for path in folder.glob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes().replace(b"\r\n", b"\n") for path in modules))
    return f"nodebench {importlib.metadata.version('nodebench')} (code {code.hexdigest()[:8]})"
