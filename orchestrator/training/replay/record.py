"""The operations of one epoch, as they pass below autograd.

Hooks, custom gradients and checkpointing need no rule, since the record holds what they did.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from unittest import mock
from weakref import WeakKeyDictionary

import torch
from torch import Tag, Tensor

from nodebench.models.ops.opaque import RECORDER
from nodebench.models.torch_internals import (
    DispatchMode,
    TensorShell,
    components,
    without_overrides,
    written_arguments,
)

# These show a tensor's values without an operation. The last two do so inside `torch.tensor`.
EXPORTS = ("numpy", "tolist", "data_ptr", "__dlpack__", "__float__", "__index__")
RAISED = 0  # as an operation's result. Like any number, it tells Python something of the values


@dataclass(eq=False)
class Memory:
    """A tensor's storage: whether the epoch `made` it, and whether it `varies` from one epoch to the next."""

    made: bool = False
    varies: bool = False


class Value(NamedTuple):
    """A tensor as an operation saw it. `layout` has its strides and offset or, if it is sparse, its indices."""

    memory: Memory
    shape: torch.Size
    layout: tuple[tuple[int, ...], Any] | Memory
    dtype: torch.dtype
    device: torch.device

    @property
    def is_dense(self) -> bool:
        return isinstance(self.layout, tuple)


@dataclass(eq=False)
class Op:
    """One call, with a `Value` in place of each tensor. `reads` has the memory on whose content it depends."""

    name: str
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    result: Any
    reads: set[Memory]
    writes: set[Memory]
    pure: bool = True

    @property
    def inputs(self) -> list[Value]:
        return leaves([*self.args, *self.kwargs.values()], Value)


def leaves(nested: Iterable[Any], kind: type) -> list[Any]:
    """The items of that kind in nested lists and tuples."""
    found = []
    for item in nested:
        if isinstance(item, kind):
            found.append(item)
        elif type(item) in (list, tuple):
            found += leaves(item, kind)
    return found


class Recorder(DispatchMode):
    """Records one call. It keeps no tensor that varies and is made in that call, so it takes little memory.

    Args:
        changing: tensors that the call may read, and that are not the same in the next one though it writes to none.

    Attributes:
        held: the tensors that a replay does not make again: weights, the optimiser's state, and constants.
        before: each tensor from before the call that it may have written to, and the values that it had.
    """

    def __init__(self, changing: Iterable[Tensor]) -> None:
        super().__init__()
        self.ops: list[Op] = []
        self.held: dict[Value, Tensor] = {}
        self.before: dict[Value, Tensor] = {}
        self._memories: WeakKeyDictionary[torch.UntypedStorage, Memory] = WeakKeyDictionary()
        self._paused = False
        for tensor in changing:
            self.memory(tensor).varies = True

    def record(self, epoch: Callable[[], Any]) -> Any:
        """What the call returns, with a `Value` for each tensor."""
        with ExitStack() as stack:
            for name in EXPORTS:
                stack.enter_context(mock.patch.object(Tensor, name, self._noting(getattr(Tensor, name))))
            stack.callback(RECORDER.reset, RECORDER.set(self._opaque))
            stack.enter_context(self)
            result = epoch()
        return self._values(result)

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name, written, is_random, is_view = _facts(operator)
        if (
            name == "lift_fresh" and not self._paused
        ):  # a new tensor of Python's numbers, which may be written to
            return self._call(name, torch.clone, args, {}, [], True)
        if self._paused or (
            is_view and args[0].layout == torch.strided
        ):  # a replay makes a view where it is used
            return operator(*args, **kwargs)
        if name.startswith("new_"):  # which takes only the type and the device from its first argument
            args = (args[0].new_empty(0), *args[1:])
        changed = leaves([args[at] if at < len(args) else kwargs.get(key) for at, key in written], Tensor)
        draws = is_random and kwargs.get("generator") is None  # a model's own generator is state in Python
        return self._call(name, operator, args, kwargs, changed, not draws)

    def _opaque(self, function: Callable[..., Any], args: Sequence[Any], pure: bool) -> Any:
        return function(*args) if self._paused else self._call("opaque", function, args, {}, [], pure)

    def _noting(self, export: Callable[..., Any]) -> Callable[..., Any]:
        """The same method. It counts as reading a number, and as writing too, which nothing would show."""

        def noted(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
            if not self._paused and not isinstance(tensor, TensorShell):
                self._call("export", lambda _: 0, [tensor], {}, [], True)
            return export(tensor, *args, **kwargs)

        return noted

    def _call(
        self, name: str, function: Any, args: Any, kwargs: Any, changed: list[Tensor], pure: bool
    ) -> Any:
        self._paused = True
        try:
            with without_overrides():
                given = {key: self._values(item) for key, item in kwargs.items()}
                op = Op(
                    name, function, self._values(args), given, RAISED, set(), set(map(self.memory, changed))
                )
                op.reads, op.pure = {value.memory for value in op.inputs}, pure
                varies = not pure or any(m.varies for m in op.reads) or not all(m.made for m in op.writes)
                for memory in op.writes:
                    memory.varies |= varies
                for value in self._values(args if name == "export" else changed):
                    if not value.memory.made and value not in self.before:
                        self.before[value] = self.held[value].clone()
                self.ops.append(op)
                result = function(*args, **kwargs)
                for storage in map(_storage, leaves([result], Tensor)):
                    if storage not in self._memories:
                        op.writes.add(self._memories.setdefault(storage, Memory(made=True, varies=varies)))
                op.result = self._values(result)
            return result
        finally:
            self._paused = False

    def memory(self, tensor: Tensor) -> Memory:
        storage = _storage(tensor)
        return self._memories.get(storage) or self._memories.setdefault(storage, Memory())

    def _values(self, nested: Any) -> Any:
        if type(nested) in (list, tuple):
            return type(nested)(map(self._values, nested))
        if not isinstance(nested, Tensor):
            return nested
        *indices, _ = components(nested)
        layout = self.memory(indices[-1]) if indices else (nested.stride(), nested.storage_offset())
        value = Value(memory := self.memory(nested), nested.shape, layout, nested.dtype, nested.device)
        if not (memory.made and memory.varies) and value not in self.held:
            self.held[value] = nested.detach()
        return value


@cache
def _facts(operator: Any) -> tuple[str, list[tuple[int, str]], bool, bool]:
    """An operator's name, the arguments that it writes, whether it is random, and whether it only reshapes."""
    name = operator.overloadpacket.__name__
    is_view = operator.is_view or Tag.inplace_view in operator.tags or name == "_unsafe_view"
    only_reshapes = is_view and not name.startswith("view_as_") and "dtype" not in str(operator)
    return name, written_arguments(operator), Tag.nondeterministic_seeded in operator.tags, only_reshapes


def _storage(tensor: Tensor) -> torch.UntypedStorage:
    return components(tensor)[-1].untyped_storage()
