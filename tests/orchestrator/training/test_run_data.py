"""Transforms, from a suite to its runs."""

from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import records, run_here, small_graph, suite, write_suite
from torch_geometric import transforms as T

from nodebench.errors import InputError
from nodebench.orchestrator import load_model
from nodebench.orchestrator.api import prepare

PLUGIN = """
import torch
from nodebench.models import register, register_method

@register("hop")
class Hop(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index, x1):
        return self.linear(x1)

@register("hoarder")
class Hoarder(Hop):
    def __init__(self, in_channels, out_channels, data):
        super().__init__(in_channels, out_channels)
        self.x1 = data.x1

    def forward(self, x):
        return self.linear(self.x1)

@register("matrix")
class Matrix(Hop):
    def forward(self, x, adj_t):
        return self.linear(adj_t @ x)

@register("diffused")
class Diffused(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        from torch_geometric.nn import GCNConv
        self.conv = GCNConv(in_channels, out_channels, normalize=False)

    def forward(self, data):
        return self.conv(data.x, data.edge_index, data.edge_attr)

@register("own")
class Own(Hop):
    def __init__(self, in_channels, out_channels, transform="a"):
        super().__init__(in_channels, out_channels)
        self.transform = transform

    def forward(self, x):
        return self.linear(x)

@register_method("centroids")
def centroids(data, evaluate):
    means = torch.stack([data.x1[data.y == c].mean(dim=0) for c in range(2)])
    evaluate(lambda data: data.x1 @ means.T)
"""
STEPS = """
import time

def smooth(data, scale=1.0):
    if data.num_nodes == 80:
        open("calls", "a").write("x")
        time.sleep(0.05)
    data.x1 = scale * data.x.new_zeros(data.x.shape).index_add(0, data.edge_index[1], data.x[data.edge_index[0]])
    return data

def slow(data):
    time.sleep(60)
"""
SIGN = {"name": "SIGN", "K": 1}


@pytest.fixture
def plugins():
    Path("mine.py").write_text(PLUGIN)
    Path("steps.py").write_text(STEPS)
    return ["mine.py", "steps.py"]


def keys(*models, **more):
    return [run.key for run in prepare(suite(models=list(models), seeds=1, **more), "out").runs]


def warnings():
    return {(record["model"], text) for record in records("out") for text in record.get("warnings") or ()}


def test_a_function_is_computed_once_until_it_changes_and_its_time_counts(plugins):
    model = {"name": "hop", "transform": "steps.smooth", "search": {"space": {"lr": [0.1, 0.01]}, "seeds": 1}}
    for out in ("out", "again"):
        runs = run_here(out, models=[model], plugins=plugins, figures=[]).runs
        assert set(runs["status"]) == {"ok"} and Path("calls").read_text() == "x"
        assert min(record["prepare_seconds"] for record in records(out)) >= 0.05
    Path("steps.py").write_text(STEPS.replace("=1.0", "=2.0"))
    changed = run_here(models=[model], plugins=plugins, figures=[]).runs
    assert Path("calls").read_text() == "xx" and set(changed["key"]).isdisjoint(runs["key"])


def test_it_is_computed_again_after_a_perturbation(plugins):
    models = [{"name": name, "transform": SIGN, "output": "logits"} for name in ("hop", "centroids")]
    perturb = [{"kind": "drop", "rates": [1], "when": when} for when in ("test", "train")]
    run_here(models=models, plugins=plugins[:1], perturb=perturb, save=["predictions"], figures=[])
    assert {record["status"] for record in records("out")} == {"ok"}
    for record in records("out"):  # without edges every x1 is zero, so all nodes get one class
        scores = record["test"] if record.get("perturbation") else record["perturbed"]["drop:1.0"]
        assert scores["roc_auc"] == 0.5
        assert record.get("perturbation") or record["test"]["roc_auc"] != 0.5
    assert not warnings()


def test_a_model_that_keeps_the_first_result_cannot_be_perturbed_at_test_time(plugins):
    with pytest.raises(InputError, match="keeps using the first graph"):
        keys(
            {"name": "hoarder", "transform": SIGN}, plugins=plugins[:1], perturb={"kind": "drop", "rates": 1}
        )


def test_an_attribute_that_came_with_the_graph_is_not_and_the_user_is_told(plugins):
    data = T.SIGN(1)(small_graph(nodes=80, classes=2).to_pyg())
    models = ["hop", "centroids", "own", "gcn"]
    run_here(
        datasets=[data], models=models, plugins=plugins[:1], perturb={"kind": "drop", "rates": 1}, figures=[]
    )
    assert {model for model, text in warnings() if "reads x1, which came with" in text} == {
        "hop",
        "centroids",
    }


