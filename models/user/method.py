"""Calling a method, a user's function with a training loop of its own, and reading what it passes to `evaluate`."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodebench.errors import InputError
from nodebench.models.batching import Inference, count_steps
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.process_state import seed_everything
from nodebench.models.registry import ModelSpec
from nodebench.models.settings import SUPPLIED
from nodebench.models.task import Task
from nodebench.models.torch_internals import version

from .arguments import bind_method
from .broadcasting import refusing_broadcasts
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
            parts = [part for part in self._called_on(batch) if part is not None]
            return torch.cat([part[: batch.row_counts[-1]].to(batch.device) for part in parts], 1)

        assert self._task.sampling
        inference = Inference(self._task.sampling, self._task.seed_for("evaluation"))
        both = inference.in_batches(side_by_side, graph, nodes)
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
        if self.is_function:
            return self._read(self._given(self._task.data(graph, self._task.supply)), graph)
        if graph is not self._task.graph:
            raise InputError(NEEDS_A_FUNCTION)
        return self._read(self._given, graph)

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


Judge = Callable[[Predictor, bool], Evaluation]  # the flag is `keep`
_RUNNING: ContextVar[Callable[[Any, bool, bool], Evaluation]] = ContextVar("method")


def evaluate(predictions: Any, probabilities: bool = False, *, keep: bool = True) -> Evaluation:
    """Score predictions on the validation nodes. The run's result is the test score of its best evaluation.

    Once it has said to stop, its next call ends the method.
    It is a plain function that holds nothing, so that no label can be reached through it.

    Args:
        predictions: logits with a row for every node, a dictionary as a module returns it, or a function from a
            `Data` to either.
        probabilities: whether they are probabilities instead.
        keep: false for a model that must not become the result, such as a teacher.
    """
    if (running := _RUNNING.get(None)) is None:
        raise RuntimeError("evaluate works only while its method runs, and in the method's own thread")
    return running(predictions, probabilities, keep)


def call_method(spec: ModelSpec, task: Task, judge: Judge) -> None:
    """Run a method. Its evaluations and any predictions that it returns go to `judge`, until that says to stop."""
    arguments = _arguments(spec, task)
    evaluations = _Evaluations(task, judge, arguments.values())
    token = _RUNNING.set(evaluations)
    try:
        with suppress(_Stopped):
            seed_everything(task.method_seed)
            with refusing_broadcasts(task) if task.train.labels.dim() == 2 else nullcontext():
                returned = spec.factory(**arguments)
            if (not evaluations.kept and returned is not None) or _are_predictions(returned, task):
                evaluations(returned, False, True)
    finally:
        _RUNNING.reset(token)
    if not evaluations.kept:
        raise InputError("the method neither calls evaluate nor returns its predictions")
    for predictor in dict.fromkeys(evaluations.judged.values()):  # untrained logits can be anywhere
        predictor.refuse_doubts(evaluations.ruled_out)


class _Stopped(BaseException):
    """Ends a method from which no more is wanted."""


class _Evaluations:
    """Stands behind `evaluate` while one method runs. `kept` counts the calls that could give its result."""

    def __init__(self, task: Task, judge: Judge, arguments: Iterable[Any]) -> None:
        self.kept = 0
        self._task = task
        self._judge = judge
        self._handed = [(data, _contents(data)) for data in arguments if hasattr(data, "to_dict")]
        self._stopped = False
        self.judged: dict[str, Predictor] = {}  # the last, and the best
        self.ruled_out: set[OutputKind] = set()

    def __call__(self, predictions: Any, probabilities: bool, keep: bool) -> Evaluation:
        if self._stopped:
            self._task.warnings.append(
                "it goes on after evaluate has said to stop, and nothing after that counts. Break there, "
                "raise train.epochs, or pass keep=False in a stage that is not the last"
            )
            raise _Stopped
        self.kept += keep
        if self.kept == 1 and callable(predictions):
            for data, before in self._handed:
                self._task.warnings.extend(
                    f"it changes data.{name}, but a function that it passes to evaluate gets a Data of its own. "
                    "Make the change inside that function too, or in a transform"
                    for name in sorted(name for name, *_ in before - _contents(data))
                )
        predictor = Predictor(predictions, probabilities, self._task)
        evaluation = self._judge(predictor, keep)
        if keep:
            self._stopped = evaluation.stop
            self.judged |= dict.fromkeys(["last", "best"] if evaluation.best else ["last"], predictor)
            # The logits of rare labels may all sink below 0, so there any evaluation is evidence.
            self.ruled_out |= set() if "log_probabilities" in predictor.doubts else {"log_probabilities"}
        return evaluation


def _are_predictions(returned: Any, task: Task) -> bool:
    """Whether a method has returned predictions, and not something else such as its model or a score."""
    if isinstance(returned, dict):
        return not returned.keys().isdisjoint(KINDS)
    nodes, target = task.graph.num_nodes, task.target
    shapes = [(nodes, target.width), *([(nodes,), (nodes, 1)] if target.takes_one_column else [])]
    return inspect.isfunction(returned) or getattr(returned, "shape", None) in shapes


def first_evaluation(spec: ModelSpec, task: Task, use: Callable[[Predictor], Any]) -> Any:
    """What `use` makes of a method's first result. No real label is involved."""
    found = []

    def judge(predictor: Predictor, keep: bool) -> Evaluation:
        predictor.on(task.graph)  # which refuses what is no prediction
        if keep:
            found.append(use(predictor))
            raise _Stopped
        return Evaluation(score=0.5, loss=1.0, best=True, stop=True)

    call_method(spec, task, judge)
    return found[0]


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
    graph = task.graph
    own = {"seed": task.method_seed, "device": graph.device, "evaluate": evaluate, "loader": Loader(task)}
    arguments = {}
    for name, what in bind_method(spec.signature, task).items():
        if what in own:
            arguments[name] = own[what]
        elif what in SUPPLIED.values():
            arguments[name] = task.for_constructor(what)
        else:
            arguments[name] = task.supply(what, graph)
    return copy.deepcopy(spec.signature.by_keyword(task.settings)) | arguments


def _contents(data: Any) -> set[tuple[str, Tensor, int]]:
    """Each tensor with its name and its number of changes. In a set, tensors go by their identity."""
    return {(name, value, version(value)) for name, value in data.to_dict().items() if torch.is_tensor(value)}
