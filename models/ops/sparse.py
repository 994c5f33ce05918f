"""A sparse matrix that multiplies dense ones, and a polynomial in it, each as one node of the autograd graph."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from . import kernels

GATHERED = 1 << 27  # the most values that a GPU copies for the entries of a matrix


class Pattern:
    """Where a CSR matrix has entries. Matrices that differ only in their values share one."""

    def __init__(self, matrix: sp.csr_array, device: torch.device) -> None:
        self.shape: tuple[int, int] = matrix.shape
        self.device = device
        self.host = (matrix.indices, matrix.indptr)
        self.indices, self.indptr = (self._tensor(array) for array in self.host)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.astype(np.int32, copy=False)).to(self.device)

    def scipy(self, values: np.ndarray) -> sp.csr_array:
        return sp.csr_array((values, *self.host), shape=self.shape)

    @cached_property
    def rows(self) -> Tensor:
        """The row of each entry."""
        return self._tensor(np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.host[1])))

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transpose's pattern, and for each of its entries the entry here that it comes from."""
        return self._with_origins(self._numbered().T.tocsr())

    def part(self, rows: np.ndarray | None, columns: np.ndarray | None = None) -> tuple["Pattern", Tensor]:
        """The pattern of some rows and columns (None for all), and the entry here that each of its own comes from."""
        numbered = self._numbered() if rows is None else self._numbered()[rows]
        return self._with_origins(numbered if columns is None else numbered[:, columns])

    def _numbered(self) -> sp.csr_array:
        return self.scipy(np.arange(len(self.indices), dtype=np.int32))

    def _with_origins(self, numbered: sp.csr_array) -> tuple["Pattern", Tensor]:
        return Pattern(numbered, self.device), self._tensor(numbered.data)

    @cached_property
    def _pieces(self) -> kernels.Pieces | None:
        return kernels.pieces_of(self.indptr)

    def times(self, values: Tensor | None, dense: Tensor) -> Tensor:
        return kernels.sparse_product(self.indptr, self.indices, values, dense, self._pieces)


class SparseMatrix:
    """A CSR matrix, for which `matrix @ dense` works as for tensors."""

    def __init__(self, pattern: Pattern, values: Tensor, symmetric: bool = False) -> None:
        self.pattern, self.values, self.symmetric = pattern, values, symmetric
        self._transpose_by: Callable[[], SparseMatrix] | None = None

    @classmethod
    def from_scipy(cls, matrix: Any, device: torch.device, symmetric: bool = False) -> Self:
        matrix = sp.csr_array(matrix, copy=True)
        values = torch.tensor(matrix.data, dtype=torch.float32, device=device)
        return cls(Pattern(matrix, device), values, symmetric)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def T(self) -> "SparseMatrix":
        if self.values.requires_grad:  # they may change, and their gradient must reach them
            return self._transposed()
        return self if self.symmetric else self._constant_transpose

    def masked(self, kept: Tensor, scale: float) -> "SparseMatrix":
        """The entries where `kept` is 1, times `scale`. Its transpose reorders those bytes, which is quicker."""
        result = self.with_values(kept.float().mul_(scale).mul_(self.values))
        result._transpose_by = lambda: self._constant_transpose.masked(
            kept.index_select(0, self.pattern.transposed[1]), scale
        )
        return result

    def _transposed(self) -> "SparseMatrix":
        if self._transpose_by:
            return self._transpose_by()
        pattern, origin = self.pattern.transposed
        return SparseMatrix(pattern, self.values.index_select(0, origin))

    _constant_transpose = cached_property(_transposed)

    @property
    def scipy(self) -> sp.csr_array:
        return self.pattern.scipy(self.values.detach().cpu().numpy())

    def with_values(self, values: Tensor) -> "SparseMatrix":
        """The same pattern with other values, through which gradients flow."""
        return SparseMatrix(self.pattern, values)

    def to_dense(self) -> Tensor:
        return kernels.csr(self.pattern.indptr, self.pattern.indices, self.values, self.shape).to_dense()

    def times(self, dense: Tensor) -> Tensor:
        """The product, outside autograd."""
        return self.pattern.times(self.values.detach(), dense.detach())

    def part(self, rows: np.ndarray, columns: np.ndarray | None = None) -> "SparseMatrix":
        pattern, origin = self.pattern.part(rows, columns)
        return SparseMatrix(pattern, self.values.index_select(0, origin))

    def band(self, start: int, stop: int) -> "SparseMatrix":
        """Consecutive rows, with the columns up to the last in which they have an entry."""
        indices, indptr = self.pattern.host
        entries = slice(indptr[start], indptr[stop])
        columns = indices[entries]
        shape = (stop - start, columns.max(initial=0) + 1)
        matrix = sp.csr_array((columns, columns, indptr[start : stop + 1] - indptr[start]), shape)
        return SparseMatrix(Pattern(matrix, self.pattern.device), self.values[entries])

    def __getitem__(self, rows: Tensor) -> "SparseMatrix":
        return self.part(rows.cpu().numpy())

    def __matmul__(self, dense: Tensor) -> Tensor:
        if not dense.is_contiguous() and dense.T.is_contiguous() and kernels.on_cpu(dense):
            dense = _Transposed.apply(dense.T)  # as a torch layer's weight comes
        if torch.is_grad_enabled() and (dense.requires_grad or self.values.requires_grad):
            return _Product.apply(self, self.values, dense)
        return self.times(dense)


