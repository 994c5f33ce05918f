"""Calling a method: a user's function that has a training loop of its own. docs/methods.md describes it."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodebench.errors import InputError
from nodebench.models.batching import Inference, count_steps
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.randomness import seed_everything
from nodebench.models.registry import ModelSpec
from nodebench.models.settings import SUPPLIED
from nodebench.models.task import Task
from nodebench.models.torch_internals import version

from .arguments import bind_method, extra_inputs
from .outputs import Output

NEEDS_A_FUNCTION = (
    "it gives its predictions as an array, so they cannot be made again on another graph. "
    "Pass a function of a Data, as in evaluate(lambda data: model(data.x, data.edge_index))"
)


class Evaluation(NamedTuple):
    """How an epoch, or a method's call of `evaluate`, has gone.

    Attributes:
        score, loss: on the validation nodes. An epoch's score is NaN unless it selects the best one.
        best: whether this evaluation is the best so far.
        stop: whether the suite's stopping rule, or its `epochs`, says to end training.
    """

    score: float
    loss: float
    best: bool
    stop: bool


class MethodOutput(NamedTuple):
    logits: Tensor
    embedding: Tensor | None


@dataclass(frozen=True)
class Predictor:
    """What a method has passed to `evaluate`: an array, or a function of a `Data`."""

    given: Any
    probabilities: bool
    task: Task

    @property
    def is_function(self) -> bool:
        return callable(self.given)

    @property
    def samples(self) -> bool:
        """Whether it is called on batches, since the whole graph would not fit."""
        return bool(self.is_function and self.task.sampling and not self.task.sampling.all_neighbours)

    def on(self, graph: PreparedGraph) -> MethodOutput:
        """Its predictions for a graph, which share no memory with the method."""
        return self.in_batches(graph) if self.samples else self._called_on(graph)

    def in_batches(self, graph: PreparedGraph, nodes: Tensor | None = None) -> MethodOutput:
        """The same for some nodes, or all, from batches like those of training."""

        def side_by_side(batch: PreparedGraph) -> Tensor:
            rows = batch.row_counts[-1]
            return torch.cat(
                [part[:rows].to(batch.device) for part in self._called_on(batch) if part is not None], 1
            )

        assert self.task.sampling
        both = Inference(self.task.sampling, self.task.seed_for("evaluation")).in_batches(
            side_by_side, graph, nodes
        )
        logits, embedding = both.tensor_split([self.task.target.width], dim=1)
        return MethodOutput(logits, embedding if embedding.numel() else None)

    def _called_on(self, graph: PreparedGraph) -> MethodOutput:
        if not self.is_function and graph is not self.task.graph:
            raise InputError(NEEDS_A_FUNCTION)
        output = self.given(self.task.data(graph, self.task.supply)) if self.is_function else self.given
        embedding = Output(output).named.get("embedding")
        if embedding is not None:
            embedding = torch.as_tensor(embedding).detach().clone()
        return MethodOutput(self._logits(output, graph).to(graph.device, torch.float32, copy=True), embedding)

    def _logits(self, output: Any, graph: PreparedGraph) -> Tensor:
        target = self.task.target
        shape = (graph.num_nodes, target.width)
        named = output.get("logits") if isinstance(output, dict) else None
        if hasattr(values := output if named is None else named, "__array__"):
            output = values.detach() if isinstance(values, Tensor) else torch.tensor(np.asarray(values))
            if not output.is_floating_point() and output.shape != shape:
                raise ValueError(
                    "evaluate needs a score for each class, such as predict_proba gives, and not the classes"
                )
        found = Output(output).candidates(graph.row_counts, target, "evaluate was given", self.probabilities)
        logits = found[0].detach().double()
        is_probable = self.probabilities or target.are_probabilities(logits)
        outputs = target.from_probabilities(logits) if is_probable else logits
        if self.probabilities and (logits.min() < 0 or logits.max() > 1 + 1e-4):
            raise ValueError("evaluate was told probabilities=True, but some values are not between 0 and 1")
        return outputs


Judge = Callable[[Predictor, bool], Evaluation]  # the flag is `keep`
_RUNNING: ContextVar[Callable[[Any, bool, bool], Evaluation]] = ContextVar("method")


def evaluate(predictions: Any, probabilities: bool = False, *, keep: bool = True) -> Evaluation:
    """Score predictions on the validation nodes. The run's result is the test score of its best evaluation.

    It is a plain function that holds nothing, so that no label can be reached through it.

    Args:
        predictions: logits or log-probabilities with a row for every node, or a function from a `Data` to those.
        probabilities: whether they are probabilities instead.
        keep: false for a model that must not become the result, such as a teacher.
    """
    if (running := _RUNNING.get(None)) is None:
        raise RuntimeError("evaluate works only while its method runs, and in the method's own thread")
    return running(predictions, probabilities, keep)


def call_method(spec: ModelSpec, task: Task, judge: Judge) -> None:
    """Run a method to its end. Each of its evaluations goes to `judge`, and so do any predictions that it returns."""
    arguments = _arguments(spec, task)
    handed = [
        value for value in arguments.values() if hasattr(value, "edge_index") and hasattr(value, "to_dict")
    ]
    as_handed = [_contents(data) for data in handed]
    kept = 0

    def running(predictions: Any, probabilities: bool, keep: bool) -> Evaluation:
        nonlocal kept
        kept += keep
        if kept == 1 and callable(predictions):
            _tell_of_changes(task, as_handed, handed)
        return judge(Predictor(predictions, probabilities, task), keep)

    token = _RUNNING.set(running)
    try:
        seed_everything(task.method_seed)
        returned = spec.factory(**arguments)
    finally:
        _RUNNING.reset(token)
    if (not kept and returned is not None) or _are_predictions(returned, task):
        running(returned, False, True)
    if not kept:
        raise InputError("the method neither calls evaluate nor returns its predictions")


def _are_predictions(returned: Any, task: Task) -> bool:
    """Whether a method has returned predictions, and not something else such as its model or a score."""
    values = returned.get("logits") if isinstance(returned, dict) else returned
    nodes, width = task.graph.num_nodes, task.target.width
    shapes = [(nodes, width), (nodes,)] if width == 1 else [(nodes, width)]
    return inspect.isfunction(returned) or getattr(values, "shape", None) in shapes


class _Enough(BaseException):
    """Ends a method at its first result."""


def first_evaluation(spec: ModelSpec, task: Task) -> tuple[Tensor, bool]:
    """The logits of a method's first result, and whether a function gave them. No real label is involved."""

    def judge(predictor: Predictor, keep: bool) -> Evaluation:
        logits = predictor.on(task.graph).logits
        if keep:
            raise _Enough(logits, predictor.is_function)
        return Evaluation(score=0.5, loss=1.0, best=True, stop=True)

    try:
        call_method(spec, task, judge)
    except _Enough as enough:
        return enough.args
    raise RuntimeError("the method catches every exception, so it cannot be stopped")


