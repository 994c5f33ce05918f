"""Reading what a user's `forward` returns or computes, or a method hands to `evaluate`. docs/own.md has the rules."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, is_dataclass
from numbers import Real
from typing import Any, NamedTuple, get_args

import torch
from torch import Tensor, nn

from nodebench.datasets.targets import Target
from nodebench.datasets.targets.target import OutputKind
from nodebench.errors import InputError

KINDS: tuple[OutputKind, ...] = get_args(OutputKind)
RANGES = {"logits": (-math.inf, math.inf), "probabilities": (0, 1), "log_probabilities": (-math.inf, 0)}
ROUNDING = 1e-4  # by which a value may leave its range, as log(p + epsilon) does
PROPAGATED = 30  # how far above 1 a probability may rise once it is summed over a node's neighbours
AUXILIARY_LOSS = "auxiliary_loss"
EMBEDDING = "embedding"

Logged = dict[str, Tensor]


class Prediction(NamedTuple):
    """A matrix with a row for each node, and the kind of its values if that is declared."""

    values: Tensor
    kind: OutputKind | None

    def logits(self, target: Target) -> Tensor:
        return target.logits(self.values, self.kind or "logits")

    def fits(self, kinds: Iterable[OutputKind]) -> set[OutputKind]:
        """Those of the kinds whose range no value leaves. Undeclared values may have been propagated."""
        ranges = RANGES if self.kind else RANGES | {"probabilities": (0, PROPAGATED)}
        values = self.values
        return {
            kind
            for kind in kinds
            if not ((values < ranges[kind][0] - ROUNDING) | (values > ranges[kind][1] + ROUNDING)).any()
        }


def undeclared(giver: str, kinds: Collection[OutputKind]) -> InputError:
    """The refusal of values that could be of these kinds."""
    kind = next(kind for kind in KINDS if kind in kinds)
    return InputError(
        f"{giver} values that could be {kind}, which must not be read as logits. Say what they are: "
        f'add output: {kind} to its entry, or name them, as in {{"{kind}": values}}. '
        "If they are logits, add output: logits"
    )


def out_of_range(giver: str, kind: OutputKind) -> InputError:
    bounds = "between 0 and 1" if kind == "probabilities" else "0 or less"
    return InputError(
        f"{giver} {kind}, as declared, but some values are not {bounds}. Clamp or normalise them. "
        'Where the kind differs between calls, name it in each, as in {"logits": values}'
    )


class Output:
    """The parts of nested tuples, lists, dictionaries and dataclasses, each with its name or with none."""

    def __init__(self, returned: Any) -> None:
        self.parts = _parts("", returned)
        self.named = {name: part for name, part in self.parts if name}
        self.tensors = [part for _, part in self.parts if isinstance(part, Tensor)]

    def prediction(
        self, row_counts: Sequence[int], target: Target, declared: OutputKind | None, giver: str
    ) -> Prediction:
        """The part whose name is a kind, or else the first of the right shape, which has the `declared` kind."""
        kind = next((kind for kind in (declared, *KINDS) if kind in self.named), declared)
        return Prediction(self._candidates(row_counts, target, kind, giver)[0], kind)

    def refuse_rivals(self, row_counts: Sequence[int], target: Target, giver: str) -> None:
        """Raise InputError if another tensor could be the prediction as well as the first."""
        if self.named.keys() & KINDS:
            return
        _, *others = self._candidates(row_counts, target, None, giver)
        if rivals := [other for other in others if other.is_floating_point()]:
            raise InputError(
                f"{giver} {len(rivals) + 1} tensors that could be the logits. "
                'Name the one to score, as in {"logits": ..., "embedding": ...}'
            )

    def _candidates(
        self, row_counts: Sequence[int], target: Target, kind: OutputKind | None, giver: str
    ) -> list[Tensor]:
        """The tensors of shape (nodes, classes), or failing those, of one value a node if that is enough.

        The number of nodes is the first of `row_counts` for which there are any.
        """
        others = [part for name, part in self.parts if name != EMBEDDING]
        parts = [self.named[kind]] if kind in self.named else others
        tensors = [part for part in parts if isinstance(part, Tensor)]
        for rows in row_counts:
            if found := [tensor for tensor in tensors if tensor.shape == (rows, target.width)]:
                return found
        for rows in row_counts if target.takes_one_column else ():
            if found := [t for t in tensors if t.is_floating_point() and t.shape in ((rows,), (rows, 1))]:
                return [tensor.view(-1, 1) for tensor in found]
        shape = (row_counts[0], target.width)
        shapes = [str(tuple(p.shape)) if isinstance(p, Tensor) else type(p).__name__ for p in parts]
        raise ValueError(f"{giver} {' and '.join(shapes) or 'nothing'}, not (nodes, classes) = {shape}")

    def logged(self) -> Logged:
        """A copy of each named number. It never waits for the device."""
        return {
            name: torch.as_tensor(part).detach().to(torch.float32, copy=True).reshape(())
            for name, part in self.named.items()
            if name not in (*KINDS, AUXILIARY_LOSS, EMBEDDING) and _is_number(part)
        }

    def rows(self, row_counts: Sequence[int]) -> int:
        """The number of rows of the first tensor that has one of these, or else the first of them."""
        lengths = (len(tensor) for tensor in self.tensors if tensor.dim())
        return next((length for length in lengths if length in row_counts), row_counts[0])

    def refuse_stray_losses(self, rows: int) -> None:
        """Raise InputError for what may be a term of the loss, since its sign and its weight are unknown."""
        for name, part in self.parts:
            if not isinstance(part, Tensor) or name in (*KINDS, AUXILIARY_LOSS):
                continue
            is_one_node = rows == 1 and part.dim() > 0
            if ((part.numel() == 1 and not is_one_node) or "loss" in name.lower()) and part.requires_grad:
                what = f'"{name}" with a gradient' if name else "an unnamed number with a gradient"
                raise InputError(
                    f"forward returns {what}. To add it to the loss, give it its sign and weight, as in "
                    f'return {{"logits": logits, "{AUXILIARY_LOSS}": -0.5 * value.mean()}}. '
                    f'To log it, return {{"logits": logits, "{name or "name"}": value.detach()}}'
                )


def means(calls: Sequence[Logged]) -> Logged:
    """Each number's mean over the calls that have logged it."""
    names = dict.fromkeys(name for call in calls for name in call)
    return {name: torch.stack([call[name] for call in calls if name in call]).mean() for name in names}


