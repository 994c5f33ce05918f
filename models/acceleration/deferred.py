"""Tensors that are computed only if no rule can do without them."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self, TypeGuard, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from nodebench.models import ops, torch_internals
from nodebench.models.torch_internals import version

from .content_cache import EXPORTING, ContentCache, exposure, mark_exported

T = TypeVar("T")
Rule = Callable[..., Any]
# By the torch function that they stand in for.
RULES: dict[Callable[..., Any], list[Rule]] = defaultdict(list)
ON_PLAIN_TENSORS: set[Callable[..., Any]] = set()  # those with a rule that needs no deferred argument

_ATTRIBUTES = "shape dtype device ndim layout is_cuda is_cpu is_sparse is_sparse_csr is_nested is_meta"
METADATA = {getattr(Tensor, name).__get__ for name in _ATTRIBUTES.split()}
METADATA |= {Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__}
METADATA |= {Tensor.is_floating_point, torch.is_floating_point}
PRODUCTS: list[Any] = [torch.mm, torch.matmul, Tensor.mm, Tensor.matmul, Tensor.__matmul__]
FACTORIES = {Tensor.new_zeros, Tensor.new_ones, Tensor.new_empty, Tensor.new_full, Tensor.new_tensor}
# An operation that returns one of these has only read a tensor's values.
VALUES = (Tensor, np.ndarray, int, float, str, list, tuple)
FLAT = (Tensor, int, float, type(None))  # arguments that hold no tensor


@dataclass
class Session:
    """What the rules share during one run, and what they tell `nodebench check`.

    Attributes:
        torch_masks: dropout draws as torch does, which is slower, and keeps the eager model's random stream.
        scale: how many times larger the run's graph is than this one, for rules that apply only from some size.
        seeds_first: the present call is on a batch of sampled neighbours.
    """

    torch_masks: bool = False
    scale: float = 1
    seeds_first: bool = False
    cache: ContentCache = field(default_factory=ContentCache)
    sped_up: set[str] = field(default_factory=set)
    not_sped_up: set[str] = field(default_factory=set)


ACTIVE: ContextVar[Session | None] = ContextVar("acceleration", default=None)


def rule(*functions: Callable[..., Any], plain: bool = False, first: bool = False) -> Callable[[Rule], Rule]:
    """Register a rule for these functions. It takes the session, and then the function's own arguments.

    Args:
        plain: it can apply where no argument is deferred.
        first: it is tried before the rules that are already registered.
    """

    def register(replacement: Rule) -> Rule:
        for function in functions:
            RULES[function].insert(0 if first else len(RULES[function]), replacement)
            if plain:
                ON_PLAIN_TENSORS.add(function)
        return replacement

    return register


def try_rules(rules: Iterable[Rule], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The result of the first rule that applies, or None. None applies outside an accelerated call."""
    if (session := ACTIVE.get()) is None or "out" in kwargs or not _rules_hold():
        return None
    for replacement in rules:
        if _accepts(replacement, len(args), tuple(kwargs)):
            result = replacement(session, *args, **kwargs)
            if result is not None:
                return result
    return None


def _rules_hold() -> bool:
    """Whether torch is in the state that the rules are written for. A recomputation, for one, runs without them."""
    return torch_internals.in_plain_autograd() and not torch.is_autocast_enabled("cpu")


@contextmanager
def _as_where_rules_hold() -> Iterator[None]:
    """Keep a computation out of the checkpoint or the autocast that happens to be the first to need it."""
    with (
        torch.inference_mode(False),
        torch.autocast("cpu", enabled=False),
        torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved),
    ):
        yield


