"""The data of an inductive run, whose held-out nodes are absent from training."""

from functools import cached_property

import numpy as np

from nodebench.datasets import Graph
from nodebench.datasets.edge_features import following_edges
from nodebench.datasets.inductive import fitted, subgraph
from nodebench.datasets.perturb import Perturbation
from nodebench.models import PreparedGraph
from nodebench.models.base import Labelled
from nodebench.models.task import Task
from nodebench.models.transforms.cache import transformed
from nodebench.orchestrator.planning.runs import Run

from .batches import Validation
from .run_data import LoadedGraph, RunData


class InductiveData(RunData):
    """Training sees the training nodes, validation adds the validation nodes, and testing sees all.

    Each of the three graphs is transformed by itself. `train` is numbered as the first of them is.
    """

    def __init__(self, run: Run, loaded: LoadedGraph, standardize: bool = True) -> None:
        super().__init__(run, loaded, standardize)
        self.train = Labelled(self.tensor(np.arange(len(self.split.train))), self.train.labels)

    @cached_property
    def seen(self) -> LoadedGraph:
        graph, seconds = transformed(self._before_transforms, self.run.recipe.transforms)
        return LoadedGraph("training nodes", graph, self.loaded.device, seconds)

    @cached_property
    def _before_transforms(self) -> Graph:
        return self._graph_on(self.split.train)

    def validation(self, task: Task) -> Validation:
        nodes = np.union1d(self.split.train, self.split.val)
        graph = self._prepared(self._graph_on(nodes), nodes)
        return Validation(graph, self.tensor(np.searchsorted(nodes, self.split.val)), self.val.nodes)

    def for_testing(self, task: Task, change: Perturbation | None = None) -> PreparedGraph:
        return self._prepared(self._graph_on(None, change), np.arange(self.graph.num_nodes))

    @cached_property
    def _fitted(self) -> Graph:
        return fitted(self.graph, self.split.train)

    @cached_property
    def _training_part(self) -> Graph:
        """The training nodes and their edges, before any perturbation."""
        return subgraph(self._fitted, self.split.train)

    def _graph_on(self, nodes: np.ndarray | None, at_test: Perturbation | None = None) -> Graph:
        """The graph on some nodes, or on all of them, after any perturbation."""
        change = at_test or self.run.recipe.perturbation
        graph = change.changed(self._fitted, self.run.seed, self._training_part) if change else self._fitted
        if nodes is not None:
            graph = subgraph(graph, nodes)
        if not graph.features_from:
            return graph
        graph = following_edges(graph, None if nodes is self.split.train else self._before_transforms)
        return change.masked(graph, self.run.seed) if change and change.kind == "mask-features" else graph

    def _prepared(self, graph: Graph, nodes: np.ndarray) -> PreparedGraph:
        """A larger graph than that of training. `nodes` are its nodes' numbers in the whole graph."""
        prepared = PreparedGraph.of(transformed(graph, self.run.recipe.transforms).graph, self.loaded.device)
        in_training = np.full(self.graph.num_nodes, -1)
        in_training[self.split.train] = np.arange(len(self.split.train))
        prepared.origin = self.tensor(in_training[nodes])
        return prepared


def data_of(run: Run, loaded: LoadedGraph, standardize: bool = True) -> RunData:
    return (InductiveData if loaded.graph.inductive else RunData)(run, loaded, standardize)