def _is_number(value: Any) -> bool:
    return value.numel() == 1 if isinstance(value, Tensor) else isinstance(value, Real)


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


@contextmanager
def last_hidden_layer(module: nn.Module, row_counts: Sequence[int], target: Target) -> Iterator[list[Tensor]]:
    """Around a call: a list that gets the input of the last layer whose weights turn learnt values into outputs.

    Values as wide as the outputs may be logits, and so do not count. The list may stay empty.
    """
    found: list[Tensor] = []
    widths = {target.width, 1} if target.takes_one_column else {target.width}

    def note(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        if inputs and all(isinstance(each, Tensor) and each.dim() == 2 for each in (inputs[0], output)):
            rows, columns = inputs[0].shape
            if rows in row_counts and output.shape[1] in widths and columns not in widths:
                found[:] = inputs[:1] if inputs[0].requires_grad else found

    # Autograd tells learnt values from features. It need keep nothing, since no gradient is taken.
    keep_nothing = torch.autograd.graph.saved_tensors_hooks(lambda tensor: None, lambda saved: saved)
    with ExitStack() as stack, torch.enable_grad(), keep_nothing:
        for layer in module.modules():
            if any(parameter.dim() > 1 for parameter in layer.parameters(recurse=False)):
                stack.enter_context(layer.register_forward_hook(note))
        yield found
