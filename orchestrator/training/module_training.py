"""Training a module with our loop, and what a run then asks of it."""

import time

import numpy as np
import torch

from nodebench.datasets.perturb import Perturbation
from nodebench.models.build import build
from nodebench.models.checks.findings import review
from nodebench.models.registry import ModelSpec
from nodebench.models.task import Task
from nodebench.models.weights import plain_attributes, weights_of
from nodebench.orchestrator.config.schema import Train

from .epoch_progress import ProgressReporter
from .inference_time import milliseconds
from .loop import fit
from .optimizer import Optimizer
from .run_data import RunData
from .selection import as_array
from .training import Training, new_selection


class ModuleTraining(Training):
    def __init__(
        self,
        spec: ModelSpec,
        task: Task,
        data: RunData,
        options: Train,
        reporter: ProgressReporter | None,
    ) -> None:
        start = time.perf_counter()
        self._spec = spec
        self._task = task = self.reporting_steps(task)
        self._data = data
        self.model = build(spec, task)
        self.accelerated = task.accelerate
        self.prepare_seconds = time.perf_counter() - start
        self._first_attributes = plain_attributes(self.model) if "weights" in data.run.save else {}
        self._batches = data.batches(task, self.model.depth, spec.built_in)
        self.sampled_evaluation = bool(task.sampling and not task.sampling.all_neighbours)
        if isinstance(options.rewind, str):
            options = options.model_copy(update={"rewind": task.settings[options.rewind]})
        self._optimizer = Optimizer(self.model, options, task.target, data.train.labels)
        self.selection = new_selection(data, options, reporter)

    def train(self) -> None:
        fit(self.model, self._batches, self._optimizer, self.selection)
        self.selection.start += self._optimizer.setup_seconds

    @torch.no_grad()
    def outputs(self, change: Perturbation | None = None) -> np.ndarray:
        return as_array(self._batches.predict(self.model.eval(), self._data.for_testing(self._task, change)))

    def warnings(self) -> list[str]:
        found = review(self._spec, self.model, self._task, self._data.unchanged, self._optimizer.trained)
        return [finding.text for finding in found]

    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.parameters())

    def diagnostics(self) -> dict[str, list[float]]:
        values = self.model.diagnostics()
        return {
            name: value.detach().cpu().double().numpy().round(5).tolist() for name, value in values.items()
        }

    @torch.no_grad()
    def timing(self) -> dict[str, float]:
        graph = self._data.for_testing(self._task)
        test = self._data.tensor(self._data.split.test)
        return {
            "test_ms": milliseconds(
                lambda: self._batches.predict_some(self.model, graph, test), graph.device
            ),
            "graph_ms": milliseconds(
                lambda: self._batches.predict_some(self.model, graph, None), graph.device
            ),
        }

    @torch.no_grad()
    def embeddings(self) -> np.ndarray:
        return as_array(self._batches.embed(self.model, self._data.for_testing(self._task)))

    def changed_attributes(self) -> dict[str, bool | int | float | str]:
        now = plain_attributes(self.model)
        return {name: value for name, value in now.items() if value != self._first_attributes.get(name)}

    def weights(self) -> dict[str, np.ndarray]:
        return weights_of(self.model)
