"""Features stay sparse until their first linear map, which is applied before any propagation: (Â X) W = Â (X W)."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard, cast

import torch
from torch import Tensor
from torch.nn import functional as F

from nodebench.models import ops
from nodebench.models.acceleration.deferred import (
    PRODUCTS,
    Deferred,
    Session,
    is_deferred,
    is_dense,
    product_of,
    rule,
    snapshot,
    values_of,
)
from nodebench.models.batching.batch_graph import NeighbourBatch
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.ops.sparse import Features, SparseMatrix

from .dense_rules import dense_product
from .first_rows import Formula, Rows, is_rows, row_by_row

WIDE_FROM = 128  # dense features narrower than this are as quick to propagate as their projection


class InputFeatures(Deferred):
    """The graph's features, or a copy of them with some dropped."""

    constant = True

    def __init__(self, shape: Sequence[int], matrix: Features, dense: Callable[[], Tensor]) -> None:
        super().__init__(shape)
        self.matrix = matrix
        self._dense = dense
        self.description = "the features as a dense matrix" if isinstance(matrix, SparseMatrix) else None

    def compute(self) -> Tensor:
        return self.matrix.to_dense()

    def hand_out(self) -> Tensor:
        if isinstance(self.matrix, Tensor):  # it may be the very tensor that the model gets
            self.matrix = self.matrix.clone()
        return self._dense()

    def times(self, weight: Tensor, done: dict[int, Tensor]) -> Tensor:
        return ops.linear(self.matrix, weight)


class RowMap(Deferred):
    """A linear function of some deferred matrices that treats every column alike, and so commutes with `@ weight`."""

    def __init__(self, shape: Sequence[int], function: Callable[..., Tensor], *parts: Deferred) -> None:
        super().__init__(shape)
        self.function = function
        self.parts = [part.bypass() for part in parts]
        self.description = next(filter(None, (part.description for part in parts)), None)

    def compute(self) -> Tensor:
        return self.function(*(part.by_formula() for part in self.parts))

    def times(self, weight: Tensor, done: dict[int, Tensor]) -> Tensor:
        for part in self.parts:
            if id(part) not in done:
                done[id(part)] = part.times(weight, done)
        return self.function(*(done[id(part)] for part in self.parts))


class Detached(RowMap):
    """Another tensor on the memory of a constant one, as `detach` gives."""

    constant = True

    def __init__(self, shape: Sequence[int], original: Deferred) -> None:
        super().__init__(shape, lambda values: values, original)

    def hand_out(self) -> Tensor:
        return self.parts[0].computed().detach()

    @property
    def unchanged(self) -> bool:
        return super().unchanged and self.parts[0].unchanged


class SideBySide(Deferred):
    """Matrices joined along their columns."""

    def __init__(self, shape: Sequence[int], *parts: Tensor) -> None:
        super().__init__(shape)
        self.parts = list(map(snapshot, parts))
        self.description = next((part.description for part in self.parts if isinstance(part, Deferred)), None)

    def compute(self) -> Tensor:
        return torch.cat(list(map(values_of, self.parts)), dim=1)

    def times(self, weight: Tensor, done: dict[int, Tensor]) -> Tensor:
        blocks = weight.split([part.shape[1] for part in self.parts])
        return functools.reduce(torch.add, map(product_of, self.parts, blocks))


def deferred_features(graph: PreparedGraph) -> Tensor:
    """What an accelerated model gets for `x`."""
    if isinstance(graph, NeighbourBatch) and isinstance(graph.whole.x, Tensor):
        whole, nodes = graph.whole, graph.nodes
        formula = Formula(lambda start, stop: cast(Tensor, whole.rows_of_x(nodes[start:stop])))
        return graph.cached("deferred x", lambda: Rows((len(nodes), whole.x.shape[1]), formula))
    if isinstance(graph.x, Tensor) and graph.x.shape[1] < WIDE_FROM:
        return graph.dense_x
    proxy = weakref.proxy(graph)
    return graph.cached("deferred x", lambda: InputFeatures(graph.x.shape, graph.x, lambda: proxy.dense_x))


def is_matrix(value: object) -> TypeGuard[Deferred]:
    return is_deferred(value) and len(value.sizes) == 2


