"""Reading what a method passes to `evaluate`."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodebench.errors import InputError
from nodebench.models.batching import Inference
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.task import Task

from .outputs import EMBEDDING, KINDS, Logged, Output, OutputKind, Prediction, out_of_range, undeclared

GIVEN = "evaluate was given"
NEEDS_A_FUNCTION = (
    "it gives its predictions as an array, so they cannot be made again on another graph. "
    "Pass a function of a Data, as in evaluate(lambda data: model(data.x, data.edge_index))"
)
FEATURE_SCALES = (1e3, -1e3)  # which take logits out of any range


class MethodOutput(NamedTuple):
    logits: Tensor
    embedding: Tensor | None


class Predictor:
    """What a method has passed to `evaluate`: an array, or a function of a `Data`.

    Attributes:
        doubts: the kinds other than logits that all its values so far could be, if it has declared none.
        logged: the numbers that came with them, for each call.
    """

    def __init__(self, given: Any, probabilities: bool, task: Task) -> None:
        self._given = given
        self._probabilities = probabilities
        self._task = task
        self.is_function = callable(given)
        self.doubts = set(KINDS)
        self.logged: list[Logged] = []

    @property
    def samples(self) -> bool:
        """Whether it is called on batches, since the whole graph would not fit."""
        return bool(self.is_function and self._task.sampling and not self._task.sampling.all_neighbours)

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

        assert self._task.sampling
        both = Inference(self._task.sampling, self._task.seed_for("evaluation")).in_batches(
            side_by_side, graph, nodes
        )
        logits, embedding = both.tensor_split([self._task.target.width], dim=1)
        return MethodOutput(logits, embedding if embedding.numel() else None)

    def refuse_doubts(self, ruled_out: set[OutputKind]) -> None:
        """Raise InputError unless its values are logits. A function can still show that on larger features."""
        self.doubts -= ruled_out
        for scale in FEATURE_SCALES if self.is_function and self.doubts else ():
            graph = self._task.example
            data = self._task.data(graph, self._task.supply)
            data.x = scale * data.x
            with suppress(Exception):
                self._read(self._given(data), graph)
        if self.doubts:
            raise undeclared(GIVEN, self.doubts)

    def _called_on(self, graph: PreparedGraph) -> MethodOutput:
        task = self._task
        if not self.is_function and graph is not task.graph:
            raise InputError(NEEDS_A_FUNCTION)
        return self._read(
            self._given(task.data(graph, task.supply)) if self.is_function else self._given, graph
        )

    def _read(self, given: Any, graph: PreparedGraph) -> MethodOutput:
        output = Output(_as_tensors(given))
        self.logged.append(output.logged())
        self._task.logged.update(self.logged[-1])
        logits = self._prediction(output, graph).logits(self._task.target)
        embedding = output.named.get(EMBEDDING)
        return MethodOutput(
            logits.to(graph.device, torch.float32, copy=True),
            None if embedding is None else torch.as_tensor(embedding).detach().clone(),
        )

    def _prediction(self, output: Output, graph: PreparedGraph) -> Prediction:
        target, declared = self._task.target, self._task.output
        if output.tensors and all(t.dim() == 1 and not t.is_floating_point() for t in output.tensors):
            raise ValueError(
                "evaluate needs a score for each class, such as predict_proba gives, and not the classes"
            )
        output.refuse_rivals(graph.row_counts, target, GIVEN)
        values, kind = output.prediction(graph.row_counts, target, declared, GIVEN)
        values, kind = values.detach().double(), "probabilities" if self._probabilities else kind
        prediction = Prediction(values, kind)
        if kind and not prediction.fits([kind]):
            raise out_of_range(GIVEN, kind)
        if kind in (None, "logits") and declared != "logits" and target.are_probabilities(values):
            raise undeclared(GIVEN, ["probabilities"])
        is_doubtful = kind is None and values.isfinite().any()
        self.doubts = prediction.fits(self.doubts & target.confusable(values.shape[1]) if is_doubtful else ())
        return prediction


def _as_tensors(given: Any) -> Any:
    """With tensors in place of NumPy's arrays and the like."""
    if isinstance(given, dict):
        return {name: _as_tensors(value) for name, value in given.items()}
    is_array = hasattr(given, "__array__") and not isinstance(given, Tensor)
    return torch.tensor(np.asarray(given)) if is_array and np.asarray(given).dtype.kind in "biuf" else given
