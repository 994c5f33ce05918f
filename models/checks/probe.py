"""Quick checks of a model, on a small generated graph or on the user's own."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.builtin.csbm import CSBM
from nodebench.datasets.edges import Edges
from nodebench.datasets.graph import Graph, compact
from nodebench.datasets.inductive import subgraph
from nodebench.datasets.perturb import EDGE_KINDS, Kind, Perturbation
from nodebench.datasets.sampling import stream
from nodebench.errors import MINOR, InputError, some
from nodebench.models.base import GraphModel, Labelled
from nodebench.models.batching import Sampling, sample_graph
from nodebench.models.build import build
from nodebench.models.code.shipping import Code, imported
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.randomness import seed_everything
from nodebench.models.registry import ModelSpec
from nodebench.models.task import Finding, Task
from nodebench.models.transforms.cache import transformed
from nodebench.models.transforms.step import Transforms
from nodebench.models.user.adapter import unwrapped
from nodebench.models.user.method import NEEDS_A_FUNCTION, first_evaluation

from .findings import review

NODES = 120
GPU_ROUNDING = 1e-4  # of the largest value; a GPU adds a node's messages in another order each time


def small_graph(features: int, classes: int, like: Graph | None = None) -> Graph:
    """A generated graph, with the kind of target, direction, weights and attributes that `like` has."""
    graph = CSBM(nodes=NODES, features=features, phi=0.5).generate()
    # Sparse, as most benchmarks' features are, so that the rules for those are tried too.
    sparse = compact(graph.features * (stream("probe features").random(graph.features.shape) < 0.25))
    graph = replace(graph, features=sparse, labels=(classes - 1 - np.arange(NODES) // 2) % classes)
    if like is None:
        return graph

    graph = replace(
        graph, labels=like.target.made_up(NODES), target_kind=like.target_kind, metric=like.metric
    )
    graph = replace(graph, class_names=like.target.names)

    def resized(arrays: dict[str, np.ndarray], rows: int) -> dict[str, np.ndarray]:
        return {name: np.resize(array[:rows], (rows, *array.shape[1:])) for name, array in arrays.items()}

    weights = None if like.edge_weights is None else np.resize(like.edge_weights, graph.num_edges)
    edges = Edges(graph.edges, like.directed, weights, resized(like.edge_attributes, graph.num_edges))
    return replace(graph.with_edges(edges), attributes=resized(like.attributes, NODES))


class Unsuited(Exception):
    """A model cannot do what a run asks by its very design. The run is skipped, with this reason."""


@dataclass(frozen=True)
class Probe:
    """A model on a graph with made-up labels. Each check raises if a run would fail, and returns its warnings.

    Attributes:
        graph: as the model sees it, after any transforms.
        source: for a model with `transforms`, the graph before them. A perturbation starts from that.
    """

    code: Code
    graph: Graph
    settings: dict[str, Any]
    inputs: dict[str, str] = field(default_factory=dict)
    train_keys: dict[str, Any] = field(default_factory=dict)
    accelerate: bool = False
    around_calls: Callable[[], AbstractContextManager[Any]] = nullcontext
    transforms: Transforms = ()
    source: Graph | None = None
    device: torch.device = torch.device("cpu")
    sampling: Sampling | None = None

    def after(self, transforms: Transforms) -> "Probe":
        """The same probe on the transformed graph."""
        if not transforms:
            return self
        return replace(
            self, graph=transformed(self.graph, transforms).graph, transforms=transforms, source=self.graph
        )

    def for_batches(self, sampling: Sampling | None) -> "Probe":
        """The same probe for a run with this `sampling`: on a small part of the graph, after any transforms."""
        if sampling is None or self.code.built_in:
            return self
        sampling = sampling._replace(all_neighbours=True)
        return replace(self, graph=sample_graph(self.graph), transforms=(), source=None, sampling=sampling)

    @property
    def checks(self) -> dict[str, Callable[[], list[str]]]:
        if self.code.method:
            return {"shapes": self.method_shapes, "repeatability": self.method_repeatability}
        return {
            "shapes": self.shapes,
            "gradients": self.gradients,
            "repeatability": self.repeatability,
            "edges": self.edges,
        }

    def shapes(self) -> list[str]:
        with self.after_one_step() as (model, task, _):
            logits = _logits(model, task.graph)
        if logits.shape != (expected := (task.graph.num_nodes, task.target.width)):
            raise ValueError(f"forward returned {tuple(logits.shape)}, not (nodes, classes) = {expected}")
        if not logits.isfinite().all():
            raise ValueError("the output of the untrained model is not finite")
        return self._warnings("shapes")

    def gradients(self) -> list[str]:
        with self.after_one_step() as (model, _, loss):
            if not model.learns:
                return []
            if not loss.requires_grad:
                raise ValueError("the output does not depend on any parameter. Is it detached?")
            loss.backward()
        parameters = unwrapped(model).named_parameters()
        found = {name: p.grad.to_dense() for name, p in parameters if p.grad is not None}
        if bad := [name for name, grad in found.items() if not grad.isfinite().all()]:
            raise ValueError(f"the gradient of {bad[0]} is not finite")
        if not any(grad.any() for grad in found.values()):
            return ["every gradient of the first epoch is zero"]
        return self._warnings("gradients")

    def repeatability(self) -> list[str]:
        results = []
        for _ in range(2):
            with self.after_one_step() as (model, task, loss):
                results.append((loss.detach(), _logits(model, task.graph)))
        if not all(map(_agree, *results)):
            return ["two runs with one seed differ. Does it draw from a generator of its own?"]
        return self._warnings("repeatability")

    def edges(self) -> list[str]:
        if self.keeps_old_graph():
            return [
                "it keeps using the first graph, as with cached=True, so it cannot be perturbed at test time"
            ]
        return []

    def method_shapes(self) -> list[str]:
        outputs, is_function, found = self._first_evaluation()
        if not outputs.isfinite().all():
            raise ValueError("its first predictions are not finite")
        return (
            found
            if is_function
            else [*found, f"{MINOR}it cannot be perturbed at test time or be inductive: {NEEDS_A_FUNCTION}"]
        )

    def method_repeatability(self) -> list[str]:
        same = _agree(self._first_evaluation()[0], self._first_evaluation()[0], tolerance=1e-4)
        return (
            []
            if same
            else ["two runs with one seed differ. Pass its argument seed to every generator that it uses"]
        )

    def refuse_arrays(self) -> None:
        """Raise InputError if a method's predictions cannot be made again on another graph."""
        if not self._first_evaluation()[1]:
            raise InputError(f"{self.code.name}: {NEEDS_A_FUNCTION}.")

    def _first_evaluation(self) -> tuple[Tensor, bool, list[str]]:
        """Run a method until it first offers a result: those logits, whether a function gave them, and any warnings."""
        with imported(self.code) as spec:
            task = self.task(PreparedGraph.of(self.graph, self.device))
            logits, is_function = first_evaluation(spec, task)
            return logits, is_function, [finding.text for finding in task.warnings]

    def _warnings(self, check: str) -> list[str]:
        return [finding.text for finding in self._findings if finding.check == check]

    @cached_property
    def _findings(self) -> list[Finding]:
        with imported(self.code) as spec:
            model, task, loss = self._one_step(spec)
            if loss.requires_grad:
                loss.backward()
            grouped = (p for group in model.parameter_groups() for p in _listed(group["params"]))
            trained = {parameter for parameter in grouped if parameter.grad is not None}
            return review(spec, model, task, lambda: PreparedGraph.of(self.graph, self.device), trained)

    def refuse_caches(self, tests: Iterable[Perturbation]) -> None:
        """Raise InputError if a user's model would not notice these changes at test time, or an inductive run's."""
        if self.code.built_in or self.code.method:
            return
        harm: dict[Kind, str] = {}
        for test in tests:
            kind, part = ("drop", "edges") if test.kind in EDGE_KINDS else ("mask-features", "features")
            harm[cast(Kind, kind)] = f"changing the {part} at test time would seem to do it no harm"
        if self.graph.inductive:
            harm["drop"] = "it would not see the edges of the held-out nodes"
        for change, consequence in harm.items():
            if self.keeps_old_graph(change):
                raise InputError(
                    f"{self.code.name} keeps using the first graph that it sees, so {consequence}. "
                    "Remove its cache, such as PyG's cached=True."
                )

    def refuse_node_parameters(
        self, consequence: str = "so it cannot predict nodes that it never saw"
    ) -> None:
        """Raise Unsuited if the shape of a parameter or a buffer depends on the number of nodes.

        Outside an inductive run, a module that reads `n_id` can find its rows.
        """
        if self.code.method:
            return
        given = self.source or self.graph
        graph = small_graph(given.num_features, given.target.width, like=given)
        shapes = []
        with suppress(Exception):  # it may need its real graph, where such a parameter fails the run
            for nodes in (NODES, NODES - 10):
                smaller = replace(self, graph=subgraph(graph, np.arange(nodes))).after(self.transforms)
                with smaller.after_one_step() as (model, task, _):
                    if "n_id" in task.read and not self.graph.inductive:
                        return
                    state = unwrapped(model).state_dict()
                    shapes.append({name: getattr(value, "shape", None) for name, value in state.items()})
        if len(shapes) == 2 and (
            names := [name for name in shapes[0] if shapes[0][name] != shapes[1].get(name)]
        ):
            raise Unsuited(f"{self.code.name} holds values for each node ({some(names, 2)}), {consequence}")

    def keeps_old_graph(self, kind: Kind = "drop") -> bool:
        """Whether, on a changed graph, a model that has seen the original differs from a twin that has not."""
        change = Perturbation(kind, 0.5)
        with self.after_one_step() as (model, task, _):
            _logits(model, task.graph)
            seed_everything(1)
            seen = _logits(model, self._perturbed(task.graph, change))
        with self.after_one_step(change) as (twin, task, _):
            ours, theirs = model.state_dict(), twin.state_dict()
            # A buffer that is derived from the edges is the very cache that we are looking for.
            cached = {
                name
                for name, value in theirs.items()
                if isinstance(value, Tensor)
                and (value.layout != torch.strided or value.shape != ours[name].shape)
            }
            twin.load_state_dict({name: ours[name] for name in theirs if name not in cached}, strict=False)
            seed_everything(1)
            return not _agree(seen, _logits(twin, task.graph), tolerance=1e-5)

    @contextmanager
    def after_one_step(self, change: Perturbation | None = None) -> Iterator[tuple[GraphModel, Task, Tensor]]:
        """A new model that has computed one training loss, as the first thing that a run does."""
        with imported(self.code) as spec:
            yield self._one_step(spec, change)

    def _one_step(
        self, spec: ModelSpec, change: Perturbation | None = None
    ) -> tuple[GraphModel, Task, Tensor]:
        prepared = PreparedGraph.of(self.graph, self.device)
        if change:
            prepared = self._perturbed(prepared, change)
        task = self.task(prepared)
        model = build(spec, task)
        return model, task, model.train().loss(prepared, *task.train)

    def _perturbed(self, prepared: PreparedGraph, change: Perturbation) -> PreparedGraph:
        if self.source:
            return PreparedGraph.of(
                transformed(change.changed(self.source, seed=0), self.transforms).graph, self.device
            )
        return prepared.perturbed(change, self.graph, seed=0)

    def task(self, prepared: PreparedGraph) -> Task:
        """What the model is built for on this graph, a changed one or a part of it."""
        target = self.graph.target
        nodes = np.flatnonzero(stream("probe").random(prepared.num_nodes) < 0.5)
        labels = target.made_up(len(nodes))
        train = Labelled(*(torch.from_numpy(array).to(prepared.device) for array in (nodes, labels)))
        return Task(
            prepared,
            train,
            target,
            self.settings,
            self.inputs,
            self.train_keys,
            self.accelerate,
            self.around_calls,
            sampling=self.sampling,
        )


def _agree(first: Tensor, second: Tensor, tolerance: float = 0.0) -> bool:
    """Whether two results are the same, to within `tolerance` and a GPU's rounding."""
    absolute = tolerance
    if not first.is_cpu:
        absolute += GPU_ROUNDING * first.nan_to_num(0, 0, 0).abs().max().item()
    return torch.allclose(first, second, rtol=tolerance, atol=absolute, equal_nan=True)


def _listed(parameters: Any) -> Any:
    """The parameters of an optimiser's group, which may have one tensor in place of several."""
    return [parameters] if isinstance(parameters, Tensor) else parameters


@torch.no_grad()
def _logits(model: GraphModel, graph: PreparedGraph) -> Tensor:
    return model.eval()(graph)
