"""A run's graph, split and labels, on its device. In an inductive run, training lacks the held-out nodes."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets import Graph, InputError
from nodebench.datasets.features import following_edges
from nodebench.datasets.inductive import fitted, subgraph
from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.splits import make_split, present_nodes
from nodebench.datasets.statistics import NodeGroups, node_groups
from nodebench.models import PreparedGraph
from nodebench.models.base import Labelled
from nodebench.models.batching import Inference
from nodebench.models.code.files import Digests
from nodebench.models.code.noting import noting_files, reusable
from nodebench.models.code.shipping import Code
from nodebench.models.task import Task
from nodebench.models.transforms.applying import transformed
from nodebench.models.transforms.own_perturbation import Perturbed
from nodebench.models.transforms.reach import attribute_warnings
from nodebench.models.transforms.step import Transforms
from nodebench.orchestrator.planning.runs import Run
from nodebench.orchestrator.planning.scorer import Scorer

from .loop import Batches, FullBatch, Sampled, Validation

Change = Perturbation | Perturbed
UNSTEADY = "Sort any set that it goes through. If it reads x, set normalize on the dataset, not on a model."


@dataclass(eq=False)
class LoadedGraph:
    """A graph with what consecutive runs on it can share. `transform_seconds` and `files_read` went into making it."""

    identity: str
    graph: Graph
    device: torch.device
    transform_seconds: float = 0.0
    files_read: Digests = field(default_factory=dict)
    _transformed: dict[str, "LoadedGraph"] = field(default_factory=dict)

    @cached_property
    def shared(self) -> PreparedGraph:
        return PreparedGraph.of(self.graph, self.device, share=True)

    @cached_property
    def groups(self) -> dict[str, NodeGroups]:
        return node_groups(self.graph)

    def prepared_for(self, code: Code) -> PreparedGraph:
        """The graph as a model gets it. A user's model gets a copy, since it may change it."""
        return self.shared if code.built_in else PreparedGraph.of(self.graph, self.device)

    def transformed(self, steps: Transforms, change: Change | None, seed: int) -> "LoadedGraph":
        """The graph after any change, and then these transforms. The most recent one is kept."""
        key = repr([[step.key for step in steps], change and (change, seed)])
        if key not in self._transformed or not reusable(self._transformed[key].files_read):
            self._transformed.clear()
            with noting_files() as read:
                changed = change.changed(self.graph, seed) if change else self.graph
                graph, seconds = transformed(changed, steps)
            self._transformed[key] = LoadedGraph(key, graph, self.device, seconds, read)
        return self._transformed[key]


class RunData:
    """The data of one run.

    Attributes:
        graph: as it was loaded. The splits, labels and slices go by it.
        train: the labels that the model is told, which a perturbation may have flipped.
        val: with its labels in the target's own units. Those of `train` are in the model's.
        target: with `standardize`, fitted to `train`.
        not_replayed: why the run's epochs must not be replayed, if that is known before it begins.
    """

    def __init__(self, run: Run, loaded: LoadedGraph, standardize: bool = True) -> None:
        self.run = run
        self.loaded = loaded
        self.graph = graph = loaded.graph
        split_of = partial(make_split, graph, run.recipe.split, own=run.recipe.functions)
        if run.recipe.first_split and split_of(0).number != run.recipe.first_split:
            raise InputError(f"the split {run.recipe.split} gives other nodes than in planning. {UNSTEADY}")
        self.split = split = split_of(run.seed)
        self._fitted = graph  # all nodes, before any perturbation
        if graph.inductive:
            self._in_training, self._in_validation = present_nodes(graph, run.recipe.split, split)
            self._fitted = fitted(graph, self._in_training)
        self._change = change = run.recipe.perturbation and self._ready(run.recipe.perturbation)
        labels = change.training_labels(graph, split.train, run.seed) if change else graph.labels[split.train]
        self.target = graph.target.fitted(labels) if standardize else graph.target
        self.train = Labelled(self.tensor(split.train), self.tensor(self.target.in_model_units(labels)))
        self.val = Labelled(self.tensor(split.val), self.tensor(graph.labels[split.val]))
        self.not_replayed = None if run.recipe.replay else "its entry has replay: false"
        self.scorer = Scorer(graph, run.recipe)

    def _ready(self, change: Perturbation, at_test: bool = False) -> Change:
        """A built-in perturbation as it is, or what a user's makes of this run's graph."""
        if own := self.run.recipe.functions.get(f"perturbation {change.kind}"):
            return Perturbed(own, change, self._fitted, self.split.train, self.run.seed, at_test)
        return change

    @cached_property
    def seen(self) -> LoadedGraph:
        """What the model's graph is prepared from. Any perturbation in training and any transforms are part of it."""
        steps, change = self.run.recipe.transforms, self._change
        if change and change.kind == "flip-labels":
            change = None
        return self.loaded.transformed(steps, change, self.run.seed) if steps or change else self.loaded

    def task(self, code: Code, accelerate: bool) -> Task:
        """What one model of this run is built for."""
        run, recipe = self.run, self.run.recipe
        asked = (recipe.settings, recipe.inputs, dict(recipe.train))
        return Task(
            self.seen.prepared_for(code),
            self.train,
            self.target,
            *asked,
            accelerate,
            seed=run.seed,
            repeat=run.repeat,
            sampling=recipe.sampling,
            output=recipe.output,
            withheld=self.graph.withheld,
            texts=self.graph.texts,
        )

    def batches(self, task: Task, depth: int | None, built_in: bool) -> Batches:
        """The batches for a model that looks `depth` hops away, if that is known."""
        if task.sampling is None:
            return FullBatch(task.graph, self.train, self.validation(task))
        inference = Inference(task.sampling, task.seed_for("evaluation"), trusted=built_in)
        return Sampled(task, depth, inference, self.validation(task))

    def validation(self, task: Task) -> Validation:
        return Validation(task.graph, self.val.nodes, self.val.nodes)

    def for_testing(self, task: Task, change: Perturbation | None = None) -> PreparedGraph:
        """The graph with every node, after any change at test time. Transforms are applied again, to the result."""
        if not change:
            return task.graph
        changed = self._ready(change, at_test=True).changed(self.graph, self.run.seed, self.graph)
        return PreparedGraph.of(transformed(changed, self.run.recipe.transforms).graph, self.loaded.device)

    def unchanged(self) -> PreparedGraph:
        """The graph of `task`, as no user's model can have changed it."""
        return self.seen.shared

    def warnings(self, code: Code, task: Task) -> list[str]:
        """About the attributes that the model of `task` has read or has not, and the metrics that gave no score."""
        changes = filter(None, [*self.run.tests, self.run.recipe.perturbation])
        found = attribute_warnings(code, task, self._before_transforms, self.seen.graph, changes)
        return found + list(self.scorer.warnings.values())

    @property
    def _before_transforms(self) -> Graph:
        """The graph that `seen` is made from."""
        return self.graph

    def scores(self, outputs: np.ndarray, nodes: np.ndarray) -> dict[str, float]:
        """The scores of some nodes, from every node's outputs. Outputs that are not finite have none."""
        if not np.isfinite(outputs[nodes]).all():
            return {}
        return self.scorer.scores(self.target.in_own_units(outputs[nodes]), nodes)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.loaded.device)


