"""Unchanged PyG models, with and without acceleration and beside their peers, on one thread.

    python benchmarks/acceleration.py [speed] [dense] [peers] [search] [memory] [profile]

For DGL's row, set DGL_PYTHON to a Python that has it: docs/performance.md says how.
"""

import itertools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import user_models
from epochs import ours
from our_loop import in_our_loop
from problems import DENSE, SIX, problem
from recording import Row, run_parts, saved
from shares import shares_of
from timing import Side, elsewhere, in_turns
from user_models import MODELS

from nodebench.models.build import build
from nodebench.models.code.shipping import Code, code_of
from nodebench.models.ops.prepared_graph import PreparedGraph
from nodebench.models.registry import ModelSpec
from nodebench.models.task import Task
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.planning.runs import Recipe
from nodebench.orchestrator.training.memory import keep_freed_memory
from nodebench.orchestrator.training.process import torch_settings
from nodebench.orchestrator.training.runner import Runner
from nodebench.results.store.records import Status

WITH_PEERS = ["GCN", "SAGE", "GAT", "APPNP"]
# For the peers' processes, what `keep_freed_memory` does for ours.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 27), "MALLOC_TRIM_THRESHOLD_": str(1 << 29)}
GRID = {"dropout": [0.2, 0.4, 0.6, 0.8], "lr": [0.002, 0.01, 0.05], "weight_decay": [0, 5e-5, 5e-4, 5e-3]}
SEARCH_EPOCHS = 100
BARE_EPOCHS = 20  # timed after each candidate
EAGER_EVERY = 12  # candidates; eager, the whole search would take ten minutes
LOW_GAIN = 6  # a model below it is profiled
ALWAYS_PROFILED = [
    ("GCN", "cora"),
    ("GCN", "pubmed"),
    ("GAT", "pubmed"),
    ("GAT", "squirrel"),
    ("GATv2", "squirrel"),
]
MEMORY_GRAPHS = ["cora", "pubmed", "chameleon", "squirrel"]


def spec_of(name: str) -> ModelSpec:
    return ModelSpec(name, lambda in_channels, out_channels: MODELS[name](in_channels, out_channels))


def through_nodebench(name: str, dataset: str, accelerate: bool, replay: bool = True) -> Side:
    graph, train, _ = problem(dataset)
    task = Task(PreparedGraph.of(graph), train, graph.target, {}, accelerate=accelerate)
    return in_our_loop(build(spec_of(name), task), task.graph, problem(dataset), replay=accelerate and replay)


def against_itself(name: str, dataset: str) -> Row:
    sides = {
        "accelerated": through_nodebench(name, dataset, accelerate=True),
        "eager": through_nodebench(name, dataset, accelerate=False),
    }
    return {"model": name, "graph": dataset, **in_turns(sides, [] if "cached" in name else ["eager"])}


def speed() -> Iterator[Row]:
    return itertools.starmap(against_itself, itertools.product(MODELS, SIX))


def dense() -> Iterator[Row]:
    return itertools.starmap(against_itself, itertools.product(MODELS, DENSE))


def peers() -> Iterator[Row]:
    with ExitStack() as stack:
        experts = {"pyg": stack.enter_context(elsewhere("expert.py", **ALLOCATOR))}
        if python := os.environ.get("DGL_PYTHON"):
            experts["dgl"] = stack.enter_context(elsewhere("expert.py", python, **ALLOCATOR))
        path = f"{stack.enter_context(tempfile.TemporaryDirectory())}/{{}}.npz".format
        for dataset in SIX:
            graph, train, val = problem(dataset)
            data = graph.to_pyg()
            np.savez(path(dataset), data.x, data.edge_index, data.y, train.nodes, val.nodes)
            for name in WITH_PEERS:
                sides = {"accelerated": through_nodebench(name, dataset, accelerate=True)}
                sides |= {library: side(library, name, path(dataset)) for library, side in experts.items()}
                yield {"model": name, "graph": dataset, **in_turns(sides)}


def runner_of(dataset: str) -> Runner:
    return Runner("cpu", lambda _: problem(dataset).graph)


