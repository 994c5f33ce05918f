from collections import Counter
from dataclasses import replace

import pytest
from helpers import TINY, records, run_here, suite
from queued_runs import success
from searches import SEARCH

from nodebench.models.code.shipping import Code
from nodebench.orchestrator import plan
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.execution.progress import InFlight, time_left
from nodebench.orchestrator.execution.trainer import STEP_SECONDS
from nodebench.orchestrator.planning.estimates import Durations
from nodebench.orchestrator.planning.runs import Recipe
from nodebench.orchestrator.training.selection import EpochProgress


def recipe(model, **train):
    return Recipe("g", "dense", None, model, Code(model, "1"), {}, Train(**train), "accuracy", seconds=1.0)


def test_on_a_slow_machine_the_time_left_grows_for_runs_not_yet_tried():
    durations, seen = Durations(), replace(recipe("seen"), seconds=500)
    durations.observe(seen, success(seen.run(0, 0), seconds=1500).record)
    assert time_left(Counter({recipe("unseen"): 100}), [], durations, 1) == pytest.approx(300, rel=0.02)


def test_a_run_counts_once_toward_the_time_left_however_often_its_search_advances(monkeypatch):
    observed = []
    monkeypatch.setattr(Durations, "observe", lambda self, recipe, record: observed.append(record.seconds))
    run_here(**(keys := {"datasets": [TINY | {"nodes": 500}], "search": SEARCH}))
    assert len(observed) == len(records("out")) == 22
    observed.clear()
    plan(suite(**keys), out="out")
    assert sorted(observed) == sorted(record["seconds"] for record in records("out"))


def test_the_time_left_follows_a_long_runs_epochs():
    slow = recipe("slow", epochs=1000, stop="never")
    flight = InFlight(slow.run(0, 0), 100.0, EpochProgress(250, 0.5, 100.0))
    assert time_left(Counter({slow: 1}), [flight], Durations(), 2) == pytest.approx(300)
    assert time_left(Counter({slow: 4}), [flight], Durations(), 2) == pytest.approx(750)


def test_measured_runs_are_divided_among_the_workers():
    durations, seen = Durations(), recipe("seen")
    durations.observe(seen, success(seen.run(0, 0), seconds=20).record)
    assert time_left(Counter({seen: 10}), [], durations, 2) == pytest.approx(100, rel=0.01)
    flight = InFlight(seen.run(1, 0), 15.0, None)
    assert time_left(Counter({seen: 10}), [flight], durations, 2) == pytest.approx(92.5, rel=0.01)


def test_a_step_of_many_short_runs_is_not_taken_for_one_slow_run():
    durations, short = Durations(), recipe("short")
    durations.observe(short, success(short.run(0, 0), seconds=0.003).record)
    flight = InFlight(short.run(1, 0), STEP_SECONDS, None)
    assert time_left(Counter({short: 1001}), [flight], durations, 2) == pytest.approx(2)


def test_every_remaining_run_is_counted_while_a_search_advances():
    planner = prepare(suite(search=SEARCH), "out")
    runs = list(planner.runs)
    with planner.store:
        while runs:
            assert planner.to_do().total() == planner.remaining > 0
            outcome = success(runs.pop())
            outcome.record.val = outcome.record.test = {"accuracy": 0.5}
            outcome.record.sizes = [1, 1, 1]
            runs += planner.finish(outcome)
    assert planner.to_do().total() == 0
