"""What an epoch trains on, and how a model then makes its predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from nodebench.models import GraphModel, PreparedGraph
from nodebench.models.base import Labelled
from nodebench.models.batching import Inference
from nodebench.models.checks.probe import Unsuited
from nodebench.models.task import Task

from .batch_memory import reusing_memory
from .selection import Predictions


class Batch(NamedTuple):
    """One training step: a graph, the nodes of it whose loss counts, and their labels."""

    graph: PreparedGraph
    nodes: Tensor
    labels: Tensor


@dataclass
class FullBatch:
    """One step an epoch, on the whole graph."""

    graph: PreparedGraph
    train: Labelled
    val_nodes: Tensor

    def steps(self, epoch: int) -> Iterator[Batch]:
        """The training steps of an epoch, which counts from 1."""
        yield Batch(self.graph, *self.train)

    def validate(self, model: GraphModel) -> Predictions:
        """The predictions by which an epoch is judged."""
        if type(model).predict is not GraphModel.predict:  # it has a shortcut to a few nodes
            return Predictions(model.predict(self.graph, self.val_nodes))
        outputs = model(self.graph)
        return Predictions(outputs.index_select(0, self.val_nodes), outputs)

    def predict(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        """The outputs for every node of the whole graph, or of a perturbed one."""
        return model(graph)

    def predict_some(self, model: GraphModel, graph: PreparedGraph, nodes: Tensor | None) -> Tensor:
        """The outputs for some nodes, or with None for all, and no other work. This is what is timed."""
        return model(graph) if nodes is None else model.predict(graph, nodes)

    def embed(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        return model.embed(graph)


class Inductive(FullBatch):
    """One step an epoch, on the training nodes' graph. The model meets the test nodes only after training.

    Attributes:
        val_nodes, val_in_whole: the validation nodes, as `val_graph` and as the whole graph number them.
    """

    def __init__(
        self,
        graph: PreparedGraph,
        train: Labelled,
        val_graph: PreparedGraph,
        val_nodes: Tensor,
        whole: Tensor,
    ) -> None:
        super().__init__(graph, train, val_nodes)
        self.val_graph = val_graph
        self.val_in_whole = whole

    def validate(self, model: GraphModel) -> Predictions:
        return Predictions(model.predict(self.val_graph, self.val_nodes))

    def predict(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        """The validation nodes keep the outputs that they are scored by, which no test node has touched."""
        val = self.validate(model).val
        return model(graph).index_copy(0, self.val_in_whole, val)


@dataclass(frozen=True)
class Sampled:
    """Many steps an epoch, each on a batch of the graph of training.

    Attributes:
        depth: the model's, if it is known.
        val_graph, val_nodes, val_in_whole: as for `Inductive`. In any other run, that graph is the whole.
    """

    task: Task
    depth: int | None
    inference: Inference
    val_graph: PreparedGraph
    val_nodes: Tensor
    val_in_whole: Tensor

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
        if self.val_graph is self.task.graph and self.inference.on_whole_graph(model):
            outputs = model(self.val_graph)
            return Predictions(outputs.index_select(0, self.val_nodes), outputs)
        return Predictions(self.inference.logits(model, self.val_graph, self.val_nodes))

    def predict(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        """The validation nodes keep the outputs that they are scored by, where another graph or sample gave those."""
        outputs = self.inference.logits(model, graph)
        if self.val_graph is self.task.graph and self.inference.sampling.all_neighbours:
            return outputs
        return outputs.index_copy(0, self.val_in_whole, self.validate(model).val)

    def predict_some(self, model: GraphModel, graph: PreparedGraph, nodes: Tensor | None) -> Tensor:
        return self.inference.logits(model, graph, nodes)

    def embed(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        return self.inference.embeddings(model, graph)


Batches = FullBatch | Sampled
