"""On a batch of sampled neighbours, a matrix is computed only as far down as its rows are needed.

The seeds come first and then each hop, so what the seeds depend on is always some first rows. Only functions that
treat each row by itself, and sparse products, are put off. Any other, such as a batch norm, gets all rows.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeGuard

import torch
from torch import Tensor
from torch.nn import functional as F

from nodebench.models import ops
from nodebench.models.acceleration.deferred import PRODUCTS, Deferred, Session, is_deferred, is_dense, rule
from nodebench.models.ops.sparse import SparseMatrix

SKIPPED = "rows that no seed depends on are not computed"
ACTIVATIONS: list[Callable[..., Tensor]] = [F.relu, F.elu, F.leaky_relu, F.gelu, F.silu]
ACTIVATIONS += [torch.relu, Tensor.relu, torch.tanh, Tensor.tanh, torch.sigmoid, Tensor.sigmoid]

first_rule = partial(rule, first=True)


class Formula:
    """A matrix, by a function that gives its rows from `start` to `stop`. Each row is computed once at most."""

    def __init__(self, function: Callable[[int, int], Tensor]) -> None:
        self._function = function
        self._with_gradients = torch.is_grad_enabled()
        self._known: Tensor | None = None

    def rows(self, start: int, stop: int) -> Tensor:
        """They share memory with what is kept, so nothing may write to them."""
        with torch.set_grad_enabled(self._with_gradients):
            if self._known is None:
                self._known = self._function(0, stop)
            elif stop > len(self._known):
                self._known = torch.cat([self._known, self._function(len(self._known), stop)])
            return self._known if stop - start == len(self._known) else self._known[start:stop]


class Rows(Deferred):
    """The first rows of a formula. `has_views` is whether a slice shares the memory that it would have."""

    def __init__(self, shape: Sequence[int], formula: Formula) -> None:
        super().__init__(shape)
        self.formula = formula
        self.has_views = False

    @property
    def is_pending(self) -> bool:
        """Whether it has no values yet, and autograd is as it was when it was made."""
        return self._computed is None and self._with_gradients == torch.is_grad_enabled()

    def compute(self) -> Tensor:
        return self.formula.rows(0, len(self)).clone()

    def bypass(self) -> "Rows":
        """A twin, since a change in place gives this one another formula."""
        super().bypass()
        return Rows(self.sizes, self.formula)


class Head(Rows):
    """A slice from the top, which is a view once it has values."""

    def __init__(self, shape: Sequence[int], base: Rows) -> None:
        super().__init__(shape, base.bypass().formula)
        self._sliced = base
        self.has_views = base.has_views = True

    def hand_out(self) -> Tensor:
        return self._sliced.computed()[: len(self)]

    @property
    def unchanged(self) -> bool:
        return super().unchanged and self._sliced.unchanged


def is_rows(value: object) -> TypeGuard[Rows]:
    return isinstance(value, Rows) and is_deferred(value)


def first_rows(matrix: Tensor, count: int) -> Tensor:
    return matrix.bypass().formula.rows(0, count) if is_rows(matrix) else matrix[:count]


def _formula_of(matrix: Tensor) -> Formula:
    if isinstance(matrix, Rows):
        return matrix.bypass().formula
    copy = matrix.clone()
    return Formula(lambda start, stop: copy[start:stop])


def row_by_row(function: Callable[..., Tensor], *matrices: Tensor, width: int | None = None) -> Rows:
    """A function that treats each row by itself. The result has the first matrix's shape, or its rows and `width`."""
    formulas = list(map(_formula_of, matrices))
    rows, columns = matrices[0].shape
    formula = Formula(lambda start, stop: function(*(each.rows(start, stop) for each in formulas)))
    return Rows((rows, width or columns), formula)


def gathered(matrix: SparseMatrix, nodes: Tensor) -> Rows:
    """matrix @ nodes. Its first rows read those of `nodes` up to the last column that they have an entry in."""
    sources = _formula_of(nodes)

    def rows(start: int, stop: int) -> Tensor:
        part = matrix.band(start, stop)
        return part @ sources.rows(0, part.shape[1])

    return Rows((matrix.shape[0], nodes.shape[1]), Formula(rows))


def _changed(x: Rows, result: Rows | None) -> Rows | None:
    """`x` after a change in place that gives `result`."""
    if result is None:
        return None
    x.formula = result.formula
    return x


def _can_change(x: Any) -> TypeGuard[Rows]:
    return is_rows(x) and x.is_pending and not x.has_views


@first_rule(F.linear)
def linear(session: Session, input: Any, weight: Any, bias: Any = None) -> Any:
    if not (is_rows(input) or (session.seeds_first and is_dense(input, 2) and len(input))):
        return None
    fits = is_dense(weight, 2) and weight.shape[1] == input.shape[1]
    if not (fits and (bias is None or is_dense(bias, 1))):
        return None
    session.sped_up.add(SKIPPED)
    layer = partial(ops.linear, weight=weight.clone().T, bias=None if bias is None else bias.clone())
    return row_by_row(layer, input, width=len(weight))


