"""Whole runs, with and without a replay."""

import numpy as np
import pytest
import torch
from helpers import BUILT_IN_MODELS, records, run_here
from plugin_files import plugin
from target_graphs import entry
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv

from nodebench.orchestrator.training.replay import driver
from nodebench.results import load

BRIEF = {"dgi": {"pretrain_epochs": 2, "hidden": 8}, "deepwalk": {"walks": 1, "length": 10}}
BRIEF["grace"] = BRIEF["dgi"]
NOT_REPLAYED = {
    "boosted-trees",
    "correct-and-smooth",
    "graph-mlp",
    "jknet",
    "label-propagation",
    "polynormer",
}


class Attending(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first, self.norm = GATv2Conv(in_channels, 4, heads=2, dropout=0.3), torch.nn.BatchNorm1d(8)
        self.second, self.last = GCNConv(8, 8), GATConv(8, out_channels)

    def forward(self, data):
        h = self.norm(self.first(torch.nn.functional.dropout(data.x, 0.3, self.training), data.edge_index))
        h = self.second(h.relu(), data.edge_index)
        return {"logits": self.last(h, data.edge_index), "size": h.detach().norm()}


def replayed_record(model, train=None, **keys):
    """The record of a run that may be replayed, once it is shown to equal one that may not."""
    found = []
    keys = {
        "seeds": 1,
        "figures": [],
        "save": ["curves", "weights"],
        "train": {"epochs": 9} | (train or {}),
    } | keys
    for out, replay in [("python", False), ("replayed", True)]:
        run_here(out, models=[model | {"replay": replay}], **keys)
        (record,) = records(out)
        assert record["status"] == "ok", record.get("traceback")
        arrays = load(out).saved(record["key"], "curves") | load(out).saved(record["key"], "weights")
        found.append([arrays | {"seconds": 0}, *(record.get(name) for name in ("key", "test", "logged"))])
    np.testing.assert_equal(*found)
    assert load("python").runs["replayed"].tolist() == [False]
    assert load("replayed").runs["replayed"].tolist() == [bool(record.get("replayed"))]
    return record


@pytest.mark.parametrize("name", sorted(set(BUILT_IN_MODELS) - {"boosted-trees"}))
def test_a_built_in_model_has_the_same_losses_and_weights(name):
    record = replayed_record({"name": name} | BRIEF.get(name, {}))
    assert record.get("replayed") or name in NOT_REPLAYED, record["not_replayed"]


@pytest.mark.parametrize(
    ("train", "keys"),
    [
        ({}, {}),
        ({"schedule": "cosine", "warmup": 6, "clip": 0.1, "optimizer": "adamw"}, {}),
        ({"optimizer": "sgd", "select": "score", "label_smoothing": 0.1, "class_weights": "balanced"}, {}),
        ({"precision": "bfloat16"}, {}),
        ({"precision": "tf32"}, {"inductive": True}),
        ({}, {"datasets": [entry("multi-label")]}),
        ({}, {"datasets": [entry("regression")]}),
    ],
)
def test_a_users_model_is_replayed_under_any_recipe(train, keys):
    record = replayed_record({"name": Attending}, train, **keys)
    assert record.get("replayed"), record["not_replayed"]
    assert record["accelerated"] and record["logged"]["size"] > 0


def test_a_replay_that_raises_later_costs_no_result(monkeypatch):
    def failing(*record):
        function, calls = as_function(*record), iter(range(3, -1, -1))
        return lambda: function() if 1 / next(calls) else None

    as_function = driver.as_function
    monkeypatch.setattr(driver, "as_function", failing)
    assert "its replay failed (ZeroDivisionError" in replayed_record({"name": "gcn"})["not_replayed"]


def test_a_wrong_record_is_found_by_its_first_replay(monkeypatch):
    monkeypatch.setattr(driver, "used", lambda ops, returned: [op for op in ops if op.name != "_fused_adam_"])
    assert "differed" in replayed_record({"name": "gcn"})["not_replayed"]


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("self.conv(x, edge_index)", "mine: sped up: its epochs are replayed"),
        ("(h := self.conv(x, edge_index)) / h.abs().max().item()", "not replayed: it reads a changing value"),
        ("print('hello') or self.conv(x, edge_index)", "not replayed: it prints in each epoch"),
    ],
)
def test_check_says_whether_it_is_replayed(output, said, command):
    assert said in command("check", "--plugin", plugin(output=output), "--device", "cpu")


def test_learnt_edge_weights_are_replayed():
    class Weighing(GCNConv):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)
            self.scale = torch.nn.Parameter(torch.ones(()))

        def forward(self, x, edge_index):
            return super().forward(x, edge_index, (self.scale * edge_index[0] / 80).sigmoid())

    record = replayed_record({"name": Weighing})
    assert record.get("replayed") and record["accelerated"], record.get("not_replayed")
