import numpy as np
import pandas as pd
import pytest
from helpers import run_here, small_graph

from nodebench.results import load
from nodebench.results.figures import KINDS

pytestmark = pytest.mark.xdist_group("browser")  # which has the study with every figure too


def test_slices_the_heatmap_and_the_cost_show_the_stored_runs():
    figures = [
        {"kind": "slices", "by": "class"},
        {"kind": "heatmap", "x": "hidden", "y": "lr"},
        "cost",
        {"kind": "slices", "by": "degree"},
    ]
    model = {"name": "gcn", "hidden": [16, 2], "train": {"lr": [0.01, 0.1]}}
    result = run_here(
        datasets=[small_graph(nodes=150).to_pyg()], models=[model], figures=figures, save="predictions"
    )
    runs, row = result.runs.query("hidden == 2 and lr == 0.1"), "gcn (hidden=2, lr=0.1)"
    saved = [load("out").saved(key, "predictions") for key in runs["key"]]
    recall = [(s["logits"][s["test"]][s["labels"][s["test"]] == 1].argmax(axis=1) == 1).mean() for s in saved]
    slices, heatmap, cost = (pd.read_csv(f"out/figures/{name}.csv") for name in ("slices", "heatmap", "cost"))
    assert slices[slices["line"] == row].query("x == 1")["mean"].item() == pytest.approx(
        100 * np.mean(recall)
    )
    assert heatmap.query("x == 2 and y == 0.1")["mean"].item() == pytest.approx(
        100 * runs["test_score"].mean()
    )
    assert [label.get_text() for label in result.figures["heatmap"].axes[0].get_xticklabels()] == ["2", "16"]
    measured = runs[["train_seconds", "parameters", "peak_memory_mb"]].median().to_dict()
    measured["total_seconds"] = (runs["prepare_seconds"] + runs["train_seconds"]).median()
    assert (
        cost[cost["line"] == row].set_index("cost")["x"].to_dict() == pytest.approx(measured)
        and not result.notes
    )


def test_every_kind_of_figure(every_figure):
    result = every_figure
    assert len(result.figures) == len(KINDS) and not result.notes
    assert (result.folder / "report.html").read_text().count("Download PDF") == len(KINDS)
    for ax in (ax for name in ("curves", "missing-edges") for ax in result.figures[name].axes):
        assert -1 <= ax.get_ylim()[0] < ax.get_ylim()[1] <= 101
    gamma, response = (
        pd.read_csv(result.folder / f"figures/{name}.csv") for name in ("gpr-weights", "frequency-response")
    )
    sums = gamma.groupby(["panel", "line"], sort=False)["mean"].sum()
    np.testing.assert_allclose(sums, response.query("x == 1")["mean"])
    edges = pd.read_csv(result.folder / "figures/missing-edges.csv")
    stored = pd.read_csv(result.folder / "perturbations.csv").query("kind != 'mask-features'")
    means = stored.groupby(["phi", "label", "hops", "kind", "when", "rate"], dropna=False)[
        "test_score"
    ].mean()
    np.testing.assert_allclose(sorted(edges["mean"]), sorted(100 * means))
    assert (
        result.tables["efficiency"][["training_s", "test_nodes_ms", "whole_graph_ms", "parameters"]] > 0
    ).all(axis=None)


def test_a_name_that_starts_with_an_underscore_stays_in_the_legend():
    result = run_here(models=[{"name": "gcn", "label": "_draft"}, "mlp"], figures=["cost"])
    (legend,) = result.figures["cost"].legends
    assert [text.get_text() for text in legend.get_texts()] == ["_draft", "MLP"]


@pytest.mark.parametrize(("count", "bands"), [(4, 4), (9, 0)])
def test_many_curves_go_without_bands(count, bands):
    result = run_here(
        models=[{"name": "mlp", "hidden": list(range(2, 2 + count))}], save="curves", figures=["curves"]
    )
    ax = result.figures["curves"].axes[0]
    assert (len(ax.lines), len(ax.collections)) == (count, bands)
