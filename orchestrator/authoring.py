"""Help with one's own study: `init` writes a working one, and `check` tries a model."""

import json
import traceback
from pathlib import Path

from ..datasets.csbm import CSBM
from ..datasets.errors import InputError, located
from ..results.formats import printable
from ..results.store import write_file, writing
from .suite import json_schema

STARTER = Path(__file__).parent / "starter"


def write_starter(folder: Path) -> list[str]:
    graph = CSBM(nodes=300, features=8, epsilon=1.0).generate()
    nodes = [",".join(["id", "label", *(f"f{column}" for column in range(graph.num_features))])]
    for node, (label, row) in enumerate(zip(graph.labels, graph.features, strict=True)):
        nodes.append(",".join([f"n{node}", ("red", "blue")[label], *(f"{value:.3f}" for value in row)]))
    files = {name: (STARTER / name).read_text() for name in ("study.yaml", "my_model.py")} | {
        "graph/nodes.csv": "\n".join([*nodes, ""]),
        "graph/edges.csv": "source,target\n" + "".join(f"n{u},n{v}\n" for u, v in graph.edges.T),
        "suite.schema.json": json.dumps(json_schema(), indent=1) + "\n",
    }
    with writing(folder):
        if taken := [name for name in files if (folder / name).exists()]:
            raise InputError(
                f"{folder / taken[0]} exists already, so nothing was written. Name another folder."
            )
        for name, text in files.items():
            write_file(folder / name, text.encode())
    return list(files)


def check_models(plugins: list[Path], names: list[str] | None, features: int, classes: int) -> bool:
    """Print a line for each model and check, and return whether all passed."""
    from ..models.checks import Probe
    from ..models.plugins import load_plugins
    from ..models.registry import find, restore

    specs = [restore(spec.name, spec.code) for added in load_plugins(plugins) for spec in added]
    if not specs and not names:
        raise InputError("check: name a file with --plugin, or a model with --models.")
    passed = True
    for spec in list(map(find, names)) if names else specs:
        with located("check"):
            probe = Probe(spec, spec.signature.resolve({}), features, classes)
        for name, check in probe.checks.items():
            try:
                check()
            except Exception as error:
                passed = False
                print(printable(f"{spec.name}: {name}: FAILED: {type(error).__name__}: {error}"))
                frames = traceback.extract_tb(error.__traceback__)
                if own := next((f for f in reversed(frames) if f.filename == spec.origin[0]), None):
                    print(printable(f"    at {own.filename}, line {own.lineno}: {own.line}"))
                if name == "shapes":
                    break  # the other checks would only repeat it
            else:
                print(printable(f"{spec.name}: {name}: ok"))
    return passed
