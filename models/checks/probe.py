"""A model on a graph with made-up labels, to be watched and compared with its eager self before any run."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.builtin.csbm import CSBM
from nodebench.datasets.edges import Edges
from nodebench.datasets.graph import Graph, compact
from nodebench.datasets.inductive import subgraph
from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.sampling import stream
from nodebench.datasets.targets.target import OutputKind
from nodebench.models.acceleration.accelerated import AcceleratedModel
from nodebench.models.acceleration.comparison import Incomparable, Mismatch, Results, compare, first_line
from nodebench.models.acceleration.deferred import Session
from nodebench.models.acceleration.graph_part import parts_of
from nodebench.models.base import GraphModel, Labelled
from nodebench.models.batching import Sampling, sample_graph
from nodebench.models.build import build
from nodebench.models.code.shipping import Code, imported
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.process_state import seed_everything
from nodebench.models.settings import Settings
from nodebench.models.task import Task
from nodebench.models.transforms.applying import transformed
from nodebench.models.transforms.step import Transforms
from nodebench.models.user.adapter import unwrapped
from nodebench.models.user.method import Predictor, first_evaluation

T = TypeVar("T")
NODES = 120
ROUNDING = 1e-5  # of the largest value
GPU_ROUNDING = 1e-4  # a GPU adds a node's messages in another order each time


def small_graph(features: int, classes: int) -> Graph:
    graph = CSBM(nodes=NODES, features=features, phi=0.5).generate()
    # Sparse, as most benchmarks' features are, so that the rules for those are tried too.
    sparse = compact(graph.features * (stream("probe features").random(graph.features.shape) < 0.25))
    return replace(graph, features=sparse, labels=(classes - 1 - np.arange(NODES) // 2) % classes)


def _resized(arrays: dict[str, np.ndarray], rows: int) -> dict[str, np.ndarray]:
    return {name: np.resize(array[:rows], (rows, *array.shape[1:])) for name, array in arrays.items()}


def differ(first: Tensor, second: Tensor) -> bool:
    """Whether two results differ by more than rounding."""
    if first.shape != second.shape or not first.numel():
        return first.shape != second.shape
    share = ROUNDING if first.is_cpu else GPU_ROUNDING
    largest = first.nan_to_num(0, 0, 0).abs().max().item()
    return not torch.allclose(first, second, rtol=share, atol=share * largest, equal_nan=True)


class Unsuited(Exception):
    """A model cannot do what a run asks by its very design. The run is skipped, with this reason."""


class Built(NamedTuple):
    """A module, and what it was built for."""

    model: GraphModel
    task: Task

    @torch.no_grad()
    def output(self, graph: PreparedGraph | None = None) -> Tensor:
        """What it predicts on its own graph or on another, with the same random numbers each time."""
        seed_everything(1)
        return self.model.eval()(graph or self.task.graph).clone()


@dataclass(frozen=True)
class Probe:
    """A model, with a run's settings, on a graph with made-up labels.

    Attributes:
        graph: as the model sees it, after any transforms.
        tests: the changes that the run makes to the graph at test time.
        source: for a model with `transforms`, the graph before them. A perturbation starts from that.
        logged: the names of the numbers that the model has logged, for this probe or one that is made from it.
    """

    code: Code
    graph: Graph
    settings: Settings
    inputs: dict[str, str] = field(default_factory=dict)
    train_keys: Settings = field(default_factory=dict)
    tests: frozenset[Perturbation] = frozenset()
    output: OutputKind | None = None
    accelerate: bool = False
    transforms: Transforms = ()
    source: Graph | None = None
    device: torch.device = torch.device("cpu")
    sampling: Sampling | None = None
    logged: set[str] = field(default_factory=set)

    def after(self, transforms: Transforms, sampling: Sampling | None = None) -> "Probe":
        """The same probe on the transformed graph. With `sampling`, a user's model gets a small part of that."""
        graph = transformed(self.graph, transforms).graph if transforms else self.graph
        if sampling and not self.code.built_in:
            return replace(self, graph=sample_graph(graph), sampling=sampling._replace(all_neighbours=True))
        return replace(self, graph=graph, transforms=transforms, source=self.graph if transforms else None)

    def on_small_graph(self, nodes: int = NODES) -> "Probe":
        """The same probe on a generated graph, with the same kind of target, direction, weights and attributes."""
        like = self.source or self.graph
        graph = subgraph(small_graph(like.num_features, like.target.width), np.arange(nodes))
        weights = None if like.edge_weights is None else np.resize(like.edge_weights, graph.num_edges)
        edges = Edges(graph.edges, like.directed, weights, _resized(like.edge_attributes, graph.num_edges))
        graph = replace(graph.with_edges(edges), attributes=_resized(like.attributes, nodes))
        graph = replace(graph, labels=like.target.made_up(nodes), class_names=like.target.names)
        graph = replace(graph, target_kind=like.target_kind, metric=like.metric, inductive=like.inductive)
        graph = replace(graph, withheld=like.withheld, texts=like.texts)
        return replace(self, graph=graph).after(self.transforms)

    def task(self, part: PreparedGraph | None = None) -> Task:
        """What the model is built for, on this graph or on a part of it."""
        prepared, target = part or PreparedGraph.of(self.graph, self.device), self.graph.target
        nodes = np.flatnonzero(stream("probe").random(prepared.num_nodes) < 0.5)
        labels = target.made_up(len(nodes))
        train = Labelled(*(torch.from_numpy(array).to(prepared.device) for array in (nodes, labels)))
        asked = (self.settings, self.inputs, self.train_keys, self.accelerate)
        task = Task(prepared, train, target, *asked, sampling=self.sampling, output=self.output)
        return replace(task, withheld=self.graph.withheld, texts=self.graph.texts, logged=self.logged)

    @contextmanager
    def after_one_step(self) -> Iterator[Built]:
        """A new module with the gradients of its first loss."""
        with imported(self.code) as spec:
            task = self.task()
            model = build(spec, task)
            if (loss := model.train().loss(task.graph, *task.train)).requires_grad:
                loss.backward()
            yield Built(model, task)

    def quickly(self, use: Callable[[GraphModel, Task], T]) -> T:
        """What `use` makes of an eager module after one step: on a small graph, or if that fails on the probe's own."""
        eager = replace(self, accelerate=False)
        with suppress(Exception), eager.on_small_graph().after_one_step() as module:
            return use(*module)
        with eager.after_one_step() as module:
            return use(*module)

    def first_evaluation(self, use: Callable[[Predictor], T]) -> T:
        """What `use` makes of a method's first result."""
        with imported(self.code) as spec:
            return first_evaluation(spec, self.task(), use)

    def results(self) -> tuple[Tensor, Tensor]:
        """A new module's first output, and its first gradients in one row."""
        with self.after_one_step() as module:
            gradients = [p.grad.to_dense().flatten() for p in module.model.parameters() if p.grad is not None]
            return module.output(), torch.cat(gradients) if gradients else torch.empty(0)