class InductiveData(RunData):
    """Training sees the training nodes, validation adds the validation nodes, and testing sees all.

    Each of the three graphs is transformed by itself. `train` is numbered as the first of them is.
    """

    def __init__(self, run: Run, loaded: LoadedGraph, standardize: bool = True) -> None:
        super().__init__(run, loaded, standardize)
        self.train = Labelled(
            self.tensor(self._in_training.searchsorted(self.split.train)), self.train.labels
        )

    @cached_property
    def seen(self) -> LoadedGraph:
        graph, seconds = transformed(self._before_transforms, self.run.recipe.transforms)
        return LoadedGraph("training nodes", graph, self.loaded.device, seconds)

    @cached_property
    def _before_transforms(self) -> Graph:
        return self._graph_on(self._in_training)

    def validation(self, task: Task) -> Validation:
        nodes = self._in_validation
        graph = self._prepared(self._graph_on(nodes), nodes)
        return Validation(graph, self.tensor(np.searchsorted(nodes, self.split.val)), self.val.nodes)

    def for_testing(self, task: Task, change: Perturbation | None = None) -> PreparedGraph:
        return self._prepared(self._graph_on(None, change), np.arange(self.graph.num_nodes))

    @cached_property
    def _training_part(self) -> Graph:
        """The training nodes and their edges, before any perturbation."""
        return subgraph(self._fitted, self._in_training)

    def _graph_on(self, nodes: np.ndarray | None, at_test: Perturbation | None = None) -> Graph:
        """The graph on some nodes, or on all of them, after any perturbation."""
        change = self._ready(at_test, at_test=True) if at_test else self._change
        graph = change.changed(self._fitted, self.run.seed, self._training_part) if change else self._fitted
        if nodes is not None:
            graph = subgraph(graph, nodes)
        if not graph.features_from:
            return graph
        graph = following_edges(graph, None if nodes is self._in_training else self._before_transforms)
        return change.changed(graph, self.run.seed) if change and change.kind == "mask-features" else graph

    def _prepared(self, graph: Graph, nodes: np.ndarray) -> PreparedGraph:
        """A larger graph than that of training. `nodes` are its nodes' numbers in the whole graph."""
        prepared = PreparedGraph.of(transformed(graph, self.run.recipe.transforms).graph, self.loaded.device)
        in_training = np.full(self.graph.num_nodes, -1)
        in_training[self._in_training] = np.arange(len(self._in_training))
        prepared.origin = self.tensor(in_training[nodes])
        return prepared


def data_of(run: Run, loaded: LoadedGraph, standardize: bool = True) -> RunData:
    return (InductiveData if loaded.graph.inductive else RunData)(run, loaded, standardize)
