"""Carrying out one run: probe the model, train it, score it, and say where it ran."""

import sys
import time
import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from nodebench.datasets import Graph
from nodebench.datasets.cleaning.label_leaks import why_withheld
from nodebench.models.checks.behaviour import ignored_by, standardizes
from nodebench.models.checks.probe import Probe, Speedup, Unsuited, check_acceleration, without_warnings
from nodebench.models.checks.table import run_checks
from nodebench.models.code.files import Digests, Files, files_in_use
from nodebench.models.code.noting import noting_files
from nodebench.models.code.shipping import imported, imported_metrics
from nodebench.models.devices import confined_to
from nodebench.models.time_limit import TimeLimitExceeded, time_limit
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.planning.runs import Recipe, Run
from nodebench.results.store.records import Outcome, Status

from .captured_output import CapturedOutput
from .memory import PeakMemory
from .process import cuda_recovers, note_machine, torch_settings
from .replay.driver import Spoilt
from .run_data import LoadedGraph, RunData, data_of
from .scoring import outcome_of
from .selection import ProgressReporter
from .training import MethodTraining, ModuleTraining

WARM_UP_IMPORTS = 50  # modules; a run that imports more has paid for its worker's later ones
WARM_UP_EPOCHS = 3  # before a timed run, so that no one-off cost lands in it


class Probed(NamedTuple):
    """What a probe of a model has shown: what it `ignores` of the edges, and whether to rescale its target."""

    speedup: Speedup
    ignores: list[str]
    standardize: bool


