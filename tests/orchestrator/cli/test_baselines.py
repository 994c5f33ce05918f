"""`--baselines`: a user's model beside stored runs."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, TINY, scores, write_suite

from nodebench.orchestrator import plan

STUDY = {"datasets": [TINY, TINY | {"label": "other", "nodes": 90}], "seeds": 2, "figures": []}
SEARCH = {"space": {"lr": [0.01, 0.05]}, "seeds": 1}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_only_the_new_model_is_trained_and_the_baselines_folder_stays_as_it_is(command):
    write_suite(**STUDY, models=["mlp"], search=SEARCH)
    command("run", "s.yaml", "--out", "ours", "--debug")
    before, stored = contents("ours"), plan("s.yaml", out="ours").stored
    write_suite(**STUDY, models=["mlp", "sgc"], search=SEARCH)
    cells = plan("s.yaml", out="mine", baselines="ours").cells
    assert cells.groupby("model")["missing"].sum().to_dict() == {"mlp": 0, "sgc": stored}
    assert not Path("mine").exists()

    for _ in range(2):
        assert "Mean rank" in command("run", "s.yaml", "--out", "mine", "--baselines", "ours", "--debug")
    assert contents("ours") == before
    lines = sum(len(path.read_bytes().splitlines()) for path in Path("mine/store/records").iterdir())
    assert lines == 2 * stored
    theirs = scores("ours")
    shutil.rmtree("ours")
    assert theirs.items() < scores("mine").items()
    assert plan("s.yaml", out="mine").missing == 0


def test_a_folder_without_a_store_is_refused(command):
    write_suite(**STUDY)
    assert "nowhere has no store" in command("run", "s.yaml", "--baselines", "nowhere", status=2)


@pytest.mark.parametrize(
    ("suite", "dataset", "seeds"),
    [
        ("heterophily", "chameleon-filtered", None),
        ("gprgnn-table", "cora", 10),
        ("graph-mlp-table", "cora", 3),
    ],
)
def test_the_reference_stores_have_every_baseline(suite, dataset, seeds, real_data):
    real_data(dataset)
    folder = ROOT / "results/reference" / suite
    cells = plan(suite, out="mine", datasets=[dataset], seeds=seeds, baselines=folder).cells
    assert cells["model"][cells["missing"] > 0].tolist() == []
