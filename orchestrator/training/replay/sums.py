"""On a GPU, a record's sums over fixed edges as sparse products. Those add in a fixed order, unlike atomics."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from nodebench.models.ops.kernels import pieces_of, sparse_product

from .record import Op, Value

SUMS = {"scatter_add", "scatter_add_", "index_add", "index_add_"}


def with_sparse_products(ops: list[Op], held: dict[Value, Tensor]) -> list[Op]:
    """`out.scatter_add_(0, targets, weights * h[sources])` becomes `out.add_(matrix @ h)`, with or without weights."""
    fused: list[Op] = []
    makers: dict[Value, Op] = {}  # of the values that are still as they were made, from inputs that are too
    for op in ops:
        if op.name in SUMS and op.args[0].dtype == torch.float32 and (targets := _rows(op, held)) is not None:
            op = _as_product(op, targets, makers, held)
        fused.append(op)
        if op.writes & {value.memory for value in op.inputs}:
            makers = {
                value: each for value, each in makers.items() if not op.writes & (each.reads | each.writes)
            }
        elif isinstance(op.result, Value):
            makers[op.result] = op
    return fused


def _rows(op: Op, held: dict[Value, Tensor]) -> Tensor | None:
    """The row for each edge, if the operation goes along the first dimension by a constant index."""
    source, dim, index = op.args[:3]
    if op.kwargs or not source.shape or dim % len(source.shape) or index.memory.varies:
        return None
    rows = held[index]
    is_one_column = not any(rows.stride(each) and rows.size(each) > 1 for each in range(1, rows.dim()))
    is_whole = rows.shape[1:] == source.shape[1:] or op.name.startswith("index")
    return rows.as_strided(rows.shape[:1], rows.stride()[:1]) if is_one_column and is_whole else None


def _as_product(op: Op, targets: Tensor, makers: dict[Value, Op], held: dict[Value, Tensor]) -> Op:
    out, h = op.args[0], op.args[3]
    sources = torch.arange(len(targets), device=targets.device)
    weights = factors = torch.ones_like(sources, dtype=out.dtype)
    if (maker := makers.get(h)) and maker.name == "mul" and len(maker.inputs) == 2:
        factor, rows = sorted(maker.inputs, key=lambda value: value.memory.varies)
        if not factor.memory.varies and factor.shape == (len(targets), 1) and rows.shape == h.shape:
            factors, maker = held[factor][:, 0].to(out.dtype), makers.get(rows) if len(h.shape) == 2 else None
    if maker and maker.name in ("index_select", "gather") and (gathered := _rows(maker, held)) is not None:
        h, sources, weights = maker.args[0], gathered, factors
    targets, order = targets.sort(stable=True)
    starts = torch.searchsorted(targets, torch.arange(out.shape[0] + 1, device=targets.device)).int()
    product = partial(sparse_product, starts, sources[order].int(), weights[order], pieces=pieces_of(starts))
    return replace(op, function=_add_product, args=[out, product, h, op.name.endswith("_")])


def _add_product(out: Tensor, product: Callable[[Tensor], Tensor], h: Tensor, in_place: bool) -> Tensor:
    sums = product(h.reshape(len(h), -1).float()).view(out.shape)
    return (out if in_place else out.clone()).add_(sums)
