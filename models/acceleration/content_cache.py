"""Keeping what was computed from a tensor by its content, so that changed edges never meet a stale value.

Torch counts the writes through a tensor and its views. It does not count those through anything else that has the
same memory, such as a NumPy array. So the memory itself is marked when it is exported, whichever view exports it.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from nodebench.models.torch_internals import lazy_copy, shared_address, version

T = TypeVar("T")

CALLS_KEPT = 2  # a training call and an evaluation call
EXPORTING = {Tensor.numpy, Tensor.__array__, Tensor.__dlpack__, Tensor.data_ptr}
EXPORTING |= {Tensor.untyped_storage, Tensor.storage, Tensor.set_}
EXPORTING |= {Tensor.data.__get__, Tensor.data.__set__}  # type: ignore[attr-defined]


def mark_exported(*values: Any) -> None:
    for value in values:
        if type(value) in (Tensor, torch.nn.Parameter) and value.layout == torch.strided:
            with suppress(NotImplementedError):  # inside `torch.func`, a tensor has no memory of its own
                value.untyped_storage().exported = True


def exposure(memory: torch.UntypedStorage) -> tuple[bool, bool]:
    """Whether it was exported during an accelerated call, and whether it is foreign.

    Foreign memory came from outside torch, or has ever gone to NumPy. Torch then forbids resizing it.
    """
    return hasattr(memory, "exported"), not memory.resizable()


def peek(tensor: Tensor) -> np.ndarray:
    """The values as an array, for reading at once. Unlike `numpy()`, it does not make the memory foreign."""
    return np.from_dlpack(tensor.detach())


@dataclass(eq=False)
class Content:
    """A private copy of a tensor. Equal tensors get the same one, so it serves as a key."""

    array: np.ndarray
    prefix: Hashable  # quick to compare, and different for most other tensors
    used_in: int

    @cached_property
    def tensor(self) -> Tensor:
        return torch.from_numpy(self.array)


class ContentCache:
    """Values keyed by the contents of tensors. It forgets what the last calls of `forward` did not use."""

    def __init__(self) -> None:
        self._call = 0
        self._contents: list[Content] = []
        self._values: dict[Hashable, tuple[Any, int]] = {}
        self._compared: dict[Hashable, Content] = {}

    def next_call(self) -> None:
        self._call += 1
        oldest = self._call - CALLS_KEPT
        self._contents = [content for content in self._contents if content.used_in >= oldest]
        self._values = {key: entry for key, entry in self._values.items() if entry[1] >= oldest}
        self._compared.clear()

    def content(self, tensor: Tensor) -> Content:
        """The tensor's key. It is compared once in each call, and again whenever it may have changed.

        A lazy copy is compared only once. The one that is kept of it holds the shared memory as it is.
        """
        view = (tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype)
        storage = tensor.untyped_storage()
        if any(exposure(storage)):
            found = self._find(peek(tensor))
        elif shared := shared_address(tensor):
            found, _ = self.get((shared, view), lambda: (self._find(peek(tensor.clone())), lazy_copy(tensor)))
        else:
            place = (storage, view, version(tensor))
            found = self._compared.get(place) or self._find(peek(tensor))
            self._compared[place] = found
        found.used_in = self._call
        return found

    def _find(self, array: np.ndarray) -> Content:
        prefix = (array.shape, array.dtype, array.flat[:32].tobytes())
        for content in self._contents:
            if content.prefix == prefix and (content.array == array).all():
                return content
        self._contents.append(Content(array.copy(), prefix, self._call))
        return self._contents[-1]

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        entry = self._values.get(key)
        value = entry[0] if entry else compute()
        self._values[key] = (value, self._call)
        return value
