"""Mistakes in how a suite uses a user's model or a transform, found before anything is trained.

The probes are on the CPU, since this process need not have a GPU, nor take a share of one. A model that cannot run
there, or on the small test graph, passes. Its own runs repeat the probes.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import torch

from nodebench.datasets.graph import Graph
from nodebench.errors import InputError, located
from nodebench.models.checks.batch_checks import check_batches
from nodebench.models.checks.probe import Probe, small_graph
from nodebench.models.code.shipping import Code
from nodebench.models.devices import confined_to
from nodebench.models.registry import ModelSpec
from nodebench.models.time_limit import TimeLimitExceeded, time_limit
from nodebench.models.transforms.applying import apply_transforms
from nodebench.models.transforms.cache import transformed
from nodebench.models.user.arguments import check_arguments
from nodebench.orchestrator.config.suite import Suite

from .cell import Cell

PROBE_SECONDS = 20.0


def check_own_models(
    suite: Suite, cells: Collection[Cell], specs: dict[str, ModelSpec], codes: dict[str, Code]
) -> None:
    samples: dict[tuple[object, str], Graph | None] = {}
    for cell in cells:
        settings, train = cell.resolve(cell.candidates[0])
        if isinstance(train.rewind, str) and not isinstance(settings.get(train.rewind), int):
            raise InputError(
                f'{cell.model_place}: rewind is an epoch, or a setting that holds one, and not "{train.rewind}".'
            )
        with located(f"{cell.model_place}: {cell.label}"):
            if (key := (cell.source, repr([step.key for step in cell.transforms]))) not in samples:
                samples[key] = _sample(cell)
            if specs[cell.model].plain and (sample := samples[key]):
                check_arguments(specs[cell.model], settings, cell.inputs, sample)
    perturbed = {
        (cell.label, repr(cell.fixed.settings), cell.source.graph.inductive, cell.sampling): cell
        for cell in cells
        if cell.tests or cell.source.graph.inductive or cell.sampling
    }
    for cell in perturbed.values():
        if not codes[cell.model].built_in:
            with located(suite.place("perturb") if cell.tests else cell.model_place):
                _check_caches(codes[cell.model], cell)


def _sample(cell: Cell) -> Graph | None:
    """A graph with the attributes that the cell's model will get, unless its transforms fail or take too long here.

    They are tried on a small graph, and on the cell's own only if that fails. Raises InputError for a sure mistake.
    """
    graph = cell.source.graph
    if not cell.transforms:
        return graph
    with suppress(Exception, SystemExit, TimeLimitExceeded), _probe(cell):
        return apply_transforms(_small(graph), cell.transforms).graph
    try:
        with _probe(cell):
            return transformed(graph, cell.transforms).graph
    except InputError:
        raise
    except (Exception, SystemExit, TimeLimitExceeded):
        return None


def _small(graph: Graph) -> Graph:
    return replace(small_graph(graph.num_features, graph.target.width, like=graph), inductive=graph.inductive)


@contextmanager
def _probe(cell: Cell) -> Iterator[None]:
    """Around a user's code at planning: briefly, and on the CPU."""
    with (
        time_limit(min(PROBE_SECONDS, cell.resources.time_limit or PROBE_SECONDS)),
        confined_to(torch.device("cpu")),
    ):
        yield


def probe_on(graph: Graph, code: Code, cell: Cell) -> Probe:
    """The cell's model, with the settings of its first candidate, on `graph` after its transforms."""
    settings, train = cell.resolve(cell.candidates[0])
    return (
        Probe(code, graph, settings, cell.inputs, dict(train))
        .after(cell.transforms)
        .for_batches(cell.sampling)
    )


def _check_caches(code: Code, cell: Cell) -> None:
    probe = None
    try:
        with _probe(cell):
            probe = probe_on(_small(cell.source.graph), code, cell)
            if code.method and (cell.tests or cell.source.graph.inductive):
                probe.refuse_arrays()
            probe.refuse_caches(cell.tests)
            check_batches(probe)
    except InputError:
        if probe:  # or else a transform does not suit the small graph
            raise
    except (Exception, SystemExit, TimeLimitExceeded):
        pass  # each run checks again, on its own graph and device
