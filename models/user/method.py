"""Calling a method: a user's function that has a training loop of its own. docs/methods.md describes it."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from torch import Tensor

from nodebench.errors import InputError
from nodebench.models.batching import count_steps
from nodebench.models.process_state import seed_everything
from nodebench.models.registry import ModelSpec
from nodebench.models.settings import SUPPLIED
from nodebench.models.task import Task
from nodebench.models.torch_internals import version

from .arguments import bind_method, extra_inputs
from .broadcasting import refusing_broadcasts
from .outputs import KINDS, OutputKind
from .predictor import Predictor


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
    if evaluations.latest:  # only the last values are judged, since untrained logits can be anywhere
        evaluations.latest.refuse_doubts(evaluations.ruled_out)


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
        self.latest: Predictor | None = None
        self.ruled_out: set[OutputKind] = set()

    def __call__(self, predictions: Any, probabilities: bool, keep: bool) -> Evaluation:
        if self._stopped:
            text = (
                "it goes on after evaluate has said to stop, and nothing after that counts. Break there, "
                "raise train.epochs, or pass keep=False in a stage that is not the last"
            )
            self._task.warnings.append(text)
            raise _Stopped
        self.kept += keep
        if self.kept == 1 and callable(predictions):
            self._tell_of_changes()
        predictor = Predictor(predictions, probabilities, self._task)
        evaluation = self._judge(predictor, keep)
        if keep:
            self._stopped, self.latest = evaluation.stop, predictor
            # The logits of rare labels may all sink below 0, so there any evaluation is evidence.
            self.ruled_out |= set() if "log_probabilities" in predictor.doubts else {"log_probabilities"}
        return evaluation

    def _tell_of_changes(self) -> None:
        """Warn of what a method has changed on its `data`, since a function that it passes gets a new one."""
        for data, before in self._handed:
            now = _contents(data)
            for name, (tensor, changes) in before.items():
                if name not in now or now[name][0] is not tensor or now[name][1] != changes:
                    text = (
                        f"it changes data.{name}, but a function that it passes to evaluate gets a Data of its "
                        "own. Make the change inside that function too, or in a transform"
                    )
                    self._task.warnings.append(text)


def _are_predictions(returned: Any, task: Task) -> bool:
    """Whether a method has returned predictions, and not something else such as its model or a score."""
    if isinstance(returned, dict):
        return not returned.keys().isdisjoint(KINDS)
    nodes, target = task.graph.num_nodes, task.target
    shapes = [(nodes, target.width), *([(nodes,), (nodes, 1)] if target.takes_one_column else [])]
    return inspect.isfunction(returned) or getattr(returned, "shape", None) in shapes


def first_evaluation(spec: ModelSpec, task: Task, use: Callable[[Predictor], Any] | None = None) -> Any:
    """What `use` makes of a method's first result: by default its logits, and whether a function gave them.

    No real label is involved.
    """
    found = []

    def judge(predictor: Predictor, keep: bool) -> Evaluation:
        logits = predictor.on(task.graph).logits
        if keep:
            found.append(use(predictor) if use else (logits, predictor.is_function))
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
    for name, what in bind_method(spec.signature, task.settings, task.inputs, extras, task.withheld).items():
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
