"""Linear layers for sparse and dense input alike."""

import math
from contextvars import ContextVar
from typing import Any, Literal

import torch
from torch import Tensor, nn

from . import kernels
from .sparse import Features, SparseMatrix

COPIED_UP_TO = 1 << 24  # values; copying a larger gradient into row order costs more than oneDNN saves
IN_BFLOAT16 = ContextVar("dense products in bfloat16", default=False)


def linear(x: Features, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight + bias, for a weight of shape (in_channels, out_channels)."""
    if isinstance(x, SparseMatrix):
        out = x @ weight
    else:
        out = (x.bfloat16() @ weight.bfloat16()).float() if IN_BFLOAT16.get() else _Product.apply(x, weight)
    return out if bias is None else out.add_(bias)


class Linear(nn.Module):
    """A linear layer for sparse or dense input. `init` is "torch" as in `nn.Linear`, or "glorot" with a zero bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bias: bool = True,
        init: Literal["torch", "glorot"] = "torch",
    ) -> None:
        super().__init__()
        bound = math.sqrt(1 / in_channels if init == "torch" else 6 / (in_channels + out_channels))
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None
        if self.bias is not None and init == "torch":
            nn.init.uniform_(self.bias, -bound, bound)

    def forward(self, x: Features) -> Tensor:
        return linear(x, self.weight, self.bias)

    def narrows(self, x: Features) -> bool:
        """Whether its output is cheaper to propagate than `x`: it has fewer columns, or `x` is sparse."""
        return isinstance(x, SparseMatrix) or self.weight.shape[1] < x.shape[1]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return kernels.dense_product(x, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:  # type: ignore[override]
        x, weight = ctx.saved_tensors
        product = (
            _Product.apply if torch.is_grad_enabled() else kernels.dense_product
        )  # on for second derivatives
        of_x = product(grad, weight.T) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return of_x, None
        if grad.numel() >= COPIED_UP_TO:
            return of_x, x.T @ grad
        # Transposed twice so that the narrow gradient is the one copied into row order, not the wide x.
        return of_x, product(grad.T, x).T
