"""Wraps an ordinary PyG module as a `GraphModel`. docs/own.md describes what it is given and what it can offer."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from nodebench.errors import InputError
from nodebench.models.base import GraphModel, NoEmbedding
from nodebench.models.batching import BatchGraph
from nodebench.models.code.sources import is_everywhere
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.task import Task
from nodebench.models.torch_internals import version

from .arguments import OUTPUT, Call, bind, bind_forward, parameters_of
from .broadcasting import refusing_broadcasts
from .outputs import AUXILIARY_LOSS, EMBEDDING, Logged, Output, Prediction, last_hidden_layer, means

RETURNED = "forward returned"


class PlainModel(GraphModel):
    """Adapts a user's PyG module to the training loop."""

    def __init__(self, module: nn.Module, task: Task) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise TypeError(f"a model must be a torch.nn.Module, not a {type(module).__name__}")
        self.module = module
        self.task = task
        self.forward_call = bind_forward(module, task)
        has_loss_method = inspect.isroutine(getattr(module, "loss", None)) and hasattr(type(module), "loss")
        self.loss_call = bind(module, "loss", task) if has_loss_method else None
        self.has_auxiliary_loss = False  # whether `forward` has returned one
        self._first_output = True
        self._first_step = True
        self._flat_y = False
        self._logged: dict[bool, list[Logged]] = {True: [], False: []}  # by whether it was training

    def forward(self, graph: PreparedGraph) -> Tensor:
        return self._logits(self.output(graph), graph)

    def prediction(self, graph: PreparedGraph) -> Prediction:
        """Its prediction as the module gives it, before that is made into logits."""
        return self._prediction(self.output(graph), graph)

    def loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        first_step, self._first_step = self._first_step, False
        with refusing_broadcasts(self.task) if first_step else nullcontext():
            if (call := self.loss_call) is None:
                return self._our_loss(graph, nodes, labels)
            calls_forward_itself = OUTPUT not in call.supplies and "data" in call.supplies
            returned = None if calls_forward_itself else self.output(graph)
            own_loss = partial(self._own_loss, call, returned, graph, nodes)
            return self._first_own_loss(own_loss, Output(returned), graph) if first_step else own_loss()

    def embed(self, graph: PreparedGraph) -> Tensor:
        """What it returns as its embedding, or else its last hidden layer."""
        if (embedding := Output(self.output(graph)).named.get(EMBEDDING)) is not None:
            return embedding
        with last_hidden_layer(self.module, graph.row_counts, self.task.target) as hidden:
            self.output(graph)
        if not hidden:
            raise NoEmbedding(f"{RETURNED} no {EMBEDDING}, and it has no hidden layer")
        return hidden[0].detach()

    def take_logged(self) -> Logged:
        """Each number's mean over the calls in evaluation, or else over those in training."""
        logged, self._logged = self._logged, {True: [], False: []}
        return means(logged[True]) | means(logged[False])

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
        if not isinstance(output, Tensor) and (logged := Output(output).logged()):
            self._logged[self.training].append(logged)
            self.task.logged.update(logged)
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
        return self._prediction(output, graph).logits(self.task.target)

    def _prediction(self, returned: Any, graph: PreparedGraph) -> Prediction:
        output, target, declared = Output(returned), self.task.target, self.task.output
        prediction = output.prediction(graph.row_counts, target, declared, RETURNED)
        if declared and (kind := prediction.kind) != declared:
            raise InputError(f'its entry has output: {declared}, but {RETURNED} "{kind}". Keep one')
        if self._first_output:
            self._first_output = False
            output.refuse_rivals(graph.row_counts, target, RETURNED)
        return prediction

    def _our_loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        returned = self.output(graph)
        loss = self.supervised_loss(self._logits(returned, graph).index_select(0, nodes), labels)
        output = Output(returned)
        output.refuse_stray_losses(output.rows(graph.row_counts))
        if AUXILIARY_LOSS not in output.named:
            return loss
        self.has_auxiliary_loss = True
        return _one_number(loss + output.named[AUXILIARY_LOSS], AUXILIARY_LOSS)

    def _first_own_loss(self, own_loss: Callable[[], Tensor], output: Output, graph: PreparedGraph) -> Tensor:
        """Settle the shape of a `y` of one column: that of the output, unless only the other suits the loss."""
        has_one_column = self.task.train.labels.shape[1:] == (1,)
        per_node = [tensor for tensor in output.tensors if tensor.dim() and len(tensor) in graph.row_counts]
        self._flat_y = has_one_column and bool(per_node) and per_node[0].dim() == 1
        try:
            loss = own_loss()
        except Exception as error:
            if not has_one_column:
                raise
            self._flat_y = not self._flat_y
            try:
                loss = own_loss()
            except Exception:
                raise error from None
        term: Any = output.named.get(AUXILIARY_LOSS)
        has_gradient = isinstance(term, Tensor) and term.requires_grad and loss.requires_grad
        if has_gradient and torch.autograd.grad(loss, term, retain_graph=True, allow_unused=True)[0] is None:
            raise InputError(
                f'its loss replaces ours, and leaves out the "{AUXILIARY_LOSS}" that {RETURNED}. '
                "Add that in loss, or give it another name"
            )
        return loss

    def _own_loss(self, call: Call, returned: Any, graph: PreparedGraph, nodes: Tensor) -> Tensor:
        """The module's own `loss`. On a batch only the seeds count, and `y` has as many rows as the output."""
        rows = Output(returned).rows(graph.row_counts)
        on_batch = isinstance(graph, BatchGraph)

        def supply(what: str, graph: PreparedGraph) -> Any:
            match what:
                case "data":
                    return self.task.data(graph, supply)
                case "y":
                    y = self.supply(what, graph)[:rows]
                    return y.flatten() if self._flat_y else y
                case "train_mask" if on_batch:
                    return nodes.new_zeros(rows, dtype=torch.bool).index_fill_(0, nodes, True)
                case "train_idx" if on_batch:
                    return nodes.clone()
            return returned if what == OUTPUT else self.supply(what, graph)

        loss = self._call(self.module.loss, call, lambda what: supply(what, graph))
        return _one_number(loss, "what loss returns")

    def _call(self, function: Any, call: Call, supply: Callable[[str], Any]) -> Any:
        """Call a method of the module. An error gains a note where `adj` may have been meant as a matrix."""
        positional = list(map(supply, call.positional))
        keyword = {name: supply(what) for name, what in call.keyword.items()}
        try:
            with self.around_call():
                return function(*positional, **keyword)
        except Exception as error:
            for name in {"adj", "adj_t"} & {p.name for p in parameters_of(self.module, "forward")}:
                if name not in (*self.task.inputs, *self.task.extras):
                    error.add_note(f"({name} gets edge_index. For a matrix, add inputs: {{{name}: gcn}}.)")
            raise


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