Features = Tensor | SparseMatrix


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, values: Tensor, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        if values.requires_grad:
            ctx.save_for_backward(dense)
        return matrix.times(dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:  # type: ignore[override]
        matrix = ctx.matrix
        grad = grad.contiguous()
        of_values = None
        if ctx.needs_input_grad[1]:
            of_values = sampled_product(matrix.pattern, grad, ctx.saved_tensors[0])
        return None, of_values, matrix.T @ grad if ctx.needs_input_grad[2] else None


class _Transposed(torch.autograd.Function):
    """A transpose in memory too. So the gradient comes back in the weight's own layout, and is not copied again."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor) -> Tensor:
        return kernels.transposed(matrix)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        return _Transposed.apply(grad.contiguous())


def sampled_product(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    """The entries of a @ b.T where the pattern has its own."""
    return _SampledProduct.apply(pattern, a, b)


class _SampledProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(a, b)
        # Torch has no such product in bfloat16, and a CUDA graph may not take the one that it has on a GPU.
        if b.dtype == torch.bfloat16 or not (
            kernels.on_cpu(b) or len(pattern.indices) * b.shape[1] > GATHERED
        ):
            return (a.index_select(0, pattern.rows) * b.index_select(0, pattern.indices)).sum(dim=1)
        where = kernels.csr(pattern.indptr, pattern.indices, a.new_zeros(len(pattern.indices)), pattern.shape)
        return torch.sparse.sampled_addmm(where, a, b.T, beta=0).values()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:  # type: ignore[override]
        a, b = ctx.saved_tensors
        matrix = SparseMatrix(ctx.pattern, grad.contiguous())
        return None, matrix @ b, matrix.T @ a


def polynomial(matrix: SparseMatrix, weights: Tensor, h: Tensor) -> Tensor:
    """Σₖ weights[k] · matrixᵏ h, with gradients for all three."""
    if matrix.values.requires_grad and torch.is_grad_enabled():  # their gradient needs every step
        out = weights[-1] * h
        for weight in reversed(weights[:-1].unbind()):
            out = matrix @ out + weight * h
        return out
    return _Polynomial.apply(matrix, weights, h)


def _powers(matrix: SparseMatrix, h: Tensor, count: int) -> Tensor:
    """h, matrix @ h, ..., each flattened into a row."""
    steps = [h.detach().contiguous()]
    values = matrix.values.detach()
    for _ in range(count - 1):
        steps.append(matrix.pattern.times(values, steps[-1]))
    return torch.stack(steps).flatten(1)


class _Polynomial(torch.autograd.Function):
    """The filter, keeping no step: as ⟨g, Mᵏh⟩ = ⟨(Mᵀ)ᵏg, h⟩, one pass over the gradient serves both inputs."""

    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, weights: Tensor, h: Tensor) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(weights, h)
        return (weights @ _powers(matrix, h, len(weights))).view(h.shape).clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor]:  # type: ignore[override]
        weights, h = ctx.saved_tensors
        steps = _powers(ctx.matrix.T, grad, len(weights))
        return None, steps @ h.flatten() if ctx.needs_input_grad[1] else None, (weights @ steps).view(h.shape)
