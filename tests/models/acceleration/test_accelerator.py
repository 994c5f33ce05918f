"""Acceleration as a user meets it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from helpers import records, run_here, small_graph, suite
from torch import nn
from torch_geometric import utils
from torch_geometric.nn import GCNConv, conv

from nodebench.datasets import load as load_graph
from nodebench.errors import InputError, InputWarning
from nodebench.orchestrator import plan
from nodebench.orchestrator.cli.checking import check_models
from nodebench.results import load


class Net(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first, self.second, self.epoch = GCNConv(in_channels, 8), GCNConv(8, out_channels), 0

    def forward(self, x, edge_index):
        self.epoch += self.training
        x, edge_index = self.prepare(x, edge_index)
        return self.second(self.first(x, edge_index).relu(), edge_index)

    def prepare(self, x, edge_index):
        return x, edge_index


def both(prepare=Net.prepare, **keys):
    model = type("Mine", (Net,), {"prepare": prepare, "__module__": "__main__"})
    models = [model, {"model": model, "label": "eager", "accelerate": False}]
    return run_here(datasets=[small_graph(nodes=90).to_pyg()], models=models, figures=[], **keys)


def assert_same_training():
    losses = [record["val_loss"] for record in sorted(records("out"), key=lambda record: record["seed"])]
    assert losses[::2] == pytest.approx(losses[1::2], rel=1e-4) and len(losses) >= 4


@pytest.mark.parametrize(
    "prepare",
    [Net.prepare, lambda self, x, edges: (x, utils.dropout_edge(edges, training=self.training)[0])],
    ids=["plain", "dropped edges"],
)
def test_it_is_on_by_default_changes_no_result_and_is_in_runs_csv(prepare):
    report = both(prepare, perturb={"kind": "corrupt", "rates": [0.2]}, train={"epochs": 20})
    assert report.notes == [] and pd.read_csv("out/runs.csv")["accelerated"].tolist() == [
        True,
        True,
        False,
        False,
    ]
    assert_same_training()
    scores = load("out").perturbations.groupby("label")["test_score"].apply(list)
    assert scores["Mine"] == scores["eager"]


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (
            lambda self, x, edges: (x * (1 if type(x) is torch.Tensor else 2), edges),
            "with it, the gradient of first",
        ),
        (
            lambda self, x, edges: (x * (1 / (type(x) is torch.Tensor)), edges),
            "that raised ZeroDivisionError",
        ),
        (
            lambda self, x, edges: (x * (1 / (type(x) is torch.Tensor or self.epoch < 3)), edges),
            "that raised ZeroDivisionError",
        ),
    ],
    ids=["differs", "raises", "raises later"],
)
def test_it_falls_back_and_says_so_once(prepare, reason):
    with pytest.warns(InputWarning, match=f"Mine: it runs without acceleration, since {reason}") as caught:
        report = both(prepare)
    assert sum(warning.category is InputWarning for warning in caught) == 1
    assert report.failed == 0 and not report.runs["accelerated"].any()
    assert_same_training()


def test_nothing_stays_patched_and_the_weights_load_into_the_users_class():
    def state():
        return (
            dict(vars(utils)),
            dict(vars(conv.gcn_conv)),
            F.dropout,
            torch.overrides._get_current_function_mode_stack(),
        )

    before = state()
    assert both(lambda self, x, edges: 1 / 0).failed == 4 and state() == before
    key = both(save=["weights", "predictions"]).runs["key"][0]
    assert state() == before
    model, data = Net(12, 3), load_graph(small_graph(nodes=90).to_pyg()).to_pyg()
    model.load_state_dict(
        {name: torch.tensor(array) for name, array in load("out").saved(key, "weights").items()}
    )
    np.testing.assert_allclose(
        model(data.x, data.edge_index).detach(), load("out").saved(key, "predictions")["logits"], atol=1e-5
    )


def test_check_says_what_was_sped_up_and_what_was_not(capsys):
    Path("mine.py").write_text(
        "import torch_geometric.nn as pyg, nodebench.models as nb\n"
        "nb.register('max')(lambda in_channels, out_channels: pyg.GraphSAGE(in_channels, 32, 2, out_channels, aggr='max'))"
    )
    assert check_models([Path("mine.py")], None, 16, 3)
    output = capsys.readouterr().out
    assert (
        "max: sped up: the first linear map" in output
        and "not sped up: scatter_reduce needs 32 values for each edge" in output
    )


@pytest.mark.parametrize(
    ("entry", "message"),
    [({"name": "gcn"}, "no effect on gcn"), ({"model": Net, "accelerate": "no"}, "true or false")],
)
def test_a_mistaken_accelerate_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        plan(suite(models=[{"accelerate": False} | entry]))


def test_check_takes_a_model_that_a_function_registers(capsys):
    Path("mine.py").write_text(
        "import torch, nodebench.models as nb\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self, nfeat, nclass): super().__init__(nfeat, nclass)\n"
        "    def forward(self, x, adj): return torch.spmm(adj, super().forward(x))\n"
        "def add(kind): nb.register(kind + '-net', inputs={'adj': kind})(Net)\n"
        "add('gcn')"
    )
    assert check_models([Path("mine.py")], None, 16, 3)
    assert "gcn-net: sped up" in capsys.readouterr().out
