"""With all neighbours, a batch and an evaluation layer by layer give what the whole graph gives."""

import numpy as np
import pytest
import torch
from batch_graphs import KINDS, NODES, prepared
from helpers import BUILT_IN_MODELS, assert_same_function

from nodebench.models.batching import Inference, Sampling, block, neighbourhoods
from nodebench.models.batching.sampler import neighbour_batch
from nodebench.models.registry import MODELS

SAMPLED = [(name, {}) for name in BUILT_IN_MODELS if "neighbor" in MODELS[name].batch_kinds] + [
    ("sage", {"layers": 4}),
    ("sage", {"layers": 1}),
    ("sage", {"norm": "batch"}),
    ("gcn", {"norm": "layer"}),
    ("sign", {"operator": "mean", "hop_layers": 2, "activation": "prelu"}),
    ("gcn", {"layers": 3, "hidden": 12}),
    ("sage-tuned", {"residual": False, "hidden": 5}),
]
SEEDS = np.array([NODES - 1, 5, 40, 2, 17])
INFERENCE = Inference(Sampling("neighbor", 4, (1,)), seed=0, trusted=True)
for_each_model = pytest.mark.parametrize(("name", "settings"), SAMPLED, ids=str)


def built(name, settings):
    torch.manual_seed(0)
    return MODELS[name].factory(12, 3, **settings).eval()


@for_each_model
@pytest.mark.parametrize("kind", KINDS)
def test_a_step_with_all_neighbours_has_the_full_batch_loss_and_gradients(name, settings, kind):
    model = built(name, settings)
    graph = prepared(kind)
    batch = neighbour_batch(graph, SEEDS, [NODES] * model.depth, np.random.default_rng(0))
    labels = torch.tensor(SEEDS % 3)
    full = model.loss(graph, torch.tensor(SEEDS), labels)
    assert_same_function(
        model.loss(batch, batch.seeds, labels), full, list(model.parameters()), tolerance=2e-5
    )


@for_each_model
@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_evaluation_in_blocks_is_that_of_the_whole_graph(name, settings, kind, monkeypatch):
    monkeypatch.setattr(neighbourhoods, "BLOCK", 32)
    model = built(name, settings)
    graph = prepared(kind)
    logits = INFERENCE.logits(model, graph)
    some = INFERENCE.logits(model, graph, torch.tensor(SEEDS))
    has_hidden_layer = name != "sgc" and settings != {"layers": 1}
    embeddings = INFERENCE.embeddings(model, graph) if has_hidden_layer else None
    assert not {"adjacency", "neighbour_mean", "random_walk", "arcs"} & vars(graph).keys()
    expected = (model(graph), model(graph)[SEEDS], model.embed(graph) if has_hidden_layer else None)
    torch.testing.assert_close((logits, some, embeddings), expected, atol=2e-5, rtol=1e-4)


@for_each_model
@torch.no_grad()
def test_layers_that_are_kept_in_16_bits_change_the_logits_little(name, settings, monkeypatch):
    monkeypatch.setattr(block, "HALVED_FROM", 64 * NODES)
    model = built(name, settings)
    graph = prepared("weighted")
    assert (INFERENCE.logits(model, graph) - model(graph)).norm() < 0.01 * model(graph).norm()
