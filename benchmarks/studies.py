"""Whole commands, timed from outside, start-up included.

python benchmarks/studies.py [orchestration] [tune-defaults] [utilisation] [store] [scaling] [memory] [csv] [large]

Each part replaces its own rows of timings/studies.json, and they carry their own date and hardware.
"""

import datetime
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import large_graph
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
from playwright.sync_api import sync_playwright
from recording import Row, save, saved

from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.execution.capacity import allotted_cpus
from nodebench.orchestrator.training.process import processor
from nodebench.results.store.records import RunRecord

TRIVIAL = {
    "datasets": [{"name": "csbm", "nodes": 40, "features": 4}],
    "splits": ["dense"],
    "train": {"epochs": 1},
}
TUNE_DEFAULTS = """
import sys
from nodebench.orchestrator.execution import capacity
from nodebench.orchestrator.execution.ray import session as ray_session

machine = capacity.this_machine("cpu", None, ()).nodes[0]
with ray_session.scratch() as janitor, ray_session.private_ray(machine, janitor):
    from ray import tune

    def empty(config):
        import torch, torch_geometric

    space, place = {"seed": tune.grid_search(range(int(sys.argv[1])))}, tune.RunConfig(storage_path=str(janitor.folder))
    tune.Tuner(empty, param_space=space, run_config=place).fit()
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def largest_process(members: list[psutil.Process]) -> int:
    """The highest resident size that any one of them has had, in bytes."""
    lines = [line for each in members for line in Path(f"/proc/{each.pid}/status").read_text().splitlines()]
    return 1024 * max((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), default=0)


def all_processes(members: list[psutil.Process]) -> int:
    """Their present resident sizes together, in bytes. A shared page, as of a mapped graph, counts once."""
    return sum(each.memory_full_info().pss for each in members)


def measure(*arguments: str, size: Callable[[list[psutil.Process]], int] = largest_process) -> Cost:
    start = time.perf_counter()
    peak = 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen([sys.executable, *arguments], stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                peak = max(peak, size([process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return Cost(round(time.perf_counter() - start, 2), round(peak / 1e9, 2))


def nodebench(*arguments: str, **options: Any) -> Cost:
    return measure("-m", "nodebench.orchestrator", *arguments, **options)


def suite(name: str, **keys: Any) -> str:
    Path(f"{name}.yaml").write_text(json.dumps({"figures": [], **keys}))
    return f"{name}.yaml"


def records(name: str) -> list[RunRecord]:
    return [
        RunRecord.from_line(line)
        for path in Path(f"runs/{name}/store/records").iterdir()
        for line in path.open("rb")
    ]


def trivial_study(name: str) -> Row:
    """`ms_a_run` is of the whole command. `steady_ms_a_run` leaves out what precedes and follows the runs."""
    start = time.time()
    cost = nodebench("run", suite(name, **TRIVIAL, models=["sgc"], seeds=5000))
    ends = [record.time - start for record in records(name)]
    return {
        "runs": len(ends),
        "seconds": cost.seconds,
        "ms_a_run": round(1000 * cost.seconds / len(ends), 2),
        "before_seconds": round(min(ends), 2),
        "steady_ms_a_run": round(1000 * (max(ends) - min(ends)) / len(ends), 2),
        "after_seconds": round(cost.seconds - max(ends), 2),
    }


def orchestration() -> Iterator[Row]:
    """The median of five studies."""
    rows = [trivial_study(f"trivial{turn}") for turn in range(5)]
    yield sorted(rows, key=lambda row: row["seconds"])[2]


def tune_defaults() -> Iterator[Row]:
    runs = 12
    cost = measure("-c", TUNE_DEFAULTS, str(runs))
    yield {"runs": runs, "seconds": cost.seconds, "ms_a_run": round(1000 * cost.seconds / runs)}


def utilisation() -> Iterator[Row]:
    datasets = ["texas", "chameleon", "actor", {"name": "cora", "splits": ["sparse"]}]
    keys = {
        "models": ["mlp", "gcn", "gprgnn", "gat"],
        "splits": ["dense"],
        "seeds": 15,
        "preset": "gprgnn-paper",
    }
    cost, cores = nodebench("run", suite("mixed", datasets=datasets, **keys)), allotted_cpus()
    times = [record.train_seconds for record in records("mixed")]
    yield {
        "runs": len(times),
        "shortest_seconds": min(times),
        "longest_seconds": max(times),
        "cores": cores,
        "seconds": cost.seconds,
        "share_in_training": round(sum(times) / cores / cost.seconds, 3),
    }


def store() -> Iterator[Row]:
    """Copies of one real record stand in for the 100,000 fits. They are timed here and thrown away."""
    nodebench("run", suite("one", **TRIVIAL, models=["gcn"], seeds=1), "--debug")
    graphs = [TRIVIAL["datasets"][0] | {"graph_seed": list(range(10))}]
    path = suite(
        "large",
        **TRIVIAL | {"datasets": graphs, "figures": None},
        models=[{"name": "gcn", "hidden": list(range(1, 101))}],
        seeds=100,
    )
    planner = prepare(path, None)
    (record,) = records("one")
    rng = np.random.default_rng(0)
    with planner.store as target:
        for run in planner.runs:
            scores = {"accuracy": rng.random(), "macro_f1": rng.random(), "roc_auc": rng.random()}
            target.add(replace(record, key=run.key, seed=run.seed, split_index=run.seed, test=scores), {})
        target.add_manifest(planner.manifest())
    for command in (["plan", path], ["report", "runs/large"]):
        yield {"work": command[0], "runs": len(planner.runs), **nodebench(*command)._asdict()}
    page = Path("runs/large/report.html").resolve()
    table, plots = seconds_to_open(page)
    yield {
        "work": "report.html",
        "megabytes": round(page.stat().st_size / 1e6, 1),
        "tables_seconds": round(table, 1),
        "plots_seconds": round(plots, 1),
    }


def seconds_to_open(path: Path) -> tuple[float, float]:
    """In Chromium: until the tables can be used, and until every plot is drawn too."""
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        page = playwright.chromium.launch(executable_path=program).new_page(offline=True)
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("table.scores")
        tables = time.perf_counter() - start
        page.wait_for_selector("body[data-drawn]")
        return tables, time.perf_counter() - start


def scaling() -> Iterator[Row]:
    for nodes in (100_000, 1_000_000):
        graph = {"name": "csbm", "nodes": nodes, "degree": 10, "features": 64}
        keys = {"models": ["gprgnn"], "splits": ["dense"], "seeds": 1, "train": {"epochs": 10}}
        cost = nodebench("run", suite(f"n{nodes}", datasets=[graph], **keys))
        epoch = records(f"n{nodes}")[0].train_seconds / 10
        yield {"nodes": nodes, "epoch_seconds": round(epoch, 3), "gigabytes": cost.gigabytes}


def memory() -> Iterator[Row]:
    model = {"name": "graph-mlp", "order": 4, "train": {"epochs": 30}}
    cost = nodebench("run", suite("order4", datasets=["pubmed"], models=[model], seeds=1))
    epoch = 1000 * records("order4")[0].train_seconds / 30
    yield {"epoch_ms": round(epoch), "gigabytes": cost.gigabytes}


def csv() -> Iterator[Row]:
    rng, nodes = np.random.default_rng(0), 1_000_000
    ids = pa.array([f"p-{number}" for number in rng.permutation(10 * nodes)[:nodes]])
    features = {f"f{column}": rng.normal(size=nodes).round(5) for column in range(64)}
    Path("big").mkdir()
    pyarrow.csv.write_csv(
        pa.table({"id": ids, "label": rng.integers(10, size=nodes), **features}), "big/nodes.csv"
    )
    ends = {end: ids.take(rng.integers(nodes, size=10 * nodes)) for end in ("source", "target")}
    pyarrow.csv.write_csv(pa.table(ends), "big/edges.csv")
    yield nodebench("data", "inspect", "big")._asdict()


def large() -> Iterator[Row]:
    """The memory of an epoch of sampled GraphSAGE and its full evaluation, with one worker and then with two."""
    os.environ["XDG_CACHE_HOME"] = str(Path("cache").resolve())  # so that the graph's copy is thrown away too
    measure(large_graph.__file__, "products-size.npz")
    model = {"name": "sage", "layers": 3, "hidden": 256, "train": {"epochs": 1, "lr": 0.003}}
    keys = {
        "datasets": [{"name": "products-size", "path": "products-size.npz", "directed": False}],
        "models": [model],
        "sampling": {"kind": "neighbor", "batch": 1024, "fanout": [15, 10, 5]},
    }
    for work in ("first plan", "later plan"):
        yield {"work": work, "gigabytes": nodebench("plan", suite("plan", **keys)).gigabytes}
    for workers in (1, 2):
        name = f"workers{workers}"
        path = suite(name, **keys, seeds=workers)
        cost = nodebench("run", path, "--cpus", str(workers), size=all_processes)
        yield {"workers": workers, "accuracy": records(name)[0].test["accuracy"], "gigabytes": cost.gigabytes}


def main() -> None:
    functions = (orchestration, tune_defaults, utilisation, store, scaling, memory, csv, large)
    parts = {function.__name__.replace("_", "-"): function for function in functions}
    if unknown := set(sys.argv[1:]) - parts.keys():
        sys.exit(f"There is no part {min(unknown)}. The parts are {', '.join(parts)}.")
    for name in sys.argv[1:] or parts:
        origin = {
            "part": name,
            "date": datetime.date.today().isoformat(),
            "hardware": f"{processor()}, {os.cpu_count()} CPUs",
        }
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            rows = [origin | row for row in parts[name]()]
        save("studies", [row for row in saved("studies") if row["part"] != name] + rows)


if __name__ == "__main__":
    main()
