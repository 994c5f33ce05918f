"""Small trained results, which a change may move only together with the model's or the engine's revision.

The losses are compared to three digits, and few epochs are run, so that another CPU's rounding does not matter.
"""

import json
from pathlib import Path

import pytest
from helpers import BUILT_IN_MODELS, TINY, run_here

from nodebench.results import load

GOLDEN = json.loads((Path(__file__).parent / "golden.json").read_text())
QUICK = {"dgi": {"hidden": 16, "pretrain_epochs": 5}, "deepwalk": {"walks": 2, "length": 8}}
QUICK["grace"] = {"hidden": 16, "pretrain_epochs": 5}
# Before a BatchNorm, a bias has only rounding for a gradient, and Adam follows that.
QUICK |= {f"{kind}-tuned": {"norm": "layer"} for kind in ("gcn", "sage", "gat")} | {"linkx": {"layers": 1}}


def trained(name):
    """The training and validation losses of the first and the last epoch, with dense and with sparse features."""
    model = {"name": name, **QUICK.get(name, {})}
    runs = run_here(
        datasets=[TINY, "texas"], models=[model], seeds=1, train={"epochs": 6}, save=["curves"], figures=[]
    ).runs
    curves = [load("out").saved(key, "curves") for key in runs["key"]]
    return [float(c[loss][epoch]) for c in curves for loss in ("train_loss", "val_loss") for epoch in (0, -1)]


def searched():
    search = {"space": {"lr": [1e-4, 0.003, 0.03], "hidden": [2, 16]}, "seeds": 3, "within_split": False}
    report = run_here(datasets=[TINY | {"nodes": 400}], search=search, train={"epochs": 15})
    (row,) = report.tables["tuning"].to_dict("records")
    return row, report.runs


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_a_model_trains_to_its_recorded_losses(name, real_data):
    real_data("texas")
    assert trained(name) == pytest.approx(GOLDEN["losses"][name], rel=2e-3)


def test_a_search_finds_its_recorded_winner():
    (row, runs), expected = searched(), GOLDEN["search"]
    assert (row["winner"], row["tuning_runs"]) == (expected["winner"], expected["tuning_runs"])
    assert runs["key"].tolist() == expected["keys"]
    assert row["validation"] == pytest.approx(expected["validation"], abs=0.5)  # one node of the 240
    assert runs["test_score"].tolist() == pytest.approx(expected["test_scores"], abs=0.013)  # one of 80
