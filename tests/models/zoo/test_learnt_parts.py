"""Every learnt part of every built-in model moves its output."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import BUILT_IN_MODELS, small_graph

from nodebench.models import PreparedGraph, create
from nodebench.models.registry import MODELS

QUICK = {name: {"hidden": 16, "pretrain_epochs": 1} for name in ("dgi", "grace")}
QUICK["deepwalk"] = {"walks": 1, "length": 4}
CASES = [(name, QUICK.get(name, {})) for name in BUILT_IN_MODELS if MODELS[name].factory.learns]
CASES += [("polynormer", {"local_epochs": 0}), ("gcn", {"norm": "batch"}), ("sage", {"norm": "layer"})]
CASES += [("sign", {"layers": 2, "hop_layers": 2, "activation": "prelu"})]
# Parts that serve only the pre-training loss, or only the other stage.
ELSEWHERE = {"dgi": ("infomax.critic",), "grace": ("encoder.projection",)}
LOCAL_STAGE = ("norm", "out", "globals", "global_classifier")


def row_normalised():
    """Features as small as a citation graph's, on which a part can vanish that moves the output on larger ones."""
    source = small_graph(sparse=False)
    x = np.abs(source.features)
    return PreparedGraph.of(replace(source, features=0.1 * x / x.sum(axis=1, keepdims=True).clip(min=1e-6)))


@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
@torch.no_grad()
def test_each_layer_moves_the_output(name, settings):
    graph = PreparedGraph.of(small_graph())
    sizes = {"num_nodes": 30} if "num_nodes" in MODELS[name].signature.supplied else {}
    model = create(name, 12, 3, **sizes, **settings).eval()
    with torch.enable_grad():
        model.pretrain(graph)
    model.loss(graph, nodes := torch.arange(9), nodes % 3)
    for parameter in model.parameters():  # so that a start at zero or at the identity hides nothing
        parameter += 0.05 * torch.randn_like(parameter)
    before = model(graph)
    idle = []
    for path, parameter in model.named_parameters():
        kept = parameter.clone()
        parameter += 0.5 * torch.randn_like(parameter)
        if (model(graph) - before).norm() < 1e-5 * before.norm():
            idle.append(path)
        parameter.copy_(kept)
    expected = ELSEWHERE.get(name, ())
    if name == "polynormer":
        expected = ("local_classifier",) if settings else LOCAL_STAGE
    # A shift of all of a softmax's scores, or of all points of a distance, cancels.
    cancelling = {"jknet": ["attention.bias"], "adalanczosnet": ["kernel.2.bias"]}.get(name, [])
    idle = [path for path in idle if path not in cancelling and not path.endswith("key.bias")]
    assert [path for path in idle if not path.startswith(expected)] == []


def test_adalanczosnets_kernel_tells_edges_apart_however_small_the_features():
    graph = row_normalised()
    learnt = create("adalanczosnet", 12, 3).affinity(graph).values
    assert (learnt / graph.adjacency.values).std() > 0.2
