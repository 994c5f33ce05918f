"""Unchanged PyG models on a GPU, beside the plain script and the compiled one.

    python benchmarks/gpu.py [gpu-seeds] [gpu-models]

It fails if a replayed run does not repeat. Without Ray, it leaves out the row for the default workers.
"""

import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import torch
from acceleration import spec_of
from problems import problem
from recording import Row, run_parts
from timing import milliseconds, plain_epoch
from user_models import MODELS, SearchedGCN

from nodebench.datasets import load
from nodebench.datasets.splits import make_split
from nodebench.models.code.shipping import code_of
from nodebench.orchestrator import run
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.planning.runs import Recipe
from nodebench.orchestrator.training.runner import Runner

DEVICE = "cuda"
EPOCHS = 200
GRAPHS = ["cora", "pubmed", "squirrel"]


def gpu_seeds() -> Iterator[Row]:
    if find_spec("ray"):
        yield seeds_row("nodebench", through_nodebench(seeds=100, debug=False))
    yield seeds_row("nodebench --debug", through_nodebench(seeds=20, debug=True))
    yield seeds_row("plain PyG", through_a_script(seeds=6, compiled=False))
    yield seeds_row("torch.compile", through_a_script(seeds=6, compiled=True))


def seeds_row(by: str, ends: list[float]) -> Row:
    """`ends` has the seconds after which each seed was done. The pace is that of the later half."""
    later = ends[len(ends) // 2 - 1 :]
    return {
        "by": by,
        "seeds": len(ends),
        "first_seconds": round(ends[0], 2),
        "all_seconds": round(ends[-1], 2),
        "seconds_a_seed": round((later[-1] - later[0]) / (len(later) - 1), 4),
        "hardware": torch.cuda.get_device_name(),
    }


def through_nodebench(seeds: int, debug: bool) -> list[float]:
    suite = {"name": "seeds", "datasets": ["cora"], "models": [SearchedGCN], "splits": ["dense"]}
    suite |= {"seeds": seeds, "train": {"epochs": EPOCHS, "stop": "never"}, "figures": []}
    start, ends = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as folder:
        report = run(
            suite,
            out=Path(folder),
            device=DEVICE,
            debug=debug,
            on_run=lambda _: ends.append(time.perf_counter() - start),
        )
        assert not report.failed and report.runs["replayed"].all(), report.runs["reason"][0]
    return ends


def through_a_script(seeds: int, compiled: bool) -> list[float]:
    start, ends = time.perf_counter(), []
    graph = load("cora")
    data = graph.to_pyg().to(DEVICE)
    for seed in range(seeds):
        train, val = (torch.tensor(nodes, device=DEVICE) for nodes in make_split(graph, "dense", seed)[:2])
        model = SearchedGCN(graph.num_features, graph.num_classes).to(DEVICE)
        if compiled:
            model.compile(mode="reduce-overhead")
        epoch = plain_epoch(model, (data.x, data.edge_index), data.y, train, val)
        for _ in range(EPOCHS):
            torch.compiler.cudagraph_mark_step_begin()
            epoch()
        ends.append(time.perf_counter() - start)
    return ends


def gpu_models() -> Iterator[Row]:
    for dataset in GRAPHS:
        runner = Runner(DEVICE, graph=lambda name: problem(name, "dense").graph)
        yield from (whole_run(runner, name, dataset) for name in MODELS)


def whole_run(runner: Runner, name: str, dataset: str) -> Row:
    """Ours is the second run of one seed, since the first has the probes. The script's is only its epochs."""
    graph, train, val = problem(dataset, "dense")
    options = Train(epochs=EPOCHS, stop="never")
    recipe = Recipe(dataset, "dense", None, name, code_of(spec_of(name)), {}, options, "accuracy")
    first, second = (runner.run(recipe.run(0, 0)).record for _ in range(2))
    assert second.status == "ok", second.traceback
    repeats = (first.val_loss, first.test) == (second.val_loss, second.test)
    assert repeats or not second.replayed, f"{name} on {dataset} does not repeat"

    data = graph.to_pyg().to(DEVICE)
    model = MODELS[name](graph.num_features, graph.num_classes).to(DEVICE)
    epoch = plain_epoch(
        model, (data.x, data.edge_index), data.y, train.nodes.to(DEVICE), val.nodes.to(DEVICE)
    )
    return {
        "model": name,
        "graph": dataset,
        "plain": round(milliseconds(epoch) * EPOCHS / 1000, 3),
        "ours": second.seconds,
        "not_replayed": second.not_replayed,
        "hardware": torch.cuda.get_device_name(),
    }


if __name__ == "__main__":
    run_parts(gpu_seeds, gpu_models)
