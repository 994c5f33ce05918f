"""Applying transforms to a graph: without its labels, seeded, and once on a machine until a file they read changes."""

import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.cache.folders import cached, folder_for, prune
from nodebench.datasets.cleaning.feature_checks import refuse_labels_among_features
from nodebench.datasets.graph import Graph
from nodebench.datasets.sampling import seed_for, stream
from nodebench.errors import InputError, located
from nodebench.models.code.files import Digests, Files, files_in_use
from nodebench.models.code.noting import depend_on, noting_files, reusable
from nodebench.models.isolation import has_clean_process, in_clean_process
from nodebench.models.process_state import preserved_settings, seed_everything

from .conversion import OWN_SPLIT, unlabelled_data, with_contents_of
from .step import Transform, Transforms

NUMBERS = "node_number"  # an attribute that shows whether PyG's own functions have reordered the nodes
KEEP = "A transform must keep the nodes as they are, since the labels and splits go by them."
LIBRARIES = ("torch_geometric", "torch", "numpy", "scipy")
MAX_BYTES = 10e9  # beyond this, the results that were used longest ago are removed


class Transformed(NamedTuple):
    """A graph after its transforms, and the time that they took."""

    graph: Graph
    seconds: float = 0.0


def apply_transforms(graph: Graph, steps: Transforms) -> Transformed:
    """Compute them, with no cache. The result depends on no run's seed, and on no setting that a model has changed."""
    seconds = 0.0
    with preserved_settings({"default dtype": torch.float32, "gradients": True}):
        data = unlabelled_data(graph)
        for index, step in enumerate(steps):
            with located(f"transform {step.name}"), step.loaded() as loaded:
                before = _row_signatures(data.x)
                if NUMBERS not in graph.attributes:
                    data[NUMBERS] = torch.arange(graph.num_nodes)
                numbers = data[NUMBERS].clone()
                with _seeded(seed_for("transform", index)), _without_splitting(), _explained(step):
                    start = time.perf_counter()
                    data = step.bound(loaded)(data)
                    seconds += time.perf_counter() - start
                _check_nodes(data, numbers, before)
        if NUMBERS not in graph.attributes:
            del data[NUMBERS]
        with located(f"transform {', '.join(step.name for step in steps)}"):
            return Transformed(with_contents_of(data, graph), seconds)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seeds NumPy's new generators too. SciPy's eigensolvers start from one, which decides an eigenvector's sign."""
    seed_everything(seed)
    new_generator = np.random.default_rng
    seeds = np.random.SeedSequence(seed)

    def default_rng(seed: Any = None) -> np.random.Generator:
        return new_generator(seeds.spawn(1)[0] if seed is None else seed)

    with mock.patch.object(np.random, "default_rng", default_rng):
        yield


def _without_splitting() -> AbstractContextManager[object]:
    """PyG's RandomNodeSplit passes over a graph without labels in silence, even inside a user's function."""
    error = InputError(f"RandomNodeSplit sets masks, which a model gets from its run. {OWN_SPLIT}")
    return mock.patch("torch_geometric.transforms.RandomNodeSplit.forward", side_effect=error)


@contextmanager
def _explained(step: Transform) -> Iterator[None]:
    """An error in one of PyG's is a mistake in the suite. One in a user's code keeps its type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        wants_labels = any(word in str(error) for word in ("NoneType", "_mask", "'y'"))
        advice = " A transform sees no label or mask." if wants_labels else ""
        if step.code is None and not isinstance(error, MemoryError):
            raise InputError(f"it cannot be applied ({type(error).__name__}: {error}).{advice}") from error
        error.add_note(f"It was raised in the transform {step.name}.{advice}")
        raise


def _check_nodes(data: Any, numbers: Tensor, rows_before: np.ndarray | None) -> None:
    from torch_geometric.data import Data

    if not isinstance(data, Data):
        raise InputError(f"it must return the Data, but it returns {type(data).__name__}.")
    counts = [len(data.x)] if getattr(data.x, "ndim", 0) else []
    for count in [*counts, data.num_nodes]:
        if count != len(numbers):
            raise InputError(f"it leaves {count} of {len(numbers)} nodes. {KEEP}")
    rows = _row_signatures(data.x)
    shuffled = (
        rows is not None
        and rows_before is not None
        and not np.allclose(rows, rows_before, rtol=1e-9, atol=0)
        and np.allclose(np.sort(rows), np.sort(rows_before), rtol=1e-9, atol=0)
    )
    if shuffled or (NUMBERS in data and not torch.equal(data[NUMBERS].cpu(), numbers)):
        raise InputError(f"it changes the order of the nodes. {KEEP}")


def _row_signatures(x: Any) -> np.ndarray | None:
    """A number for each row of the features, which is equal for equal rows."""
    if not isinstance(x, Tensor) or x.layout != torch.strided or x.dim() != 2:
        return None
    direction = torch.from_numpy(stream("row signatures").random(x.shape[1]))
    return torch.cat([rows.double() @ direction for rows in x.detach().cpu().split(10_000)]).numpy()


def transformed(graph: Graph, steps: Transforms) -> Transformed:
    """The graph after these transforms. It may be any graph: a perturbed one, or a part of one."""
    if not steps:
        return Transformed(graph)
    unlabelled = replace(graph, labels=np.zeros(graph.num_nodes, np.int64), masks=None)
    identity = [unlabelled.digest, json.dumps([step.key for step in steps], sort_keys=True)]
    folder = folder_for("transforms", "graph", identity, list(map(version, LIBRARIES)))
    result, read = cached(
        folder,
        lambda: in_clean_process(_with_files_read, unlabelled, steps, files_in_use()),
        may_keep=has_clean_process,
        may_use=lambda value: reusable(value[1]),
    ).value
    depend_on(read)
    prune("transforms", MAX_BYTES)
    made = result.graph
    after = replace(graph.with_edges(made.edge_set), features=made.features, attributes=made.attributes)
    if any(step.code for step in steps) and _restates_labels(after) and not _restates_labels(graph):
        raise InputError(
            "its transform makes a feature that only restates the label, so models would see the held-out labels. "
            "If it is not made from them, put it in the graph's files, and name it under keep:."
        )
    return Transformed(after, result.seconds)


def _with_files_read(graph: Graph, steps: Transforms, files: Files) -> tuple[Transformed, Digests]:
    with files.in_use(), noting_files() as read:
        return apply_transforms(graph, steps), read


def _restates_labels(graph: Graph) -> bool:
    try:
        refuse_labels_among_features(graph, [None] * graph.num_features, [graph.labelled], keep=())
    except InputError:
        return True
    return False
