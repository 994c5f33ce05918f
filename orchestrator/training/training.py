"""What a run asks of the thing that it trains, be that a module under our loop or a method with its own."""

import math
import statistics
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from nodebench.datasets.perturb import EDGE_KINDS, KINDS, Perturbation
from nodebench.errors import InputError, some
from nodebench.models.base import GraphModel, NoEmbedding
from nodebench.models.build import build, plain_attributes, weights_of
from nodebench.models.checks.findings import Trained, TrainedModule, unread
from nodebench.models.checks.table import run_checks
from nodebench.models.devices import in_fixed_order
from nodebench.models.process_state import own_randomness
from nodebench.models.registry import ModelSpec
from nodebench.models.task import Task
from nodebench.models.user.method import Evaluation, MethodOutput, Predictor, call_method
from nodebench.models.user.outputs import means
from nodebench.orchestrator.config.schema import SELECTION_KEYS, Train
from nodebench.results.store.records import RunRecord

from .loop import fit
from .optimizer import Optimizer
from .replay.driver import FIRST_REPLAYED, Replayer
from .run_data import RunData
from .selection import Predictions, ProgressReporter, Selection, as_array

TIMED_PASSES = 30
LARGEST_ON_CPU, LARGEST_ON_GPU = 300_000, 2_000_000  # nodes and edges of a graph whose epochs are replayed


class Training(ABC):
    """One model of one run. After `train`, it answers as it was at the selection's best evaluation."""

    prepare_seconds = 0.0  # before the first epoch, in building and pre-training

    def __init__(
        self, spec: ModelSpec, task: Task, data: RunData, options: Train, reporter: ProgressReporter | None
    ) -> None:
        self._spec = spec
        self._data = data
        self._options = options
        self._reporter = reporter
        self.selection = self._new_selection()
        selection = weakref.proxy(self.selection)  # so that the task holds no validation label
        self._task = replace(task, on_step=lambda step, steps: selection.tell_step(step, steps))
        self._prepare()

    def _new_selection(self) -> Selection:
        data = self._data
        metric, keep_curves = data.run.recipe.metric, "curves" in data.run.save
        asked = (self._options, metric, keep_curves, self._reporter)
        return Selection(data.val.labels, data.target, *asked, data.scorer.of_nodes(data.split.val))

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def train(self) -> None: ...

    @abstractmethod
    def outputs(self, change: Perturbation | None = None) -> np.ndarray:
        """The outputs for every node of the run's graph, after any change at test time."""

    @abstractmethod
    def embeddings(self) -> np.ndarray | None:
        """None if it has none. The logits never stand in for them."""

    @abstractmethod
    def timing(self) -> dict[str, float]:
        """The milliseconds of predicting the test nodes, and the whole graph."""

    @abstractmethod
    def warnings(self) -> list[str]: ...

    @abstractmethod
    def describe(self, record: RunRecord) -> None:
        """Fill in what only this kind of training knows of a finished run."""

    def weights(self) -> dict[str, np.ndarray]:
        return {}

    def _drop_unused(self, record: RunRecord, train: set[str]) -> None:
        """Take these keys of `train` and the unread settings out of a record. None of them may name its row."""
        settings = unread(self._spec, self._task, self._task.settings)
        record.settings = {key: value for key, value in record.settings.items() if key not in settings}
        record.train = {key: value for key, value in record.train.items() if key not in train}
        if idle := (settings | train) & self._data.run.recipe.axes:
            raise InputError(f"{some(sorted(idle))} cannot be an axis, since the model does not use it")


def milliseconds(work: Callable[[], object], device: torch.device) -> float:
    """The median of some passes, after as many to warm up."""
    times = []
    for _ in range(2 * TIMED_PASSES):
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times[TIMED_PASSES:]), 4)


