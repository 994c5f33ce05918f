"""Telling whether a tensor can change without torch counting it.

Torch counts the writes through a tensor and its views. It does not count those through anything else that has the
same memory, such as a NumPy array. So the memory itself is marked when it is exported, whichever view exports it.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

EXPORTING = {Tensor.numpy, Tensor.__array__, Tensor.__dlpack__, Tensor.data_ptr}
EXPORTING |= {Tensor.untyped_storage, Tensor.storage, Tensor.set_}
EXPORTING |= {Tensor.data.__get__, Tensor.data.__set__}  # type: ignore[attr-defined]


def mark_exported(*values: Any) -> None:
    for value in values:
        if type(value) in (Tensor, torch.nn.Parameter) and value.layout == torch.strided:
            with suppress(NotImplementedError):  # inside `torch.func`, a tensor has no memory of its own
                value.untyped_storage().exported = True


def is_exported(memory: torch.UntypedStorage) -> bool:
    """Whether it was exported during an accelerated call."""
    return hasattr(memory, "exported")


def is_foreign(memory: torch.UntypedStorage) -> bool:
    """Whether it came from outside torch, or has ever gone to NumPy. Torch then forbids resizing it."""
    return not memory.resizable()


def peek(tensor: Tensor) -> np.ndarray:
    """The values as an array, for reading at once. Unlike `numpy()`, it does not make the memory foreign."""
    return np.from_dlpack(tensor.detach())
