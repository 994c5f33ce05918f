"""Every built-in model on a GPU: how far it is from its CPU result, and its time and peak memory beside plain PyG's.

    python benchmarks/gpu.py [--models A,B] [--dataset NAME] [--device cuda]

It needs no Ray, and by default no download. The exit status is 1 if a model disagrees with the CPU, or raises.
"""

import argparse
import copy
import sys
import traceback

import baseline
import torch
from our_loop import training_seconds
from timing import milliseconds
from torch import Tensor

from nodebench.datasets import Graph, load
from nodebench.datasets.splits import make_split
from nodebench.models import PreparedGraph
from nodebench.models.base import Labelled
from nodebench.models.build import build
from nodebench.models.registry import MODELS
from nodebench.models.task import Task
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.study.hyperparameters import defaults

TOLERANCE = 2e-3  # of the largest logit, or the largest gradient
EPOCHS = 30
BRIEF = {"dgi": {"pretrain_epochs": 5}, "deepwalk": {"walks": 1, "length": 10}}  # pre-training is not timed


def parts(graph: Graph, device: str) -> list[Labelled]:
    split = make_split(graph, "dense", seed=0)
    return [
        Labelled(*(torch.tensor(a, device=device) for a in (nodes, graph.labels[nodes])))
        for nodes in split[:2]
    ]


def trained(name: str, graph: Graph, device: str, epochs: int) -> tuple[torch.nn.Module, float]:
    """The model, and its milliseconds an epoch once the first epochs have built the graph's operators."""
    spec, prepared, (train, val) = MODELS[name], PreparedGraph.of(graph, device), parts(graph, device)
    model = build(spec, Task(prepared, train, graph.target, spec.signature.resolve(BRIEF.get(name, {}))))
    for count in (2, epochs):
        options = Train(**defaults(spec).train | {"stop": "never", "epochs": count})
        seconds = training_seconds(model, graph, prepared, train, val, options)
    return model, 1000 * seconds / epochs


def distance_from_cpu(model: torch.nn.Module, graph: Graph, device: str) -> float:
    """With the same trained weights: the larger relative error, of the logits and of their gradients."""

    def results(device: str) -> list[Tensor]:
        network = copy.deepcopy(model).to(device).eval()
        network.zero_grad()
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN's LSTM has no gradient in evaluation mode
            logits = network(PreparedGraph.of(graph, device))
            if logits.requires_grad:
                logits.square().mean().backward()
        gradients = [p.grad.flatten() for p in network.parameters() if p.grad is not None]
        return [logits.detach().cpu(), *([torch.cat(gradients).cpu()] if gradients else [])]

    pairs = zip(results(device), results("cpu"), strict=True)
    return float(torch.stack([(ours - cpu).abs().max() / cpu.abs().max() for ours, cpu in pairs]).max())


def plain(name: str, graph: Graph, device: str) -> float:
    train, val = parts(graph, device)
    return milliseconds(baseline.epoch_of(name, graph.to_pyg().to(device), train.nodes, val.nodes))


def peak_megabytes(device: str) -> str:
    """Since the last call."""
    if device == "cpu":
        return "–"
    peak = torch.cuda.max_memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    return f"{peak / 1e6:,.0f}"


def row(name: str, graph: Graph, device: str) -> tuple[bool, list[str]]:
    peak_megabytes(device)
    model, ours = trained(name, graph, device, EPOCHS)
    cells = [f"{ours:.2f}", peak_megabytes(device)]
    distance = distance_from_cpu(model, graph, device)
    del model
    if name in (*baseline.MODELS, "graph-mlp"):
        peak_megabytes(device)
        cells += [f"{plain(name, graph, device):.2f}", peak_megabytes(device)]
    return distance <= TOLERANCE, [f"{distance:.0e}", *cells, "–", "–"][:5]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--dataset", help="by default, a generated graph of Cora's size")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        sys.exit("torch finds no GPU here.")
    graph = load(options.dataset) if options.dataset else load("csbm", nodes=2700, features=1400, phi=0.5)
    hardware = "CPU" if options.device == "cpu" else torch.cuda.get_device_name()
    print(f"{hardware}, torch {torch.__version__}, {graph.name}. Milliseconds an epoch, and peak MB.\n")
    print(
        "| model | error against the CPU | ms | MB | plain PyG, ms | plain PyG, MB |\n|---|--:|--:|--:|--:|--:|"
    )
    failed = []
    for name in options.models.split(","):
        torch.manual_seed(0)
        try:
            agrees, cells = row(name, graph, options.device)
        except Exception:
            traceback.print_exc()
            agrees, cells = False, ["raised"]
        failed += [name] * (not agrees)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
