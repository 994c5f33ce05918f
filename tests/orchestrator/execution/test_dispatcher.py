import pytest
from queued_runs import CPU_NODE, GPU_NODE, ONE_CORE, TWO_CORES, FakeTune, runs_of, success

from nodebench.errors import InputError
from nodebench.orchestrator.execution.trainer import StepReport


def test_every_trial_has_runs_and_outcomes_are_matched_by_key():
    tune = FakeTune([TWO_CORES], runs := runs_of(0.1, 200))
    while trials := tune.ask():
        assert len(trials) <= 4 and all(assignment.workload.runs for assignment in trials.values())
        for trial in trials:
            tune.carry_out(trial)
    assert tune.queue.done and sorted(record.key for record in tune.finished) == sorted(
        run.key for run in runs
    )


def test_a_run_that_no_node_can_hold_fails_after_a_wait_for_one():
    tune = FakeTune([TWO_CORES], runs_of(1, 2, threads=4))
    assert not tune.ask(after=20) and not tune.finished
    assert not tune.ask(after=20) and tune.queue.done
    assert ["needs 4 CPUs" in record.reason for record in tune.finished] == [True] * 2


def test_a_dead_workers_run_fails_with_the_cause():
    tune = FakeTune([ONE_CORE], runs_of(1, 1))
    for _ in range(3):
        (trial,) = tune.ask()
        tune.dispatcher.started(trial)
        tune.dispatcher.failed(trial, "OutOfMemoryError")
    assert tune.queue.done and "memory monitor" in tune.finished[0].reason


def test_a_run_that_takes_its_worker_with_it_before_others_are_reported_gets_none_of_them_blamed():
    tune = FakeTune([ONE_CORE], runs_of(0.01, 6))
    while trials := tune.ask():
        for trial, assignment in trials.items():
            tune.dispatcher.started(trial)
            started = list(assignment.workload.runs.values())[: None if assignment.workload.seconds else 1]
            if any(run.seed == 2 for run in started):
                tune.dispatcher.failed(trial, "")
            else:
                tune.dispatcher.reported(trial, StepReport(list(map(success, started))))
                tune.dispatcher.completed(trial)
    assert {record.seed: record.status for record in tune.finished} == {
        seed: "failed" if seed == 2 else "ok" for seed in range(6)
    }


def test_the_runs_behind_a_slow_one_are_asked_of_another_node():
    tune = FakeTune([ONE_CORE], runs := runs_of(0.01, 3), could_add=(CPU_NODE,))
    (first,) = tune.ask()
    tune.dispatcher.started(first)
    assert not tune.ask(after=1)
    tune.dispatcher.reported(first, StepReport([success(runs[0])], keeps=[runs[1].key]))
    ((second, assignment),) = tune.ask().items()
    assert list(assignment.workload.runs) == [runs[2].key]
    tune.carry_out(second)
    tune.dispatcher.reported(first, StepReport([success(runs[1])]))
    assert tune.queue.done and [record.seed for record in tune.finished] == [0, 2, 1]


def test_a_stop_waits_for_a_report_that_was_made_after_it():
    tune = FakeTune([ONE_CORE], runs := runs_of(0.01, 3))
    (trial,) = tune.ask()
    tune.dispatcher.started(trial)
    tune.now = stop = 5.0
    assert not tune.dispatcher.has_all_ended_by(stop)
    tune.dispatcher.reported(trial, StepReport([success(runs[0])], seconds=0.25))  # long on its way
    assert not tune.dispatcher.has_all_ended_by(stop)
    tune.dispatcher.reported(trial, StepReport([success(runs[1])], seconds=0.25))
    assert tune.dispatcher.has_all_ended_by(stop)


def test_workers_that_cannot_start_end_the_study_and_blame_no_run():
    tune = FakeTune([ONE_CORE], runs_of(1, 1))
    with pytest.raises(InputError, match="cannot start: RuntimeError: version mismatch$"):
        while trials := tune.ask():
            tune.dispatcher.failed(*trials, "Traceback\nRuntimeError: version mismatch\n")
    assert not tune.finished


def kinds_by_cell(*cells):
    """For each cell's seconds, the shares of a GPU that its runs get on a node of each kind."""
    tune = FakeTune([TWO_CORES, GPU_NODE], *cells)
    kinds = {}
    while trials := tune.ask():
        for trial, assignment in trials.items():
            for run in assignment.workload.runs.values():
                kinds.setdefault(run.recipe.seconds, set()).add(assignment.allocation.gpu)
            tune.carry_out(trial)
    assert tune.queue.done
    return kinds


def test_a_cell_keeps_to_one_kind_of_device_unless_that_would_take_long():
    assert kinds_by_cell(runs_of(9, 10), runs_of(8, 10), runs_of(7, 10)) == {9: {0.25}, 8: {0.25}, 7: {0}}
    assert kinds_by_cell(runs_of(9, 10)) == {9: {0.25}}
    assert kinds_by_cell(runs_of(900, 10)) == {900: {0, 0.25}}
