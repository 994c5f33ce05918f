"""A model's embeddings are its last hidden layer, or it says before training that it has none."""

import pytest
import torch
from helpers import BUILT_IN_MODELS, small_graph

from nodebench.models import GraphModel, PreparedGraph, create
from nodebench.models.base import NoEmbedding
from nodebench.models.registry import MODELS

QUICK = {name: {"hidden": 16, "pretrain_epochs": 1} for name in ("dgi", "grace")}
QUICK["deepwalk"] = {"walks": 1, "length": 4}
WITHOUT = [("sgc", {}), ("label-propagation", {}), ("jacobiconv", {}), ("boosted-trees", {})]
WITHOUT += [("gcn", {"layers": 1}), ("sage", {"layers": 1})]
WITH = [(name, QUICK.get(name, {})) for name in BUILT_IN_MODELS if (name, {}) not in WITHOUT]
WITH += [(name, {"layers": 3}) for name in ("gcn", "sage", "sign", "linkx")]
WITH += [(name, {"layers": 1}) for name in ("gcn-tuned", "gcn-res", "linkx")]
WITH += [("polynormer", {"local_epochs": 0})]


def built(name, settings, classes=3):
    sizes = {"num_nodes": 30} if "num_nodes" in MODELS[name].signature.supplied else {}
    return create(name, 12, classes, **sizes, **settings).eval()


def shapes(layer):
    return [parameter.shape for parameter in layer.parameters()]


@pytest.mark.parametrize(("name", "settings"), WITH, ids=str)
@pytest.mark.parametrize("sparse", [True, False])
def test_they_are_the_input_of_the_layer_that_maps_to_the_classes(name, settings, sparse):
    graph = PreparedGraph.of(small_graph(sparse))
    model, wider = built(name, settings), built(name, settings, classes=5)
    type(model).require_embeddings(MODELS[name].signature.resolve(settings))
    model.pretrain(graph)
    inputs = []
    for layer, twin in zip(model.modules(), wider.modules(), strict=True):
        if shapes(layer) != shapes(twin):
            layer.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments))
    logits = model(graph)
    hidden = next(each for each in inputs[-1] if torch.is_tensor(each))
    torch.testing.assert_close(model.embed(graph), hidden)
    assert hidden.shape != logits.shape


@pytest.mark.parametrize(("name", "settings"), WITHOUT, ids=str)
def test_a_model_without_a_hidden_layer_says_so(name, settings):
    with pytest.raises(NoEmbedding, match="no hidden layer"):
        MODELS[name].factory.require_embeddings(MODELS[name].signature.resolve(settings))
    with pytest.raises(NoEmbedding, match="no hidden layer"):
        built(name, settings).embed(PreparedGraph.of(small_graph()))


def test_a_plugin_has_none_until_it_writes_embed():
    class Own(GraphModel):
        def forward(self, graph):
            return graph.dense_x

    with pytest.raises(NoEmbedding):
        Own.require_embeddings({})
