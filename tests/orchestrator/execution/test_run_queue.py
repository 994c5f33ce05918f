import heapq

import pytest
from queued_runs import CPU_NODE, GPU_NODE, HEAD, ONE_CORE, TWO_CORES, FakeTune, queue_with, runs_of, success

from nodebench.orchestrator.execution.capacity import Allocation
from nodebench.orchestrator.execution.trainer import StepReport
from nodebench.results.store.records import Status


def complete(queue, workload):
    """Returns the seconds that it took."""
    runs = list(workload.runs.values())
    for run in runs:
        queue.report(workload, success(run))
    queue.give_back(workload)
    return sum(run.recipe.seconds for run in runs)


def test_long_runs_go_first_short_ones_share_a_trial_and_workers_finish_together():
    queue, finished = queue_with(runs_of(0.01, 3000), runs_of(40, 3), runs_of(1, 50))
    clocks, trials = [0.0] * 4, 0
    while not queue.done:
        heapq.heapreplace(clocks, clocks[0] + complete(queue, queue.take(bool, workers=4)))
        trials += 1
    assert [record.seconds for record in finished[:6]] == [40, 40, 40, 1, 1, 1]
    assert len({record.key for record in finished}) == len(finished) == 3053
    assert trials < 100 and max(clocks) < 1.02 * 200 / 4


@pytest.mark.parametrize("workers", [1, 200])
def test_a_trial_gets_five_seconds_of_work_at_most(workers):
    queue = queue_with(runs_of(1, 50_000))[0]
    workload = queue.take(bool, workers)
    assert (len(workload.runs), workload.seconds) == (5, 5)


def test_only_the_run_that_keeps_killing_its_worker_fails():
    queue, finished = queue_with(runs_of(0.01, 6))
    while not queue.done:
        workload = queue.take(bool, workers=1)
        while run := next(iter(workload.runs.values()), None):
            queue.lost(workload, "crashed") if run.seed == 2 else queue.report(workload, success(run))
    assert sorted((record.seed, record.status) for record in finished) == [
        (seed, "failed" if seed == 2 else "ok") for seed in range(6)
    ]


def test_only_timed_runs_go_alone():
    tune = FakeTune([TWO_CORES], runs_of(9, 2, save=["timing"]), runs_of(6, 2))
    first, second = tune.ask()
    tune.carry_out(first)
    assert not tune.ask()  # the other untimed run is still out
    tune.carry_out(second)
    for _ in range(2):
        (timed,) = tune.ask()
        tune.carry_out(timed)
    assert [record.seconds for record in tune.finished] == [6, 6, 9, 9] and tune.queue.done


def test_gpus_get_the_long_runs_and_an_autoscaler_sees_demand():
    trials = FakeTune([ONE_CORE, GPU_NODE], runs_of(6, 9), runs_of(60, 9)).ask().values()
    placed = [(a.allocation.gpu, run.recipe.seconds) for a in trials for run in a.workload.runs.values()]
    assert set(placed) == {(0.25, 60), (0, 6)}
    assert len(FakeTune([HEAD], runs_of(6, 100), could_add=(CPU_NODE,)).ask()) == 32


@pytest.mark.parametrize("fate", ["lost", "busy"])
def test_runs_do_not_wait_for_a_gpu_while_a_cpu_is_idle(fate):
    tune = FakeTune([ONE_CORE, GPU_NODE], runs := runs_of(6, 1))
    (on_gpu,) = tune.ask()
    assert not tune.ask(after=3)
    tune.nodes = [ONE_CORE] if fate == "lost" else tune.nodes
    moved = tune.ask(after=3 if fate == "lost" else 10)
    assert [assignment.allocation for assignment in moved.values()] == [Allocation(1, 0, 0)]
    tune.dispatcher.started(on_gpu)
    tune.dispatcher.reported(on_gpu, StepReport([success(runs[0])]))  # too late to count
    tune.carry_out(*moved)
    assert tune.queue.done and len(tune.finished) == 1


@pytest.mark.parametrize(
    ("reason", "again"),
    [
        ("OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", True),
        ("RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`", True),
        ("RuntimeError: CUDA error: insufficient resources when calling `cusparseSpMM(handle)`", True),
        ("RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        (
            "RuntimeError: cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR, when calling `cusolverDnCreate`",
            True,
        ),
        ("RuntimeError: CUDA error: device-side assert triggered", False),
    ],
)
def test_a_run_that_exhausts_a_shared_gpu_is_tried_once_more_with_a_whole_one(reason, again):
    queue, finished = queue_with(runs := runs_of(1, 1))
    shares = []
    while not queue.done:
        (group,) = queue.ready()
        shares.append(1 if group.whole_gpu else 0.25)
        outcome = runs[0].outcome(Status.FAILED, reason)
        outcome.record.gpu_share = shares[-1]
        queue.report(queue.take(bool, workers=1), outcome)
    assert shares == ([0.25, 1] if again else [0.25]) and len(finished) == 1
