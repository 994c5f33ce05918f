"""The Trainable: a reused worker that does one job of its pack in each step."""

import faulthandler
import pickle
import signal
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
import torch
from ray import tune

from ..models.registry import restore
from .jobs import Job
from .process import keep_freed_memory
from .runner import Runner
from .scheduler import Shape
from .version import fingerprint

GRACE_SECONDS = 5.0  # after its time limit, a run that cannot be interrupted takes its process with it


def over_time(limit: float) -> str:
    return f"the run passed its time limit of {limit:g} s. Raise resources: {{time_limit: SECONDS}} if it needs more"


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        shape = Shape(*config["shape"])
        bundle = {"CPU": shape.cpus, "GPU": shape.gpu, "memory": int(shape.memory * 1e9)}
        return tune.PlacementGroupFactory([{name: amount for name, amount in bundle.items() if amount}])

    def setup(self, config: dict[str, Any]) -> None:
        if config["fingerprint"] != fingerprint():
            raise RuntimeError(
                f"version mismatch: the driver has {config['fingerprint']}, a node has {fingerprint()}"
            )
        keep_freed_memory()
        self.share = Shape(*config["shape"]).gpu
        self.references: dict[str, Any] = {}
        self.jobs: deque[Job] = deque()
        self.runner = Runner(
            "cuda" if self.share and torch.cuda.is_available() else "cpu",
            graph=lambda identity: ray.get(self.references[identity]),
            model=lambda name: restore(name, self.codes[name]),
        )
        self.node = ray.get_runtime_context().get_node_id()[:8]

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def load_pack(
        self, jobs: list[Job], seconds: float, references: dict[str, Any], codes: dict[str, Any]
    ) -> None:
        """Called by the driver as the trial starts, so that the pack is chosen as late as it can be."""
        self.jobs, self.references, self.codes = deque(jobs), references, codes
        self.deadline = time.monotonic() + 2 * seconds

    def step(self) -> dict[str, Any]:
        if not self.jobs:
            return {"done": True}
        job = self.jobs.popleft()
        with _time_limit(job.recipe.needs.time_limit):
            outcome = self.runner.run(job)
        outcome.record.update(node=self.node, **{"gpu_share": self.share} if self.share else {})
        if outcome.record["status"] == "failed" and self.runner.device.type == "cuda":
            torch.cuda.empty_cache()
        # As bytes, which Tune neither flattens nor keeps statistics of.
        return {"outcome": pickle.dumps(outcome), "done": not self.jobs or time.monotonic() > self.deadline}


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise TimeoutError(over_time(seconds))

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, exit=True, file=2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
