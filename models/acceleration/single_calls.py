"""Accelerating the PyG modules that a user's own training function calls."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nodebench.models import torch_internals

from .accelerator import Accelerator
from .comparison import COMPARE_EVERY, Incomparable, Results, compare, first_line, gradients
from .deferred import Deferred, Session, concrete
from .graph_part import SMALL, Cut, Sizes
from .scratch_state import scratch_state

MOST_KEPT = 32  # modules, in each of their modes; a function that keeps building more has the rest left alone

_OUTERMOST: ContextVar["ModuleCalls | None"] = ContextVar("outermost calls", default=None)


@contextmanager
def accelerating_modules() -> Iterator["ModuleCalls"]:
    """Run each outermost call of a module that has a `MessagePassing` layer under the rules.

    A module is first compared with its eager self on a part of its arguments, and is left alone unless they
    agree. Dropout masks and the random stream stay torch's own, so results differ by rounding alone.

    It is compared again now and then, and at the end. If anything raises, such as a `Mismatch`, while the yielded
    object's `sped_up` is not empty, the caller must do the work again without this context.
    """
    eager = nn.Module.__call__
    calls = ModuleCalls()

    def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if _OUTERMOST.get() is not calls or not _passes_messages(module):
            return eager(module, *args, **kwargs)
        with _outermost(None):
            return calls.make(_Call(eager, module, args, kwargs, module.training, torch.is_grad_enabled()))

    nn.Module.__call__ = call  # type: ignore[method-assign]
    try:
        with _outermost(calls):
            yield calls
    finally:
        nn.Module.__call__ = eager  # type: ignore[method-assign]
    for accelerated in filter(None, calls.known.values()):
        accelerated.last.compare_again()


@contextmanager
def _outermost(calls: "ModuleCalls | None") -> Iterator[None]:
    token = _OUTERMOST.set(calls)
    try:
        yield
    finally:
        _OUTERMOST.reset(token)


def _passes_messages(module: nn.Module) -> bool:
    pyg = sys.modules.get("torch_geometric.nn")
    return pyg is not None and any(isinstance(layer, pyg.MessagePassing) for layer in module.modules())


class _Call(NamedTuple):
    eager: Callable[..., Any]
    module: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    training: bool
    with_gradients: bool

    def run(self, accelerator: Accelerator | None) -> Any:
        if accelerator is None:
            return self.eager(self.module, *self.args, **self.kwargs)
        accelerator.session.cache.next_call()
        with accelerator.active():
            return torch_internals.map_nested(Deferred, concrete, self.run(None))

    def compare(self) -> Session:
        return compare(partial(self._probe, nodes) for nodes in (SMALL, SMALL + 1))

    def compare_again(self) -> None:
        """Raise if they differ. That the eager module has stopped giving a result is no fault of the rules."""
        with suppress(Incomparable):
            self.compare()

    def _probe(self, nodes: int, session: Session | None) -> Results:
        given = _tensors(self.args, self.kwargs)
        x = next(
            tensor for tensor in given if tensor.is_floating_point() and tensor.is_cpu and tensor.dim() > 1
        )
        edges = next((tensor.shape[1] for tensor in given if tensor.dim() == 2 and len(tensor) == 2), 0)
        whole = Sizes(len(x), edges, x.shape[1])
        part = Sizes(min(len(x), nodes), min(edges, 4 * nodes), x.shape[1])
        if session:
            session.scale = whole.nodes / part.nodes
        with scratch_state(self, Cut(whole, part)) as call, torch.set_grad_enabled(self.with_gradients):
            if self.module.training != self.training:
                self.module.train(self.training)
            outputs = _tensors(call.run(Accelerator(self.module, session) if session else None))
            outputs = [output.to_dense().float() for output in outputs]
            loss = torch.stack([output.sin().sum() for output in outputs]).sum()
            if loss.requires_grad:
                loss.backward()
            arguments = enumerate(_tensors(call.args, call.kwargs))
            inputs = [(f"argument {number}", tensor) for number, tensor in arguments if tensor.is_leaf]
            results = gradients([*self.module.named_parameters(), *inputs])
            return results | {f"output {number}": output.detach() for number, output in enumerate(outputs)}


def _tensors(*nested: Any) -> list[Tensor]:
    """Those in nested tuples, lists, dictionaries and PyG's `Data`."""
    found: list[Tensor] = []
    torch_internals.map_nested(Tensor, found.append, nested)
    data = sys.modules["torch_geometric.data"].Data
    torch_internals.map_nested(data, lambda graph: found.extend(_tensors(graph.to_dict())), nested)
    return found


@dataclass
class _Accelerated:
    accelerator: Accelerator
    last: _Call
    calls: int = 0


@dataclass
class ModuleCalls:
    """What became of the calls in one `accelerating_modules`.

    Attributes:
        sped_up: what the rules did, as `nodebench check` words it. It is empty if every call was left alone.
        problems: why a module was left alone, where a rule went wrong.
    """

    sped_up: set[str] = field(default_factory=set)
    problems: set[str] = field(default_factory=set)
    known: dict[tuple[nn.Module, bool, bool], _Accelerated | None] = field(default_factory=dict)

    def make(self, call: _Call) -> Any:
        key = (call.module, call.training, call.with_gradients)
        if key not in self.known and len(self.known) < MOST_KEPT:
            self.known[key] = self._probe(call)
        if (accelerated := self.known.get(key)) is None or not torch_internals.in_plain_autograd():
            return call.run(None)
        accelerated.last = call
        accelerated.calls += 1
        if accelerated.calls % COMPARE_EVERY == 0:
            call.compare_again()
        return call.run(accelerated.accelerator)

    def _probe(self, call: _Call) -> _Accelerated | None:
        try:
            accelerator = Accelerator(call.module, Session(torch_masks=True))
            sped_up = call.compare().sped_up if torch_internals.in_plain_autograd() else set()
        except Exception as error:
            if not isinstance(error, Incomparable):
                self.problems.add(f"{type(call.module).__name__} is not accelerated: {first_line(error)}")
            return None
        self.sped_up |= sped_up
        return _Accelerated(accelerator, call) if sped_up else None
