"""Hashing the rows of a matrix, to find those that are equal."""

import numpy as np
import scipy.sparse as sp

from nodebench.datasets.graph import FeatureArray


def row_hashes(matrix: FeatureArray) -> np.ndarray:
    """A 64-bit hash of each row of a float32 matrix."""
    salts = _mix(np.arange(1, matrix.shape[1] + 1, dtype=np.uint64))
    if isinstance(matrix, np.ndarray):
        blocks = np.array_split(matrix, matrix.size // 1_000_000 + 1)
        return np.concatenate([_mix(block.view(np.uint32) + salts).sum(axis=1) for block in blocks])
    return _row_sums(matrix, _mix(matrix.data.view(np.uint32) + salts[matrix.indices]))


def _row_sums(matrix: sp.csr_array, values: np.ndarray) -> np.ndarray:
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(values)])
    return np.diff(running[matrix.indptr])


def _mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
