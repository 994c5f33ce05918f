"""Milliseconds an epoch of the built-in models, on one thread."""

from collections.abc import Iterator

from our_loop import in_our_loop
from problems import SIX, problem
from recording import Row, run_parts
from timing import Side, elsewhere, in_turns

from nodebench.models import PreparedGraph, create
from nodebench.models.registry import find
from nodebench.orchestrator.study.hyperparameters import defaults

MODELS = ["gprgnn", "appnp", "gcn", "gat", "mlp", "sage", "sgc", "chebnet", "jknet"]


def ours(name: str, dataset: str, rule: str | None, replay: bool = True) -> Side:
    graph = problem(dataset, rule).graph
    model = create(name, graph.num_features, graph.num_classes)
    return in_our_loop(
        model, PreparedGraph.of(graph), problem(dataset, rule), replay, **defaults(find(name)).train
    )


def built_in() -> Iterator[Row]:
    """The plain script has a process of its own, so that it does not inherit our allocator's settings."""
    cells = [(name, dataset, None) for name in MODELS for dataset in [*SIX, "computers", "csbm"]]
    with elsewhere("baseline.py") as plain:
        for name, dataset, rule in [*cells, ("graph-mlp", "cora", "public")]:
            sides = {"ours": ours(name, dataset, rule), "plain": plain(name, dataset, rule)}
            no_set_up = [] if name in ("sgc", "graph-mlp") else ["plain"]
            yield {"model": name, "graph": dataset, **in_turns(sides, no_set_up)}


if __name__ == "__main__":
    run_parts(built_in)
