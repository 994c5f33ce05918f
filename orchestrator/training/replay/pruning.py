"""From all of a record's operations to those that a replay must repeat."""

from typing import Any

import torch
from torch import Tag, Tensor

from .record import Memory, Op, Value, leaves

METADATA = {"_nnz", "sparse_dim", "dense_dim", "is_coalesced", "is_same_size", "_fused_sdp_choice"}
KNOWN_LIBRARIES = ("aten", "mkldnn")  # the operators of others may hide anything
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


class Declined(Exception):
    """Why a run's epochs cannot be replayed."""


def varying(ops: list[Op]) -> list[Op]:
    """Those whose result can differ from one epoch to the next. Memory that they have read must be written anew."""
    kept: set[Op] = set()
    count = -1
    while count < len(kept):
        count = len(kept)
        was_read: set[Memory] = set()
        for op in ops:
            if not op.pure or op.writes & was_read or any(memory.varies for memory in op.reads | op.writes):
                kept.add(op)
                was_read |= op.reads
                for memory in op.writes:
                    memory.varies = True
    return [op for op in ops if op in kept]


def repeatable(op: Op, held: dict[Value, Tensor], device: torch.device) -> Op:
    """The operation in a form that never waits for the device. Raises Declined if it has none."""
    results = leaves([op.result], Value)
    if isinstance(op.result, int | float | complex) and op.name not in METADATA:
        raise Declined(
            "it reads a changing value in Python, as item(), an if, or accelerating new edges does"
        )
    if op.name in INDEXING:
        is_dynamic = any(_is_mask(index) and index.memory.varies for index in op.args[1])
    elif all(value.is_dense for value in results):
        is_dynamic = Tag.dynamic_output_shape in getattr(op.function, "tags", ())
    else:
        has_new_indices = any(
            value.memory.varies and not value.dtype.is_floating_point for value in op.inputs
        )
        is_dynamic = has_new_indices or "to_sparse" in op.name
    if is_dynamic:
        raise Declined(f"a shape depends on changing values, in {op.name}")
    if op.kwargs.get("generator") or getattr(op.function, "namespace", "aten") not in KNOWN_LIBRARIES:
        raise Declined(f"{op.name} cannot be repeated")
    if op.name in INDEXING:  # a mask would be searched in each epoch
        numbers = [held[index].nonzero().unbind(1) if _is_mask(index) else [index] for index in op.args[1]]
        op.args = [op.args[0], [each for some in numbers for each in some], *op.args[2:]]
    if any(v.device.type != device.type and (v.shape or v.memory.varies) for v in [*op.inputs, *results]):
        raise Declined(f"{op.name} uses another device")
    return op


def _is_mask(index: Value | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def used(ops: list[Op], returned: Any) -> list[Op]:
    """Without those whose results nothing reads."""
    needed = {value.memory for value in leaves(returned, Value)}
    kept = []
    for op in reversed(ops):
        if not op.pure or not op.writes or any(memory in needed or not memory.made for memory in op.writes):
            kept.append(op)
            needed |= {value.memory for value in op.inputs}
    return kept[::-1]
