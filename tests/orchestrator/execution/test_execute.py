"""The product's own private Ray, and the faults that one machine can have."""

import ipaddress
import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from helpers import (
    TINY,
    clean_environment,
    cli,
    faulty_suite,
    finish,
    records,
    scores,
    start,
    undisturbed,
    until,
    waiting,
    write_suite,
)

from nodebench.orchestrator import run
from nodebench.results import load


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def all_gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def ended_before_the_wait():
    """With one worker: once it waits, the number of runs that it began earlier."""
    until(waiting)
    return len(Path("started").read_text().splitlines()) - 1


def reasons(folder="runs/s"):
    runs = load(folder).runs
    return dict(runs.loc[runs["status"] == "failed", ["seed", "reason"]].values)


def test_it_listens_on_loopback_only_has_no_dashboard_and_leaves_nothing(tmp_path):
    (home := tmp_path / "home").mkdir()
    (temporary := tmp_path / ("long" * 20)).mkdir()
    process = start(
        "run", faulty_suite({"0": "wait"}), "--cpus", 2, env=clean_environment(HOME=home, TMPDIR=temporary)
    )
    until(waiting)
    members = family(process)
    commands, sockets = [], []
    for member in [psutil.Process(process.pid), *members]:
        with suppress(psutil.NoSuchProcess):  # Ray ends idle workers when it likes
            commands.append(" ".join(member.cmdline()))
            sockets += member.net_connections("inet")
    variables = psutil.Process(waiting()[0]).environ()
    folder = Path(variables["RAY_TMPDIR"])
    assert Path(variables["TMPDIR"]).parent == temporary and list(temporary.glob("*/tune"))
    assert list(temporary.glob("*/spilled")) and folder.parent == Path("/tmp")
    Path("go").touch()
    result = finish(process)

    assert any("raylet" in command for command in commands) and not any(
        "dashboard.py" in command for command in commands
    )
    assert any(found.status == "LISTEN" for found in sockets)
    for address in (
        ipaddress.ip_address(end.ip) for found in sockets for end in (found.laddr, found.raddr) if end
    ):
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    assert result.returncode == 0 and all_gone(members) and not folder.exists()
    left = [path.name for path in temporary.rglob("*") if path.is_file()]
    assert all(name.startswith("torch_geometric.") for name in left)  # PyG's own
    assert set(home.rglob("*")) <= {written := home / ".cache/nodebench/written", *written.parents}
    assert all(" runs" in line for line in result.stderr.splitlines()), result.stderr
    assert result.stdout.split()[0] == "model" and "runs/s/report.html" in result.stdout


def test_ray_starts_no_worker_before_tune_asks_for_one():
    script = """
import psutil
from nodebench.orchestrator.execution.capacity import Allocation
from nodebench.orchestrator.execution.ray import session

with session.scratch() as janitor, session.private_ray(Allocation(2, 0, 4), janitor):
    for process in psutil.Process().children(recursive=True):
        print(process.name())
"""
    names = subprocess.check_output(
        [sys.executable, "-c", script], env=clean_environment(), text=True
    ).split()
    assert "raylet" in names and "ray::IDLE" not in names


def test_a_worker_that_is_starting_keeps_its_trial_while_another_is_pending(monkeypatch):
    from nodebench.orchestrator.execution.ray import tuner

    starting, older, newer = (Mock(status="PENDING") for _ in range(3))
    monkeypatch.setattr(tuner.internals, "has_worker", lambda controller, trial: trial is starting)
    scheduler = tuner._OldestFirst()
    for trial in (starting, older, newer):
        scheduler.on_trial_add(None, trial)
    assert scheduler.choose_trial_to_run(None) is older
    older.status = newer.status = "RUNNING"
    assert scheduler.choose_trial_to_run(None) is starting


def test_one_worker_two_workers_and_debug_agree():
    path = write_suite(
        models=["gprgnn", "gat", "graph-mlp"], datasets=[TINY | {"nodes": 400, "features": 100}], seeds=4
    )
    for cpus in (1, 2):
        cli("run", path, "--cpus", cpus, "--out", cpus)
    run(path, debug=True, device="cpu")
    assert scores("1") == scores("2") == scores("runs/s") and len(scores("1")) == 12


def test_crashes_errors_and_exhausted_memory_cost_only_their_own_runs():
    path = faulty_suite({"0": "die once", "2": "crash", "3": "raise", "4": "allocate too much"}, seeds=8)
    result = cli("run", path, "--cpus", 1, status=1)
    found, survivors = reasons(), scores("runs/s")
    assert sorted(found) == [2, 3, 4] and "crashed" in found[2] and "allocate memory" in found[4]
    assert len(records("runs/s")) == 8 and "3 failed" in result.stdout and "Traceback" not in result.stderr
    assert "raise RuntimeError" in cli("status", "runs/s").stdout
    assert survivors.items() < undisturbed().items()


