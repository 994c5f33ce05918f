"""Wraps an ordinary PyG module as a `GraphModel`. docs/own.md describes what it is given and what it can offer."""

import inspect
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from nodebench.models.base import GraphModel
from nodebench.models.batching import KINDS, BatchGraph
from nodebench.models.code.sources import is_everywhere
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.task import Task
from nodebench.models.torch_internals import version

from .arguments import OUTPUT, Call, bind_forward, bind_loss, names_a_matrix, own_loss, parameters_of
from .outputs import AUXILIARY_LOSS, Output, refuse_rivals


class PlainModel(GraphModel):
    """Adapts a user's PyG module to the training loop.

    Log-probabilities need no care: they are valid logits of the same distribution.

    Attributes:
        has_auxiliary_loss: whether `forward` has returned one.
    """

    batch_kinds = KINDS

    def __init__(self, module: nn.Module, task: Task) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise TypeError(f"a model must be a torch.nn.Module, not a {type(module).__name__}")
        self.module = module
        self.task = task
        available = (task.inputs, task.extras)
        self.forward_call = bind_forward(parameters_of(module, "forward"), *available)
        self.loss_call = bind_loss(parameters_of(module, "loss"), *available) if own_loss(module) else None
        self.has_auxiliary_loss = False
        self._first_output = True

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self._logits(self.output(graph), graph)

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        if self.loss_call is not None:
            return self._own_loss(self.loss_call, graph, nodes)
        returned = self.output(graph)
        loss = self.supervised_loss(self._logits(returned, graph).index_select(0, nodes), labels)
        output = Output(returned)
        output.refuse_stray_losses()
        if AUXILIARY_LOSS not in output.named:
            return loss
        self.has_auxiliary_loss = True
        return _one_number(loss + output.named[AUXILIARY_LOSS], AUXILIARY_LOSS)

    def embed(self, graph: PreparedGraph) -> Tensor:
        embedding = Output(self.output(graph)).named.get("embedding")
        return self(graph) if embedding is None else embedding

    def parameter_groups(self) -> list[dict[str, Any]]:
        own = getattr(self.module, "parameter_groups", None)
        return list(own()) if own else super().parameter_groups()

    def output(self, graph: PreparedGraph) -> Any:
        """What the module's `forward` returns."""
        watched = [self.supply(what, graph) for what in ("x", "edge_index")]
        versions = list(map(version, watched))
        output = self._call(self.module, self.forward_call, lambda what: self.supply(what, graph))
        if versions != list(map(version, watched)):
            raise RuntimeError("forward changed x or edge_index in place, which would spoil later epochs")
        return output

    def supply(self, what: str, graph: PreparedGraph) -> Any:
        """One argument of the module's `forward` or `loss`."""
        if what == "epoch" and what not in self.task.extras:
            return self.current_epoch
        return self.task.data(graph, self.supply) if what == "data" else self.task.supply(what, graph)

    def around_call(self) -> AbstractContextManager[Any]:
        """Entered for each call of the module's `forward` or `loss`."""
        return nullcontext()

    def _logits(self, output: Any, graph: PreparedGraph) -> Tensor:
        logits, *others = Output(output).candidates(graph.row_counts, self.task.target, "forward returned")
        if self._first_output:
            self._first_output = False
            refuse_rivals(logits, others)
        return logits

    def _own_loss(self, call: Call, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        """The module's own `loss`. One that takes `data` and no output calls `forward` itself."""
        output = self.output(graph) if OUTPUT in call.supplies or "data" not in call.supplies else None
        supply = (
            self._for_seeds(nodes, Output(output).rows(graph.row_counts))
            if isinstance(graph, BatchGraph)
            else self.supply
        )
        loss = self._call(
            self.module.loss, call, lambda what: output if what == OUTPUT else supply(what, graph)
        )
        return _one_number(loss, "what loss returns")

    def _for_seeds(self, seeds: Tensor, rows: int) -> Callable[[str, PreparedGraph], Any]:
        """Supplies `loss` on a batch, where only the seeds count. `y` and the mask have as many rows as the output."""

        def supply(what: str, graph: PreparedGraph) -> Any:
            match what:
                case "data":
                    return self.task.data(graph, supply)
                case "y":
                    return self.supply(what, graph)[:rows]
                case "train_mask":
                    return seeds.new_zeros(rows, dtype=torch.bool).index_fill_(0, seeds, True)
                case "train_idx":
                    return seeds.clone()
            return self.supply(what, graph)

        return supply

    def _call(self, function: Any, call: Call, supply: Callable[[str], Any]) -> Any:
        """Call a method of the module. An error gains a note where a usual mistake may be behind it."""
        try:
            arguments = {what: supply(what) for what in call.supplies}
            with self.around_call():
                return call(function, arguments.__getitem__)
        except Exception as error:
            if note := self._advice(str(error), call):
                error.add_note(note)
            raise

    def _advice(self, message: str, call: Call) -> str | None:
        if "double" in message.lower() and any(p.dtype == torch.float64 for p in self.module.parameters()):
            return (
                "The model is float64 and its inputs are float32. Convert them in forward, as in x.double()."
            )
        names = [p.name for p in parameters_of(self.module, "forward") if p.name not in self.task.inputs]
        matrices = list(filter(names_a_matrix, names))
        edges = self.task.graph.edge_index.shape[1]
        if (
            matrices
            and "edge_index" in call.supplies
            and re.search(rf"(?i)(?<!\d){edges}(?!\d)|long|sparse", message)
        ):
            return f"{matrices[0]} gets edge_index. For a matrix, add inputs: {{{matrices[0]}: gcn}} to its entry."
        if {"y", "data"} & set(call.supplies) and re.search(
            r"(?i)(index|target) -1|negative|class values", message
        ):
            return "y is -1 outside train_mask."
        return None


def _one_number(value: Any, what: str) -> Tensor:
    if not isinstance(value, Tensor) or value.numel() != 1:
        raise TypeError(f"{what} must be one number, as a tensor. Take its mean or its sum")
    return value.reshape(())


def unwrapped(model: GraphModel) -> nn.Module:
    """The model as its author wrote it."""
    return model.module if isinstance(model, PlainModel) else model


def initialised(factory: Any, arguments: dict[str, Any]) -> Any:
    """A new model, on which its author's `reset_parameters` has been called, by its constructor or else by us.

    Authors' training loops call it before each run, so some classes set their initial values nowhere else.
    """
    reset = getattr(factory, "reset_parameters", None)
    if not inspect.isfunction(reset) or is_everywhere(reset.__module__ or "") or _needs_arguments(reset):
        return factory(**arguments)
    were_reset = []

    def note_and_reset(model: Any, *args: Any, **kwargs: Any) -> Any:
        were_reset.append(id(model))
        return reset(model, *args, **kwargs)

    with mock.patch.object(factory, "reset_parameters", note_and_reset):
        model = factory(**arguments)
    if id(model) not in were_reset:
        reset(model)
    return model


def _needs_arguments(method: Callable[..., Any]) -> bool:
    _, *others = inspect.signature(method).parameters.values()
    return any(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in others)
