"""A metric's direction and format reach every table and figure, with no change outside its own file."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import TINY, run_here

from nodebench.datasets import register_metric
from nodebench.datasets.metrics import METRICS
from nodebench.models.registry import preserved_registry
from nodebench.results.tables.summaries import pairwise_table

UNTRAINED = {"name": "gcn", "label": "untrained", "train": {"lr": 1e-9}}
STUDY = {"models": [UNTRAINED, "gcn", "mlp"], "seeds": 3, "train": {"epochs": 20}}


@pytest.fixture(autouse=True)
def error():
    """A made-up metric that orders models as accuracy does, in reverse and far outside 0 to 100."""

    with preserved_registry():

        @register_metric("error", higher_is_better=False, decimals=3)
        def score(predictions, labels):
            return 1000 * (1 - (predictions == labels).mean())

        yield METRICS["error"]


def text(path):
    return Path("out", path).read_text()


def test_direction_and_format(error):
    accuracy = METRICS["accuracy"]
    assert (accuracy.signed(0.25), accuracy.shown(0.25), accuracy.format(0.25, 1)) == (0.25, 25, "25.0")
    assert (error.signed(0.25), error.shown(0.25), error.format(0.25), error.brief(0.25)) == (
        -0.25,
        0.25,
        "0.250",
        "0.25",
    )


def test_the_best_model_its_tests_and_the_ranks_do_not_depend_on_the_direction():
    study = STUDY | {"datasets": [TINY | {"phi": [0.5, 1]}], "figures": []}
    by_accuracy = run_here(**study).tables
    result = run_here(**study, metric="error")
    table = result.tables["comparison"]
    same = ["label", "best", "tied", "p_paired"]
    pd.testing.assert_frame_equal(table[same], by_accuracy["comparison"][same])
    pd.testing.assert_frame_equal(result.tables["ranks"], by_accuracy["ranks"])
    assert result.tables["ranks"]["model"].iloc[-1] == "untrained"
    lowest = table["mean"].min()
    assert f"{lowest:.3f} ± " in text("tables/comparison.md")
    assert f" of {lowest:.2f}" in text("report.html")
    assert "Test error: mean" in text("tables/comparison.md") and "the lowest mean" in text(
        "tables/comparison.md"
    )
    assert "points" not in text("tables/comparison.md") and "%" not in text("tables/datasets.md")
    means = result.runs.query("phi == 1").groupby("label")["test_score"].mean()
    pair = pairwise_table(result.cells, "untrained", "mlp")
    assert pair.data["difference"].iloc[-1] == pytest.approx(means["untrained"] - means["mlp"])


def test_figures_show_an_unscaled_metric_whole():
    models = [{"name": "gcn", "hidden": [2, 4]}]
    figures = [{"kind": "axis", "x": "hidden"}, "curves", "cost", "slices"]
    result = run_here(models=models, metric="error", save="curves", figures=figures)
    means = result.runs.groupby("hidden")["test_score"].mean()
    assert pd.read_csv("out/figures/by-hidden.csv")["mean"].tolist() == pytest.approx(means.tolist())
    labels = [figure.axes[0].get_ylabel() for figure in result.figures.values()]
    assert labels == ["Test error", "Validation error", "Test error", "Test accuracy (%)"]
    assert result.figures["by-hidden"].axes[0].get_ylim()[1] > means.max() > 101


def test_each_column_of_a_study_follows_its_own_metric():
    datasets = [TINY | {"label": "a"}, TINY | {"label": "b", "metric": "error"}]
    result = run_here(**STUDY, datasets=datasets, table={"decimals": 1})
    table = result.tables["comparison"].set_index(["dataset", "label"])
    assert table.loc["a", "best"].equals(table.loc["b", "best"])
    assert result.tables["ranks"]["mean_rank"].tolist() == sorted(
        table.loc["a", "mean"].rank(ascending=False)
    )
    page = text("tables/comparison.md")
    assert (
        f"{100 * table.loc[('a', 'gcn'), 'mean']:.1f} ± " in page
        and f"{table.loc[('b', 'gcn'), 'mean']:.1f} ± " in page
    )
    assert "Test score (% for accuracy)" in page and "Bold: the best mean" in page
