from pathlib import Path

from helpers import cli, records, run_here
from written_reports import STUDY, text


def test_set_restyles_a_report_without_training():
    runs = run_here(**STUDY).runs.groupby("label")["test_score"]
    cli(
        "report",
        "out",
        "--set",
        "table.spread=std",
        "--set=table.decimals=1",
        "--set=table.baseline=MLP",
        "--set=figures=[cost, slices]",
    )
    mean, std = 100 * runs.mean(), 100 * runs.std()
    row = f"{mean['gcn']:.1f} ± {std['gcn']:.1f} ({mean['gcn'] - mean['mlp']:+.1f})".replace("-", "−")
    assert row in text("tables/comparison.md").replace("\u2007", "") and len(records("out")) == 15
    assert Path("out/figures/slices.pdf").exists()
    for change, message in [
        ("train.lr=1", "needs training"),
        ("table.spread=sd", '"std"'),
        ("table.models=[gat]", 'the results have no "gat"'),
    ]:
        assert message in cli("report", "out", "--set", change, status=2).stderr
    changes = ["table.baseline=gat", "table.metrics=[acc]", "figures=[{kind: axis, x: hiden}]"]
    notes = cli("report", "out", *(f"--set={change}" for change in changes)).stdout
    assert "not among the trained rows" in notes and "no finished run has acc" in notes
    assert "is not drawn" in notes and "hiden" in notes
