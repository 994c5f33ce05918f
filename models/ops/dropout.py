"""Dropout with torch's distribution, cut from raw random bits."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from . import kernels
from .opaque import opaque
from .sparse import SparseMatrix

X = TypeVar("X", bound=Tensor | SparseMatrix)
CACHED_VALUES = 1 << 17  # as many as stay in a processor's cache from one operation to the next


class Subset(NamedTuple):
    """The rows that a tensor holds of a whole that has `total`; for a sparse matrix, the entries."""

    positions: np.ndarray
    total: int


def dropout(x: X, p: float, training: bool, subset: Subset | None = None) -> X:
    """Zero each entry with probability p and scale the rest. A sparse matrix draws for its non-zeros only.

    A `subset` gets its part of the whole's mask, so that computing fewer rows changes no result.
    """
    if not training or p == 0:
        return x
    result: Any
    if isinstance(x, SparseMatrix) and kernels.on_cpu(x.values) and not x.values.requires_grad:
        result = x.masked(_kept(x.values.shape, p, subset), 1 / (1 - p))
    elif isinstance(x, SparseMatrix):
        result = x.with_values(dropout(x.values, p, training, subset))
    elif isinstance(x, Tensor) and kernels.on_cpu(x):
        mask = _kept(x.shape, p, subset).float().mul_(1 / (1 - p))
        result = x * mask if x.requires_grad else mask.mul_(x)
    else:
        result = torch.nn.functional.dropout(x, p)  # type: ignore[arg-type]
    return result


def relu_dropout_(h: Tensor, p: float, training: bool) -> Tensor:
    """`dropout(h.relu_())` in place, without a mask or any other temporary of its size."""
    if training and p and kernels.on_cpu(h):
        return _ReluDropout.apply(h, p)
    return dropout(h.relu_(), p, training)


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, p: float) -> Tensor:
        ctx.scale = 1 / (1 - p)
        for rows in h.detach().split(max(1, CACHED_VALUES // h.shape[1])):
            rows.relu_().mul_(_kept(rows.shape, p, None).float().mul_(ctx.scale))
        ctx.mark_dirty(h)
        ctx.save_for_backward(h)
        return h

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        """The gradient passes where the output is positive."""
        return torch.ops.aten.threshold_backward(grad, ctx.saved_tensors[0], 0).mul_(ctx.scale), None


@opaque(pure=False)
def _kept(shape: torch.Size, p: float, subset: Subset | None) -> Tensor:
    drawn = shape if subset is None else (subset.total, *shape[1:])
    kept = coin_flips(math.prod(drawn), 1 - p).reshape(drawn)
    return torch.from_numpy(kept if subset is None else kept.take(subset.positions, axis=0, mode="clip"))


def coin_flips(count: int, chance: float) -> np.ndarray:
    """Independent 0/1 bytes from torch's generator, at one random bit each for a fair coin, else eight."""
    if chance == 0.5:
        return np.unpackbits(_random_bytes(count // 8 + 1), count=count)
    draws = _random_bytes(count)
    threshold, remainder = divmod(256 * chance, 1)
    heads = draws < int(threshold)
    # A byte cannot settle a tie with the threshold. A second draw does, which makes the chance exact.
    ties = np.flatnonzero(draws == int(threshold))
    heads[ties] = torch.rand(len(ties), dtype=torch.float32).numpy() < remainder
    return heads.view(np.uint8)


def _random_bytes(count: int) -> np.ndarray:
    words = torch.empty(count // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    return words.numpy().view(np.uint8)[:count]
