"""Gathering neighbours, weighting them and summing them is one sparse product: Σⱼ wᵢⱼ hⱼ = (W h)ᵢ.

GATv2's `(leaky_relu(x_i + x_j) * att).sum(-1)` is recognised a step at a time.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional as F

from nodebench.models.acceleration.content_cache import Content, peek
from nodebench.models.acceleration.deferred import (
    ACTIVE,
    PRODUCTS,
    Deferred,
    Session,
    concrete,
    is_deferred,
    is_dense,
    product_of,
    rule,
    snapshot,
    values_of,
)
from nodebench.models.ops.attention import pair_scores
from nodebench.models.ops.edge_values import EdgeEnds, EdgeMatrix
from nodebench.models.ops.opaque import RECORDER
from nodebench.models.ops.sparse import SparseMatrix
from nodebench.models.torch_internals import components

from .feature_rules import RowMap, is_matrix, scale_rows
from .first_rows import gathered, is_rows

WORTH_TELLING_FROM = 16  # values for each edge
Pair = tuple["Messages", "Messages"]


class Messages(Deferred):
    """`weights * nodes[source]`, where the weights are None, or one for each edge or for each edge and head.

    Attributes:
        nodes: a snapshot.
        content: of the weights, if they are of a kind that is often the same in the next call.
    """

    def __init__(
        self, shape: Sequence[int], nodes: Tensor, source: EdgeEnds, weights: Tensor | Content | None = None
    ) -> None:
        super().__init__(shape)
        self.nodes = nodes
        self.source = source
        self.weights = weights.tensor if isinstance(weights, Content) else weights
        self.content = weights if isinstance(weights, Content) else None
        if (width := math.prod(shape[1:])) >= WORTH_TELLING_FROM:
            self.description = f"{width} values for each edge"

    def compute(self) -> Tensor:
        return self._of(values_of(self.nodes))

    def times(self, weight: Tensor, done: dict[int, Tensor]) -> Tensor:
        return self._of(product_of(self.nodes, weight))

    def _of(self, nodes: Tensor) -> Tensor:
        gathered = self.source.gather(nodes)
        return gathered if self.weights is None else gathered * self.weights


def is_messages(value: object) -> TypeGuard[Messages]:
    return isinstance(value, Messages) and value.usable


def edge_ends(session: Session, index: Any, nodes: int | None) -> EdgeEnds | None:
    """The index as one end of each edge, or None unless it is a vector of node numbers."""
    is_vector = type(index) is Tensor and index.dim() == 1 and index.numel()
    if not (is_vector and index.dtype == torch.int64 and index.is_cpu):
        return None
    content = session.cache.content(index)
    array = content.array

    def build() -> EdgeEnds | None:
        count = int(array.max()) + 1 if nodes is None else nodes
        return EdgeEnds(array, count, index.device) if array.min() >= 0 and array.max() < count else None

    return session.cache.get((content, nodes), build)


@rule(Tensor.__getitem__, plain=True)
def gather(session: Session, nodes: Any, index: Any) -> Any:
    """Defer `nodes[index]`, unless it is only a few rows, such as the training nodes'."""
    if not (isinstance(index, Tensor) and (is_dense(nodes) or is_deferred(nodes)) and nodes.dim() in (2, 3)):
        return None
    rows, *widths = nodes.shape
    source = edge_ends(session, index, rows) if 2 * index.numel() >= rows else None
    return source and Messages((index.numel(), *widths), snapshot(nodes), source)


@rule(Tensor.index_select, torch.index_select, plain=True)
def select(session: Session, nodes: Any, dim: int, index: Any) -> Any:
    return gather(session, nodes, index) if dim in (0, -nodes.dim()) else None


@rule(torch.mul, Tensor.mul, Tensor.__mul__, Tensor.__rmul__)
def multiply(session: Session, a: Any, b: Any) -> Any:
    for x, factor in ((a, b), (b, a)):
        if is_messages(x) and (weights := _as_weights(factor, x.sizes)) is not None:
            return _weighted(session, x.bypass(), weights if x.weights is None else x.weights * weights)
    scaled = scale_rows(a, b, torch.mul)
    return scale_rows(b, a, torch.mul) if scaled is None else scaled


