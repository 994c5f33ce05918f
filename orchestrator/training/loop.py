"""The training loop and its batches. It names no model and no loss, and is never given a test label."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nodebench.models import GraphModel, PreparedGraph
from nodebench.models.acceleration.accelerated import confirm_acceleration
from nodebench.models.base import Labelled
from nodebench.models.batching import Inference
from nodebench.models.checks.probe import Unsuited
from nodebench.models.task import Task
from nodebench.models.user.adapter import unwrapped

from .memory import reusing_memory
from .optimizer import Optimizer
from .replay.driver import Replayer
from .selection import Predictions, Selection


class Batch(NamedTuple):
    """One training step: a graph, the nodes of it whose loss counts, and their labels."""

    graph: PreparedGraph
    nodes: Tensor
    labels: Tensor


class Validation(NamedTuple):
    """The graph on which the validation nodes are predicted, and their numbers in it and in the whole graph.

    That is the graph of training, unless the run is inductive.
    """

    graph: PreparedGraph
    nodes: Tensor
    in_whole: Tensor


@dataclass
class FullBatch:
    """One step an epoch, on all of the graph of training."""

    graph: PreparedGraph
    train: Labelled
    val: Validation

    def steps(self, epoch: int) -> Iterator[Batch]:
        """The training steps of an epoch, which counts from 1."""
        yield Batch(self.graph, *self.train)

    def validate(self, model: GraphModel) -> Predictions:
        """The predictions by which an epoch is judged."""
        has_shortcut = type(model).predict is not GraphModel.predict  # to a few nodes
        if has_shortcut or self.val.graph is not self.graph:
            return Predictions(model.predict(self.val.graph, self.val.nodes))
        outputs = model(self.graph)
        return Predictions(outputs.index_select(0, self.val.nodes), outputs)

    def predict(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        """The outputs for every node of the whole graph, or of a perturbed one.

        An inductive run's validation nodes keep those that they are scored by, which no test node has touched.
        """
        if self.val.graph is self.graph:
            return model(graph)
        val = self.validate(model).val
        return model(graph).index_copy(0, self.val.in_whole, val)

    def predict_some(self, model: GraphModel, graph: PreparedGraph, nodes: Tensor | None) -> Tensor:
        """The outputs for some nodes, or with None for all, and no other work. This is what is timed."""
        return model(graph) if nodes is None else model.predict(graph, nodes)

    def embed(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        return model.embed(graph)


@dataclass(frozen=True)
class Sampled:
    """Many steps an epoch, each on a batch of the graph of training. `depth` is the model's, if it is known."""

    task: Task
    depth: int | None
    inference: Inference
    val: Validation

    def __post_init__(self) -> None:
        fanout = self.inference.sampling.fanout
        if self.depth and 0 < len(fanout) < self.depth:
            raise Unsuited(
                f"it looks {self.depth} hops away, so fanout needs {self.depth} numbers and not {len(fanout)}"
            )

    def steps(self, epoch: int) -> Iterator[Batch]:
        for graph, labels in reusing_memory(self.task.batches(epoch, self.depth)):
            yield Batch(graph, graph.seeds, labels)

    def validate(self, model: GraphModel) -> Predictions:
        if self.val.graph is self.task.graph and self.inference.on_whole_graph(model):
            outputs = model(self.val.graph)
            return Predictions(outputs.index_select(0, self.val.nodes), outputs)
        return Predictions(self.inference.logits(model, self.val.graph, self.val.nodes))

    def predict(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        """The validation nodes keep the outputs that they are scored by, where another graph or sample gave those."""
        outputs = self.inference.logits(model, graph)
        if self.val.graph is self.task.graph and self.inference.sampling.all_neighbours:
            return outputs
        return outputs.index_copy(0, self.val.in_whole, self.validate(model).val)

    def predict_some(self, model: GraphModel, graph: PreparedGraph, nodes: Tensor | None) -> Tensor:
        return self.inference.logits(model, graph, nodes)

    def embed(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        return self.inference.embeddings(model, graph)


Batches = FullBatch | Sampled


def fit(
    model: GraphModel,
    batches: Batches,
    optimizer: Optimizer,
    selection: Selection,
    replayer: Replayer | None = None,
) -> None:
    """Train until `selection` says to stop, and leave the model as it was at its best epoch."""
    logged_names: list[str] = []

    def epoch() -> list[Any]:
        """All of an epoch that touches tensors. It waits for none of them, so that it can be replayed."""
        model.train()
        losses = [optimizer.step(*batch) for batch in batches.steps(number)]
        model.eval()
        with torch.no_grad():
            val, of_all = batches.validate(model)
            both = torch.stack([torch.stack(losses).mean(), selection.loss(val)])
        logged = model.take_logged()
        logged_names[:] = logged
        return [val, of_all, both, *logged.values()]

    best = None
    results = replayer.results(epoch, [optimizer.schedule]) if replayer else iter(epoch, None)
    selection.add_to_curves(model.diagnostics)  # so these curves start before the first epoch
    model.take_logged()  # what it logged while it was built
    for number in itertools.count(1):
        model.current_epoch = number
        optimizer.begin_epoch(number)
        val, of_all, losses, *values = next(results)
        evaluation = selection.evaluate(
            Predictions(val, of_all), losses, dict(zip(logged_names, values, strict=True))
        )
        del val, of_all  # before the next step needs the memory
        selection.add_to_curves(model.diagnostics)
        if evaluation.best and best and replayer and replayer.replaying:  # which changes no attribute
            best.save_weights()
        elif evaluation.best:
            best = Checkpoint(model)
        if evaluation.stop:
            break
        optimizer.end_epoch(number, evaluation.best)
    confirm_acceleration(model)
    if best:
        best.restore()


class Checkpoint:
    """A copy of a model's `state_dict` and of its layers' attributes, such as a stage flag or a counter.

    State that lies elsewhere is not kept, so whoever uses a restored model must check its validation outputs.
    """

    def __init__(self, model: GraphModel) -> None:
        self._model = model
        self._module = unwrapped(model)
        self._attributes = [(layer, _one_level_copy(vars(layer))) for layer in self._module.modules()]
        self.save_weights()

    def save_weights(self) -> None:
        self._epoch = self._model.current_epoch
        self._state = {
            name: value.clone() if isinstance(value, Tensor) else copy.deepcopy(value)
            for name, value in self._module.state_dict().items()
        }

    def restore(self) -> None:
        for layer, attributes in self._attributes:
            vars(layer).clear()
            vars(layer).update(attributes)
        self._module.load_state_dict(self._state)
        self._model.current_epoch = self._epoch


def _one_level_copy(attributes: dict[str, object]) -> dict[str, object]:
    containers = dict | list | set
    return {name: item.copy() if isinstance(item, containers) else item for name, item in attributes.items()}
