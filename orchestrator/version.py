"""Which nodebench this is, exactly enough to tell two checkouts apart."""

import hashlib
import importlib.metadata
from functools import cache
from pathlib import Path


@cache
def fingerprint() -> str:
    """Machines that work on one study must agree on this: they exchange pickles and share run keys."""
    root, code = Path(__file__).parent.parent, hashlib.sha256()
    for folder in ("datasets", "models", "orchestrator", "results"):
        for path in sorted((root / folder).rglob("*.py")):
            code.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"nodebench {importlib.metadata.version('nodebench')} (code {code.hexdigest()[:8]})"