class Loader:
    """The training batches, each a PyG `Data` as `NeighborLoader` makes it. Every pass over it is a new epoch."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._epoch = 0

    def __len__(self) -> int:
        sampling = self._task.sampling
        return count_steps(sampling, len(self._task.train.nodes)) if sampling else 1

    def __iter__(self) -> Iterator[Any]:
        self._epoch += 1
        task = self._task
        return (task.data(batch, task.supply) for batch, _ in task.batches(self._epoch))


def _arguments(spec: ModelSpec, task: Task) -> dict[str, Any]:
    own = {
        "seed": task.method_seed,
        "device": task.graph.device,
        "evaluate": evaluate,
        "loader": Loader(task),
    }
    extras = extra_inputs(task.graph.attributes, task.graph.edge_set)
    if task.sampling:
        extras.append("loader")
    arguments = {}
    for name, what in bind_method(spec.signature, task.settings, task.inputs, extras).items():
        if what in own:
            arguments[name] = own[what]
        elif what in SUPPLIED.values():
            arguments[name] = task.for_constructor(what)
        else:
            arguments[name] = task.supply(what, task.graph)
    return copy.deepcopy(spec.signature.by_keyword(task.settings)) | arguments


def _contents(data: Any) -> dict[str, tuple[Tensor, int]]:
    return {
        name: (value, version(value)) for name, value in data.to_dict().items() if isinstance(value, Tensor)
    }


def _tell_of_changes(
    task: Task, before: list[dict[str, tuple[Tensor, int]]], handed: Collection[Any]
) -> None:
    """Warn of what a method has changed on its `data`, since a function that it passes gets a new one."""
    for contents, data in zip(before, handed, strict=True):
        now = _contents(data)
        for name, (tensor, changes) in contents.items():
            if name not in now or now[name][0] is not tensor or now[name][1] != changes:
                text = (
                    f"it changes data.{name}, but a function that it passes to evaluate gets a Data of its own. "
                    "Make the change inside that function too, or in a transform"
                )
                task.warnings.append(text)
