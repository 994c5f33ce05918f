"""A user's module, with the rules of `acceleration/` switched on for each of its calls."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.dlpack import to_dlpack

from nodebench.datasets.sampling import stream
from nodebench.models import torch_internals
from nodebench.models.base import GraphModel, Labelled
from nodebench.models.batching.batch_graph import NeighbourBatch
from nodebench.models.batching.sampler import neighbour_batch
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.task import Task
from nodebench.models.torch_internals import lazy_copy
from nodebench.models.user.adapter import PlainModel

from .comparison import COMPARE_EVERY, Incomparable, Mismatch, NotFinite, Results, compare
from .content_cache import EXPORTING, mark_exported
from .deferred import ACTIVE, ON_PLAIN_TENSORS, RULES, Deferred, Session, concrete, try_rules
from .graph_part import Cut, parts_of
from .rules import dense_rules, feature_rules, message_rules  # noqa: F401 (importing them registers their rules)
from .rules.feature_rules import deferred_features
from .rules.first_rows import first_rows
from .scratch_state import scratch_state

PROBE_SEEDS = 8
Place = tuple[dict[str, Any], str, Callable[..., Any]]  # a scope, a name in it, and the replacement


class AcceleratedModel(PlainModel):
    """Runs each call of the module under the rules, and now and then compares it with its eager self.

    If anything raises, such as a `Mismatch`, its run is done again eagerly.
    """

    def __init__(self, module: nn.Module, task: Task) -> None:
        super().__init__(module, task)
        self.accelerator: Accelerator | None = Accelerator(module)  # None in half of a comparison
        self._steps = 0

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        self._steps += 1
        if self._steps % COMPARE_EVERY == 0:
            with suppress(Incomparable):  # the comparison at the end tries harder
                self.compare(small_only=True)
        return super().loss(graph, nodes, labels)

    def output(self, graph: PreparedGraph) -> Any:
        if self.accelerator:
            self.accelerator.session.cache.next_call()
            self.accelerator.session.seeds_first = isinstance(graph, NeighbourBatch)
        return super().output(graph)

    def _logits(self, output: Any, graph: PreparedGraph) -> Tensor:
        logits = super()._logits(output, graph)
        return first_rows(logits, graph.batch_size) if isinstance(graph, NeighbourBatch) else logits

    def supply(self, what: str, graph: PreparedGraph) -> Any:
        if not self.accelerator:
            return super().supply(what, graph)
        if graph is self.task.graph and "arcs" not in vars(graph):  # so nobody has a pointer to them yet
            for tensor in graph.arcs.values():
                lazy_copy(tensor)  # from now on, torch knows whether it has changed
        return deferred_features(graph) if what == "x" else super().supply(what, graph)

    def around_call(self) -> AbstractContextManager[Any]:
        return self.accelerator.active() if self.accelerator else nullcontext()

    def compare(self, small_only: bool = False, trains: bool = True) -> None:
        """Compare a step from the present state on parts of the graph. It leaves no trace in the run."""
        parts = parts_of(self.task.example, small_only)
        try:
            compare(partial(self.probe, part, trains=trains) for part in parts)
        except Mismatch as error:
            raise Mismatch(f"in epoch {self.current_epoch}, {error}") from None

    def probe(self, part: PreparedGraph, session: Session | None, trains: bool = True) -> Results:
        """The results of a training step and an evaluation on a part of the graph, with made-up labels."""
        nodes = torch.arange(0, part.num_nodes, 2)
        train = Labelled(nodes, torch.from_numpy(self.task.target.made_up(len(nodes))))
        graph = copy.deepcopy(part)  # which the model may change
        results = {}
        if session:
            session.scale *= self.task.graph.num_nodes / part.num_nodes
        with scratch_state(self, Cut(self.task.graph, part)):
            self.task = replace(self.task, graph=graph, train=train, warnings=[])
            self.accelerator = Accelerator(self.module, session) if session else None
            if trains:
                loss = PlainModel.loss(self.train(), *self._one_step())
                if loss.requires_grad:
                    loss.backward()
                learnt = [(name, p.grad) for name, p in self.module.named_parameters() if p.grad is not None]
                results = {f"the gradient of {name}": gradient.to_dense() for name, gradient in learnt}
                results["the loss"] = loss.detach()
            with torch.no_grad():
                return results | {"the output": self.eval()(graph).clone()}

    def _one_step(self) -> tuple[PreparedGraph, Tensor, Tensor]:
        """A probe's graph with its labelled nodes. Under neighbour sampling, it is a batch around a few of those."""
        task = self.task
        if not (task.sampling and task.sampling.fanout):
            return task.graph, *task.train
        nodes, labels = (each[:PROBE_SEEDS] for each in task.train)
        batch = neighbour_batch(task.graph, nodes.numpy(), task.sampling.fanout, stream("trial"))
        return batch, batch.seeds, labels


def confirm_acceleration(model: GraphModel) -> None:
    """Compare an accelerated model after its last epoch, which finds whatever started late and stayed."""
    if isinstance(model, AcceleratedModel):
        with suppress(NotFinite):  # acceleration is not to blame for that
            try:
                model.compare()
            except Incomparable:  # it may have no further training step, if a schedule has run out
                model.compare(trains=False)


class Accelerator:
    """Applies the rules to calls of one module."""

    def __init__(self, module: nn.Module, session: Session | None = None) -> None:
        self.session = session or Session()
        # An autograd.Function would lose the gradient of a deferred argument.
        self._places = [torch_internals.function_arguments_patch(concrete), *_places_to_patch(module)]

    @contextmanager
    def active(self) -> Iterator[None]:
        """Switch the rules on. For other threads, the replaced PyG functions only call the originals."""
        originals = [scope[name] for scope, name, _ in self._places]
        token = ACTIVE.set(self.session)
        try:
            for scope, name, replacement in self._places:
                scope[name] = replacement
            with _Rules():
                yield
        finally:
            for (scope, name, _), original in zip(self._places, originals, strict=True):
                scope[name] = original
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
