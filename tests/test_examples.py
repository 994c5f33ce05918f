import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import ROOT, cli, records, write_suite
from scipy.special import softmax

from nodebench.orchestrator import run
from nodebench.results import load

SMALL = "--set train.epochs=3 --set search.budget=9 --set search.seeds=1 --seeds 2 --datasets forum,homophilic --debug".split()


def test_the_sbatch_example_runs_its_arguments():
    command = ["bash", ROOT / "examples/study.sbatch", write_suite(), "--debug"]
    subprocess.run(
        command,
        env={"NODEBENCH": str(Path(sys.executable).with_name("nodebench"))},
        check=True,
        capture_output=True,
    )
    assert len(records("runs/s")) == 2


def test_the_tuned_example_runs(real_data):
    real_data("texas")
    report = run(ROOT / "examples/tuned.yaml", datasets=["texas"], models=["gcn"], seeds=2, debug=True)
    assert report.tables["tuning"]["tuning_runs"].tolist() == ["12/12"]


def test_the_tutorial_from_tuning_to_predictions():
    shutil.copytree(ROOT / "examples/paper", "paper")
    cli("run", "paper/paper.yaml", *SMALL, "--set", "save=[weights, predictions]")
    for name in ("tables/comparison.tex", "tables/ablation.tex", "figures/heatmap.pdf", "figures/noise.pdf"):
        assert Path("runs/paper", name).exists()
    assert pd.read_csv("runs/paper/tables/comparison.csv")["label"].unique().tolist() == [
        "mlp",
        "gcn",
        "gprgnn",
        "gated",
    ]
    assert set(pd.read_csv("runs/paper/figures/noise.csv")["kind"]) >= {"cut-hubs"}
    assert "radius=" in Path("runs/paper/tables/tuning.md").read_text()
    cli("export", "runs/paper", "--out", "paper.zip", "--graphs")
    shutil.unpack_archive("paper.zip", "package")
    assert "agree exactly" in cli("verify", "package", "--runs", 3).stdout
    results = load("runs/paper")
    assert set(results.runs["split"]) == {"long-tail ratio=3", "40/30/30"}
    assert results.runs.query("label == 'gated'")["logged_mean_gate"].between(-1, 1).all()
    keys = results.runs.query("dataset == 'forum' and label == 'gated' and perturb_kind.isna()")["key"]
    saved = [results.saved(key, "predictions") for key in keys]
    expected = pd.DataFrame(
        np.mean([softmax(each["logits"], axis=1) for each in saved], axis=0), saved[0]["ids"]
    )
    for path in Path("runs/paper/store/arrays").glob("*.predictions.npz"):
        path.unlink()

    command = [
        "predict",
        Path("runs/paper").resolve(),
        "--model",
        "gated",
        "--dataset",
        "forum",
        "--out",
        "labels.csv",
    ]
    cli(*command, cwd="runs")
    found, nodes = pd.read_csv("runs/labels.csv"), pd.read_csv("paper/forum/nodes.csv")
    assert sorted(found["id"]) == sorted(nodes.loc[nodes["label"].isna(), "id"])
    assert found.columns.tolist() == ["id", "prediction", "p_asker", "p_helper"]
    np.testing.assert_allclose(found.iloc[:, 2:], expected.loc[found["id"]], atol=1e-5)
    assert (found["prediction"] == np.where(found["p_asker"] > 0.5, "asker", "helper")).all()

    Path("paper/gated.py").write_text(Path("paper/gated.py").read_text().replace("tanh", "sigmoid"))
    assert "the model gated has changed" in cli(*command, status=2).stderr
