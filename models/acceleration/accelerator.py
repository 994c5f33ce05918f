"""Switching the rules on for one call of a model, and off again."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.dlpack import to_dlpack

from nodebench.models import torch_internals

from .content_cache import EXPORTING, mark_exported
from .deferred import ACTIVE, ON_PLAIN_TENSORS, RULES, Deferred, Session, concrete, try_rules
from .rules import dense_rules, feature_rules, message_rules, pair_rules  # noqa: F401 (importing them registers their rules)

Place = tuple[dict[str, Any], str, Callable[..., Any]]  # a scope, a name in it, and the replacement


class Accelerator:
    """Applies the rules to calls of one module. Making one raises if this version of torch does not allow that."""

    def __init__(self, module: nn.Module, session: Session | None = None) -> None:
        torch_internals.require_all()
        self.session = session or Session()
        # An autograd.Function would lose the gradient of a deferred argument.
        self._places = [torch_internals.function_arguments_patch(concrete), *_places_to_patch(module)]
        self._shortcuts = _shortcuts(module)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Switch the rules on. For other threads, the replaced PyG functions only call the originals."""
        originals = [scope[name] for scope, name, _ in self._places]
        shortcuts = [(scope, name, method) for scope, name, method in self._shortcuts if name not in scope]
        token = ACTIVE.set(self.session)
        try:
            for scope, name, replacement in (*self._places, *shortcuts):
                scope[name] = replacement
            with _Rules():
                yield
        finally:
            for (scope, name, _), original in zip(self._places, originals, strict=True):
                scope[name] = original
            for scope, name, method in shortcuts:
                if scope.get(name) is method:  # unless the model has set its own meanwhile
                    del scope[name]
            ACTIVE.reset(token)


class _Rules(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in RULES:
            may_apply = function in ON_PLAIN_TENSORS or any(issubclass(kind, Deferred) for kind in types)
            if may_apply and (result := try_rules(RULES[function], args, kwargs)) is not None:
                return result
        if function in EXPORTING:
            mark_exported(*args)
        return function(*args, **kwargs)


def _to_dlpack(tensor: Tensor, **options: Any) -> Any:
    """Stands in for `to_dlpack`, which exports a tensor's memory without a call of `__torch_function__`."""
    mark_exported(concrete(tensor))
    return to_dlpack(concrete(tensor), **options)


def _shortcuts(module: nn.Module) -> list[Place]:
    """The methods that stand in front of those of some layers' classes."""
    if "torch_geometric" not in sys.modules:
        return []
    from .rules.weighted_sums import shortcut

    return [(vars(layer), "propagate", method) for layer in module.modules() if (method := shortcut(layer))]


def _places_to_patch(module: nn.Module) -> list[Place]:
    """Each global name by which the module's classes know a function that is replaced."""
    replacements: dict[int, Callable[..., Any]] = {id(to_dlpack): _to_dlpack}
    scopes = [vars(torch.utils.dlpack)]
    if "torch_geometric" in sys.modules:  # it takes seconds to import, and a model without it needs no patch
        from .rules import pyg_rules

        replacements |= pyg_rules.REPLACEMENTS
        scopes.append(vars(pyg_rules.utils))
    kinds = {base for layer in module.modules() for base in type(layer).__mro__}
    for kind in kinds - {nn.Module}:
        methods = filter(inspect.isfunction, vars(kind).values())
        scopes += [getattr(inspect.unwrap(method), "__globals__", {}) for method in methods]
    return [
        (scope, name, replacements[id(value)])
        for scope in {id(scope): scope for scope in scopes}.values()
        for name, value in scope.items()
        if id(value) in replacements
    ]