def _weighted(session: Session, x: Messages, weights: Tensor) -> Messages:
    may_change = weights.requires_grad or weights.shape[1] > 1
    if may_change or RECORDER.get():  # a record cannot hold a look-up by content
        return Messages(x.sizes, x.nodes, x.source, snapshot(weights))
    return Messages(x.sizes, x.nodes, x.source, session.cache.content(weights))


def _as_weights(factor: Any, shape: tuple[int, ...]) -> Tensor | None:
    one_an_edge = (shape[0], *[1] * (len(shape) - 1))
    if isinstance(factor, Tensor) and factor.shape in (one_an_edge, (*shape[:-1], 1)):
        return weights if is_dense(weights := concrete(factor)) else None
    is_one_value = is_dense(factor) and factor.numel() == 1 and factor.dim() <= len(shape)
    if is_one_value or isinstance(factor, int | float):
        return torch.ones(one_an_edge, dtype=torch.float32) * factor
    return None


@rule(F.linear, first=True)
def project_nodes(session: Session, input: Any, weight: Any, bias: Tensor | None = None) -> Any:
    """Apply a linear layer inside `message` once for each node, and not for each edge."""
    if not (is_messages(input) and input.weights is None and input.dim() == 2 and is_dense(weight, 2)):
        return None
    nodes = product_of(input.bypass().nodes, weight.T)
    return Messages((len(input), len(weight)), nodes if bias is None else nodes + bias, input.source)


