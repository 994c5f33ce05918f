"""Applying transforms to a graph: without its labels, seeded, and once on a machine until a file they read changes."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
from nodebench.models.devices import best_device, in_fixed_order
from nodebench.models.isolation import has_clean_process, in_clean_process
from nodebench.models.process_state import preserved_settings, seeded

from .conversion import OWN_SPLIT, unlabelled_data, with_contents_of
from .step import Transform, Transforms

NUMBERS = "nodebench_node"  # an attribute that shows whether PyG's own functions have reordered the nodes
KEEP = "It must keep the nodes as they are, since the labels and splits go by them."
USUAL_SETTINGS = {"default dtype": torch.float32, "gradients": True}
LIBRARIES = ("torch_geometric", "torch", "numpy", "scipy")
MAX_BYTES = 10e9  # beyond this, the results that were used longest ago are removed


class Transformed(NamedTuple):
    """A graph after its transforms, and the time that they took."""

    graph: Graph
    seconds: float = 0.0


@preserved_settings(USUAL_SETTINGS)
def apply_transforms(graph: Graph, steps: Transforms) -> Transformed:
    """Compute them, with no cache. The result depends on no run's seed, and on no setting that a model has changed."""
    seconds = 0.0
    data = unlabelled_data(graph)
    for index, step in enumerate(steps):
        with located(f"transform {step.name}"), step.loaded() as loaded:
            before = _row_signatures(data.x)
            data[NUMBERS] = torch.arange(graph.num_nodes)
            device = _device_of(step)
            with seeded(seed_for("transform", index)), in_fixed_order(device.type != "cpu"), _explained(step):
                start = time.perf_counter()
                data = step.call(loaded, data, device)
                seconds += time.perf_counter() - start
            check_nodes(data, graph.num_nodes)
            _check_order(data, before)
    with located(f"transform {', '.join(step.name for step in steps)}"):
        return Transformed(with_contents_of(data, graph), seconds)


def _device_of(step: Transform) -> torch.device:
    return best_device() if "device" in step.asks else torch.device("cpu")


@contextmanager
def _explained(step: Transform) -> Iterator[None]:
    """An error in one of PyG's is a mistake in the suite. One in a user's code keeps its type."""
    # PyG's RandomNodeSplit passes over a graph without labels in silence, even inside a user's function.
    refusal = InputError(f"RandomNodeSplit sets masks, which a model gets from its run. {OWN_SPLIT}")
    try:
        with mock.patch("torch_geometric.transforms.RandomNodeSplit.forward", side_effect=refusal):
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


def check_nodes(data: Any, nodes: int) -> None:
    from torch_geometric.data import Data

    if not isinstance(data, Data):
        raise InputError(f"it must return the Data, but it returns {type(data).__name__}.")
    counts = [len(data.x)] if getattr(data.x, "ndim", 0) else []
    for count in [*counts, data.num_nodes]:
        if count != nodes:
            raise InputError(f"it leaves {count} of {nodes} nodes. {KEEP}")


def _check_order(data: Any, rows_before: np.ndarray | None) -> None:
    numbers, rows, shuffled = torch.arange(data.num_nodes), _row_signatures(data.x), False
    if rows is not None and rows_before is not None and not np.allclose(rows, rows_before, rtol=1e-9, atol=0):
        shuffled = np.allclose(np.sort(rows), np.sort(rows_before), rtol=1e-9, atol=0)
    if shuffled or not torch.equal(data.pop(NUMBERS, numbers).cpu(), numbers):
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
    identity += [_device_of(step).type for step in steps if "device" in step.asks]
    result = computed_once(identity, apply_transforms, unlabelled, steps)
    is_own = any(step.code for step in steps)
    return Transformed(with_result(graph, result.graph, "its transform" if is_own else ""), result.seconds)


def computed_once(identity: object, function: Callable[..., Any], *arguments: object) -> Any:
    """A call's result, which no model's patches reach. It is kept until a file that it read changes."""
    result, read = cached(
        folder_for("transforms", "graph", identity, list(map(version, LIBRARIES))),
        lambda: in_clean_process(_with_files_read, files_in_use(), function, *arguments),
        may_keep=has_clean_process,
        may_use=lambda value: reusable(value[1]),
    ).value
    depend_on(read)
    prune("transforms", MAX_BYTES)
    return result


def _with_files_read(files: Files, function: Callable[..., Any], *arguments: object) -> tuple[Any, Digests]:
    with files.in_use(), noting_files() as read:
        return function(*arguments), read


def with_result(graph: Graph, made: Graph, maker: str) -> Graph:
    """`graph` with the contents of `made`, and its own labels. `maker` is any user's code that made them."""
    after = replace(graph.with_edges(made.edge_set), features=made.features, attributes=made.attributes)
    if maker and _restates_labels(after) and not _restates_labels(graph):
        raise InputError(
            f"{maker} makes a feature that only restates the label, so models would see the held-out labels. "
            "If it is not made from them, put it in the graph's files, and name it under keep:."
        )
    return after


def _restates_labels(graph: Graph) -> bool:
    try:
        refuse_labels_among_features(graph, [None] * graph.num_features, [graph.labelled], keep=())
    except InputError:
        return True
    return False
