"""Milliseconds an epoch of the built-in models, on one thread.

    python benchmarks/epochs.py [built-in] [earlier]

`earlier` times gprgnn beside that of another checkout, whose path is in OTHER_CHECKOUT.
"""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from our_loop import in_our_loop
from problems import SIX, SPARSE_SPLIT, problem
from recording import Row, run_parts
from timing import TURNS, Side, elsewhere, in_turns

from nodebench.models import PreparedGraph, create
from nodebench.models.registry import find
from nodebench.orchestrator.study.hyperparameters import defaults

MODELS = ["gprgnn", "appnp", "gcn", "gat", "mlp", "sage", "sgc", "chebnet", "jknet"]
EPOCHS = 20  # of each run that `earlier` times


def ours(name: str, dataset: str, rule: str | None) -> Side:
    graph = problem(dataset, rule).graph
    model = create(name, graph.num_features, graph.num_classes)
    return in_our_loop(model, PreparedGraph.of(graph), problem(dataset, rule), **defaults(find(name)).train)


def built_in() -> Iterator[Row]:
    """The plain script has a process of its own, so that it does not inherit our allocator's settings."""
    cells = [(name, dataset, None) for name in MODELS for dataset in [*SIX, "computers", "csbm"]]
    with elsewhere("baseline.py") as plain:
        for name, dataset, rule in [*cells, ("graph-mlp", "cora", "public")]:
            sides = {"ours": ours(name, dataset, rule), "plain": plain(name, dataset, rule)}
            no_set_up = [] if name in ("sgc", "graph-mlp") else ["plain"]
            yield {"model": name, "graph": dataset, **in_turns(sides, no_set_up)}


def earlier() -> Iterator[Row]:
    if not (other := os.environ.get("OTHER_CHECKOUT")):
        print("earlier is left out, since OTHER_CHECKOUT is not set.")
        return
    commit = subprocess.check_output(["git", "-C", other, "rev-parse", "--short", "HEAD"], text=True).strip()
    with ExitStack() as stack:
        checkouts = {}
        for name, path in {"ours": Path(__file__).parent.parent, "other": Path(other)}.items():
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            Path(folder, "nodebench").symlink_to(path.resolve())
            checkouts[name] = stack.enter_context(elsewhere("checkout.py", PYTHONPATH=folder))
        for dataset in SIX:
            cell = ("gprgnn", dataset, "sparse" if dataset in SPARSE_SPLIT else "dense")
            turns = [{name: side(*cell)(EPOCHS) for name, side in checkouts.items()} for _ in range(TURNS)]
            medians = {name: statistics.median(turn[name] for turn in turns) for name in checkouts}
            times = {name: round(1000 * seconds / EPOCHS, 3) for name, seconds in medians.items()}
            yield {"model": "gprgnn", "graph": dataset, "commit": commit, **times}


if __name__ == "__main__":
    run_parts(built_in, earlier)