@first_rule(*PRODUCTS)
def product(session: Session, x: Any, weight: Any) -> Any:
    return linear(session, x, weight.T) if is_rows(x) and is_dense(weight, 2) else None


def activation(function: Callable[..., Tensor], session: Session, x: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.pop("inplace", False):
        return _changed(x, activation(function, session, x, *args, **kwargs)) if _can_change(x) else None
    numbers = all(type(value) in (int, float, str) for value in (*args, *kwargs.values()))
    return row_by_row(lambda rows: function(rows, *args, **kwargs), x) if is_rows(x) and numbers else None


@first_rule(F.log_softmax, torch.log_softmax, Tensor.log_softmax)
def log_softmax(session: Session, x: Any, dim: Any = None, **kwargs: Any) -> Any:
    applies = is_rows(x) and dim in (1, -1) and kwargs.get("dtype") is None
    return row_by_row(lambda rows: rows.log_softmax(dim=1), x) if applies else None


@first_rule(F.dropout)
def drop(session: Session, input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    if not (is_rows(input) and training and 0 < p < 1):
        return None
    if inplace:
        return _changed(input, drop(session, input, p)) if _can_change(input) else None
    if session.torch_masks:
        return row_by_row(torch.mul, input, F.dropout(torch.ones(input.sizes, dtype=torch.float32), p))
    return row_by_row(lambda rows: ops.dropout(rows, p, training), input)


@first_rule(F.layer_norm)
def layer_norm(
    session: Session, input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Any:
    if not (is_rows(input) and tuple(normalized_shape) == input.sizes[1:]):
        return None
    if not all(each is None or is_dense(each) for each in (weight, bias)):
        return None
    weight, bias = (None if each is None else each.clone() for each in (weight, bias))
    return row_by_row(lambda rows: F.layer_norm(rows, rows.shape[1:], weight, bias, eps), input)


def arithmetic(function: Callable[[Any, Any], Tensor], session: Session, a: Any, b: Any) -> Any:
    """With a number, one value for each column or row, or another matrix of the same shape."""
    if not is_rows(a):
        return arithmetic(lambda b, a: function(a, b), session, b, a) if is_rows(b) else None
    if isinstance(b, int | float):
        return row_by_row(lambda rows: function(rows, b), a)
    if not (is_rows(b) or is_dense(b)):
        return None
    if b.shape in (a.sizes, (len(a), 1)):
        return row_by_row(function, a, b)
    if is_dense(b) and b.shape in ((), (1,), a.sizes[1:], (1, a.sizes[1])):
        copy = b.clone()
        return row_by_row(lambda rows: function(rows, copy), a)
    return None


@first_rule(Tensor.add_, Tensor.__iadd__)
def add_in_place(session: Session, a: Any, b: Any) -> Any:
    return _changed(a, arithmetic(torch.add, session, a, b)) if _can_change(a) else None


@first_rule(torch.cat, torch.concat)
def concatenate(session: Session, tensors: Sequence[Any], dim: int = 0) -> Any:
    matrices = all(is_rows(each) or is_dense(each, 2) for each in tensors) and any(map(is_rows, tensors))
    if dim not in (1, -1) or not matrices or len({len(each) for each in tensors}) > 1:
        return None
    width = sum(each.shape[1] for each in tensors)
    return row_by_row(lambda *parts: torch.cat(parts, dim=1), *tensors, width=width)


@first_rule(torch.narrow, Tensor.narrow)
def narrow(session: Session, x: Any, dim: Any, start: Any, length: Any) -> Any:
    from_the_top = all(type(each) is int for each in (dim, start, length)) and dim in (0, -2) and start == 0
    return Head((length, x.sizes[1]), x) if is_rows(x) and from_the_top and 0 < length <= len(x) else None


@first_rule(Tensor.__getitem__)
def top_slice(session: Session, x: Any, index: Any) -> Any:
    is_top = type(index) is slice and index.start is None and index.step is None
    return narrow(session, x, 0, 0, index.stop) if is_top else None


for _function in ACTIVATIONS:
    first_rule(_function)(partial(activation, _function))
first_rule(torch.relu_, Tensor.relu_)(partial(activation, torch.relu, inplace=True))
first_rule(torch.add, Tensor.add, Tensor.__add__, Tensor.__radd__)(partial(arithmetic, torch.add))
first_rule(torch.sub, Tensor.sub, Tensor.__sub__)(partial(arithmetic, torch.sub))
first_rule(torch.mul, Tensor.mul, Tensor.__mul__, Tensor.__rmul__)(partial(arithmetic, torch.mul))
first_rule(torch.div, Tensor.div, Tensor.__truediv__)(partial(arithmetic, torch.div))
