"""Applying transforms to a graph: without its labels, seeded, and with a check that the nodes stay."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.graph import Graph
from nodebench.datasets.sampling import seed_for, stream
from nodebench.errors import InputError, located
from nodebench.models.process_state import preserved_settings
from nodebench.models.randomness import own_randomness, seed_everything

from .conversion import OWN_SPLIT, unlabelled_data, with_contents_of
from .step import Transform, Transforms

NUMBERS = "node_number"  # an attribute that shows whether PyG's own functions have reordered the nodes
KEEP = "A transform must keep the nodes as they are, since the labels and splits go by them."


class Transformed(NamedTuple):
    """A graph after its transforms, and the time that they took."""

    graph: Graph
    seconds: float = 0.0


def apply_transforms(graph: Graph, steps: Transforms) -> Transformed:
    """Compute them, with no cache. The result depends on no run's seed, and on no setting that a model has changed."""
    seconds = 0.0
    with own_randomness(), preserved_settings({"default dtype": torch.float32, "gradients": True}):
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
