"""Training a module with our loop, and what a run then asks of it."""

import time
from functools import partial

import numpy as np
import torch

from nodebench.datasets.perturb import Perturbation
from nodebench.models.base import NoEmbedding
from nodebench.models.build import build, plain_attributes, weights_of
from nodebench.models.checks.findings import TrainedModule
from nodebench.models.checks.table import run_checks
from nodebench.results.store.records import RunRecord

from .loop import fit
from .optimizer import Optimizer
from .selection import as_array
from .training import Training, milliseconds


class ModuleTraining(Training):
    def _prepare(self) -> None:
        start = time.perf_counter()
        spec, task, data, options = self._spec, self._task, self._data, self._options
        self.model = build(spec, task)
        self.prepare_seconds = time.perf_counter() - start
        self._first_attributes = plain_attributes(self.model) if "weights" in data.run.save else {}
        self._batches = data.batches(task, self.model.depth, spec.built_in)
        if isinstance(options.rewind, str):
            options = options.model_copy(update={"rewind": task.settings[options.rewind]})
        self._optimizer = Optimizer(self.model, options, task.target, data.train.labels)

    def train(self) -> None:
        self.selection.start = time.perf_counter()
        fit(self.model, self._batches, self._optimizer, self.selection)
        self.selection.start += self._optimizer.setup_seconds

    @torch.no_grad()
    def outputs(self, change: Perturbation | None = None) -> np.ndarray:
        return as_array(self._batches.predict(self.model.eval(), self._data.for_testing(self._task, change)))

    def warnings(self) -> list[str]:
        trained = TrainedModule(
            self._spec, self._task, self.model, self._data.unchanged, self._optimizer.trained
        )
        return [*self._task.warnings, *run_checks(trained, "after")]

    def describe(self, record: RunRecord) -> None:
        task, run = self._task, self._data.run
        record.accelerated = task.accelerate or None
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
