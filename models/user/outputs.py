"""Reading what a user's `forward` returns, or a method hands to `evaluate`. docs/own.md has the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import torch
from torch import Tensor

from nodebench.datasets.targets import Target
from nodebench.errors import InputError

AUXILIARY_LOSS = "auxiliary_loss"
NAME_THEM = 'Return the logits by name, as in {"logits": ..., "embedding": ...}'


class Output:
    """The parts of nested tuples, lists, dictionaries and dataclasses, each with its name or with none."""

    def __init__(self, returned: Any) -> None:
        is_object = hasattr(returned, "__dict__") and not isinstance(returned, Tensor | Mapping | tuple)
        self.parts = _parts("", vars(returned) if is_object else returned)
        self.named = {name: part for name, part in self.parts if name}
        self.tensors = [part for _, part in self.parts if isinstance(part, Tensor)]

    def candidates(
        self, row_counts: Sequence[int], target: Target, giver: str, probabilities: bool = False
    ) -> list[Tensor]:
        """The tensors of shape (nodes, classes), in order; or the one that is called logits.

        Failing those, the tensors with one value a node, if that is enough for the target.
        The number of nodes is the first of `row_counts` for which there are any.
        """
        parts = [part for name, part in self.parts if name == "logits"] or [part for _, part in self.parts]
        tensors = [part for part in parts if isinstance(part, Tensor)]
        for rows in row_counts:
            if found := [tensor for tensor in tensors if tensor.shape == (rows, target.width)]:
                return found
        for rows in row_counts:
            single = [t for t in tensors if t.is_floating_point() and t.shape in ((rows,), (rows, 1))]
            widened = (target.from_one_column(tensor.view(-1, 1), probabilities) for tensor in single)
            if found := [tensor for tensor in widened if tensor is not None]:
                return found
        shape = (row_counts[0], target.width)
        shapes = [str(tuple(p.shape)) if isinstance(p, Tensor) else type(p).__name__ for p in parts]
        raise ValueError(f"{giver} {' and '.join(shapes)}, not (nodes, classes) = {shape}")

    def rows(self, row_counts: Sequence[int]) -> int:
        """The number of rows of the first tensor that has one of these, or else the first of them."""
        lengths = (len(tensor) for tensor in self.tensors if tensor.dim())
        return next((length for length in lengths if length in row_counts), row_counts[0])

    def refuse_stray_losses(self) -> None:
        """Raise InputError for what may be a term of the loss, since its sign and its weight are unknown."""
        for name, part in self.parts:
            if not isinstance(part, Tensor) or not part.requires_grad:
                continue
            if name != AUXILIARY_LOSS and (part.numel() == 1 or "loss" in name.lower()):
                what = f'"{name}" with a gradient' if name else "an unnamed number with a gradient"
                raise InputError(
                    f"forward returns {what}. To add it to the loss, give it its sign and weight, as in "
                    f'return {{"logits": logits, "{AUXILIARY_LOSS}": -0.5 * value.mean()}}. '
                    f'To log it, return {{"logits": logits, "{name or "name"}": value.detach()}}'
                )


def refuse_rivals(first: Tensor, others: Sequence[Tensor]) -> None:
    """Raise InputError if another tensor could be the prediction as well as the first."""
    if rivals := [other for other in others if other.is_floating_point() and not _restates(other, first)]:
        raise InputError(f"forward returns {len(rivals) + 1} tensors that could be the logits. {NAME_THEM}")


def _restates(other: Tensor, logits: Tensor) -> bool:
    """Whether a tensor holds the same prediction, as logits or as probabilities."""
    if any(torch.allclose(other, form, atol=1e-6) for form in (logits, logits.sigmoid())):
        return True
    forms = (other, other.softmax(dim=1))
    return logits.shape[1] > 1 and any(
        torch.allclose(form, logits.softmax(dim=1), atol=1e-6) for form in forms
    )


def _parts(name: str, value: Any) -> list[tuple[str, Any]]:
    """A part inside a named one has both names, as in `gates_0` or `gates_mean`."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        items = [(f"{name}_{key}" if name else str(key), item) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        items = [(f"{name}_{index}" if name else "", item) for index, item in enumerate(value)]
    else:
        return [] if name and value is None else [(name, value)]
    return [part for item in items for part in _parts(*item)]