def run_seconds(
    runner: Runner, code: Code, settings: dict[str, Any], train: Train, accelerate: bool
) -> float:
    """Of a whole run, with the probes before it and the checks after it."""
    recipe = Recipe("graph", "dense", None, "model", code, settings, train, "accuracy", accelerate=accelerate)
    start = time.perf_counter()
    record = runner.run(recipe.run(0, 0)).record
    assert record.status is Status.OK and bool(record.accelerated) == accelerate, record
    return time.perf_counter() - start


def search_seconds(dataset: str) -> Row:
    """The candidates take turns with eager ones, and with bare epochs as `speed` times them."""
    keep_freed_memory()
    runner, code = runner_of(dataset), code_of(ModelSpec("GCN", user_models.SearchedGCN))
    seconds: dict[bool, list[float]] = {True: [], False: []}
    bare: Side | None = None
    bare_seconds = 0.0
    for number, (dropout, lr, weight_decay) in enumerate(itertools.product(*GRID.values())):
        train = Train(epochs=SEARCH_EPOCHS, stop="never", lr=lr, weight_decay=weight_decay)
        for accelerate in [True, False] if number % EAGER_EVERY == EAGER_EVERY // 2 else [True]:
            seconds[accelerate].append(run_seconds(runner, code, {"dropout": dropout}, train, accelerate))
        with torch_settings(threads=1):
            if bare is None:  # only now, so that the first candidate pays for the imports
                bare = through_nodebench("GCN", dataset, accelerate=True)
                bare(1)
            bare_seconds += bare(BARE_EPOCHS) * SEARCH_EPOCHS / BARE_EPOCHS
    return {
        "model": "GCN",
        "graph": dataset,
        "candidates": len(seconds[True]),
        "epochs": SEARCH_EPOCHS,
        "accelerated_seconds": round(sum(seconds[True]), 3),
        "bare_seconds": round(bare_seconds, 3),
        "eager_candidates": len(seconds[False]),
        "eager_seconds": round(sum(seconds[False]), 3),
    }


def fresh_processes() -> ProcessPoolExecutor:
    """Each task gets a process that has done its imports and nothing else."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch_geometric.nn", Runner.__module__])
    return ProcessPoolExecutor(1, context, max_tasks_per_child=1)


def search() -> Iterator[Row]:
    with fresh_processes() as fresh:
        yield fresh.submit(search_seconds, "cora").result()


def peak_megabytes(name: str, dataset: str, accelerate: bool) -> int:
    keep_freed_memory()
    run_seconds(runner_of(dataset), code_of(spec_of(name)), {}, Train(epochs=3), accelerate)
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


def memory() -> Iterator[Row]:
    with fresh_processes() as fresh:
        for name, dataset in itertools.product(["GCN", "SAGE", "GAT"], MEMORY_GRAPHS):
            if (name, dataset) != ("SAGE", "squirrel"):  # which is very slow eagerly, and needs gigabytes
                on, off = (fresh.submit(peak_megabytes, name, dataset, way).result() for way in (True, False))
                yield {"model": name, "graph": dataset, "accelerated": on, "eager": off}


def weak_cells() -> list[tuple[str, str]]:
    """From the saved timings: the lowest cell of each model that gains little, and any that is behind another side."""

    def gain(row: Row, other: str = "eager") -> float:
        return row.get(other, float("inf")) / row["accelerated"]

    rows = [row for row in saved("peers") if min(gain(row, "pyg"), gain(row, "dgl")) < 1]
    rows += [row for row in saved("dense") if gain(row) < 1]
    for _, group in itertools.groupby(saved("speed"), lambda row: row["model"]):
        if geometric_mean(map(gain, cells := list(group))) < LOW_GAIN:
            rows.append(min(cells, key=gain))
    return [(row["model"], row["graph"]) for row in rows]


def profile() -> Iterator[Row]:
    """Of epochs in Python, since the profiler cannot tell a replay's operators apart."""
    for name, dataset in dict.fromkeys([*ALWAYS_PROFILED, *weak_cells()]):
        side = through_nodebench(name, dataset, accelerate=True, replay=False)
        yield {"model": name, "graph": dataset, **shares_of(side)}
    for dataset in ["cora", "pubmed"]:
        yield {
            "model": "built-in gprgnn",
            "graph": dataset,
            **shares_of(ours("gprgnn", dataset, None, replay=False)),
        }


if __name__ == "__main__":
    run_parts(speed, dense, peers, search, memory, profile)