@rule(F.dropout)
def drop_non_zeros(
    session: Session, input: Any, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Any:
    if not is_deferred(input):
        return None
    if not training or p == 0:
        return input
    while isinstance(input, Detached):
        input = input.parts[0]
    if not (isinstance(input, InputFeatures) and 0 < p < 1) or inplace:
        return None
    matrix = input.matrix
    dropped = _torch_dropout(matrix, p) if session.torch_masks else ops.dropout(matrix, p, training)
    return InputFeatures(input.sizes, dropped, dropped.to_dense)


def _torch_dropout(matrix: Features, p: float) -> Features:
    """Dropout with the mask that torch would draw for the dense matrix."""
    if isinstance(matrix, Tensor):
        return F.dropout(matrix, p)
    mask = F.dropout(torch.ones(matrix.shape, dtype=torch.float32), p)
    return matrix.with_values(matrix.values * mask[matrix.pattern.rows, matrix.pattern.indices])


@rule(F.linear, plain=True)
def linear_as_product(session: Session, input: Any, weight: Any, bias: Tensor | None = None) -> Any:
    multiply = multiply_first if isinstance(input, Deferred) else dense_product
    product = multiply(session, input, weight.T) if is_dense(weight, 2) else None
    return product if product is None or bias is None else product.add_(bias)


@rule(*PRODUCTS)
def multiply_first(session: Session, x: Any, weight: Any) -> Any:
    if not (is_matrix(x) and is_dense(weight, 2) and weight.shape[0] == x.sizes[1]):
        return None
    session.sped_up.add(
        "the first linear map comes before propagation, and on sparse features where they are sparse"
    )
    return x.bypass().times(weight, {})


@rule(torch.add, Tensor.add, Tensor.__add__)
def add(session: Session, a: Any, b: Any) -> Any:
    return RowMap(a.sizes, torch.add, a, b) if is_matrix(a) and is_matrix(b) and a.sizes == b.sizes else None


@rule(torch.sub, Tensor.sub, Tensor.__sub__)
def subtract(session: Session, a: Any, b: Any) -> Any:
    return RowMap(a.sizes, torch.sub, a, b) if is_matrix(a) and is_matrix(b) and a.sizes == b.sizes else None


def scale_rows(x: Any, factor: Any, operation: Callable[[Tensor, Any], Tensor]) -> Any:
    """Multiply or divide a deferred matrix by a number, or by one for each row."""
    if not is_matrix(x):
        return None
    if is_rows(x) and is_dense(factor) and factor.shape == (len(x), 1):
        return row_by_row(operation, x, factor)
    if is_dense(factor) and factor.shape in ((), (1,), (1, 1), (x.sizes[0], 1)):
        factor = factor.clone()
    elif not isinstance(factor, int | float):
        return None
    return RowMap(x.sizes, lambda values: operation(values, factor), x)


@rule(torch.div, Tensor.div, Tensor.__truediv__)
def divide(session: Session, x: Any, divisor: Any) -> Any:
    return scale_rows(x, divisor, torch.div)


@rule(torch.cat, torch.concat)
def concatenate(session: Session, tensors: Sequence[Any], dim: int = 0) -> Any:
    matrices = all(is_matrix(tensor) or is_dense(tensor, 2) for tensor in tensors)
    if dim not in (1, -1) or not matrices or not any(map(is_matrix, tensors)):
        return None
    rows = {len(tensor) for tensor in tensors}
    return SideBySide((*rows, sum(t.shape[1] for t in tensors)), *tensors) if len(rows) == 1 else None


@rule(Tensor.float, Tensor.contiguous, Tensor.cpu)
def leave_as_it_is(session: Session, x: Any) -> Any:
    return x if is_deferred(x) else None


@rule(Tensor.to)
def stay_on_the_cpu(session: Session, x: Any, target: Any) -> Any:
    return x if is_deferred(x) and str(target) in ("cpu", "torch.float32") else None


@rule(Tensor.clone, torch.clone)
def clone(session: Session, x: Any) -> Any:
    return RowMap(x.sizes, torch.clone, x) if is_matrix(x) else None


@rule(Tensor.detach)
def detach(session: Session, x: Any) -> Any:
    """Keep sparse features deferred where a layer stores them propagated, as `SGConv` does."""
    return Detached(x.sizes, x) if is_matrix(x) and x.description and x.constant else None
