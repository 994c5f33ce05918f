"""A repeatable first epoch of a model, for comparing it on two graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from nodebench.models.acceleration.comparison import Results, gradients
from nodebench.models.user.adapter import unwrapped

from .probe import Probe


def one_epoch(probe: Probe) -> Results:
    """The gradients, the loss and the output of a new model without dropout, by name."""
    with replace(probe, around_calls=_NoDropout).after_one_step() as (model, task, loss):
        if model.learns:
            loss.backward()
        results = gradients(unwrapped(model).named_parameters())
        with torch.no_grad():
            return results | {"the loss": loss.detach(), "the output": model.eval()(task.graph).clone()}


class _NoDropout(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return args[0] if function is F.dropout else function(*args, **(kwargs or {}))
