"""Refusing a loss that compares each node's prediction with every node's label."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from nodebench.errors import InputError
from nodebench.models.task import Task

# Besides torch's losses, the functions that a loss is written with and that broadcast.
ELEMENTWISE = set("add sub rsub mul div rdiv truediv maximum minimum xlogy kl_div broadcast_tensors".split())


def refusing_broadcasts(task: Task) -> AbstractContextManager[Any]:
    """Raises InputError where a learnt (n,) tensor meets a given (n, 1), or the reverse, after `y` has been read."""

    def see(name: str, args: Sequence[Any], keywords: dict[str, Any]) -> None:
        if (name in ELEMENTWISE or name.endswith("_loss")) and "y" in task.read and len(args) > 1:
            _refuse_outer_product(*args[:2])

    return Spy(see) if task.target.takes_one_column else nullcontext()


class Spy(TorchFunctionMode):
    """Inside, `see` is told the name, the arguments and the keywords of each torch function that is called."""

    def __init__(self, see: Callable[[str, Sequence[Any], dict[str, Any]], None]) -> None:
        super().__init__()
        self._see = see

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._see(getattr(function, "__name__", "").strip("_"), args, kwargs or {})
        return function(*args, **(kwargs or {}))


def _refuse_outer_product(first: Any, second: Any) -> None:
    if not isinstance(first, Tensor) or not isinstance(second, Tensor):
        return
    count = first.numel()
    shapes = tuple(first.shape), tuple(second.shape)
    if count > 1 and set(shapes) == {(count,), (count, 1)} and first.requires_grad != second.requires_grad:
        raise InputError(
            f"its loss combines the shapes {shapes[0]} and {shapes[1]}, which broadcast, so that each prediction "
            "meets every label. Give them one shape, as in y[train_mask].view_as(output[train_mask])"
        )
