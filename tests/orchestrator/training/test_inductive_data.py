"""In an inductive run, nothing about a held-out node reaches training."""

import numpy as np
import pytest
import torch
from helpers import BUILT_IN_MODELS, TINY, records, run_here, small_graph, suite
from torch import nn
from torch_geometric.nn import GCNConv
from torch_geometric.utils import subgraph, to_undirected
from user_models import Net, net

from nodebench.datasets import load as load_graph
from nodebench.errors import InputError
from nodebench.orchestrator import load_model, plan
from nodebench.results import load

NODES = 90
PART = torch.arange(NODES) // 3 % 3
QUICK = dict.fromkeys(["dgi", "grace"], {"hidden": 8, "pretrain_epochs": 2}) | {
    "deepwalk": {"walks": 1, "length": 3}
}
PER_NODE = {"deepwalk", "label-propagation", "correct-and-smooth", "linkx"}
pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")


def graph(changed=False):
    """With `changed`, every held-out node has other features, edges and label."""
    data = small_graph(nodes=NODES).to_pyg()
    data.train_mask, data.val_mask, data.test_mask = (part == PART for part in range(3))
    held_out, generator = PART > 0, torch.Generator().manual_seed(0)
    among_training = torch.randint(30, (2, 60), generator=generator)
    edges = [torch.where(~held_out)[0][among_training], data.edge_index[:, held_out[data.edge_index].any(0)]]
    if changed:
        data.x[held_out] = 50 * torch.rand(60, 12, generator=generator)
        data.y[held_out] = (data.y[held_out] + 1) % 3
        edges[1] = torch.stack(
            [torch.where(held_out)[0].repeat(4), torch.randint(NODES, (240,), generator=generator)]
        )
    data.edge_index = to_undirected(torch.cat(edges, dim=1))
    return data


def run_on(data, model, out="out", inductive=True, normalize="auto", **keys):
    dataset = {"name": "g", "data": data, "inductive": inductive, "normalize": normalize}
    keys = {"seeds": 1, "figures": [], "save": ["curves"], "train": {"epochs": 4, "stop": "never"}} | keys
    return run_here(out, datasets=[dataset], splits=["fixed"], models=[model], **keys)


def training_losses(model, **keys):
    found = []
    for changed in (False, True):
        (run,) = run_on(graph(changed), model, out := f"{changed}", **keys).runs.itertuples()
        assert run.status == "ok", run.reason
        found.append(load(out).saved(run.key, "curves")["train_loss"].tolist())
    return found


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_a_built_in_model_trains_alike_whatever_the_held_out_nodes_are(name):
    model = {"name": name, **QUICK.get(name, {})}
    if name in PER_NODE:
        (run,) = run_on(graph(), model).runs.itertuples()
        assert run.status == "skipped" and "for each node" in run.reason
    else:
        first, second = training_losses(model)
        assert first == second


class SeesEverything(nn.Module):
    def __init__(self, in_channels, out_channels, data):
        super().__init__()
        self.register_buffer("centre", data.x.mean(dim=0))
        self.norm, self.conv = nn.BatchNorm1d(in_channels), GCNConv(in_channels + 2, out_channels)

    def forward(self, x, edge_index, pe):
        h = self.norm(nn.functional.dropout(x, 0.2, self.training) - self.centre)
        return self.conv(torch.cat([(h @ h.T).softmax(dim=1) @ h, pe], dim=1), edge_index)


def test_nor_do_they_reach_a_norm_attention_a_constructor_a_transform_or_the_scaling():
    model = {
        "model": SeesEverything,
        "transform": [{"name": "AddRandomWalkPE", "walk_length": 2, "attr_name": "pe"}],
    }
    first, second = training_losses(model, normalize="standard")
    assert first == second
    first, second = training_losses(model, inductive=False)
    assert first != second


def labels_or_zero(x, y):
    return x[:, :3] + nn.functional.one_hot(y + 1, 4)[:, 1:]