@pytest.mark.xdist_group(
    "cluster"
)  # the threshold is for the whole machine, so no cluster may start meanwhile
def test_a_kill_by_rays_memory_monitor_costs_one_run():
    memory = psutil.virtual_memory()
    if memory.available < 12e9:
        pytest.skip("needs 12 GB of free memory")
    threshold = (memory.total - memory.available + 4.5e9) / memory.total
    env = clean_environment(RAY_memory_usage_threshold=f"{threshold:.3f}", RAY_memory_monitor_refresh_ms=50)
    cli("run", faulty_suite({"1": "fill memory"}, seeds=3), "--cpus", 1, status=1, env=env)
    assert list(reasons()) == [1] and "memory monitor" in reasons()[1]
    assert scores("runs/s").items() < undisturbed().items()


def test_a_cuda_assert_is_recorded_once_and_its_process_is_replaced():
    path = faulty_suite({"0": "show gpus", "1": "spoil cuda", "2": "spoil cuda"}, seeds=4)
    env = clean_environment(CUDA_VISIBLE_DEVICES=99)
    cli("run", path, "--cpus", 1, status=1, env=env)
    assert reasons() == dict.fromkeys([1, 2], "RuntimeError: CUDA error: device-side assert triggered")
    started = [line.split() for line in Path("started").read_text().splitlines()]
    assert sorted(seed for seed, _ in started) == ["0", "1", "2", "3"]
    last_of_worker = {pid: seed for seed, pid in started}
    assert {"1", "2"} <= set(last_of_worker.values())
    assert Path("gpus").read_text() == "", "a CPU worker must see no GPU"

    result = cli("run", path, "--debug", "--out", "here", status=1)
    assert "CUDA unusable" in result.stderr and list(reasons("here")) == [1]
    assert scores("runs/s").items() < undisturbed().items()


def test_a_hung_run_fails_at_its_time_limit():
    """Only the runs that hang have a limit, so a slow machine fails no other."""
    hanging = {"name": "faulty", "folder": str(Path.cwd()), "resources": {"time_limit": 3}}
    path = faulty_suite({"0": "hang", "1": "hang beyond signals"}, models=[hanging, "gcn"], seeds=2)
    cli("run", path, "--cpus", 1, status=1)
    assert sorted(reasons()) == [0, 1] and all("time limit of 3 s" in reason for reason in reasons().values())
    assert len(scores("runs/s")) == 2 and scores("runs/s").items() < undisturbed().items()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_after_a_signal_nothing_is_left_and_the_same_command_finishes(how):
    process = start("run", faulty_suite({"3": "wait"}), "--cpus", 1, start_new_session=True)
    before = ended_before_the_wait()
    if how == signal.SIGKILL:  # which gives no notice
        until(lambda: len(records("runs/s")) == before)
    members, folder = family(process), Path(psutil.Process(waiting()[0]).environ()["RAY_TMPDIR"])
    for member in members if how == signal.SIGTERM else ():  # Slurm signals every process of a job
        with suppress(psutil.NoSuchProcess):
            member.terminate()
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # a terminal signals the whole group
    result = finish(process, 60)
    if how == signal.SIGKILL:
        until(lambda: all_gone(members), 60)
        with next(Path("runs/s/store/records").iterdir()).open("a") as file:
            file.write('{"key":"0123456789abcdef0123","time":17')
    else:
        assert result.returncode == 130 and all_gone(members) and not folder.exists()
        assert (
            "To resume: nodebench run s.yaml --cpus 1" in result.stderr and "Traceback" not in result.stderr
        )
    assert len(scores("runs/s")) == before > 0
    Path("go").touch()
    cli("run", "s.yaml", "--cpus", 1, *["--debug"] * (how != signal.SIGKILL))
    assert len(records("runs/s")) == 6 and scores("runs/s") == undisturbed() and not folder.exists()


def test_a_full_disk_is_a_clear_error_and_the_store_still_opens():
    process = start("run", faulty_suite({"3": "wait"}), "--cpus", 1)
    before = ended_before_the_wait()
    until(lambda: len(records("runs/s")) == before)
    members, size = family(process), next(Path("runs/s/store/records").iterdir()).stat().st_size
    resource.prlimit(
        process.pid, resource.RLIMIT_FSIZE, (size + 100,) * 2
    )  # the next record fits only in part
    Path("go").touch()
    result = finish(process)
    assert (
        result.returncode == 2
        and "runs/s: cannot write there" in result.stderr
        and "Traceback" not in result.stderr
    )
    assert len(scores("runs/s")) == before and all_gone(members)
    run("s.yaml", debug=True)
    assert len(records("runs/s")) == 6 and scores("runs/s") == undisturbed()


def test_two_drivers_can_share_a_folder():
    path = faulty_suite({"1": "wait"})
    drivers = [start("run", path, "--cpus", 1), start("run", path, "--debug")]
    until(lambda: len(waiting()) == 2)
    Path("go").touch()
    assert [finish(driver).returncode for driver in drivers] == [0, 0]
    assert len(Path("runs/s/runs.csv").read_text().splitlines()) == 1 + 6 < len(records("runs/s"))
    assert scores("runs/s") == undisturbed()


def test_a_search_and_its_timed_winners_run_through_tune():
    path = write_suite(search={"budget": 4, "seeds": 2, "within_split": False}, save=["timing"])
    cli("run", path, "--cpus", 2)
    run(path, out="here", debug=True, device="cpu")
    assert scores("runs/s") == scores("here") and len(records("runs/s")) == 4 * 2 + 2
