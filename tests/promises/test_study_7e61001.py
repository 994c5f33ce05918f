"""A finished study of release 7e61001: a plugin, a CSV graph, a search and saved weights.

The expected values are the release's own runs.csv and labels.csv.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import records

from nodebench.datasets import load as load_graph
from nodebench.orchestrator import load_model, plan, run
from nodebench.results import load, report

STUDY = Path(__file__).parent / "study-7e61001"
RUNS = pd.read_csv(STUDY / "runs.csv")
LABELS = pd.read_csv(STUDY / "labels.csv")

# A damaged record, or weights that do not give the stored score, would get only a warning.
pytestmark = pytest.mark.filterwarnings(
    "error::nodebench.errors.StoreWarning", "error::nodebench.errors.InputWarning"
)


@pytest.fixture(autouse=True)
def copied(tmp_path):
    shutil.copytree(STUDY, tmp_path, dirs_exist_ok=True)


def test_it_opens_whole_and_reports_the_stored_scores():
    tables = report("out").tables
    pd.testing.assert_frame_equal(pd.read_csv("out/runs.csv")[RUNS.columns], RUNS)
    means = tables["comparison"].set_index("label")["mean"].to_dict()
    assert means == pytest.approx(RUNS.groupby("label")["test_score"].mean().to_dict())
    assert tables["tuning"]["tuning_runs"].tolist() == ["4/4", "4/4"]
    results = load("out")
    assert all(results.saved(key, "weights") for key in RUNS["key"])


def test_running_its_suite_again_trains_only_the_users_model():
    suite = Path("study.yaml")  # with the step of docs/upgrading.md that keeps one winner for all splits
    suite.write_text(suite.read_text().replace("search: {", "search: {within_split: false, "))
    before = records("out")
    planned = plan("study.yaml", out="out")
    assert (planned.stored, planned.missing) == (6, 6)
    run("study.yaml", out="out", debug=True, device="cpu")
    assert [record["model"] for record in records("out") if record not in before] == ["my-gcn"] * 6
    assert all(record in records("out") for record in before)


def test_load_model_gives_the_plugins_class_with_the_stored_weights():
    graph = load_graph("graph", directed=False).to_pyg()
    ids = sorted(pd.read_csv("graph/nodes.csv")["id"])
    models = [load_model("out", key) for key in RUNS.query("model == 'my-gcn'")["key"]]
    assert [type(model).__name__ for model in models] == ["MyGCN", "MyGCN"]
    mean = sum(model(graph.x, graph.edge_index).softmax(dim=1) for model in models) / 2
    unlabelled = mean[[ids.index(name) for name in LABELS["id"]]].detach().numpy()
    assert unlabelled == pytest.approx(LABELS[["p_cat", "p_dog", "p_owl"]].to_numpy(), abs=1e-5)


def test_load_model_gives_a_built_in_model_its_stored_weights():
    key = RUNS.query("model == 'gcn'")["key"].iloc[0]
    stored = load("out").saved(key, "weights")
    restored = load_model("out", key).state_dict()
    assert set(restored) == set(stored)
    assert all((restored[name].numpy() == stored[name]).all() for name in stored)


def test_predict_gives_the_labels_that_the_release_gave(command):
    command("predict", "out", "--model", "my-gcn", "--out", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), LABELS, atol=1e-5)
