"""Values on the edges of an edge list: gathering them from nodes, summing them, and multiplying by them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from . import kernels
from .opaque import opaque
from .sparse import Pattern, SparseMatrix, sampled_product

SAFE_RANGE = 60.0  # of scores; within it, one shift for all of them keeps every exponential a normal number


class EdgeEnds:
    """One end of each edge, as a node from 0 to `nodes` − 1. Edges may repeat, and come in any order."""

    def __init__(self, index: np.ndarray, nodes: int, device: torch.device) -> None:
        self.nodes = nodes
        self.host = index.astype(np.int64, copy=False)
        self.index = torch.from_numpy(self.host).to(device)

    def gather(self, h: Tensor) -> Tensor:
        """For each edge, the row of `h` at this end."""
        return _Linear.apply(h, self._gather, self._sum)

    def sum(self, values: Tensor) -> Tensor:
        """For each node, the sum over its edges. It adds in a fixed order on a GPU too."""
        return _Linear.apply(values, self._sum, self._gather)

    def softmax(self, scores: Tensor) -> Tensor:
        """The softmax over each node's edges, for (edges,) or (edges, heads) scores."""
        return _Softmax.apply(self, scores)

    @cached_property
    def degree(self) -> Tensor:
        return self._incidence.indptr.diff().float()

    @cached_property
    def _incidence(self) -> Pattern:
        """The incidence matrix: a row for each node, with a column for each of its edges."""
        return Pattern(_by_row(self.host, self.host, self.nodes), self.index.device)

    def _gather(self, h: Tensor) -> Tensor:
        return self._take(h) if kernels.on_cpu(h) else h.index_select(0, self.index)

    @opaque()
    def _take(self, h: Tensor) -> Tensor:
        out = h.new_empty(len(self.host), *h.shape[1:])
        # After `numpy()`, h would look shared with a user's array.
        rows = np.from_dlpack(h.detach().contiguous())
        np.take(rows, self.host, axis=0, out=out.numpy(), mode="clip")
        return out

    def _sum(self, values: Tensor) -> Tensor:
        sums = self._incidence.times(None, values.reshape(len(values), math.prod(values.shape[1:])).detach())
        return sums.view(self.nodes, *values.shape[1:]).detach()  # or nothing could change it in place


class EdgeMatrix:
    """The matrix with an entry (target, source) for each edge. With several heads, each has one of its own."""

    def __init__(self, target: EdgeEnds, source: EdgeEnds, heads: int = 1) -> None:
        rows, columns = (
            (heads * end.host.astype(np.int32)[:, None] + np.arange(heads, dtype=np.int32)).ravel()
            for end in (target, source)
        )
        sorted_edges = _by_row(rows, columns, heads * target.nodes)
        shape = (heads * target.nodes, heads * source.nodes)
        device = target.index.device
        matrix = sp.csr_array((sorted_edges.data, sorted_edges.data, sorted_edges.indptr), shape)
        self.pattern = Pattern(matrix, device)
        self._order = torch.from_numpy(sorted_edges.indices).to(device)
        self.heads = heads

    def weighted(self, weights: Tensor | None) -> SparseMatrix:
        """The matrix with (edges, heads) weights, through which gradients flow; or with ones."""
        if weights is None:
            return SparseMatrix(self.pattern, torch.ones_like(self._order, dtype=torch.float32))
        return SparseMatrix(self.pattern, _Linear.apply(weights.flatten(), self._sort, self._unsort))

    def products(self, at_targets: Tensor, at_sources: Tensor) -> Tensor:
        """For each edge and head, the dot product of the rows at its ends, which are as the matrix numbers them."""
        return _Linear.apply(sampled_product(self.pattern, at_targets, at_sources), self._unsort, self._sort)

    def _sort(self, values: Tensor) -> Tensor:
        return values.index_select(0, self._order)

    def _unsort(self, values: Tensor) -> Tensor:
        return values.index_select(0, self._inverse)

    @cached_property
    def _inverse(self) -> Tensor:
        positions = torch.arange(len(self._order), dtype=self._order.dtype, device=self._order.device)
        return torch.empty_like(positions).index_put_((self._order,), positions)


def _by_row(rows: np.ndarray, data: np.ndarray, count: int) -> sp.csr_array:
    """A stable counting sort by row: the result's columns are the original positions."""
    starts = np.arange(len(rows) + 1, dtype=np.int32)
    return sp.csc_array((data, rows.astype(np.int32, copy=False), starts), (count, len(rows))).tocsr()


class _Linear(torch.autograd.Function):
    """A linear map whose transpose is known, and is quicker than the scatter that autograd would use."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, function: Callable[[Tensor], Tensor], transpose: Callable[[Tensor], Tensor]
    ) -> Tensor:
        ctx.function, ctx.transpose = function, transpose
        return function(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        return _Linear.apply(grad, ctx.transpose, ctx.function), None, None


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ends: EdgeEnds, scores: Tensor) -> Tensor:
        shift = _less_the_largest if kernels.on_cpu(scores) and len(scores) else _less_each_nodes_largest
        weights = shift(ends, scores).mul_(math.log2(math.e)).exp2_()
        weights.mul_(ends.gather(ends.sum(weights).reciprocal_()))
        ctx.ends = ends
        ctx.save_for_backward(weights)
        return weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:  # type: ignore[override]
        (weights,) = ctx.saved_tensors
        grad = grad * weights
        return None, grad.addcmul_(weights, ctx.ends.gather(ctx.ends.sum(grad)), value=-1)


@opaque()
def _less_the_largest(ends: EdgeEnds, scores: Tensor) -> Tensor:
    """The largest of all scores is quicker to find than each node's, but safe only if they are all near it."""
    low, high = scores.aminmax()
    return scores - high if high - low < SAFE_RANGE else _less_each_nodes_largest(ends, scores)


def _less_each_nodes_largest(ends: EdgeEnds, scores: Tensor) -> Tensor:
    """The scores less enough to make none of them positive, which changes no softmax."""
    index = ends.index.view(-1, *[1] * (scores.dim() - 1)).expand_as(scores)
    largest = scores.new_zeros(ends.nodes, *scores.shape[1:])
    largest.scatter_reduce_(0, index, scores, "amax", include_self=False)
    return scores - largest.index_select(0, ends.index)
