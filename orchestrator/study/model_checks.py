"""Mistakes in how a suite uses a user's model or a transform, found before anything is trained.

The probes are on the CPU, since this process need not have a GPU, nor take a share of one. A model that cannot run
there, or on the small test graph, passes. Its own runs repeat the probes.
"""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stdout, suppress

import torch

from nodebench.errors import InputError, located
from nodebench.models.checks.probe import Probe, without_warnings
from nodebench.models.checks.table import run_checks
from nodebench.models.code.shipping import Code
from nodebench.models.devices import confined_to
from nodebench.models.registry import ModelSpec
from nodebench.models.time_limit import TimeLimitExceeded, time_limit
from nodebench.models.user.arguments import extra_inputs
from nodebench.orchestrator.config.suite import Suite

from .cell import Cell

PROBE_SECONDS = 20.0


def check_own_models(
    suite: Suite, cells: Collection[Cell], specs: dict[str, ModelSpec], codes: dict[str, Code]
) -> set[str] | None:
    """Raises InputError for a mistake. Returns the names that the models log, or None if those are not all known."""
    distinct = {}
    for cell in cells:
        _check_settings(cell, specs[cell.model])
        if cell.transforms or not specs[cell.model].built_in:
            distinct[_as_probed(cell)] = cell
    logged = [_check(cell, codes[cell.model]) for cell in distinct.values()]
    return None if None in logged else set().union(*filter(None, logged))


def _check(cell: Cell, code: Code) -> set[str] | None:
    with located(f"{cell.model_place}: {cell.label}"):
        probe = _probe(cell, code)
        if probe and not code.built_in:
            with _briefly(cell):
                run_checks(probe, "before")
                return probe.logged if code.plain else None
    return set() if code.built_in else None


def _check_settings(cell: Cell, spec: ModelSpec) -> None:
    settings, train = cell.resolve(cell.candidates[0])
    if isinstance(train.rewind, str) and not isinstance(settings.get(train.rewind), int):
        raise InputError(
            f'{cell.model_place}: rewind is an epoch, or a setting that holds one, and not "{train.rewind}".'
        )
    if "embeddings" in cell.save and not spec.plain:
        with located(f"{cell.model_place}: {cell.label}"):
            for candidate in cell.candidates:
                spec.declared.require_embeddings(cell.resolve(candidate)[0])


def _as_probed(cell: Cell) -> str:
    """What a cell's probe depends on. Cells on graphs of one form share theirs."""
    graph = cell.source.graph
    form = [graph.target_kind, min(graph.target.width, 3), graph.directed, graph.inductive, graph.withheld]
    extras = extra_inputs(graph.attributes, graph.edge_set)
    return repr([cell.label, cell.fixed.settings, cell.tests, cell.sampling, form, extras])


def _probe(cell: Cell, code: Code) -> Probe | None:
    """The cell's first candidate on a small graph or, if its transforms fail there, on its own."""
    settings, train = cell.resolve(cell.candidates[0])
    transforms = cell.transforms_for(cell.candidates[0])
    probe = Probe(code, cell.source.graph, settings, cell.inputs, dict(train), cell.tests, cell.output)
    with suppress(InputError), _briefly(cell):
        return probe.on_small_graph().after(transforms, cell.sampling)
    with _briefly(cell):
        return probe.after(transforms, cell.sampling)
    return None


@contextmanager
def _briefly(cell: Cell) -> Iterator[None]:
    """Around a user's code at planning: on the CPU, in silence and for a short time. Only an InputError gets out."""
    seconds = min(PROBE_SECONDS, cell.resources.time_limit or PROBE_SECONDS)
    try:
        with (
            time_limit(seconds),
            confined_to(torch.device("cpu")),
            redirect_stdout(io.StringIO()),
            without_warnings(),
        ):
            yield
    except InputError:
        raise
    except (Exception, SystemExit, TimeLimitExceeded):
        pass  # each run checks again, on its own graph and device
