import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
import yaml

from nodebench.datasets.graph import make_graph
from nodebench.models.registry import MODELS
from nodebench.orchestrator import run
from nodebench.results import load

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parent.parent
BUILT_IN_MODELS = sorted(MODELS)
TINY = {"name": "csbm", "nodes": 80, "features": 12}


def suite(**keys):
    """A study that trains in milliseconds."""
    return {
        "name": "s",
        "datasets": [TINY],
        "models": ["gcn"],
        "splits": ["dense"],
        "seeds": 2,
        "train": {"epochs": 4},
    } | keys


def write_suite(path="s.yaml", **keys):
    Path(path).write_text(yaml.safe_dump(suite(**keys)))
    return str(path)


def run_here(out="out", flags=None, **keys):
    return run(suite(**keys), out=out, debug=True, device="cpu", **(flags or {}))


def faulty_suite(orders, **keys):
    """A suite file whose model misbehaves on the seeds that `orders` names."""
    Path("orders.json").write_text(json.dumps(orders))
    model = {"name": "faulty", "folder": str(Path.cwd())}
    return write_suite(**{"models": [model], "plugins": [str(SUPPORT / "faulty.py")], "seeds": 6} | keys)


def undisturbed(path="s.yaml"):
    Path("orders.json").unlink()
    run(path, out="undisturbed", debug=True, device="cpu")
    return scores("undisturbed")


def scores(folder):
    runs = load(folder).runs
    assert runs["key"].is_unique
    return {
        row.key: (row.val_score, row.test_score, row.best_epoch)
        for row in runs[runs["status"] == "ok"].itertuples()
    }


def records(folder):
    """Every whole line of the store, doubles included."""
    lines = [
        line for path in Path(folder).glob("store/records/*") for line in path.read_text().splitlines(True)
    ]
    return [json.loads(line) for line in lines if line.endswith("\n")]


def clean_environment(**variables):
    """Without any setting of Ray's or any proxy, so that a test sees what the product does by itself."""
    env = {
        k: v for k, v in os.environ.items() if not k.startswith("RAY_") and not k.lower().endswith("_proxy")
    }
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "CUDA_VISIBLE_DEVICES": ""}
    return env | {name: str(value) for name, value in variables.items()}


def start(*arguments, env=None, **options):
    command = [sys.executable, "-P", "-m", "nodebench.orchestrator", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=env or clean_environment(), **pipes, **options)


def finish(process, seconds=150):
    try:
        stdout, stderr = process.communicate(timeout=seconds)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def cli(*arguments, status=0, seconds=150, **options):
    result = finish(start(*arguments, **options), seconds)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def waiting():
    return [int(path.name.partition("-")[2]) for path in Path().glob("waiting-*")]


class Cluster:
    def __init__(self, process, env, home, url):
        self.process, self.env, self.home, self.url = process, env, home, url
        self.address = self._reply()

    def add_node(self, **resources):
        return self._ask("add", resources)

    def kill_node(self, node):
        self._ask("kill", node)

    def _ask(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self._reply()

    def _reply(self):
        return next(line for line in self.process.stdout if line.startswith("reply ")).split()[1]


def small_graph(sparse=True, nodes=30, features=12, classes=3, seed=0):
    """Random, with an isolated last node."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(nodes, features)) * (rng.random((nodes, features)) < (0.2 if sparse else 1))
    return make_graph("small", x, np.arange(nodes) % classes, rng.integers(nodes - 1, size=(2, 2 * nodes)))


def dense_adjacency(graph, loops=True, normalize=True):
    a = torch.zeros(graph.num_nodes, graph.num_nodes)
    a[graph.edges[0], graph.edges[1]] = 1
    a = a + a.T + loops * torch.eye(graph.num_nodes)
    scale = a.sum(dim=1).clamp(min=1) ** -0.5
    return scale[:, None] * a * scale if normalize else a


def assert_same_function(ours, reference, inputs, tolerance=2e-4):
    """Equal values, and equal gradients along a random direction."""
    torch.testing.assert_close(ours, reference, atol=tolerance, rtol=tolerance)
    direction = torch.randn_like(ours)
    gradients = [
        torch.autograd.grad(out, list(inputs), direction, retain_graph=True) for out in (ours, reference)
    ]
    torch.testing.assert_close(*gradients, atol=tolerance, rtol=tolerance)
