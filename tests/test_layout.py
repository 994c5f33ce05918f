"""The rules of docs/architecture.md."""

import ast
import graphlib
import importlib.util

from helpers import ROOT

# Each may import those before it.
ORDER = """errors registry datasets models
results.store results.statistics results.tables results.figures results.report results
orchestrator.config orchestrator.study orchestrator.planning orchestrator.training orchestrator.execution
orchestrator.inputs orchestrator.api orchestrator.submission orchestrator.trained
orchestrator orchestrator.cluster orchestrator.cli orchestrator.__main__""".split()
PATHS = [
    *ROOT.glob("*.py"),
    *(
        path
        for top in ("datasets", "models", "results", "orchestrator")
        for path in (ROOT / top).rglob("*.py")
    ),
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PATHS
    if "starter" not in path.parts
}


def imports_of(module):
    package = module if MODULES[module].name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), f"nodebench.{package}"
            )
            if source.startswith("nodebench"):
                for alias in node.names:
                    full = f"{source}.{alias.name}".removeprefix("nodebench.")
                    yield full if full in MODULES else full.rpartition(".")[0]


def level(module):
    return ORDER.index(max((name for name in ORDER if f"{module}.".startswith(f"{name}.")), key=len))


def test_imports_run_one_way_and_form_no_circle():
    imports = {module: set(imports_of(module)) - {module} for module in MODULES}
    assert [(a, b) for a in imports for b in imports[a] if level(b) > level(a)] == []
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(MODULES) > 100
    assert not [
        name for name in imports["models.registry"] if name.startswith(("models.user", "models.code"))
    ]
