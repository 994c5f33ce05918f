"""Running a method that has its own loop, under the same selection as ours."""

import math
import time

import numpy as np

from nodebench.datasets.perturb import EDGE_KINDS, Perturbation
from nodebench.models.checks.findings import Trained
from nodebench.models.checks.table import run_checks
from nodebench.models.process_state import own_randomness
from nodebench.models.user.arguments import unread
from nodebench.models.user.method import Evaluation, call_method
from nodebench.models.user.outputs import means
from nodebench.models.user.predictor import MethodOutput, Predictor
from nodebench.orchestrator.config.schema import SELECTION_KEYS
from nodebench.results.store.records import RunRecord

from .selection import Predictions, as_array
from .training import Training, milliseconds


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
        if self._spec.signature.takes_namespace:
            for key in unread(self._task.args, record.train.keys() - SELECTION_KEYS):
                del record.train[key]

    def timing(self) -> dict[str, float]:
        """The milliseconds of predicting the whole graph, or NaN if the method passed an array."""
        predictor = self._latest
        graph = self._test_graphs[None]
        whole = math.nan
        if predictor and predictor.is_function:
            whole = milliseconds(lambda: predictor.on(graph), graph.device)
        return {"test_ms": whole, "graph_ms": whole}

    def warnings(self) -> list[str]:
        found = [*self._task.warnings, *run_checks(Trained(self._spec, self._task), "after")]
        for part, kinds in [("edges", EDGE_KINDS), ("features", ["mask-features"])]:
            changed = [output for change, output in self._best.items() if change and change.kind in kinds]
            if changed and all(output.logits.equal(self._best[None].logits) for output in changed):
                found.append(
                    f"changing the {part} at test time does not change its predictions. If it uses them, the function "
                    "that it passes to evaluate must take them from its argument, with no cache such as cached=True"
                )
        return found
