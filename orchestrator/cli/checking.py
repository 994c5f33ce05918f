"""`nodebench check`: train users' models for a few epochs, and print what is wrong with them."""

import math
import re
from dataclasses import replace
from pathlib import Path

from nodebench.datasets import Graph
from nodebench.datasets.splits import Shares
from nodebench.errors import InputError, located
from nodebench.models.checks.probe import Speedup, small_graph
from nodebench.models.code.discovery import load_plugins
from nodebench.models.code.shipping import Code, code_of
from nodebench.models.registry import find
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.execution.options import ExecutionOptions, refuse_windows, usable_device
from nodebench.orchestrator.planning.runs import Recipe
from nodebench.orchestrator.study.hyperparameters import defaults
from nodebench.orchestrator.training.replay.driver import FIRST_REPLAYED
from nodebench.orchestrator.training.runner import Runner
from nodebench.results.store.records import RunRecord, Status
from nodebench.results.tables.formats import printable

SECONDS = 600.0  # for each model, unless the suite allows less


def check_models(
    plugins: list[Path], names: list[str] | None, features: int, classes: int, device: str = "auto"
) -> bool:
    """Check models at their default settings, on a small generated graph. Returns whether all passed."""
    specs = [spec for added in load_plugins(plugins) for spec in added]
    if not specs and not names:
        raise InputError("check: name a suite, a --plugin that has a @register, or a model with --models.")
    graph, split = small_graph(features, classes), Shares(0.5, 0.25)
    passed = []
    for spec in list(map(find, names)) if names else specs:
        with located("check"):
            asked = spec.signature.resolve({}), Train(**defaults(spec).train), graph.metric
        recipe = Recipe(graph.name, split, None, spec.name, code_of(spec), *asked, inputs=spec.inputs)
        passed.append(_check(spec.name, recipe, graph, device))
    if not all(passed):
        print("To check a model with a suite's settings and graph: nodebench check SUITE")
    return all(passed)


def check_suite(suite: str, plugins: list[Path], names: list[str] | None, device: str = "auto") -> bool:
    """Check the suite's own models, or those named, each with its first settings on the first graph."""
    passed: dict[str, bool] = {}
    for runs in prepare(suite, None, models=names, plugins=plugins).cell_runs:
        cell = runs.cell
        is_wanted = names or cell.transforms or not cell.facts.code.built_in
        if is_wanted and cell.label not in passed and not runs.typical.skip:
            graph = cell.sources[runs.typical.graph].graph
            passed[cell.label] = _check(cell.label, runs.typical, graph, device)
    if not passed:
        raise InputError(f"check: {suite} runs only built-in models. Name one with --models to check it.")
    return all(passed.values())


def _check(label: str, recipe: Recipe, graph: Graph, device: str) -> bool:
    """Do a short run on each kind of device that --device allows. Returns whether none failed."""
    refuse_windows()
    usable = usable_device(ExecutionOptions(device=device).device, in_this_process=True)
    needs = recipe.needs._replace(time_limit=min(SECONDS, recipe.needs.time_limit))
    train = recipe.train.model_copy(update={"epochs": FIRST_REPLAYED})
    run = replace(recipe, train=train, needs=needs).run(0, 0)
    passed = True
    for kind, name in [("cpu", label), ("cuda", f"{label} on the GPU")]:
        if usable in (kind, "auto"):
            runner = Runner(kind, lambda _: graph)
            record = runner.run(run).record
            ok = record.status is Status.OK
            again = runner.run(run).record if ok else record
            if not math.isclose(record.val_loss or 0, again.val_loss or 0, rel_tol=1e-4):
                record.warn("two runs with one seed differ. Does it draw from a generator of its own?")
            for line in _findings(record, runner.probe(run).speedup) if ok else _failure(record, recipe.code):
                print(printable(f"{name}: {line}"))
            passed &= ok
    return passed


def _findings(record: RunRecord, speedup: Speedup) -> list[str]:
    return [
        *([f"warning: {text}" for text in record.warnings or ()] or ["ok"]),
        *(f"sped up: {what}" for what in speedup.sped_up),
        *(f"not sped up: {what}" for what in speedup.not_sped_up),
        *(["sped up: its epochs are replayed"] if record.replayed else []),
        *([f"not replayed: {record.not_replayed}"] if record.not_replayed else []),
    ]


def _failure(record: RunRecord, code: Code) -> list[str]:
    """The reason, and the last line of the user's own that was running."""
    files = {source.path for source in code.sources.modules.values()}
    frames = re.findall(r'File "(.+)", line (\d+), in .+\n +(.+)', record.traceback or "")
    places = [f"at {file}, line {number}: {line}" for file, number, line in frames if file in files]
    return [f"FAILED: {record.reason}", *places[-1:]]
