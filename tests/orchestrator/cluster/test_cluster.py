"""Several nodes, and the Jobs API. The tests share one cluster, so they stay on one pytest worker."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import (
    ROOT,
    SUPPORT,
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

pytestmark = pytest.mark.xdist_group("cluster")


@contextmanager
def nodes(cluster, *kinds):
    added = [cluster.add_node(**kind) for kind in kinds]
    try:
        yield added
    finally:
        for node in added:
            cluster.kill_node(node)


def test_the_runs_of_a_lost_node_are_done_elsewhere(cluster):
    with nodes(cluster, {"num_cpus": 1}) as added:
        process = start("run", faulty_suite({"2": "wait"}), "--address", "auto", env=cluster.env)
        until(lambda: waiting() and len(records("runs/s")) == 2)  # the slow run does not hold back the others
        cluster.kill_node(lost := added.pop())
        Path("go").touch()
        added.append(cluster.add_node(num_cpus=1))
        assert finish(process).returncode == 0
        assert [record["node"] for record in records("runs/s")] == [lost] * 2 + added * 4
    assert scores("runs/s") == undisturbed()


def test_cpu_and_gpu_nodes_both_work_and_a_run_can_get_a_whole_gpu(cluster):
    with nodes(cluster, {"num_cpus": 1}, {"num_cpus": 0, "num_gpus": 1}) as (cpu, gpu):
        cells = {"epochs": 300, "lr": [0.01, 0.02, 0.03]}  # each keeps to one kind of device
        path = faulty_suite(dict.fromkeys(range(10), "wait"), seeds=10, resources={"gpu": 0.5}, train=cells)
        process = start("run", path, "--address", cluster.address, env=cluster.env)
        until(lambda: len(waiting()) == 3)
        Path("go").touch()
        assert finish(process).returncode == 0
        assert {(record["node"], record.get("gpu_share")) for record in records("runs/s")} == {
            (cpu, None),
            (gpu, 0.5),
        }

        path = faulty_suite({"1": "fill a shared gpu"}, seeds=2, resources={"gpu": 0.5})
        result = cli("run", path, "--address", "auto", "--device", "cuda", "--out", "whole", env=cluster.env)
        assert {record["seed"]: record["gpu_share"] for record in records("whole")} == {0: 0.5, 1: 1}
        assert "torch cannot use its worker's GPU (torch finds no GPU)" in result.stderr
    assert scores("whole") == undisturbed()


def test_cuda_waits_for_a_gpu_that_can_come_and_nothing_waits_for_what_cannot(cluster):
    (home := Path("home").resolve()).mkdir()
    kinds = {"gpu": {"resources": {"CPU": 0, "GPU": 1}, "max_workers": 2}}
    (home / "ray_bootstrap_config.yaml").write_text(
        json.dumps({"provider": {"type": "aws"}, "available_node_types": kinds})
    )
    env = cluster.env | {"HOME": str(home)}
    process = start("run", write_suite(seeds=1), "--address", "auto", "--device", "cuda", env=env)
    demand = "import ray; ray.init('auto'); print([g['bundles'] for g in ray.util.placement_group_table().values() if g['state'] == 'PENDING'])"
    until(
        lambda: (
            "'GPU': 0.25"
            in subprocess.run([sys.executable, "-c", demand], env=env, capture_output=True, text=True).stdout
        )
    )
    with nodes(cluster, {"num_cpus": 0, "num_gpus": 1}):
        assert finish(process).returncode == 0

    result = cli(
        "run",
        write_suite(resources={"threads": 64}),
        "--address",
        "auto",
        "--device",
        "cpu",
        env=env,
        status=1,
    )
    assert "a run needs 64 CPUs, but no node has that" in result.stdout


def test_submit_ships_a_study_survives_the_laptop_and_resumes(cluster):
    cli("init", "study")
    Path("orders.json").write_text('{"2": "wait"}')
    path = faulty_suite({"2": "wait"}, datasets=["study/graph"], seeds=4)
    submit, head = ("submit", path, "--address", cluster.url), cluster.home / "nodebench-runs/s"
    with nodes(cluster, {"num_cpus": 1}):
        laptop = start(
            *submit, env=cluster.env, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)
        )
        until(lambda: waiting() and len(records(head)) == 2)
        laptop.send_signal(signal.SIGINT)
        assert "To re-attach" in finish(laptop).stderr and psutil.pid_exists(waiting()[0])
        assert "a different version" in cli(*submit, "--seeds", 9, env=cluster.env, status=2).stderr

        cli(*submit, "--stop", env=cluster.env)
        assert len(scores("runs/s")) == 2
        cli(*submit, "--detach", env=cluster.env)
        laptop = start(*submit, env=cluster.env)
        assert any("Re-attached" in line for line in islice(laptop.stderr, 3))
        Path("go").touch()
        assert finish(laptop).returncode == 0
    assert (
        len(records(head)) == 4 and Path("runs/s/report.html").exists() and scores("runs/s") == undisturbed()
    )


def test_the_files_that_a_model_reads_reach_two_nodes_that_share_no_folder_with_the_laptop(cluster):
    cli("init", "study")
    plugin = Path("study/my_model.py")
    plugin.write_text(plugin.read_text() + "\nWIDTH = int(open('width.txt').read())\n")
    Path("study/width.txt").write_text("8")
    submit = ("submit", "study/study.yaml", "--models", "my-gnn", "--seeds", 6, "--address", cluster.url)
    cli(*submit, "--detach", env=cluster.env)
    Path("study").rename("elsewhere")
    with nodes(cluster, {"num_cpus": 1}, {"num_cpus": 1}):
        until(lambda: len(records(cluster.home / "nodebench-runs/my-study")) == 6, 200)
        Path("elsewhere").rename("study")
        cli(*submit, env=cluster.env)
    assert all("width.txt" in record["files"] for record in records("runs/my-study"))
    here = run("study/study.yaml", out="here", models=["my-gnn"], seeds=6, debug=True, device="cpu")
    assert scores("runs/my-study") == scores(here.folder)


def test_text_and_a_users_graph_split_perturbation_and_metric_reach_two_nodes_that_share_no_folder(cluster):
    """Each node gets a seed, since of two at once the first may do all."""
    shutil.copytree(SUPPORT / "own_study", "study")
    head, added = cluster.home / "nodebench-runs/own", []
    for seeds in (1, 2):
        submit = ("submit", "study/own.yaml", "--seeds", seeds, "--address", cluster.url)
        cli(*submit, "--detach", env=cluster.env)
        Path("study").rename("elsewhere")
        with nodes(cluster, {"num_cpus": 1}) as (node,):
            until(lambda wanted=8 * seeds: len(records(head)) == wanted, 300)
            Path("elsewhere").rename("study")
            cli(*submit, env=cluster.env)
        added.append(node)
    there = {record["key"]: record for record in records("runs/own")}
    assert {record["node"] for record in there.values()} == set(added)
    assert all("sizes.txt" in record["files"] and "gap" in record["test"] for record in there.values())
    run("study/own.yaml", out="here", debug=True, device="cpu")
    for record in records("here"):
        for name in ("status", "split_index", "val", "test", "perturbed"):
            assert record.get(name) == there[record["key"]].get(name)
    assert len(scores("here")) == 16


def test_a_graph_beyond_one_request_is_sent_in_parts_and_saved_outputs_come_back(cluster):
    rng = np.random.default_rng(0)
    x = rng.random((8000, 4200), dtype=np.float32)
    np.savez("large.npz", x=x, y=rng.integers(3, size=8000), edge_index=rng.integers(8000, size=(2, 9000)))
    keys = {"datasets": ["large.npz"], "models": ["mlp"], "seeds": 1, "save": ["weights"]}
    with nodes(cluster, {"num_cpus": 1, "object_store_memory": 400_000_000}):
        sent = cli("submit", write_suite(name="b", **keys), "--address", cluster.url, env=cluster.env)
    assert "Sending 135 MB" in sent.stderr and "INFO" not in sent.stderr, sent.stderr
    assert not list((cluster.home / "nodebench-runs/.uploads").iterdir())
    assert scores("runs/b") == scores(run("s.yaml", out="here", debug=True, device="cpu").folder)
    (key,) = scores("runs/b")
    there, here = (load(folder).saved(key, "weights") for folder in ("runs/b", "here"))
    np.testing.assert_equal(there, here)


def test_plain_ray_job_submit_uses_the_cluster(cluster):
    write_suite()
    command = [
        "ray",
        "job",
        "submit",
        "--address",
        cluster.url,
        "--",
        "nodebench",
        "run",
        Path("s.yaml").resolve(),
    ]
    with nodes(cluster, {"num_cpus": 1}) as (node,):
        subprocess.run([*command, "--out", Path("out").resolve()], env=cluster.env, check=True, timeout=200)
    assert [record["node"] for record in records("out")] == [node] * 2


def test_a_notebook_uses_the_ray_that_it_started_and_keeps_it(cluster):
    code = "import ray; ray.init('auto')\n" + (ROOT / "examples/notebook.py").read_text()
    code += "\nassert ray.get(ray.remote(lambda: 7).options(num_cpus=0).remote()) == 7"
    with nodes(cluster, {"num_cpus": 1}) as (node,):
        subprocess.run([sys.executable, "-c", code], env=cluster.env, check=True, timeout=200)
    assert {record["node"] for record in records("runs/karate")} == {node}
    assert load("runs/karate").runs["status"].tolist() == ["ok"] * 9 and Path("by-hidden.svg").exists()


def test_a_wrong_address_or_token_is_a_clear_error(cluster):
    path, wrong = write_suite(), cluster.env | {"RAY_AUTH_TOKEN": "0" * 64}
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{unused.getsockname()[1]}"
        for command, address, env, message in [
            ("submit", f"http://{nobody}", cluster.env, "no Ray Jobs API answers"),
            ("submit", cluster.url, wrong, "refused the token"),
            ("run", nobody, cluster.env, "cannot join"),
            ("run", cluster.address, wrong, "refused the token"),
        ]:
            result = cli(command, path, "--address", address, env=env, status=2)
            assert message in result.stderr and "Traceback" not in result.stderr, result.stderr
    run(path, debug=True, device="cpu")
    assert len(records("runs/s")) == 2


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ("submit.fingerprint = lambda: 'nodebench 9'", "has nodebench 9, and the cluster has nodebench 0"),
        ("ray.__version__ = '9'", "has Ray 9"),
        ("import nodebench.orchestrator.cluster.submit as s; s.MAX_STUDY_BYTES = 9", "that submit sends"),
    ],
)
def test_a_version_mismatch_or_a_study_past_the_limit_is_named(cluster, patch, message):
    code = f"import ray; from nodebench.orchestrator import cli; from nodebench.orchestrator.cluster import submit; {patch}; cli.main()"
    command = [sys.executable, "-c", code, "submit", write_suite(name="other"), "--address", cluster.url]
    result = subprocess.run(command, env=cluster.env, capture_output=True, text=True, timeout=200)
    assert result.returncode == 2 and message in result.stderr, result.stderr
