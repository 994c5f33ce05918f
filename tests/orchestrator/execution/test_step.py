import numpy as np
import pytest
from queued_runs import runs_of, success

from nodebench.models.isolation import Crashed
from nodebench.orchestrator.execution.run_queue import Workload
from nodebench.orchestrator.execution.trainer import Steps


class FakeTrainer:
    """Its runs take the given seconds, by a clock that only waiting moves."""

    run = progress = None
    now = seconds = 0.0

    def __init__(self, durations, finish):
        self.durations, self.finish = durations, finish

    def start(self, run):
        self.run, self.end = run, self.now + self.durations[run.seed]

    def wait(self, seconds):
        self.now = min(self.now + seconds, self.end)
        if self.now < self.end:
            return None
        run, self.run = self.run, None
        return self.finish(run)


@pytest.fixture
def reports(monkeypatch):
    def of(durations, seconds=5, finish=success, start=FakeTrainer.start):
        trainer = FakeTrainer(durations, finish)
        monkeypatch.setattr(
            "nodebench.orchestrator.execution.trainer.time",
            type("Clock", (), {"monotonic": lambda: trainer.now}),
        )
        workload = Workload({run.key: run for run in runs_of(1, len(durations))}, seconds)
        steps = Steps(workload, trainer, lambda run: start(trainer, run))
        return [steps.step() for _ in iter(lambda: steps.done, True)]

    return of


def seeds(reports):
    return [[outcome.record.seed for outcome in report.outcomes] for report in reports]


def test_short_runs_share_a_step_and_are_not_held_back_by_a_long_one(reports):
    found = reports([0.1, 0.1, 3, 0.01])
    assert seeds(found) == [[0, 1], [], [], [2], [3]]
    assert [report.seconds for report in found[:3]] == [0.25, 1, 1]


def test_the_runs_behind_one_that_outlasts_the_workload_are_given_up_while_it_goes_on(reports):
    found = reports([60, 0.1, 0.1], seconds=1)
    assert found[0].keeps == [runs_of(1, 1)[0].key] and sum(seeds(found), []) == [0]


def test_a_workload_with_no_time_does_one_run(reports):
    assert seeds(reports([0.01, 0.01], seconds=0)) == [[0]]


def test_large_outcomes_are_not_held(reports):
    def with_weights(run):
        return success(run)._replace(arrays={"weights": {"w": np.zeros(600_000, np.uint8)}})

    assert seeds(reports([0.01] * 3, finish=with_weights)) == [[0, 1], [2]]


def test_a_crash_costs_no_earlier_run(reports):
    def crash_in_the_third(run):
        if run.seed == 2:
            raise Crashed
        return success(run)

    (report,) = reports([0.01] * 4, finish=crash_in_the_third)
    assert seeds([report]) == [[0, 1]] and report.crashed


def test_a_run_that_cannot_start_fails_with_the_cause(reports):
    def without_graph(trainer, run):
        raise FileNotFoundError("no graph")

    (report,) = reports([1], start=without_graph)
    assert report.outcomes[0].record.reason == "FileNotFoundError: no graph"
