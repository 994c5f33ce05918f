"""GATv2's `(leaky_relu(x_i + x_j) * att).sum(-1)`, recognised a step at a time."""

from collections.abc import Sequence
from typing import Any, TypeGuard

import torch
from torch import Tensor
from torch.nn import functional as F

from nodebench.models.acceleration.deferred import Deferred, Session, is_dense, rule, snapshot, values_of
from nodebench.models.ops.attention import pair_scores

from .message_rules import Messages, is_messages


class PairSum(Deferred):
    """The sum of two gathered tensors; then, once they are given, a LeakyReLU and a weight for each channel."""

    def __init__(
        self,
        shape: Sequence[int],
        ends: tuple[Messages, Messages],
        slope: float | None = None,
        weights: Tensor | None = None,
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
