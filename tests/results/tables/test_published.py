import pytest
from helpers import run_here
from written_reports import text

from nodebench.results.tables.cited import verdict


def test_published_scores_stand_apart_from_ours(real_data):
    real_data("texas")
    models = ["gprgnn", {"name": "mlp", "label": "gcn"}, {"name": "gat", "train": {"lr": 1e30}}]
    result = run_here(datasets=["texas"], models=models, published="gprgnn-paper")
    (row,) = result.tables["published-gprgnn-paper"].to_dict("records")
    assert (row["model"], row["published"]) == ("gprgnn", 92.92) and row["difference"] == pytest.approx(
        row["ours"] - 92.92
    )
    assert "| GAT | diverged |" in text("tables/comparison.md") and "92.92" not in text(
        "tables/comparison.md"
    )


def test_verdicts():
    found = [verdict(*case) for case in [(-1.5, None, None), (2, 1.5, 0.6), (2, 1, None), (-3, 1, 1)]]
    assert found == ["match", "overlap", "above", "below"]
