import pytest
from helpers import suite
from plugin_files import CACHED, plugin

from nodebench.errors import InputError
from nodebench.orchestrator import plan


def test_a_suite_that_perturbs_edges_refuses_a_cached_graph():
    keys = {"plugins": [plugin(**CACHED)], "models": ["mine"]}
    assert plan(suite(**keys)).missing == 2
    with pytest.raises(InputError, match="mine keeps using the first graph"):
        plan(suite(**keys, perturb={"kind": "drop", "rates": [0.5]}))


def test_a_graph_that_the_constructor_keeps_is_refused_only_under_a_change_at_test_time():
    path = plugin(
        arguments="in_channels, out_channels, data",
        layer="GCNConv(in_channels, out_channels); self.register_buffer('edges', data.edge_index)",
        output="self.conv(x, self.edges)",
    )
    keys = {"plugins": [path], "models": ["mine"]}
    assert plan(suite(**keys, perturb={"kind": "drop", "rates": [0.5], "when": "train"})).missing == 4
    with pytest.raises(InputError, match="mine keeps using the first graph"):
        plan(suite(**keys, perturb={"kind": "drop", "rates": [0.5]}))


def test_embeddings_are_refused_of_a_model_that_has_none():
    assert plan(suite(models=["gcn"], save=["embeddings"])).missing
    with pytest.raises(InputError, match=r"models\[0\]: sgc: .*embeddings"):
        plan(suite(models=["sgc"], save=["embeddings"]))