class ModuleTraining(Training):
    def _prepare(self) -> None:
        start = time.perf_counter()
        spec, task, data, options = self._spec, self._task, self._data, self._options
        on_gpu = task.graph.device.type != "cpu"
        largest = LARGEST_ON_GPU if on_gpu else LARGEST_ON_CPU
        self._is_large = task.graph.num_nodes + len(task.graph.edge_set) > largest
        # A replayed run must repeat as a whole, with its pre-training and its last predictions.
        self._repeatably = partial(in_fixed_order, on_gpu and not self._is_large)
        with self._repeatably():
            self.model = build(spec, task)
        self.prepare_seconds = time.perf_counter() - start
        self._first_attributes = plain_attributes(self.model) if "weights" in data.run.save else {}
        self._batches = data.batches(task, self.model.depth, spec.built_in)
        if isinstance(options.rewind, str):
            options = options.model_copy(update={"rewind": task.settings[options.rewind]})
        self._optimizer = Optimizer(self.model, options, task.target, data.train.labels)
        self._replayer = Replayer(self.model, task.graph, self._why_not_to_replay())

    def _why_not_to_replay(self) -> str | None:
        options = self._options
        if self._data.not_replayed:
            return self._data.not_replayed
        if self._task.sampling:
            return "each epoch has other batches"
        if not self._spec.built_in and type(self.model).diagnostics is not GraphModel.diagnostics:
            return "its diagnostics may read gradients, which a replay does not keep"
        if options.rewind:
            return "it trains in stages"
        if options.epochs < FIRST_REPLAYED or not self.model.learns:
            return "it has too few epochs"
        return "its graph is too large to gain" if self._is_large else None

    def train(self) -> None:
        self.selection.start = time.perf_counter()
        fit(self.model, self._batches, self._optimizer, self.selection, self._replayer)
        self.selection.start += self._optimizer.setup_seconds

    @torch.no_grad()
    def outputs(self, change: Perturbation | None = None) -> np.ndarray:
        graph = self._data.for_testing(self._task, change)
        with self._repeatably():
            return as_array(self._batches.predict(self.model.eval(), graph))

    def warnings(self) -> list[str]:
        trained = TrainedModule(
            self._spec, self._task, self.model, self._data.unchanged, self._optimizer.trained
        )
        return [*self._task.warnings, *run_checks(trained)]

    def describe(self, record: RunRecord) -> None:
        task, run = self._task, self._data.run
        self._drop_unused(record, set() if self._spec.built_in else self._optimizer.overruled)
        record.accelerated = task.accelerate or None
        record.replayed, record.not_replayed = self._replayer.replaying or None, self._replayer.declined
        record.sampled_evaluation = bool(task.sampling and not task.sampling.all_neighbours) or None
        record.parameters = sum(parameter.numel() for parameter in self.model.parameters())
        if not run.tuning:
            values = self.model.diagnostics().items()
            record.diagnostics = {
                name: as_array(v).astype(float).round(5).tolist() for name, v in values
            } or None
        if "weights" in run.save:  # which do not hold the flags and counters that training has changed
            now = plain_attributes(self.model)
            record.attributes = dict(sorted(now.items() - self._first_attributes.items())) or None

    @torch.no_grad()
    def timing(self) -> dict[str, float]:
        graph = self._data.for_testing(self._task)
        test = self._data.tensor(self._data.split.test)
        return {
            name: milliseconds(partial(self._batches.predict_some, self.model, graph, nodes), graph.device)
            for name, nodes in [("test_ms", test), ("graph_ms", None)]
        }

    @torch.no_grad()
    def embeddings(self) -> np.ndarray | None:
        try:
            return as_array(self._batches.embed(self.model, self._data.for_testing(self._task)))
        except NoEmbedding:
            return None

    def weights(self) -> dict[str, np.ndarray]:
        return weights_of(self.model)


class MethodTraining(Training):
    """A method's run. Its model cannot be put back, so all that is needed is taken at each best evaluation."""

    def _prepare(self) -> None:
        task, data = self._task, self._data
        self._not_kept = self._new_selection()  # for evaluate(keep=False)
        self._best: dict[Perturbation | None, MethodOutput] = {}
        self._latest: Predictor | None = None
        self._val = data.validation(task)
        self._test_graphs = {change: data.for_testing(task, change) for change in (None, *data.run.tests)}

    def train(self) -> None:
        self._started = self.selection.start = time.perf_counter()
        call_method(self._spec, self._task, self._judge)

    def _judge(self, predictor: Predictor, keep: bool) -> Evaluation:
        selection = self.selection if keep else self._not_kept
        if keep and self._latest is None and "evaluate" in self._spec.signature.supplied:
            selection.start = time.perf_counter()  # what came before the first evaluation was preparation
            self.prepare_seconds = selection.start - self._started
        output = None if predictor.samples else predictor.on(self._val.graph)
        if output is None:
            val = predictor.in_batches(self._val.graph, self._val.nodes).logits
        else:
            val = output.logits.index_select(0, self._val.nodes)
        evaluation = selection.evaluate(Predictions(val), logged=means(predictor.logged))
        if keep:
            self._latest = predictor
        if keep and evaluation.best:
            with own_randomness():  # so that these calls do not change the training
                self._best = {
                    change: output if output and graph is self._val.graph else predictor.on(graph)
                    for change, graph in self._test_graphs.items()
                }
            for best in self._best.values():  # the validation nodes keep the outputs that they are scored by
                best.logits.index_copy_(0, self._val.in_whole, val)
        return evaluation

    def outputs(self, change: Perturbation | None = None) -> np.ndarray:
        return as_array(self._best[change].logits)

    def embeddings(self) -> np.ndarray | None:
        embedding = self._best[None].embedding
        return None if embedding is None else as_array(embedding)

    def describe(self, record: RunRecord) -> None:
        record.evaluations = len(self.selection.losses) + len(self._not_kept.losses)
        record.sampled_evaluation = bool(self._latest and self._latest.samples) or None
        self._drop_unused(record, unread(self._spec, self._task, record.train.keys() - SELECTION_KEYS))

    def timing(self) -> dict[str, float]:
        """The milliseconds of predicting the whole graph, or NaN if the method passed an array."""
        predictor = self._latest
        graph = self._test_graphs[None]
        whole = math.nan
        if predictor and predictor.is_function:
            whole = milliseconds(lambda: predictor.on(graph), graph.device)
        return {"test_ms": whole, "graph_ms": whole}

    def warnings(self) -> list[str]:
        found = [*self._task.warnings, *run_checks(Trained(self._spec, self._task))]
        own = {change.kind for change in self._data.run.tests}.difference(KINDS)
        for part, kinds in [("edges", EDGE_KINDS), ("features", ["mask-features"]), ("graph", own)]:
            changed = [output for change, output in self._best.items() if change and change.kind in kinds]
            if changed and all(output.logits.equal(self._best[None].logits) for output in changed):
                found.append(
                    f"changing the {part} at test time does not change its predictions. If it uses them, the function "
                    "that it passes to evaluate must take them from its argument, with no cache such as cached=True"
                )
        return found
