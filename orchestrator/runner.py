"""Carrying out one job: build, train, score, and say where it ran."""

import statistics
import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn.parameter import is_lazy

from ..datasets import Graph
from ..datasets.metrics import all_scores
from ..datasets.sampling import seed_for
from ..datasets.splits import Split, make_split
from ..datasets.statistics import majority_scores
from ..models import GraphModel, PreparedGraph
from ..models.randomness import seed_everything
from ..models.registry import ModelSpec
from .jobs import Job, Outcome
from .process import provenance, torch_settings
from .records import record_of
from .training import Labelled, fit

TIMED_PASSES = 30


class Runner:
    """Keeps the most recent graph prepared, since consecutive jobs nearly always share it."""

    def __init__(self, device: str, graph: Callable[[str], Graph], model: Callable[[str], ModelSpec]) -> None:
        self.device, self._graph, self._model = torch.device(device), graph, model
        self._prepared: tuple[str, Graph, PreparedGraph] | None = None

    def run(self, job: Job) -> Outcome:
        """An error comes back as a failed record, so that it costs neither the worker nor other jobs."""
        start = time.perf_counter()
        arrays: dict[str, dict[str, Any]] = {}
        try:
            with torch_settings(job.recipe.needs.threads):
                fields = self._attempt(job, arrays)
        except (Exception, SystemExit) as error:
            self._prepared, arrays = None, {}
            reason = f"{type(error).__name__}: {error}".strip()[:500]
            fields = {"status": "failed", "reason": reason, "traceback": traceback.format_exc()[-4000:]}
        fields |= provenance(self.device) | {"seconds": round(time.perf_counter() - start, 4)}
        return Outcome(record_of(job, **fields), arrays)

    def _prepare(self, identity: str) -> tuple[Graph, PreparedGraph]:
        if self._prepared is None or self._prepared[0] != identity:
            self._prepared = None  # freed before the next is built
            source = self._graph(identity)
            self._prepared = (identity, source, PreparedGraph.of(source, self.device))
        return self._prepared[1:]

    def _attempt(self, job: Job, arrays: dict[str, dict[str, Any]]) -> dict[str, Any]:
        recipe = job.recipe
        source, graph = self._prepare(recipe.graph)
        if recipe.perturbation:
            graph = graph.with_edges(recipe.perturbation.apply(source, job.seed))
        split = make_split(source, recipe.split, job.seed)
        train, val = (
            Labelled(self._tensor(nodes), self._tensor(source.labels[nodes])) for nodes in split[:2]
        )
        if "timing" in job.save:  # so that no one-off cost lands in the timed fit
            brief = recipe.train | {"epochs": 3}
            fit(self._build(job, source, graph), graph, train, val, brief, recipe.metric)

        model = self._build(job, source, graph)
        result = fit(model, graph, train, val, recipe.train, recipe.metric, "curves" in job.save)
        fields = {
            "split_index": split.number,
            "sizes": [len(nodes) for nodes in split.parts.values()],
            "epochs": result.epochs,
            "train_seconds": round(result.seconds, 5),
        }
        logits = _logits(model, graph)
        if result.best_epoch is None or not np.isfinite(logits).all():
            reason = (
                "the loss was never finite" if result.best_epoch is None else "the predictions are not finite"
            )
            return fields | {"status": "diverged", "reason": reason}

        fields |= {
            "status": "ok",
            "best_epoch": result.best_epoch,
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "val": _scores(logits, source, split.val),
        }
        if job.tuning:
            return fields
        fields |= {"test": _scores(logits, source, split.test), "majority": majority_scores(source, split)}
        if diagnostics := model.diagnostics():
            fields["diagnostics"] = {
                name: np.round(t.detach().cpu().double().numpy(), 5).tolist()
                for name, t in diagnostics.items()
            }
        if "timing" in job.save:
            fields["timing"] = self._time_inference(model, graph, self._tensor(split.test))
        arrays |= _saved(job, model, graph, source, split, logits, result.curves)
        if job.tests:
            fields["perturbed"] = {
                str(test): _perturbed_scores(
                    _logits(model, graph.with_edges(test.apply(source, job.seed))), source, split
                )
                for test in sorted(job.tests)
            }
        return fields

    def _build(self, job: Job, source: Graph, graph: PreparedGraph) -> GraphModel:
        spec = self._model(job.recipe.model)
        seed_everything(seed_for("init", job.seed, job.repeat))
        model = spec.build(source.num_features, source.num_classes, job.recipe.settings).to(self.device)
        if any(map(is_lazy, model.parameters())):
            _logits(model, graph)
        seed_everything(seed_for("dropout", job.seed, job.repeat))
        model.pretrain(graph)
        return model

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self.device)

    @torch.no_grad()
    def _time_inference(
        self, model: GraphModel, graph: PreparedGraph, test: torch.Tensor
    ) -> dict[str, float]:
        """The median of some passes, after as many to warm up."""

        def milliseconds(work: Callable[[], object]) -> float:
            times = []
            for _ in range(2 * TIMED_PASSES):
                start = time.perf_counter()
                work()
                if self.device.type == "cuda":
                    torch.cuda.synchronize()
                times.append(time.perf_counter() - start)
            return round(1000 * statistics.median(times[TIMED_PASSES:]), 4)

        return {
            "test_ms": milliseconds(lambda: model.predict(graph, test)),
            "graph_ms": milliseconds(lambda: model(graph)),
        }


@torch.no_grad()
def _logits(model: GraphModel, graph: PreparedGraph) -> np.ndarray:
    return model.eval()(graph).float().cpu().numpy()


def _scores(logits: np.ndarray, source: Graph, nodes: np.ndarray) -> dict[str, float]:
    return all_scores(logits[nodes], source.labels[nodes])


def _perturbed_scores(logits: np.ndarray, source: Graph, split: Split) -> dict[str, float]:
    """None at all if the predictions are not finite, since any score of those would be an accident."""
    return _scores(logits, source, split.test) if np.isfinite(logits[split.test]).all() else {}


def _halved(values: np.ndarray) -> np.ndarray:
    """In half precision, unless the values are too large or too small for it."""
    return values.astype(np.float16) if 0.1 < np.abs(values).max() < np.finfo(np.float16).max else values


@torch.no_grad()
def _saved(
    job: Job,
    model: GraphModel,
    graph: PreparedGraph,
    source: Graph,
    split: Split,
    logits: np.ndarray,
    curves: dict[str, list[Any]],
) -> dict[str, dict[str, Any]]:
    def per_node(**values: np.ndarray) -> dict[str, np.ndarray]:
        ids = np.arange(source.num_nodes) if source.ids is None else source.ids
        classes = np.array(source.class_names or list(map(str, range(source.num_classes))))
        nodes = {
            "ids": ids.astype(str) if ids.dtype == object else ids,
            "labels": source.labels,
            "classes": classes,
        }
        return values | nodes | split.parts

    makers: dict[str, Callable[[], dict[str, np.ndarray]]] = {
        "curves": lambda: {name: np.asarray(values, dtype=np.float32) for name, values in curves.items()},
        "predictions": lambda: per_node(logits=logits),
        "embeddings": lambda: per_node(embeddings=_halved(model.embed(graph).float().cpu().numpy())),
        "weights": lambda: {
            name: value.cpu().numpy() for name, value in getattr(model, "module", model).state_dict().items()
        },
    }
    return {kind: make() for kind, make in makers.items() if kind in job.save}