class Runner:
    """Does runs one after another, in this process.

    Args:
        graph: gives a graph by its hash.
        files: gives those of the study, which its users' code reads.
        echo: show what a model prints, as well as keeping it.

    Attributes:
        cuda_broken: a run has left CUDA unusable, so this process must do no other.
        findings: all that `check` has learnt. It can be pickled, and added to another runner's.
    """

    def __init__(
        self,
        device: str,
        graph: Callable[[str], Graph],
        echo: bool = False,
        files: Callable[[], Files] = files_in_use,
    ) -> None:
        self.device = torch.device(device)
        self.cuda_broken = False
        self.findings: dict[Hashable, Any] = {}
        self._graph = graph
        self._files = files
        self._loaded: LoadedGraph | None = None
        self._output = CapturedOutput(echo)
        self._memory = PeakMemory(self.device)

    def run(self, run: Run, reporter: ProgressReporter | None = None) -> Outcome:
        """Do a run. An error comes back as a failed record, so that it costs neither the worker nor other runs."""
        start = time.perf_counter()
        modules = len(sys.modules)
        self._output.clear()
        read: Digests = {}
        try:
            with noting_files() as read, self._limited(run):
                outcome = self._attempt_with_fallback(run, reporter)
        except Unsuited as reason:
            outcome = run.outcome(Status.SKIPPED, str(reason))
        except (Exception, SystemExit, TimeLimitExceeded) as error:
            for name in self._loaded.graph.withheld if self._loaded and run.recipe.own_code else ():
                if why_withheld(name) not in str(error):
                    error.add_note(f"Does it need what was withheld? {why_withheld(name)}")
            self._loaded = None
            outcome = run.outcome(Status.FAILED, describe_error(error))
            outcome.record.traceback = traceback.format_exc()[-4000:]
        if outcome.record.status is Status.FAILED:
            self.cuda_broken = not cuda_recovers()
        outcome.record.seconds = round(time.perf_counter() - start, 4)
        outcome.record.output = self._output.text
        outcome.record.files = read if run.recipe.own_code else None
        outcome.record.warn(*self._output.warnings.values())
        if len(sys.modules) > modules + WARM_UP_IMPORTS:
            outcome.record.warm_up = True
        note_machine(outcome.record, self.device)
        return outcome

    def check(self, run: Run) -> None:
        """Do all that comes before a run's training, so that the run itself imports its model only to train it."""
        with suppress(Exception, SystemExit, TimeLimitExceeded), self._limited(run):  # the run will report it
            self.probe(run)

    @contextmanager
    def _limited(self, run: Run) -> Iterator[None]:
        """Around a model's code: with the run's files, time and threads, on this device, and with its output kept."""
        needs = run.recipe.needs
        with (
            self._files().in_use() if run.recipe.own_code else nullcontext(),
            time_limit(needs.time_limit),
            self._output.capture(),
            torch_settings(needs.threads),
            confined_to(self.device),
        ):
            yield

    def _load(self, identity: str) -> LoadedGraph:
        """The most recent graph is kept, since consecutive runs nearly always share it."""
        if self._loaded is None or self._loaded.identity != identity:
            self._loaded = LoadedGraph(identity, self._graph(identity), self.device)
        return self._loaded

    @without_warnings()
    def probe(self, run: Run) -> Probed:
        """The checks before training, which runs with the same settings share. They raise to refuse the model."""
        recipe = run.recipe
        if (key := (self._as_the_model_sees(recipe).digest, run.tests)) not in self.findings:
            code, graph = recipe.code, self._load(recipe.graph).graph
            asked = (recipe.settings, recipe.inputs, dict(recipe.train), run.tests, recipe.output)
            probe = Probe(code, graph, *asked, device=self.device).after(recipe.transforms, recipe.sampling)
            may_accelerate = code.plain and recipe.accelerate
            speedup = check_acceleration(probe) if may_accelerate and self.device.type == "cpu" else Speedup()
            probe = replace(probe, accelerate=bool(speedup.sped_up))
            run_checks(probe)
            standardize = standardizes(probe) if recipe.standardize is None else recipe.standardize
            self.findings[key] = Probed(speedup, ignored_by(probe), standardize)
        return self.findings[key]

    def _as_the_model_sees(self, recipe: Recipe) -> Recipe:
        """Without the training keys, unless they reach the model through `args`. So a search shares its probes."""
        if (reads_train := (recipe.model, recipe.code.revision)) not in self.findings:
            with imported(recipe.code) as spec:
                self.findings[reads_train] = spec.method or spec.signature.takes_namespace
        return recipe if self.findings[reads_train] else replace(recipe, train=Train())

    def _attempt_with_fallback(self, run: Run, reporter: ProgressReporter | None) -> Outcome:
        """Train with acceleration where that is shown to be right, and again without if it goes wrong later."""
        speedup, ignored, standardize = self.probe(run)
        data = data_of(run, self._load(run.recipe.graph), standardize)
        problem = speedup.problem
        outcome = None
        if speedup.sped_up:
            try:
                outcome = self._attempt(data, reporter, accelerate=True)
            except Exception as error:  # if the model itself is to blame, it raises again below
                problem = f"that raised {describe_error(error)}"
        outcome = outcome or self._attempt(data, reporter, accelerate=False)
        outcome.record.ignores = ignored or None
        if problem:
            outcome.record.warn(f"it runs without acceleration, since {problem}")
        return outcome

    def _attempt(self, data: RunData, reporter: ProgressReporter | None, accelerate: bool) -> Outcome:
        run, recipe = data.run, data.run.recipe
        code = recipe.code

        def train(options: Train) -> Outcome:
            self._output.clear()
            self._memory.start()
            with imported_metrics(recipe.own_metrics), imported(code) as spec:
                torch.set_num_threads(recipe.needs.threads)  # whatever its import has set
                kind = MethodTraining if spec.method else ModuleTraining
                task = data.task(code, accelerate)
                training = kind(spec, task, data, options, reporter)
                training.train()
                training.prepare_seconds += data.seen.transform_seconds
                peak = self._memory.megabytes()
                outcome = outcome_of(training, data)
            outcome.record.peak_memory_mb = peak
            outcome.record.warnings = [*data.warnings(code, task), *(outcome.record.warnings or ())]
            return outcome

        if run.timed:
            train(recipe.train.model_copy(update={"epochs": WARM_UP_EPOCHS}))
        try:
            return train(recipe.train)
        except Spoilt as reason:
            data.not_replayed = str(reason)
        return train(recipe.train)


def describe_error(error: BaseException) -> str:
    kind = "TimeoutError" if isinstance(error, TimeLimitExceeded) else type(error).__name__
    return " ".join([f"{kind}: {error}".strip()[:500], *getattr(error, "__notes__", ())])
