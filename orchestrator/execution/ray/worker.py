"""The Trainable: a worker that Tune reuses from trial to trial."""

import gc
import signal
import time
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import ray
from ray import tune

from nodebench.models.code.shipping import Code
from nodebench.models.devices import gpu_problem
from nodebench.orchestrator.execution.capacity import Allocation
from nodebench.orchestrator.execution.notes import Notes
from nodebench.orchestrator.execution.run_queue import Workload
from nodebench.orchestrator.execution.step import do_step
from nodebench.orchestrator.execution.version import fingerprint
from nodebench.orchestrator.planning.runs import Run
from nodebench.orchestrator.training.epoch_progress import ProgressReporter
from nodebench.orchestrator.training.process import hide_gpus, keep_freed_memory
from nodebench.orchestrator.training.runner import Runner
from nodebench.results.store.records import Outcome

from .shared_graph import SharedGraph


@dataclass(repr=False)
class TrialWork:
    """The part of a trial's config that says what to do: its runs, with their graphs and models by name."""

    workload: Workload
    graphs: dict[str, SharedGraph]
    codes: dict[str, Code]
    notes: Notes

    def __deepcopy__(self, memo: object) -> Self:
        """Make no copy: Tune asks for several, and this can hold hundreds of runs."""
        return self

    def release(self) -> None:
        """Let go of the graphs and code: Tune keeps a finished trial's config, and writes it out at the end."""
        self.graphs, self.codes = {}, {}


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        allocation = Allocation(**config["allocation"])
        bundle = {"CPU": allocation.cpus, "GPU": allocation.gpu, "memory": int(allocation.memory * 1e9)}
        return tune.PlacementGroupFactory([{name: amount for name, amount in bundle.items() if amount}])

    def setup(self, config: dict[str, Any]) -> None:
        if config["version"] != fingerprint():
            raise RuntimeError(
                f"version mismatch: the driver has {config['version']}, a node has {fingerprint()}"
            )
        # Ray's handler raises SystemExit, which would pass for the fault of the run in flight.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        keep_freed_memory()
        gc.freeze()  # or each full collection would walk through all that torch and Ray have imported
        self.gpu_share = config["allocation"]["gpu"]
        self.gpu_problem = gpu_problem() if self.gpu_share else None
        device = "cuda" if self.gpu_share and not self.gpu_problem else "cpu"
        if device == "cpu":
            hide_gpus()
        self.node = ray.get_runtime_context().get_node_id()[:8]
        self.runner = Runner(
            device,
            graph=lambda identity: self.work.graphs[identity].open(identity),
            code=lambda name: self.work.codes[name],
        )
        self.reset_config(self.config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.work: TrialWork = new_config.pop("work")  # or it would travel back with every result
        self.runs = deque(self.work.workload.runs.values())
        self.deadline = time.monotonic() + self.work.workload.seconds
        return True

    def step(self) -> dict[str, Any]:
        if self.runner.cuda_broken:
            raise RuntimeError("this worker's CUDA context is lost")  # so Tune discards it
        if not self.runs:  # they were withdrawn while the trial was pending
            return {"done": True}
        outcomes = do_step(
            self.runs,
            self._run,
            may_go_on=lambda: not (self.work.workload.one_by_one or self.runner.cuda_broken),
            on_overdue=partial(self.work.notes.leave_outcomes, self.runs[0]),
        )
        done = not self.runs or time.monotonic() > self.deadline
        return {
            "outcomes": outcomes,
            "gpu_problem": self.gpu_problem,
            "retiring": self.runner.cuda_broken,
            "done": done and not self.runner.cuda_broken,
        }

    def _run(self, run: Run) -> Outcome:
        outcome = self.runner.run(run, ProgressReporter(partial(self.work.notes.leave_progress, run)))
        outcome.record.node = self.node
        outcome.record.gpu_share = self.gpu_share or None
        return outcome