def scatter(
    session: Session, src: Any, index: Any, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Any:
    """Stands in for PyG's `scatter`, which its sum and mean aggregations call."""
    by_rows = src.dim() >= 2 and dim in (0, -src.dim()) and src.shape[:1] == index.shape
    if reduce not in ("sum", "add", "mean") or not by_rows:
        return None
    if (target := edge_ends(session, index, dim_size)) is None:
        return None
    if is_messages(src):
        total = _aggregate(session, src.bypass(), target)
    elif is_dense(values := concrete(src)):
        total = target.sum(values)
    else:
        return None
    if reduce != "mean":
        return total
    degree = target.degree.clamp(min=1).view(-1, *[1] * (total.dim() - 1))
    return scale_rows(total, degree, torch.div) if isinstance(total, Deferred) else total / degree


@rule(Tensor.index_add_)
def add_at(session: Session, out: Any, dim: int, index: Any, source: Any) -> Any:
    applies = is_messages(source) and is_dense(out) and out.shape[1:] == source.shape[1:]
    total = scatter(session, source, index, dim, len(out)) if applies else None
    return None if total is None else out.add_(concrete(total))


@rule(Tensor.index_add, torch.index_add)
def added_at(session: Session, out: Any, dim: int, index: Any, source: Any) -> Any:
    return add_at(session, out.clone(), dim, index, source) if is_messages(source) else None


@rule(Tensor.scatter_add_)
def add_at_expanded(session: Session, out: Any, dim: int, index: Any, src: Any) -> Any:
    if not is_messages(src) or index.shape != src.shape or any(index.stride()[1:]):
        return None
    return add_at(session, out, dim, index.as_strided(index.shape[:1], index.stride()[:1]), src)


def _aggregate(session: Session, messages: Messages, target: EdgeEnds) -> Tensor:
    nodes, weights = messages.nodes, messages.weights
    cache = session.cache
    heads = 1 if weights is None else weights.shape[1]
    session.sped_up.add("message passing is a sparse product")
    edges = cache.get((target, messages.source, heads), lambda: EdgeMatrix(target, messages.source, heads))
    if weights is None or messages.content:
        matrix = cache.get((edges, messages.content), lambda: edges.weighted(weights))
    else:
        matrix = edges.weighted(weights)
    if nodes.dim() == 2:
        return propagated(matrix, nodes)
    return (matrix @ values_of(nodes).reshape(heads * len(nodes), -1)).view(target.nodes, *nodes.shape[1:])


def propagated(matrix: SparseMatrix, nodes: Tensor) -> Tensor:
    """matrix @ nodes, which is deferred if they are."""
    if is_rows(nodes) or (is_dense(nodes) and (session := ACTIVE.get()) and session.seeds_first):
        return gathered(matrix, nodes)
    if not isinstance(nodes, Deferred):
        return matrix @ nodes
    result = RowMap((matrix.shape[0], nodes.sizes[1]), matrix.__matmul__, nodes)
    result.constant = nodes.constant and not matrix.values.requires_grad
    return result


@rule(torch.spmm, torch.sparse.mm, *PRODUCTS, plain=True)
def sparse_product(session: Session, matrix: Any, nodes: Any, reduce: str = "sum") -> Any:
    """Multiply by a torch sparse matrix, such as `inputs` gives."""
    is_sparse = type(matrix) is Tensor and matrix.layout in (torch.sparse_coo, torch.sparse_csr)
    if not is_sparse or matrix.requires_grad:
        return None
    *indices, values = components(matrix)
    fits = (is_dense(nodes, 2) or is_matrix(nodes)) and matrix.shape[1:] == nodes.shape[:1]
    if reduce not in ("sum", "mean") or not is_dense(values, 1) or not fits:
        return None

    def convert() -> SparseMatrix:
        entries = matrix.to_sparse_coo().coalesce()
        rows, columns = peek(entries.indices())
        data = peek(entries.values()) / (np.bincount(rows)[rows] if reduce == "mean" else 1)
        converted = sp.coo_array((data, (rows, columns)), tuple(matrix.shape))
        return SparseMatrix.from_scipy(converted, matrix.device)

    session.sped_up.add("its sparse matrix products use quicker kernels")
    key = (*map(session.cache.content, [*indices, values]), matrix.shape, reduce)
    return propagated(session.cache.get(key, convert), nodes)


class PairSum(Deferred):
    """The sum of two gathered tensors; then, once they are given, a LeakyReLU and a weight for each channel."""

    def __init__(
        self, shape: Sequence[int], ends: Pair, slope: float | None = None, weights: Tensor | None = None
    ) -> None:
        super().__init__(shape)
        self.ends = ends
        self.slope = slope
        self.weights = weights
        self.description = ends[0].description

    def compute(self) -> Tensor:
        values = self.ends[0].compute().add_(self.ends[1].compute())
        values = values if self.slope is None else F.leaky_relu(values, self.slope)
        return values if self.weights is None else values * self.weights


def _is_pair_sum(value: object) -> TypeGuard[PairSum]:
    return isinstance(value, PairSum) and value.usable


@rule(torch.add, Tensor.add, Tensor.__add__)
def add_ends(session: Session, a: Any, b: Any) -> Any:
    gathered = all(is_messages(end) and end.weights is None and end.dim() == 3 for end in (a, b))
    return PairSum(a.sizes, (a.bypass(), b.bypass())) if gathered and a.sizes == b.sizes else None


@rule(F.leaky_relu)
def activate(session: Session, input: Any, negative_slope: float = 0.01, inplace: bool = False) -> Any:
    applies = _is_pair_sum(input) and input.slope is None and negative_slope > 0 and not inplace
    return PairSum(input.sizes, input.bypass().ends, negative_slope) if applies else None


@rule(torch.mul, Tensor.mul, Tensor.__mul__)
def weigh(session: Session, x: Any, weights: Any) -> Any:
    applies = _is_pair_sum(x) and x.slope and x.weights is None and is_dense(weights)
    if not applies or weights.shape != (1, *x.sizes[1:]):
        return None
    return PairSum(x.sizes, x.bypass().ends, x.slope, snapshot(weights))


@rule(torch.sum, Tensor.sum)
def score(session: Session, x: Any, dim: int) -> Any:
    if not (_is_pair_sum(x) and x.slope and x.weights is not None and dim in (-1, 2)):
        return None
    a, b = x.bypass().ends
    session.sped_up.add("attention scores are computed in one pass over the edges")
    return pair_scores(values_of(a.nodes), a.source, values_of(b.nodes), b.source, x.weights[0], x.slope)
