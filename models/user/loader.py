"""The `loader` that a method can ask for."""

from collections.abc import Iterator
from typing import Any

from nodebench.models.batching import count_steps
from nodebench.models.task import Task


class Loader:
    """The training batches, each a PyG `Data` as `NeighborLoader` makes it. Every pass over it is a new epoch."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._epoch = 0

    def __len__(self) -> int:
        sampling = self._task.sampling
        return count_steps(sampling, len(self._task.train.nodes)) if sampling else 1

    def __iter__(self) -> Iterator[Any]:
        self._epoch += 1
        task = self._task
        return (task.data(batch, task.supply) for batch, _ in task.batches(self._epoch))
