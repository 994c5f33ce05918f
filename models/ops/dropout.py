"""Dropout with torch's distribution, cut from raw random bits."""

from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from . import kernels
from .sparse import SparseMatrix

X = TypeVar("X", bound=Tensor | SparseMatrix)


def dropout(x: X, p: float, training: bool) -> X:
    """Zero each entry with probability p and scale the rest. A sparse matrix draws for its non-zeros only."""
    if not training or p == 0:
        return x
    result: Any
    if isinstance(x, SparseMatrix):
        result = x.with_values(dropout(x.values, p, training))
    elif isinstance(x, Tensor) and kernels.on_cpu(x):
        mask = torch.from_numpy(coin_flips(x.numel(), 1 - p)).view(x.shape).float().mul_(1 / (1 - p))
        result = x * mask if x.requires_grad else mask.mul_(x)
    else:
        result = torch.nn.functional.dropout(x, p)  # type: ignore[arg-type]
    return result


def coin_flips(count: int, chance: float) -> np.ndarray:
    """Independent 0/1 bytes from torch's generator, at one random bit each for a fair coin, else eight."""
    if chance == 0.5:
        return np.unpackbits(_random_bytes(count // 8 + 1), count=count)
    draws, (threshold, remainder) = _random_bytes(count), divmod(256 * chance, 1)
    heads = draws < int(threshold)
    # A byte cannot settle a tie with the threshold. A second draw does, which makes the chance exact.
    ties = np.flatnonzero(draws == int(threshold))
    heads[ties] = torch.rand(len(ties)).numpy() < remainder
    return heads.view(np.uint8)


def _random_bytes(count: int) -> np.ndarray:
    words = torch.empty(count // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    return words.numpy().view(np.uint8)[:count]
