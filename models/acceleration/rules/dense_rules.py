"""Dropout and linear maps of hidden layers, on the kernels that the built-in models use."""

from typing import Any

import torch
from torch.nn import functional as F

from nodebench.models import ops
from nodebench.models.acceleration.deferred import PRODUCTS, Session, is_dense, rule
from nodebench.models.ops import kernels

NARROWEST = 8  # columns of a product; with fewer, torch's own kernel is as quick


@rule(F.dropout, plain=True)
def drop(session: Session, input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    if not (is_dense(input) and input.dim() and training and 0 < p < 1) or inplace or session.torch_masks:
        return None
    session.sped_up.add("dropout is cut from raw random bits")
    return ops.dropout(input, p, training)


@rule(*PRODUCTS, plain=True)
def dense_product(session: Session, x: Any, weight: Any) -> Any:
    if not (is_dense(x, 2) and is_dense(weight, 2) and x.shape[1] == weight.shape[0]):
        return None
    if weight.shape[1] < NARROWEST or session.scale * x.numel() * weight.shape[1] < kernels.ONEDNN_FROM:
        return None
    session.sped_up.add("dense products go through oneDNN")
    return ops.linear(x, weight)


@rule(torch.addmm, plain=True)
def product_and_sum(
    session: Session, base: Any, x: Any, weight: Any, *, beta: float = 1, alpha: float = 1
) -> Any:
    if not (beta and is_dense(base) and is_dense(weight, 2)):
        return None
    product = dense_product(session, x, alpha * weight)
    return None if product is None else product.add_(base, alpha=beta)
