"""Which jobs a free worker gets next, and what becomes of those whose worker is lost. No Ray here."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .estimates import Durations
from .jobs import Job, Outcome, Recipe
from .records import without_result

MAX_CRASHES = 3  # a run is blamed only when its worker has died this often
PACK_SECONDS = (0.5, 5.0)  # a change of trial costs some tens of milliseconds


class Shape(NamedTuple):
    """What a worker reserves. `memory` is in GB."""

    cpus: int
    gpu: float
    memory: float

    def __str__(self) -> str:
        parts = [(self.cpus, "CPUs"), (self.gpu, "GPU"), (self.memory, "GB of memory")]
        return " and ".join(f"{amount:g} {unit}" for amount, unit in parts if amount)

    def copies_in(self, node: "Shape") -> int:
        return int(min(have / want + 1e-9 for have, want in zip(node, self, strict=True) if want))


@dataclass
class Pack:
    """Jobs that one worker does in order, giving back the rest if they take far over `seconds`."""

    jobs: deque[Job]
    seconds: float


class Scheduler:
    """Long runs go first, and packs shrink with the work that is left, so that workers finish together."""

    def __init__(self, finish: Callable[[Outcome], list[Job]], durations: Durations) -> None:
        self._finish, self._durations = finish, durations
        self._queues: dict[tuple[Recipe, bool], deque[Job]] = {}
        self._crashes: Counter[str] = Counter()
        self._whole_gpu: set[str] = set()
        self._running: dict[str, Job] = {}

    @property
    def done(self) -> bool:
        return not self._queues and not self._running

    def add(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            if job.recipe.skip:
                self.add(self._finish(without_result(job, "skipped", job.recipe.skip)))
            else:
                self._queues.setdefault((job.recipe, job.key in self._whole_gpu), deque()).append(job)

    def seconds_left(self) -> float:
        queued = sum(self._durations.of(recipe) * len(jobs) for (recipe, _), jobs in self._queues.items())
        return queued + sum(self._durations.of(job.recipe) for job in self._running.values()) / 2

    def waiting(self) -> Iterable[tuple[Recipe, bool, int]]:
        """Each queued recipe, whether it needs a whole GPU, and its number of jobs."""
        return [(recipe, whole, len(jobs)) for (recipe, whole), jobs in self._queues.items()]

    def take(self, fits: Callable[[Recipe, bool], bool], workers: int, shortest_first: bool = False) -> Pack:
        """A pack for a worker that can run what `fits`. It may be empty."""
        low, high = PACK_SECONDS
        budget = min(max(self.seconds_left() / (4 * workers), low), high * max(1, workers / 8))
        groups = sorted(
            (g for g in self._queues if fits(*g)),
            key=lambda g: self._durations.of(g[0]),
            reverse=not shortest_first,
        )
        jobs, total = deque[Job](), 0.0
        for group in groups:
            queue, each = self._queues[group], self._durations.of(group[0])
            share = -(-len(queue) // workers) if len(groups) == 1 else len(queue)
            while queue and share and (not jobs or total + each <= budget):
                jobs.append(queue.popleft())
                total, share = total + each, share - 1
            if queue:
                break
            del self._queues[group]
        self._running |= {job.key: job for job in jobs}
        return Pack(jobs, budget)

    def report(self, pack: Pack, outcome: Outcome, gpu_share: float) -> None:
        job, record = pack.jobs.popleft(), outcome.record
        del self._running[job.key]
        if record["status"] == "failed" and 0 < gpu_share < 1 and "out of memory" in record["reason"].lower():
            self._whole_gpu.add(job.key)
            self.add([job])
            return
        if record["status"] == "ok":
            self._durations.observe(job.recipe, record["seconds"])
        self.add(self._finish(outcome))

    def give_back(self, pack: Pack) -> None:
        for job in pack.jobs:
            del self._running[job.key]
        self.add(pack.jobs)
        pack.jobs.clear()

    def lost(self, pack: Pack, cause: str, certain: bool = False) -> None:
        """The worker died during the pack's first job. Unless that job is `certain` to blame, it may go again."""
        if pack.jobs:
            job = pack.jobs[0]
            self._crashes[job.key] += 1
            if certain or self._crashes[job.key] >= MAX_CRASHES:
                self.report(pack, without_result(job, "failed", cause), gpu_share=0)
        self.give_back(pack)

    def abandon(self, recipe: Recipe, whole_gpu: bool, reason: str) -> None:
        for job in self._queues.pop((recipe, whole_gpu)):
            self.add(self._finish(without_result(job, "failed", reason)))
