import os
from pathlib import Path

import pytest

from nodebench.orchestrator.execution.capacity import (
    allotted_cpus,
    allotted_gpus,
    allotted_memory,
    this_machine,
)
from nodebench.orchestrator.planning.runs import Needs


def test_a_local_run_keeps_to_its_allotment(tmp_path, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 8)
    monkeypatch.setattr(os, "environ", {})
    assert (allotted_cpus(), allotted_gpus()) == (64, 8)
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_ID": "1", "SLURM_CPUS_PER_TASK": "3"})
    assert (allotted_cpus(), allotted_gpus()) == (3, 0)

    Path("own").write_text("0::/job/step\n")
    Path("job/step").mkdir(parents=True)
    Path("job/step/memory.max").write_text("max\n")
    Path("job/memory.max").write_text("1000000000\n")
    assert allotted_memory(tmp_path, Path("own")) == 1


@pytest.mark.parametrize(
    ("slurm", "megabytes"),
    [
        ({"MEM_PER_NODE": 300, "MEM_PER_CPU": 100, "CPUS_ON_NODE": 2}, 300),
        ({"MEM_PER_CPU": 100, "CPUS_ON_NODE": 2}, 200),
        ({"MEM_PER_CPU": 100, "CPUS_ON_NODE": 4, "CPUS_PER_TASK": 1}, 400),
        ({"MEM_PER_CPU": 100, "CPUS_PER_TASK": 3}, 300),
        ({"MEM_PER_GPU": 250, "GPUS_ON_NODE": 2, "MEM_PER_CPU": 10, "CPUS_ON_NODE": 2}, 500),
        ({"MEM_PER_GPU": 250, "JOB_ID": 1, "MEM_PER_CPU": 100, "CPUS_ON_NODE": 2}, 200),
    ],
)
def test_slurms_memory_counts_however_it_was_asked_for(slurm, megabytes, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(os, "environ", {f"SLURM_{name}": str(value) for name, value in slurm.items()})
    assert allotted_memory(own_cgroup=Path("none")) == megabytes * 2**20 / 1e9


@pytest.mark.parametrize(
    ("cores", "gpus", "needs", "on_gpus", "on_cpus"),
    [
        (1, 1, {}, 1, 0),
        (3, 1, {}, 3, 0),
        (2, 8, {}, 2, 0),
        (5, 2, {}, 4, 1),
        (16, 1, {}, 4, 12),
        (16, 1, {"gpu": 1}, 1, 15),
        (16, 1, {"gpu": 0.1}, 10, 6),
        (6, 1, {"gpu": 0.1}, 6, 0),
        (8, 4, {"threads": 4}, 2, 0),
    ],
)
@pytest.mark.parametrize("by_slurm", [False, True])
def test_workers_on_gpus_count_against_the_cores(cores, gpus, needs, on_gpus, on_cpus, by_slurm, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
    monkeypatch.setattr(os, "environ", {"SLURM_CPUS_PER_TASK": str(cores)} if by_slurm else {})
    machine = this_machine("auto", None if by_slurm else cores, [Needs(**needs)])
    assert list(map(machine.workers, machine.wanted(Needs(**needs)))) == [on_gpus, on_cpus]