def test_what_a_model_never_reads_is_named(plugins):
    models = [{"name": name, "transform": SIGN | {"K": 2}} for name in ("hop", "centroids", "gcn")]
    run_here(models=models, plugins=plugins[:1], figures=[])
    assert {(model, text.partition(", which")[0]) for model, text in warnings()} == {
        ("hop", "its transform adds x2"),
        ("centroids", "its transform adds x2"),
        ("gcn", "its transform adds x1, x2"),
    }


def test_adj_t_and_diffusion_reach_a_model_without_a_warning(plugins):
    gdc = {"name": "GDC", "sparsification_kwargs": {"method": "threshold", "avg_degree": 8}}
    models = [
        {"name": "matrix", "transform": ["GCNNorm", "ToSparseTensor"]},
        {"name": "diffused", "transform": gdc},
        {"name": "gcn", "transform": gdc},
    ]
    run_here(models=models, plugins=plugins[:1], seeds=1, figures=[])
    assert [(record["status"], record.get("ignores")) for record in records("out")] == [("ok", None)] * 3
    assert not warnings()


def test_a_transform_that_changes_nothing_changes_no_score():
    same = {"like": "gcn", "label": "same", "transform": lambda data: data}
    runs = run_here(models=["gcn", same], figures=[]).runs
    assert runs["key"].is_unique and len({record["val_loss"] for record in records("out")}) == 2


def test_like_inherits_it_and_can_change_it():
    def like(**given):
        return {"like": "gcn", "label": repr(given)} | given

    base = {"name": "gcn", "transform": "TwoHop"}
    rows = [like(hidden=8), like(transform=[]), like(transform="AddSelfLoops")]
    alone = [base, base | {"hidden": 8}, "gcn", base | {"transform": ["AddSelfLoops"]}]
    assert set(keys(base, *rows)) == {keys(model)[0] for model in alone} and len(keys(base, *rows)) == 4


@pytest.mark.parametrize(
    ("name", "value", "is_setting"),
    [
        ("own", "SIGN", True),
        ("torch_geometric.nn.models.MLP", "TwoHop", False),
    ],
)
def test_a_models_own_setting_wins(plugins, name, value, is_setting):
    sizes = {} if name == "own" else {"num_layers": 1}
    model = {"name": name, "transform": value} | sizes
    (cell,) = prepare(suite(models=[model], plugins=plugins[:1]), "out").study.cells
    assert ("transform" in cell.fixed.settings, not cell.transforms) == (is_setting, is_setting)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ("AddSelfLoop", 'Did you mean "AddSelfLoops"'),
        ("sign", 'Did you mean "SIGN"'),
        ("SIGN", "missing a required argument: 'K'"),
        ({"name": "SIGN", "k": 2}, "missing a required argument: 'K'"),
        ({"name": "SIGN", "K": "two"}, "cannot be applied"),
        ({"name": "AddLaplacianEigenvectorPE", "k": 2, "atr_name": "x1"}, 'Did you mean "attr_name"'),
        ({"SIGN": {"K": 2}}, "a mapping of its name and arguments"),
        ("steps.smoth", 'Did you mean "smooth"'),
        ({"name": "steps.smooth", "scal": 2}, "unexpected keyword argument 'scal'"),
        ("step.smooth", "No module named 'step'"),
        ("VirtualNode", "must keep the nodes"),
        ("TwoHop", 'forward needs "x1"'),
    ],
)
def test_a_mistake_is_refused_at_planning(plugins, transform, message):
    with pytest.raises(InputError, match=rf"models\[0\].*{message}"):
        keys(
            {"name": "hop", "transform": transform},
            {"name": "gcn", "transform": "steps.smooth"},
            plugins=plugins,
        )


def test_it_runs_under_the_time_limit(plugins):
    model = {"name": "gcn", "transform": "steps.slow", "resources": {"time_limit": 0.2}}
    runs = run_here(models=[model], plugins=plugins[1:], seeds=1, figures=[]).runs
    assert "time limit" in runs["reason"].item()


def test_check_load_model_and_predict(plugins, command):
    path = write_suite(
        models=[{"name": "hop", "transform": "steps.smooth"}], plugins=plugins, save=["weights"], figures=[]
    )
    assert "hop: ok" in command("check", path)
    command("run", path, "--out", "out", "--debug", "--device", "cpu")
    key = records("out")[0]["key"]
    assert load_model("out", key)(None, None, torch.ones(1, 12)).shape == (1, 2)
    command("predict", "out", "--out", "labels.csv")
    assert len(pd.read_csv("labels.csv")) == 80


def test_its_time_is_shown(plugins):
    models = [{"name": "hop", "transform": "steps.smooth"}]
    report = run_here(models=models, plugins=plugins, save=["timing"], figures=[])
    assert report.tables["efficiency"]["prepare_s"].item() == report.runs["prepare_seconds"].median() >= 0.05
