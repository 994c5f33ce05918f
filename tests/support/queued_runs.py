"""Nodes and runs for scheduling with no Ray."""

from nodebench.models.code.shipping import Code
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.execution.capacity import Allocation, Capacity
from nodebench.orchestrator.execution.dispatcher import Dispatcher
from nodebench.orchestrator.execution.run_queue import RunQueue
from nodebench.orchestrator.execution.trainer import StepReport
from nodebench.orchestrator.planning.estimates import Durations
from nodebench.orchestrator.planning.runs import Needs, Recipe
from nodebench.results.store.records import Status

HEAD, CPU_NODE, GPU_NODE = Allocation(0, 0, 8), Allocation(16, 0, 30), Allocation(0, 1, 12)
ONE_CORE, TWO_CORES = Allocation(1, 0, 8), Allocation(2, 0, 8)


def runs_of(seconds, count, save=(), **needs):
    recipe = Recipe(
        "g",
        "dense",
        None,
        "m",
        Code("m", f"{seconds}{save}"),
        {},
        Train(),
        "accuracy",
        seconds=seconds,
        needs=Needs(**needs),
    )
    return [recipe.run(seed, 0)._replace(save=frozenset(save)) for seed in range(count)]


def queue_with(*groups):
    finished = []
    queue = RunQueue(lambda outcome: finished.append(outcome.record) or [], Durations())
    queue.add(run for runs in groups for run in runs)
    return queue, finished


def success(run, seconds=None):
    outcome = run.outcome(Status.OK)
    outcome.record.seconds = seconds or run.recipe.seconds
    return outcome


class FakeTune:
    """Plays Tune's part towards a dispatcher."""

    def __init__(self, nodes, *groups, device="auto", could_add=()):
        self.nodes, self.now, self.count = nodes, 0.0, 0
        self.queue, self.finished = queue_with(*groups)
        self.dispatcher = Dispatcher(
            self.queue, lambda: Capacity(device, tuple(self.nodes), could_add), lambda: self.now
        )

    def ask(self, after=0):
        """The new trials that the dispatcher wants."""
        self.now += after
        self.dispatcher.review()
        trials = {}
        while assignment := self.dispatcher.assign(trial := str(self.count)):
            trials[trial], self.count = assignment, self.count + 1
        return trials

    def carry_out(self, trial):
        self.dispatcher.started(trial)
        for run in reversed(list(self.dispatcher.running[trial].workload.runs.values())):
            self.dispatcher.reported(trial, StepReport([success(run)]))
        self.dispatcher.completed(trial)
