"""`nodebench check`: try users' models, and print what is wrong with them."""

import traceback
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from nodebench.errors import InputError, located
from nodebench.models.checks.acceleration_check import Speedup, check_acceleration
from nodebench.models.checks.batch_checks import check_batches
from nodebench.models.checks.probe import Probe, small_graph
from nodebench.models.code.discovery import load_plugins
from nodebench.models.code.shipping import code_of
from nodebench.models.devices import confined_to
from nodebench.models.registry import find
from nodebench.models.time_limit import TimeLimitExceeded, time_limit
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.execution.local_device import usable_device
from nodebench.orchestrator.execution.options import ExecutionOptions, refuse_windows
from nodebench.orchestrator.study.hyperparameters import defaults
from nodebench.orchestrator.study.model_checks import probe_on
from nodebench.orchestrator.training.runner import describe_error
from nodebench.results.tables.formats import printable

CHECK_SECONDS = 600.0  # for each check, unless the suite has a time limit


def check_models(
    plugins: list[Path], names: list[str] | None, features: int, classes: int, device: str = "auto"
) -> bool:
    """Check models at their default settings, on a small generated graph. Returns whether all passed."""
    devices = _devices(device)
    specs = [spec for added in load_plugins(plugins) for spec in added]
    if not specs and not names:
        raise InputError("check: name a suite, a file with --plugin, or a model with --models.")
    passed = []
    for spec in list(map(find, names)) if names else specs:
        with located("check"):
            train = dict(Train(**defaults(spec).train))
            probe = Probe(
                code_of(spec), small_graph(features, classes), spec.signature.resolve({}), spec.inputs, train
            )
        passed += [_show_checks(spec.name, replace(probe, device=each)) for each in devices]
    return all(passed)


def check_suite(suite: str, plugins: list[Path], names: list[str] | None, device: str = "auto") -> bool:
    """Check the suite's own models, or those named, each with its first settings on the first graph."""
    devices = _devices(device)
    study = prepare(suite, None, models=names, plugins=plugins).study
    first = {
        cell.label: cell
        for cell in reversed(study.cells)
        if names or cell.transforms or not study.models[cell.model].built_in
    }
    if not first:
        raise InputError(f"check: {suite} has only built-in models. Name one with --models to check it.")
    passed = []
    for label, cell in reversed(first.items()):
        seconds = cell.resources.time_limit or CHECK_SECONDS
        try:
            with time_limit(seconds):
                probe = probe_on(cell.source.graph, study.models[cell.model].code, cell)
        except (Exception, SystemExit, TimeLimitExceeded) as error:
            print(printable(f"{label}: transform: FAILED: {describe_error(error)}"))
            passed.append(False)
            continue
        passed += [
            _show_checks(label, replace(probe, device=each), cell.accelerate, seconds) for each in devices
        ]
    return all(passed)


def _devices(device: str) -> list[torch.device]:
    """Each kind that a run with this --device could land on."""
    refuse_windows()
    usable = usable_device(ExecutionOptions(device=device).device, in_this_process=True)
    return [torch.device(kind) for kind in ("cpu", "cuda") if usable in (kind, "auto")]


def _show_checks(label: str, probe: Probe, accelerate: bool = True, seconds: float = CHECK_SECONDS) -> bool:
    """Print a line for each check, up to one that fails. Returns whether none did."""
    on_cpu = probe.device.type == "cpu"
    if not on_cpu:
        label += " on the GPU"
    of_batches = {"batches": partial(check_batches, probe)} if probe.sampling else {}
    for name, check in (probe.checks | of_batches).items():
        try:
            with time_limit(seconds), confined_to(probe.device):
                lines = [f"warning: {text}" for text in check()]
        except (Exception, SystemExit, TimeLimitExceeded) as error:
            _show_failure(f"{label}: {name}", error, probe)
            return False
        for line in lines or ["ok"]:
            print(printable(f"{label}: {name}: {line}"))
    if accelerate and on_cpu and probe.code.plain:
        lines = ["not sped up, since the comparison passed the time limit"]
        with suppress(TimeLimitExceeded), time_limit(seconds), confined_to(probe.device):
            lines = _acceleration(check_acceleration(probe))
        for line in lines:
            print(printable(f"{label}: {line}"))
    return True


def _show_failure(check: str, error: BaseException, probe: Probe) -> None:
    print(printable(f"{check}: FAILED: {describe_error(error)}"))
    files = {source.path for source in probe.code.sources.modules.values()}
    if frames := [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]:
        print(printable(f"    at {frames[-1].filename}, line {frames[-1].lineno}: {frames[-1].line}"))
    if isinstance(error, KeyError | InputError):
        print("    To check it with a suite's settings and graph: nodebench check SUITE")


def _acceleration(speedup: Speedup) -> list[str]:
    if speedup.problem:
        return [f"not sped up at all, since {speedup.problem}"]
    lines = [f"sped up: {what}" for what in speedup.sped_up] + [
        f"not sped up: {what}" for what in speedup.not_sped_up
    ]
    return lines or ["not sped up: no rule applies to it"]
