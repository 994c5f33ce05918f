"""The matrix products under every operator, without gradients."""

import math
import warnings
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from nodebench.models.torch_internals import onednn_product

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
warnings.filterwarnings("ignore", "Sparse invariant checks are implicitly disabled")

ONEDNN_FROM = 1 << 19  # multiplications below which oneDNN's call costs more than it saves
HUB, HUB_SHARE = 64, 1 / 500  # a row with more entries, and a larger share of them all, holds a GPU up


def on_cpu(tensor: Tensor) -> bool:
    """Whether the CPU's special paths apply. Tests switch this off to cover what CUDA runs."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def csr(indptr: Tensor, indices: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    return torch.sparse_csr_tensor(indptr, indices, values, shape, check_invariants=False)


class Pieces(NamedTuple):
    """A CSR matrix's rows, cut short: where each piece `starts`, and the CSR pattern that adds them up again."""

    starts: Tensor
    indptr: Tensor
    indices: Tensor


def pieces_of(indptr: Tensor) -> Pieces | None:
    """None unless they pay. A GPU gives a row to one thread, so all the others would wait for a hub's."""
    if indptr.is_cpu or len(indptr) < 2:
        return None
    longest, entries = int(indptr.diff().max()), int(indptr[-1])
    if longest <= max(HUB, HUB_SHARE * entries):
        return None
    counted = partial(torch.arange, dtype=indptr.dtype, device=indptr.device)
    starts = torch.cat([indptr, counted(0, entries, math.isqrt(longest))]).unique()
    return Pieces(starts, torch.searchsorted(starts, indptr).to(indptr.dtype), counted(len(starts) - 1))


def sparse_product(
    indptr: Tensor, indices: Tensor, values: Tensor | None, dense: Tensor, pieces: Pieces | None = None
) -> Tensor:
    """CSR times dense, where no `values` stand for ones. `embedding_bag` is that product, and up to four times as fast.

    On a GPU it also sums in a fixed order. Only a CPU is quicker otherwise, with few columns and long rows.
    """
    if values is not None and dense.dtype == torch.bfloat16 != values.dtype:  # a very large graph's layers
        return sparse_product(indptr, indices, values.bfloat16(), dense).float()
    if pieces:
        sums = sparse_product(pieces.starts, indices, values, dense)
        return sparse_product(pieces.indptr, pieces.indices, None, sums)
    rows = indptr.numel() - 1
    if values is not None and on_cpu(dense) and dense.shape[1] <= 8 and indices.numel() >= 24 * rows:
        return csr(indptr, indices, values, (rows, dense.shape[0])) @ dense.contiguous()
    return torch.embedding_bag(dense.contiguous(), indices, indptr, False, 0, False, values, True)[0]


def transposed(matrix: Tensor) -> Tensor:
    """`matrix.T.contiguous()` of a contiguous matrix. As a shuffle of channels, it is several times as fast."""
    rows, columns = matrix.shape
    size = rows * columns
    channels_last = matrix.as_strided((1, size, 1, 1), (size, 1, size, size))
    return torch.channel_shuffle(channels_last, rows).view(columns, rows)


def dense_product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. oneDNN uses the processor's widest vectors on AMD too, where torch's default does not."""
    if on_cpu(a) and a.numel() * b.shape[1] >= ONEDNN_FROM and _has_onednn():
        if not a.is_contiguous() and a.T.is_contiguous():
            a = transposed(a.T)
        b = b if b.is_contiguous() or b.T.is_contiguous() else b.contiguous()
        return onednn_product(a, b)
    return a @ b


@cache
def _has_onednn() -> bool:
    """Whether oneDNN's operator gives a right answer. It is private to torch, so it is tried first."""
    a = torch.arange(6.0).view(2, 3)
    try:
        return torch.equal(onednn_product(a, a.T.contiguous()), a @ a.T)
    except (AttributeError, RuntimeError):
        return False
