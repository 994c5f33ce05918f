"""The last hidden layer of a user's module that names no embedding."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from nodebench.datasets.targets import Target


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

    with ExitStack() as stack:
        for layer in module.modules():
            if any(parameter.dim() > 1 for parameter in layer.parameters(recurse=False)):
                stack.enter_context(layer.register_forward_hook(note))
        # Autograd tells learnt values from features. It need keep nothing, since no gradient is taken.
        stack.enter_context(torch.enable_grad())
        stack.enter_context(
            torch.autograd.graph.saved_tensors_hooks(lambda tensor: None, lambda saved: saved)
        )
        yield found
