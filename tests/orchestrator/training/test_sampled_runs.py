"""Whole runs with `sampling`."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from batch_graphs import graph_of
from helpers import BUILT_IN_MODELS, TINY, records, run_here, suite
from target_graphs import entry
from torch import nn
from torch_geometric.nn import GCNConv, SAGEConv
from torch_geometric.nn.models import GraphSAGE

from nodebench.errors import InputError
from nodebench.models.registry import MODELS
from nodebench.orchestrator import load_model, plan
from nodebench.orchestrator.training import selection
from nodebench.orchestrator.training.selection import ProgressReporter
from nodebench.results import load

NEIGHBOR = {"kind": "neighbor", "batch": 16, "fanout": [3, 2, 2]}
PARTITION = {"kind": "partition", "parts": 3}
NODE = {"kind": "node", "batch": 16}
EVERYTHING = {"kind": "neighbor", "batch": 1000, "fanout": [1000, 1000]}
NO_ROOM = {"resources": {"memory": 1e-9}}
for_each_kind = pytest.mark.parametrize(
    "sampling", [NEIGHBOR, PARTITION, NODE], ids=lambda rule: rule["kind"]
)
pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")


class Plain(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first = SAGEConv(in_channels, 8)
        self.second = SAGEConv(8, out_channels)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class Rowwise(nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)


class SeedsOnly(Plain):
    def forward(self, data):
        return super().forward(data.x, data.edge_index)[: getattr(data, "batch_size", None)]

    def loss(self, output, y, train_mask):
        return F.cross_entropy(output[train_mask], y[train_mask])


class OwnLoss(Plain):
    def loss(self, output, y, train_idx):
        return F.cross_entropy(output[train_idx], y[train_idx])


class WithRows(nn.Module):
    def __init__(self, num_nodes, out_channels):
        super().__init__()
        self.rows = nn.Parameter(torch.zeros(num_nodes, out_channels))

    def forward(self, x, n_id):
        return self.rows[n_id]


class WithRowsByPosition(WithRows):
    def forward(self, x):
        return self.rows


class Cached(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels, cached=True)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


class KeepsEdges(Plain):
    def __init__(self, in_channels, out_channels, data):
        super().__init__(in_channels, out_channels)
        self.edges = data.edge_index

    def forward(self, x):
        return super().forward(x, self.edges)


class KeepsFeatures(nn.Module):
    def __init__(self, in_channels, out_channels, data):
        super().__init__()
        self.x = data.x.clone()
        self.linear = nn.Linear(in_channels, out_channels)

    def forward(self, n_id):
        return self.linear(self.x[n_id])


class Small(nn.Module):
    """Fails on a graph of more than 1,500 nodes."""

    def __init__(self, out_channels):
        super().__init__()
        self.conv = SAGEConv(-1, out_channels)

    def forward(self, x, edge_index):
        assert len(x) <= 1500
        return {"logits": self.conv(x, edge_index), "embedding": x}


def with_loader(loader, evaluate, in_channels, out_channels):
    model = Plain(in_channels, out_channels)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    while not evaluate(lambda data: model(data.x, data.edge_index)).stop:
        for batch in loader:
            print(len(loader), batch.n_id[: batch.batch_size].tolist())
            optimizer.zero_grad()
            seeds = slice(batch.batch_size)
            F.cross_entropy(model(batch.x, batch.edge_index)[seeds], batch.y[seeds]).backward()
            optimizer.step()


def without_loader(data, evaluate):
    evaluate(data.x[:, :2])


def runs(out="out", **keys):
    run_here(out, **{"seeds": 1, "figures": [], "train": {"epochs": 2}} | keys)
    return records(out)


def problems(found):
    return [
        (record["model"], record.get("reason"), record.get("traceback"))
        for record in found
        if record["status"] != "ok"
    ]


def saved(out, kind):
    return load(out).saved(load(out).runs["key"][0], kind)


@for_each_kind
def test_each_built_in_model_takes_a_kind_or_says_which_it_takes(sampling):
    for record in runs(models=BUILT_IN_MODELS, sampling=sampling):
        kinds = MODELS[record["model"]].batch_kinds
        if sampling["kind"] in kinds:
            assert not problems([record]) and "sampled_evaluation" not in record
        else:
            assert record["status"] == "skipped"
            assert all(kind in record["reason"] for kind in (*kinds, "sampling: null"))


@pytest.mark.parametrize(
    ("model", "sampling"),
    [
        ({"name": "sage", "dropout": 0}, EVERYTHING),
        ({"name": "gcn", "dropout": 0}, EVERYTHING),
        ({"name": "appnp", "dropout": 0}, {"kind": "partition", "parts": 1}),
        ({"name": "sign", "dropout": 0}, {"kind": "node", "batch": 1000}),
        *(({"name": model}, EVERYTHING) for model in (Plain, SeedsOnly, OwnLoss, GraphSAGE)),
        ({"name": Plain} | NO_ROOM, EVERYTHING),
        ({"name": GraphSAGE} | NO_ROOM, EVERYTHING),
    ],
    ids=lambda value: str(value.get("name", "")),
)
@pytest.mark.parametrize("inductive", [False, True])
def test_one_batch_with_all_neighbours_trains_as_the_whole_graph_does(model, sampling, inductive):
    keys = {
        "models": [model],
        "save": ["curves", "predictions"],
        "train": {"epochs": 3},
        "inductive": inductive,
    }
    assert not problems(runs("full", **keys) + runs("sampled", sampling=sampling, **keys))
    for kind, name in [("curves", "train_loss"), ("curves", "val_loss"), ("predictions", "logits")]:
        np.testing.assert_allclose(saved("sampled", kind)[name], saved("full", kind)[name], atol=1e-4)


@for_each_kind
def test_it_works_with_every_target_and_kind_of_edge(sampling):
    directed = {"name": "directed", "data": graph_of("directed").to_pyg(), "directed": True}
    datasets = [entry("regression"), entry("multi-label"), directed]
    models = ["sage", Plain, {"name": GraphSAGE} | NO_ROOM]
    if sampling is NODE:
        models = ["mlp", Rowwise, {"name": Rowwise, "label": "in batches"} | NO_ROOM]
    found = runs(datasets=datasets, models=models, sampling=sampling, inductive=[False, True])
    assert len(found) == 18 and not problems(found)


def test_later_wins_and_null_is_full_batch():
    datasets = [
        TINY | {"label": "a"},
        TINY | {"label": "b", "phi": 0.7, "sampling": None},
        TINY | {"label": "c", "phi": 0.2, "sampling": NODE},
    ]
    models = [
        "mlp",
        {"name": "sgc", "sampling": None},
        {"name": "sign", "sampling": PARTITION},
        {"like": "sign", "label": "wide", "hidden": 8},
    ]
    found = runs(datasets=datasets, models=models, sampling=NEIGHBOR)
    kinds = {(record["dataset"], record["model"], record.get("sampling", {}).get("kind")) for record in found}
    assert kinds == {("a", "mlp", "neighbor"), ("b", "mlp", None), ("c", "mlp", "node")} | {
        (dataset, *model) for dataset in "abc" for model in [("sgc", None), ("sign", "partition")]
    }


def test_it_enters_the_key_only_when_given():
    rules = [{}, {"sampling": None}, {"sampling": NEIGHBOR}, {"sampling": NEIGHBOR | {"batch": 8}}]
    keys = [runs(f"out{number}", **rule)[0]["key"] for number, rule in enumerate(rules)]
    assert keys[0] == keys[1] and len(set(keys)) == 3


def test_a_models_own_setting_wins():
    class Own(Plain):
        def __init__(self, in_channels, out_channels, sampling="none"):
            super().__init__(in_channels, out_channels)
            print(sampling)

    (record,) = runs(models=[{"name": Own, "sampling": "uniform"}])
    assert record["settings"] == {"sampling": "uniform"} and "sampling" not in record


@pytest.mark.parametrize(
    ("sampling", "message"),
    [
        ({"kind": "neighbor", "batch": 8}, "takes batch and fanout"),
        ({"kind": "partition", "parts": 2, "batch": 8}, "takes parts"),
        ({"kind": "node", "batch": [8, 16]}, "batch"),
        ({"kind": "neighbour", "batch": 8}, "neighbor"),
        (NEIGHBOR | {"fanout": [3, 0]}, "1 or more"),
    ],
)
def test_a_wrong_rule_is_refused(sampling, message):
    for keys in ({"sampling": sampling}, {"models": [{"name": "gcn", "sampling": sampling}]}):
        with pytest.raises(InputError, match=f"sampling.*{message}"):
            plan(suite(**keys))


def test_a_built_in_model_is_skipped_under_a_fan_out_that_is_too_short():
    (record,) = runs(models=["gcn"], sampling=NEIGHBOR | {"fanout": [3]})
    assert record["status"] == "skipped" and "fanout needs 2 numbers" in record["reason"]


@pytest.mark.parametrize("model", [Cached, KeepsEdges])
def test_a_model_that_keeps_a_graph_is_refused(model):
    with pytest.raises(InputError, match="would not see the batches"):
        plan(suite(models=[model], sampling=PARTITION))


def test_values_for_each_node_need_n_id():
    found = runs(
        models=[WithRows, KeepsFeatures, WithRowsByPosition], sampling={"kind": "partition", "parts": 1}
    )
    ((name, reason, _),) = problems(found)
    assert name == "WithRowsByPosition" and "n_id" in reason


def test_where_memory_is_short_nothing_calls_a_module_on_the_whole_graph_and_the_table_says_so(tmp_path):
    found = runs(
        datasets=[TINY | {"nodes": 1600}],
        models=[{"name": Small} | NO_ROOM, {"name": "sage"} | NO_ROOM],
        sampling={"kind": "neighbor", "batch": 200, "fanout": [2, 1]},
        save=["weights", "embeddings", "predictions"],
        perturb=[{"kind": "drop", "rates": [0.5]}],
    )
    assert not problems(found) and not any("warnings" in record for record in found)
    assert {record["model"]: record.get("sampled_evaluation") for record in found} == {
        "Small": True,
        "sage": None,
    }
    assert "not with all neighbours: Small on" in "".join(
        path.read_text() for path in tmp_path.glob("out/tables/*.md")
    )
    for record in found:
        assert not load_model("out", record["key"]).training


@pytest.mark.parametrize("room", [{}, NO_ROOM])
def test_a_method_can_ask_for_the_loader(room):
    found = runs(
        models=[{"name": with_loader} | room, without_loader], sampling=NEIGHBOR, train={"epochs": 3}
    )
    method, other = sorted(found, key=lambda record: record["model"])
    assert not problems([method]) and method.get("sampled_evaluation", False) == bool(room)
    steps = [line.split(" ", 1) for line in method["output"].splitlines()]
    assert [count for count, _ in steps] == ["3"] * 6 and len({seeds for _, seeds in steps}) == 6
    assert other["status"] == "skipped" and "no argument loader" in other["reason"]


def test_without_sampling_the_loader_has_one_batch():
    (record,) = runs(models=[with_loader])
    assert record["output"].startswith("1 [") and len(record["output"].splitlines()) == 1


def test_progress_shows_the_steps_of_an_epoch(monkeypatch):
    sent = []
    monkeypatch.setattr(selection, "SECONDS_BETWEEN_REPORTS", -1)
    monkeypatch.setattr(ProgressReporter, "send", lambda self, progress: sent.append(progress))
    runs(sampling=NEIGHBOR)
    assert [(each.epoch, each.step, each.steps) for each in sent[:5]] == [
        (0, 1, 3),
        (0, 2, 3),
        (0, 3, 3),
        (1, 0, 0),
        (1, 1, 3),
    ]