def test_each_part_is_scored_on_its_own_graph_with_the_training_labels_in_place():
    model = net(
        forward=lambda self, x, edge_index, y: self.conv(labels_or_zero(x, y).repeat(1, 4), edge_index)
    )
    keys = {
        "save": ["weights", "predictions", "timing"],
        "perturb": {"kind": "drop", "rates": [1]},
    }
    report = run_on(graph(), model, **keys)
    key, data = report.runs["key"][0], load_graph(graph()).to_pyg()
    trained, y = load_model("out", key), data.y.where(PART == 0, -1)
    logits = torch.from_numpy(load("out").saved(key, "predictions")["logits"])
    seen = PART < 2
    among_seen = subgraph(seen, data.edge_index, relabel_nodes=True)[0]
    torch.testing.assert_close(logits[PART == 2], trained(data.x, data.edge_index, y)[PART == 2])
    torch.testing.assert_close(logits[PART == 1], trained(data.x[seen], among_seen, y[seen])[PART[seen] == 1])
    alone = (trained(data.x, data.edge_index[:, :0], y).argmax(1) == data.y)[PART == 2].double().mean()
    assert records("out")[0]["perturbed"]["drop:1.0"]["accuracy"] == pytest.approx(alone.item())
    assert not [note for note in report.notes if note.startswith("Mine")]


def test_a_method_trains_on_the_training_nodes_and_its_function_gets_the_others():
    def method(data, evaluate):
        print(data.num_nodes, bool(data.train_mask.all()))
        evaluate(lambda other: print(other.num_nodes, int(other.train_mask.sum())) or other.x[:, :3])

    (run,) = run_on(data := graph(), method).runs.itertuples()
    assert records("out")[0]["output"] == "30 True\n60 30\n90 30\n"
    assert run.test_score == pytest.approx(np.mean((data.x[:, :3].argmax(1) == data.y)[PART == 2].numpy()))


def test_what_cannot_be_inductive_is_skipped_or_refused():
    class Embeds(Net):
        def __init__(self, in_channels, out_channels, data):
            super().__init__(in_channels, out_channels)
            self.table = nn.Parameter(torch.ones(len(data.x), 1))

        def forward(self, x, edge_index):
            return self.conv(x * self.table, edge_index)

    class Cached(Net):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)
            self.conv.cached = True

    assert "table" in run_on(graph(), Embeds).runs.query("status == 'skipped'")["reason"][0]
    with pytest.raises(InputError, match="Cached keeps using the first graph"):
        plan(suite(models=[Cached], inductive=True))
    with pytest.raises(InputError, match="Pass a function of a Data"):
        plan(
            suite(
                models=[{"name": "mine", "model": lambda data, evaluate: evaluate(data.x[:, :2])}],
                inductive=True,
            )
        )


def test_both_settings_stand_side_by_side_and_share_no_run():
    transductive = run_here(datasets=[TINY]).runs["key"].tolist()
    report = run_here(datasets=[TINY], inductive=[False, True])
    assert report.runs["key"].tolist()[:2] == transductive and len(records("out")) == 4
    assert report.runs["inductive"].fillna(False).tolist() == [False, False, True, True]


def test_a_transform_may_add_a_number_for_the_whole_graph():
    (run,) = run_on(graph(), {"name": "gcn", "transform": "LaplacianLambdaMax"}).runs.itertuples()
    assert run.status == "ok", run.reason


def test_only_a_model_that_reads_an_attribute_of_the_whole_graph_is_warned_of_it():
    data = graph()
    data.pe = torch.randn(NODES, 2, generator=torch.Generator().manual_seed(0))
    assert not [note for note in run_on(data, "gcn", "unread").notes if note.startswith("gcn")]
    notes = run_on(data, SeesEverything).notes
    assert any("reads pe" in note and "not computed again under inductive" in note for note in notes)


@pytest.mark.parametrize("when", ["train", "test"])
def test_features_that_are_made_from_the_degrees_can_be_masked(when):
    def method(data, evaluate):
        evaluate(lambda other: print(int(other.x.sum())) or other.x[:, :3])

    data = graph()
    del data.x
    data.num_nodes = NODES
    run_on(
        data,
        {"name": "mine", "model": method, "output": "logits"},
        perturb={"kind": "mask-features", "rates": [1], "when": when},
    )
    printed = {record["output"] for record in records("out")}
    assert printed == ({"60\n90\n", "0\n0\n"} if when == "train" else {"60\n90\n0\n"})


def test_embeddings_are_saved_for_every_node():
    key = run_on(graph(), {"name": "gcn", "hidden": 5}, save=["embeddings"]).runs["key"][0]
    assert list(load("out").saved(key, "embeddings").values())[0].shape == (NODES, 5)
