"""Every use of torch's private names, each for want of a public one.

They are looked up when they are used, so that a rename in torch costs speed and nothing else.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode


def version(tensor: Tensor) -> int:
    """The number of changes in place that torch has counted, or 0 if it has no such counter."""
    return getattr(tensor, "_version", 0)


def lazy_copy(tensor: Tensor) -> Tensor:
    """A copy that shares the tensor's memory, until either is written to or exported and so gets memory of its own.

    The memory must be torch's own, and never have been exported: an older pointer to it would reach both.
    """
    return tensor._lazy_clone()


def shared_address(tensor: Tensor) -> int | None:
    """For either side of a `lazy_copy`, the address of the shared memory. None once it may have changed."""
    return torch._C._data_address(tensor) if torch._C._is_cow_tensor(tensor) else None  # type: ignore[attr-defined]


class TensorShell(Tensor):
    """A float32 tensor on the CPU that has a shape and no memory. A subclass supplies the operations."""

    def __new__(cls, shape: Sequence[int], *_: Any) -> Self:
        shell = Tensor._make_wrapper_subclass(cls, shape, dtype=torch.float32, device=torch.device("cpu"))
        torch._C._set_throw_on_mutable_data_ptr(shell)  # or compiled code would get a null pointer
        return shell

    def changes(self) -> int:
        """What `version` gives for it."""
        raise NotImplementedError

    @property
    def _version(self) -> int:  # type: ignore[override]
        return self.changes()


def without_overrides() -> AbstractContextManager[Any]:
    """A context in which no `__torch_function__` is called."""
    return torch._C.DisableTorchFunction()


def without_subclass_overrides() -> AbstractContextManager[Any]:
    """A context in which a mode's `__torch_function__` is called, but not a tensor's."""
    return torch._C.DisableTorchFunctionSubclass()


def in_plain_autograd() -> bool:
    """Whether operations are recorded once, as they run, for an ordinary backward pass.

    They are not inside an `autograd.Function` or inference mode, which both turn forward-mode gradients off; nor
    under `torch.func`, forward-mode differentiation, or hooks on saved tensors, by which `checkpoint` recomputes.
    """
    if not torch._C._is_fwd_grad_enabled() or torch._C._are_functorch_transforms_active():
        return False
    try:
        torch._C._autograd._saved_tensors_hooks_disable("")  # which raises if there are any
    except RuntimeError:
        return False
    finally:
        torch._C._autograd._saved_tensors_hooks_enable()
    return torch.autograd.forward_ad._current_level < 0


def function_arguments_patch(convert: Callable[[Any], Any]) -> tuple[dict[str, Any], str, Callable[..., Any]]:
    """A scope, a name and a replacement for it, with which every `autograd.Function` gets converted arguments."""
    utils = torch._functorch.utils
    unwrap = utils.unwrap_dead_wrappers
    return vars(utils), "unwrap_dead_wrappers", lambda args: unwrap(tuple(map(convert, args)))


def map_nested(kind: type, function: Callable[[Any], Any], nested: Any) -> Any:
    """A copy of nested tuples, lists and dictionaries, with the function applied to each item of that kind."""
    return torch.utils._pytree.tree_map_only(kind, function, nested)


def onednn_product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b, by oneDNN and without gradients."""
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")


def components(tensor: Tensor) -> list[Tensor]:
    """The dense tensors that hold a dense, COO or CSR one. The values come last."""
    if tensor.layout == torch.sparse_coo:
        return [tensor._indices(), tensor._values()]
    if tensor.layout == torch.sparse_csr:
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    return [tensor]


class DispatchMode(TorchDispatchMode):
    """Its `__torch_dispatch__` gets every operation, below autograd."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or torch would import its compiler, which takes over a second."""
        return False


def below_autograd() -> AbstractContextManager[Any]:
    """A context in which operations skip all of autograd's bookkeeping."""
    return torch._C._AutoDispatchBelowADInplaceOrView()  # type: ignore[attr-defined]


def written_arguments(operator: Any) -> list[tuple[int, str]]:
    """The place and name of each argument that it writes. Batch norm's schema leaves out its running statistics."""
    return [
        (place, argument.name)
        for place, argument in enumerate(operator._schema.arguments)
        if argument.is_write or ("batch_norm." in str(operator) and "running" in argument.name)
    ]