@contextmanager
def without_warnings() -> Iterator[None]:
    """Around probes, whose data is made up. A warning that torch gives once in a process is left for the run."""
    before = torch.is_warn_always_enabled()
    torch.set_warn_always(True)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        torch.set_warn_always(before)


@dataclass(frozen=True)
class Speedup:
    """Whether a model is accelerated. `problem` says why the model is not accelerated, if a rule went wrong."""

    sped_up: list[str] = field(default_factory=list)
    not_sped_up: list[str] = field(default_factory=list)
    problem: str | None = None


def check_acceleration(probe: Probe) -> Speedup:
    """Compare the first training step and evaluation of a model that is built for a small part of the graph.

    It depends on no run's seed or split, so every worker comes to the same answer.
    """
    try:
        whole = PreparedGraph.of(probe.graph)
        session = compare(partial(_first_step, probe, whole, part) for part in parts_of(whole))
    except Incomparable as error:  # if the model is at fault, its runs will say so
        return Speedup(not_sped_up=[f"it cannot be compared: {error}"])
    except Mismatch as error:
        return Speedup(problem=f"with it, {error}")
    except Exception as error:
        return Speedup(problem=f"that raised {first_line(error)}")
    return Speedup(sorted(session.sped_up), sorted(session.not_sped_up))


def _first_step(probe: Probe, whole: PreparedGraph, part: PreparedGraph, session: Session | None) -> Results:
    if session:
        session.scale = whole.num_nodes / part.num_nodes
    with imported(probe.code) as spec:
        task = probe.task(copy.deepcopy(part))
        return AcceleratedModel(unwrapped(build(spec, task)), task).probe(part, session)
