"""The seconds of a sampled training step, sampling included, on one thread: ours in turns with DGL's and PyG's.

    DGL_PYTHON=... PYG_PYTHON=... python benchmarks/sampling.py

docs/performance.md says how to make the two environments. A peer without one is left out.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

import large_graph
import numpy as np
import torch
from recording import Row, run_parts
from sampled_peers import BATCH, DROPOUT, FANOUT, HIDDEN, RATE, PlainSAGE, with_counts
from timing import Side, elsewhere, repeated

from nodebench.datasets import Graph, load
from nodebench.datasets.cache.graphs import read_only
from nodebench.models import PreparedGraph
from nodebench.models.base import Labelled
from nodebench.models.batching import Sampling
from nodebench.models.build import build
from nodebench.models.registry import MODELS, ModelSpec
from nodebench.models.task import Task
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.training.memory import reusing_memory
from nodebench.orchestrator.training.optimizer import Optimizer

TURNS = 7
SECONDS = 15.0  # a side that has been timed for so long takes no further turn
# For the peers' processes, what `reusing_memory` does for ours.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 29), "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}
OURS = {
    "built-in sage": (MODELS["sage"], {"hidden": HIDDEN, "layers": len(FANOUT), "dropout": DROPOUT}),
    "PyG's GraphSAGE": (ModelSpec("counts", with_counts), {}),
    "a plain module": (ModelSpec("plain", PlainSAGE), {}),
}
PEERS = {
    "DGL": ("DGL_PYTHON", "dgl"),
    "PyG's GraphSAGE, in PyG": ("PYG_PYTHON", "counts"),
    "a plain module, in PyG": ("PYG_PYTHON", "plain"),
}


def training_nodes(graph: Graph) -> np.ndarray:
    """A whole number of batches."""
    nodes = np.flatnonzero(graph.labelled)
    return np.random.default_rng(0).permutation(nodes)[: BATCH * min(100, len(nodes) // BATCH)]


def ours(name: str, graph: Graph) -> Side:
    """The steps of a run's loop."""
    spec, settings = OURS[name]
    nodes = training_nodes(graph)
    task = Task(
        PreparedGraph.of(graph, share=True),
        Labelled(torch.tensor(nodes), torch.tensor(graph.labels[nodes])),
        graph.target,
        settings,
        accelerate=spec.plain,
        sampling=Sampling("neighbor", BATCH, tuple(FANOUT)),
    )
    model = build(spec, task).train()
    optimizer = Optimizer(model, Train(lr=RATE, weight_decay=0.0), graph.target, task.train.labels)
    batches = reusing_memory(itertools.chain.from_iterable(map(task.batches, itertools.count(1))))

    def step() -> None:
        batch, labels = next(batches)
        optimizer.step(model.loss(batch, batch.seeds, labels), epoch=1)

    return repeated(step)


def peers(graph: Graph, stack: ExitStack) -> Iterator[tuple[str, Side]]:
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    starts, sources, _ = graph.in_neighbours
    x = graph.features if isinstance(graph.features, np.ndarray) else graph.features.toarray()
    np.save(f"{folder}/x.npy", x)
    integers = {"starts": starts, "sources": sources, "y": graph.labels, "train": training_nodes(graph)}
    for name, array in integers.items():
        np.save(f"{folder}/{name}.npy", array.astype(np.int64))
    for name, (variable, peer) in PEERS.items():
        if python := os.environ.get(variable):
            yield name, stack.enter_context(elsewhere("sampled_peers.py", python, **ALLOCATOR))(peer, folder)


def measure(name: str, graph: Graph) -> Iterator[Row]:
    """Each side's timed steps, after one that is not."""
    with ExitStack() as stack:
        sides = {side: ours(side, graph) for side in OURS} | dict(peers(graph, stack))
        steps: dict[str, list[float]] = {side: [] for side in sides}
        for timed in sides.values():
            timed(1)
        for _, (side, timed) in itertools.product(range(TURNS), sides.items()):
            if sum(steps[side]) < SECONDS:
                steps[side].append(round(timed(1), 4))
    return ({"graph": name, "side": side, "seconds": seconds} for side, seconds in steps.items())


def sampling() -> Iterator[Row]:
    yield from measure("cornell5", read_only(load("cornell5")))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder  # so that the graph's copy is thrown away too
        path = f"{folder}/products-size.npz"
        subprocess.run([sys.executable, large_graph.__file__, path], check=True)
        yield from measure("products-size", read_only(load(path)))


if __name__ == "__main__":
    run_parts(sampling)