@cache
def _accepts(replacement: Rule, positional: int, keywords: tuple[str, ...]) -> bool:
    try:
        inspect.signature(replacement).bind(*[None] * (1 + positional), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


class Deferred(torch_internals.TensorShell):
    """A tensor with a shape and a formula for its values. Any operation without a rule gets the values.

    A formula holds copies of the ordinary tensors in it, and the formulas of the deferred ones, so no later write
    reaches it. Rules use it only while the values, once computed, are as they were and nobody watches their gradient.
    """

    description: str | None = None  # for `nodebench check`, if computing the values is a loss worth telling
    constant = False  # whether it is sure to need no gradient

    def __init__(self, shape: Sequence[int]) -> None:
        self.sizes = torch.Size(shape)
        self._computed: Tensor | None = None
        self._with_gradients = torch.is_grad_enabled()
        self._bypassed = False
        self._watched = False

    # Torch would answer these too, but through two calls of `__torch_function__`.
    @property
    def shape(self) -> torch.Size:  # type: ignore[override]
        return self.sizes

    def dim(self) -> int:
        return len(self.sizes)

    def size(self, dim: int | None = None) -> Any:
        return self.sizes if dim is None else self.sizes[dim]

    def __len__(self) -> int:
        return self.sizes[0]

    def compute(self) -> Tensor:
        """The formula's values."""
        raise NotImplementedError

    def hand_out(self) -> Tensor:
        """The values as the model gets them, which it may change."""
        return self.compute()

    def times(self, weight: Tensor, done: dict[int, Tensor]) -> Tensor:
        """The formula's values @ weight. `done` has that product for the parts already visited, by their ids."""
        return ops.linear(self.by_formula(), weight)

    def computed(self) -> Tensor:
        """The tensor that this one stands for. It is computed once, so a change in place lasts."""
        if self._computed is None:
            context = nullcontext() if _rules_hold() else _as_where_rules_hold()
            with torch_internals.without_overrides(), context, torch.set_grad_enabled(self._with_gradients):
                self._computed = self.hand_out()
                self._first_version, self._first_state = version(self._computed), _state(self._computed)
        return self._computed

    def by_formula(self) -> Tensor:
        return self.computed() if self.unchanged else self.compute()

    def bypass(self) -> Self:
        """Note that a rule builds on the formula, so that some of the gradient does not pass through the values."""
        self._bypassed |= torch.is_grad_enabled()
        return self

    def changes(self) -> int:
        return 0 if self._computed is None else version(self._computed) - self._first_version

    @property
    def unchanged(self) -> bool:
        """Whether the formula still holds."""
        if self._computed is None:
            return True
        with torch_internals.without_overrides():
            return _state(self._computed) == self._first_state

    @property
    def usable(self) -> bool:
        """Whether a rule may build on the formula. One from under `no_grad` must not pass gradients to its parts."""
        same_gradients = self.constant or self._with_gradients or not torch.is_grad_enabled()
        return same_gradients and not self._watched and self.unchanged

    def _watch(self) -> None:
        """The model has got at its place in the autograd graph, so all of its gradient must pass through there."""
        if self.computed().requires_grad and self.unchanged:
            if self._bypassed:
                raise RuntimeError("the model wants the gradient of a tensor that a rule had already skipped")
            self._watched = True

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in METADATA:
            with torch_internals.without_subclass_overrides():
                return function(*args, **kwargs)
        if function is Tensor.expand_as and not isinstance(args[0], Deferred):
            return args[0].expand(args[1].shape)
        if function in FACTORIES and isinstance(args[0], Deferred):
            return function(torch.empty(0, dtype=torch.float32), *args[1:], **kwargs)
        touched: list[Deferred] = []

        def values(tensor: Deferred) -> Tensor:
            touched.append(tensor)
            if function is torch.autograd.grad:
                tensor._watch()
            if tensor.description and (session := ACTIVE.get()):
                name = getattr(function, "__self__", function) if function.__name__ == "__get__" else function
                session.not_sped_up.add(f"{name.__name__.strip('_')} needs {tensor.description}")
            return tensor.computed()

        def with_values(argument: Any) -> Any:
            if isinstance(argument, Deferred):
                return values(argument)
            if isinstance(argument, FLAT):
                return argument
            return torch_internals.map_nested(Deferred, values, argument)

        args = [with_values(argument) for argument in args]
        kwargs = {name: with_values(argument) for name, argument in kwargs.items()}
        if function in EXPORTING:
            mark_exported(*args)
        result = function(*args, **kwargs)
        for tensor in touched:
            # Whatever else comes back, such as a hook's handle or a `grad_fn`, may lead to the gradient.
            if result is tensor._computed or not isinstance(result, VALUES):
                tensor._watch()
        return result

    @classmethod
    def __torch_dispatch__(cls, operator: Any, *_: Any) -> Any:  # type: ignore[override]
        """Refuse calls from compiled code, below autograd, where computing the values would lose their gradient."""
        raise RuntimeError(f"{operator} was called from compiled code")


def _state(tensor: Tensor) -> tuple[int, bool, bool, bool]:
    """All that shows whether a tensor may have changed."""
    return version(tensor), tensor.requires_grad, *exposure(tensor.untyped_storage())


def is_deferred(value: object) -> TypeGuard[Deferred]:
    return isinstance(value, Deferred) and value.usable


def is_dense(value: Any, dimensions: int | None = None) -> TypeGuard[Tensor]:
    """Whether it is an ordinary float32 tensor on the CPU."""
    if type(value) not in (Tensor, nn.Parameter) or value.layout != torch.strided:
        return False
    return value.dtype == torch.float32 and value.is_cpu and dimensions in (None, value.dim())


def snapshot(tensor: Tensor) -> Tensor:
    """What a formula holds of a tensor: a deferred one for its own formula, and otherwise a copy."""
    return tensor.bypass() if isinstance(tensor, Deferred) else tensor.clone()


def values_of(part: Tensor) -> Tensor:
    """The values that a snapshot stands for."""
    return part.by_formula() if isinstance(part, Deferred) else part


def product_of(part: Tensor, weight: Tensor) -> Tensor:
    """A snapshot @ weight."""
    return part.times(weight, {}) if isinstance(part, Deferred) else ops.linear(part, weight)


def concrete(value: T) -> T | Tensor:
    return value.computed() if isinstance(value, Deferred) else value
