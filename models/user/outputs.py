"""Finding the logits, and any auxiliary loss, in what a user's `forward` returns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import torch
from torch import Tensor

from nodebench.datasets.targets import Target

NAME_THEM = 'Return the logits by name, as in {"logits": ..., "embedding": ...}'


def logit_candidates(
    output: Any,
    row_counts: Sequence[int],
    target: Target,
    giver: str = "forward returned",
    probabilities: bool = False,
) -> list[Tensor]:
    """The tensors of shape (nodes, classes), in order; or the one that is called logits.

    Failing those, the tensors with one value a node, if that is enough for the target.
    The number of nodes is the first of `row_counts` for which there are any.
    """
    named = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)
    leaves = [named] if named is not None else _leaves(output)
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    for rows in row_counts:
        if found := [tensor for tensor in tensors if tensor.shape == (rows, target.width)]:
            return found
    for rows in row_counts:
        single = [t for t in tensors if t.is_floating_point() and t.shape in ((rows,), (rows, 1))]
        widened = (target.from_one_column(tensor.view(-1, 1), probabilities) for tensor in single)
        if found := [tensor for tensor in widened if tensor is not None]:
            return found
    shape = (row_counts[0], target.width)
    shapes = [str(tuple(leaf.shape)) if isinstance(leaf, Tensor) else type(leaf).__name__ for leaf in leaves]
    raise ValueError(f"{giver} {' and '.join(shapes)}, not (nodes, classes) = {shape}")


def rows_in(output: Any, row_counts: Sequence[int]) -> int:
    """The number of rows of the first tensor that has one of these, or else the first of them."""
    lengths = (
        len(leaf) for leaf in _leaves(_fields(output) or output) if isinstance(leaf, Tensor) and leaf.dim()
    )
    return next((length for length in lengths if length in row_counts), row_counts[0])


def embedding_in(output: Any) -> Any:
    """What is returned under the name `embedding`, or None."""
    return _fields(output).get("embedding")


def has_unnamed_embedding(output: Any, logits: Tensor) -> bool:
    matrices = (
        leaf for leaf in _leaves(_fields(output) or output) if isinstance(leaf, Tensor) and leaf.dim() == 2
    )
    return any(
        len(matrix) == len(logits) and matrix.shape[1] not in (1, logits.shape[1]) for matrix in matrices
    )


def ambiguity(first: Tensor, others: Sequence[Tensor]) -> str | None:
    """A warning if another tensor could be the logits as well as the first. An error if the first clearly is not."""
    rivals = [other for other in others if other.is_floating_point() and not _restates(other, first.detach())]
    for rival in rivals:
        if first.requires_grad and rival.requires_grad:
            (through_first,) = torch.autograd.grad(rival.sum(), first, retain_graph=True, allow_unused=True)
            if through_first is not None:
                raise ValueError(
                    "forward returns two tensors of shape (nodes, classes), and the second is computed from the "
                    f"first, so either could be the logits. {NAME_THEM}"
                )
    warning = f"forward returns {len(rivals) + 1} tensors that could be the logits, and the first is used. {NAME_THEM}"
    return warning if rivals else None


def _restates(other: Tensor, logits: Tensor) -> bool:
    """Whether a tensor holds the same prediction, as logits or as probabilities."""
    if any(torch.allclose(other, form, atol=1e-6) for form in (logits, logits.sigmoid())):
        return True
    forms = (other, other.softmax(dim=1))
    return logits.shape[1] > 1 and any(
        torch.allclose(form, logits.softmax(dim=1), atol=1e-6) for form in forms
    )


def auxiliary_losses(output: Any) -> list[Tensor]:
    """The scalars that have a gradient."""
    leaves = [leaf for leaf in _leaves(_fields(output) or output) if isinstance(leaf, Tensor)]
    return [leaf.reshape(()) for leaf in leaves if leaf.numel() == 1 and leaf.requires_grad]


def logged_number(output: Any) -> str | None:
    """A warning if a scalar that joins the loss seems to be returned only for logging."""
    advice = 'is added to the loss. Detach it if it is only for logging, and otherwise return it as "loss"'
    for name, value in _fields(output).items():
        if auxiliary_losses(value) and not re.search("loss|reg|penal|aux|kl", str(name).lower()):
            return f'"{name}" {advice}'
    if not _fields(output) and any(map(_is_one_parameter, auxiliary_losses(output))):
        return f"a number that forward returns, which depends on one learnt value alone, {advice}"
    return None


def _is_one_parameter(scalar: Tensor) -> bool:
    """Whether a chain of operations leads from it to a single learnt number."""
    step: Any = scalar.grad_fn
    while step and len(inputs := [before for before, _ in step.next_functions if before]) == 1:
        step = inputs[0]
    return hasattr(step, "variable") and step.variable.numel() == 1


def unreduced_loss(output: Any) -> str | None:
    for name, value in _fields(output).items():
        if (
            "loss" in str(name).lower()
            and isinstance(value, Tensor)
            and value.requires_grad
            and value.numel() > 1
        ):
            return (
                f'"{name}" is not added to the loss, since it is not one number. Return its mean or its sum'
            )
    return None


def _leaves(output: Any) -> list[Any]:
    """The items of nested tuples, lists and dictionaries."""
    items = list(output.values()) if isinstance(output, Mapping) else output
    return [leaf for item in items for leaf in _leaves(item)] if isinstance(items, list | tuple) else [output]


def _fields(output: Any) -> Mapping[str, Any]:
    """What `forward` returned by name, in a dictionary, a named tuple or an object such as a dataclass."""
    if isinstance(output, Mapping):
        return output
    if isinstance(output, tuple):
        return dict(zip(getattr(output, "_fields", ()), output, strict=False))
    if is_dataclass(output):
        return {field.name: getattr(output, field.name) for field in fields(output)}
    return {} if isinstance(output, Tensor) else getattr(output, "__dict__", {})
