"""An unchanged GCN on a GPU: 100 seeds through nodebench, beside the plain script and the compiled one.

    python benchmarks/seeds.py [--device cuda] [--dataset cora]

It writes timings/gpu.json, and needs no Ray. By default it takes a generated graph of Cora's size.
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from recording import Row, save
from timing import plain_epoch
from user_models import SearchedGCN

from nodebench.datasets import Graph, load
from nodebench.datasets.splits import make_split
from nodebench.orchestrator import run
from nodebench.results import load as stored

EPOCHS = 200
SCRIPT_SEEDS = 5


def script(graph: Graph, device: str, compiled: bool) -> Row:
    """The first seed, which compiles, is timed apart."""
    data, seconds = graph.to_pyg().to(device), []
    for seed in range(1 + SCRIPT_SEEDS):
        start = time.perf_counter()
        train, val = (torch.tensor(nodes, device=device) for nodes in make_split(graph, "dense", seed)[:2])
        model = SearchedGCN(graph.num_features, graph.num_classes).to(device)
        if compiled:
            model.compile(mode="reduce-overhead")
        epoch = plain_epoch(model, (data.x, data.edge_index), data.y, train, val)
        for _ in range(EPOCHS):
            torch.compiler.cudagraph_mark_step_begin()
            epoch()
        seconds.append(time.perf_counter() - start)
    return row("torch.compile" if compiled else "plain PyG", seconds)


def ours(dataset: object, device: str, seeds: int) -> Row:
    suite = {
        "name": "seeds",
        "datasets": [dataset],
        "models": [SearchedGCN],
        "splits": ["dense"],
        "figures": [],
    }
    with tempfile.TemporaryDirectory() as folder:
        suite |= {"seeds": seeds, "train": {"epochs": EPOCHS, "stop": "never"}}
        run(suite, out=Path(folder), debug=True, device=device)
        ended = [record for cell in stored(folder).cells for record in cell.runs]
    assert len(ended) == seeds and all(record.replayed for record in ended)
    return row("nodebench", [record.seconds for record in ended])


def row(name: str, seconds: list[float]) -> Row:
    first, *later = seconds
    return {
        "by": name,
        "seeds": len(seconds),
        "first_seconds": round(first, 3),
        "seconds_a_seed": round(sum(later) / len(later), 4),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    dataset = (
        {"name": options.dataset} if options.dataset else {"name": "csbm", "nodes": 2700, "features": 1400}
    )
    graph = load(*dataset.values()) if options.dataset else load("csbm", nodes=2700, features=1400)
    rows = [ours(dataset, options.device, options.seeds)]
    rows += [script(graph, options.device, compiled) for compiled in (False, True)]
    card = "CPU" if options.device == "cpu" else torch.cuda.get_device_name()
    save("gpu", [each | {"graph": graph.name, "card": card} for each in rows])


if __name__ == "__main__":
    main()
