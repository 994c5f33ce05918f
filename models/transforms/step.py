"""`Transform`: one item of a model's `transform:`, in a form that can travel to a worker."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from nodebench.models.code.shipping import Code, imported


@dataclass(frozen=True)
class Transform:
    """One of PyG's transforms by its `name`, or a user's function or class with its `code`."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    code: Code | None = None

    @property
    def key(self) -> list[Any]:
        """All that decides what it does."""
        return [self.name, self.arguments, self.code and self.code.revision]

    @contextmanager
    def loaded(self) -> Iterator[Any]:
        """Its class or function. A user's comes from a new import of their code."""
        if self.code is None:
            yield pyg_transforms()[self.name]
        else:
            with imported(self.code) as spec:
                yield spec.factory

    def bound(self, loaded: Any) -> Callable[[Any], Any]:
        """A function of a `Data`. A class is built with the arguments, and a function gets them after the `Data`."""
        arguments = copy.deepcopy(self.arguments)
        if inspect.isclass(loaded):
            return cast(Callable[[Any], Any], loaded(**arguments))
        return lambda data: loaded(data, **arguments)


Transforms = tuple[Transform, ...]


def pyg_transforms() -> dict[str, type]:
    from torch_geometric import transforms  # PyG takes seconds to import

    names = sorted(set(transforms.__all__) - {"BaseTransform", "Compose", "ComposeFilters"})
    return {name: getattr(transforms, name) for name in names}
