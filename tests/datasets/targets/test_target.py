"""Whole studies on multi-label and regression targets."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import BUILT_IN_MODELS, TINY, records, run_here, suite
from sklearn.metrics import mean_absolute_error
from target_graphs import NODES, data_of, entry

from nodebench.datasets import load as load_graph
from nodebench.datasets.statistics import audit
from nodebench.datasets.targets import MultiLabel, Regression
from nodebench.errors import StoreError
from nodebench.models import register_method
from nodebench.models.registry import MODELS, preserved_registry
from nodebench.orchestrator import load_model, plan
from nodebench.orchestrator.cli.listing import show_audit
from nodebench.orchestrator.cli.output import show_report
from nodebench.orchestrator.cli.restyling import restyled
from nodebench.orchestrator.trained import predictions
from nodebench.results import load
from nodebench.results.report.writing import write_report

QUICK = {
    "grace": {"pretrain_epochs": 2},
    "dgi": {"hidden": 8, "pretrain_epochs": 2},
    "deepwalk": {"walks": 1, "length": 8},
}
each_target = pytest.mark.parametrize("target", ["multi-label", "regression"])


class Linear(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x):
        return self.linear(x).squeeze(1)


@each_target
def test_every_built_in_model_runs_or_is_skipped_with_the_reason(target):
    models = [{"name": name} | QUICK.get(name, {}) for name in BUILT_IN_MODELS]
    runs = run_here(datasets=[entry(target)], models=models, seeds=1, train={"epochs": 2}, figures=[]).runs
    for run in runs.itertuples():
        if target in MODELS[run.model].declared.targets:
            assert run.status == "ok", (run.model, run.reason)
        else:
            assert (run.status, run.reason) == ("skipped", f"{run.model} takes no {target} target")


@each_target
def test_a_module_learns_and_every_perturbation_and_figure_is_drawn_or_explained(target):
    perturb = [{"kind": kind, "rates": [0.5]} for kind in ("drop", "corrupt", "mask-features", "flip-labels")]
    figures = ["curves", "embeddings", "noise", "missing-edges", "slices", "cost"]
    result = run_here(
        datasets=[entry(target)], models=[Linear], train={"epochs": 40, "lr": 0.1}, perturb=perturb,
        save=["curves", "embeddings"], figures=figures,
    )  # fmt: skip
    scores = load("out").perturbations
    means = scores.groupby(["kind", "rate"])["test_score"].mean()
    assert means["drop", 0.5] > 0.8
    assert max(means["flip-labels", 0.5], means["mask-features", 0.5]) < means["drop", 0]
    not_drawn = (
        {"embeddings", "slices"} if target == "regression" else {"embeddings"}
    )  # it has no hidden layer
    assert set(figures) - set(result.figures) == not_drawn
    assert target != "regression" or "a regression target has no accuracy by" in " ".join(result.notes)


@each_target
def test_an_inductive_run_learns(target):
    result = run_here(
        datasets=[entry(target, inductive=True)], models=[Linear], train={"epochs": 40, "lr": 0.1}
    )
    assert result.runs["test_score"].min() > 0.7


def test_what_means_nothing_for_a_target_is_skipped_with_the_reason():
    splits = ["dense", {"per_class": 5, "val_per_class": 5}]
    models = ["mlp", {"name": "mlp", "label": "weighted", "train": {"class_weights": "balanced"}}]
    datasets = [TINY, entry("multi-label"), entry("regression")]
    runs = run_here(datasets=datasets, models=models, splits=splits, seeds=1, figures=[]).runs
    assert runs["reason"].value_counts().to_dict() == {
        "per_class does not apply to a multi-label target": 2,
        "per_class does not apply to a regression target": 2,
        "class_weights does not apply to a regression target": 1,
    }
    assert "most common class, or each label's frequency" in Path("out/tables/datasets.md").read_text()


@pytest.mark.parametrize("kind", [MultiLabel, Regression])
def test_a_missing_entry_has_no_part_in_the_loss(kind):
    labels = torch.tensor([[1, np.nan], [0, 1]])
    outputs = torch.tensor([[0.5, 9], [-1, 2]], requires_grad=True)
    loss = kind(("a", "b")).loss(labels)(outputs, labels)
    loss.backward()
    known = ~labels.isnan()
    plain = torch.nn.BCEWithLogitsLoss() if kind is MultiLabel else torch.nn.MSELoss()
    assert loss.item() == pytest.approx(plain(outputs[known], labels[known]).item())
    assert outputs.grad.ne(0).equal(known)


def test_a_regression_target_is_standardised_by_the_training_nodes_and_leaves_in_its_own_units():
    data = data_of("regression")
    data.train_mask, data.val_mask, data.test_mask = (torch.arange(NODES) % 3 == part for part in range(3))
    keys = {
        "models": [Linear],
        "splits": ["fixed"],
        "seeds": 1,
        "train": {"epochs": 40, "lr": 0.1},
        "metric": "mae",
    }
    run = run_here(datasets=[entry("regression", data)], save=["predictions", "weights"], **keys).runs.iloc[0]
    saved = load("out").saved(run["key"], "predictions")
    assert 200 < run["test_score"] < 800  # the noise alone gives 410, and a constant 1,440
    assert run["test_score"] == pytest.approx(
        mean_absolute_error(data.y[saved["test"]], saved["logits"][saved["test"]])
    )
    model = load_model("out", run["key"])
    assert model.target_mean.item() == pytest.approx(data.y[saved["train"]].mean().item(), rel=1e-12)
    restored = model(data.x).detach() * model.target_std + model.target_mean
    np.testing.assert_allclose(restored, saved["logits"][:, 0], rtol=1e-8)
    frame, _ = predictions(Path("out"), None, None, None, False, None)
    np.testing.assert_allclose(frame["prediction"], saved["logits"][-5:, 0])
    data.y[data.test_mask] *= 7
    run_here("other", datasets=[entry("regression", data)], **keys)
    assert records("other")[0]["val"] == records("out")[0]["val"]


@each_target
def test_a_methods_predictions_are_in_the_units_of_its_y(target):
    with preserved_registry():

        @register_method("least-squares")
        def least_squares(data, evaluate):
            known = ~data.y.isnan().any(dim=1)
            assert not (known & ~data.train_mask).any()
            x = torch.nn.functional.pad(data.x, (0, 1), value=1)
            fitted = x @ torch.linalg.lstsq(x[known], data.y[known]).solution
            if target == "regression":
                evaluate(fitted[:, 0].numpy())
            else:
                evaluate(fitted.clamp(0, 1), probabilities=True)

        result = run_here(datasets=[entry(target)], models=["least-squares"], save="predictions", train={})
    assert result.runs["test_score"].min() > 0.7
    frame, _ = predictions(Path("out"), None, None, None, False, None)
    assert list(frame) == ["id", "prediction", *(["p_0", "p_1", "p_2"] if target == "multi-label" else [])]


@pytest.mark.parametrize(("target", "labels"), [("regression", [-30, 50]), ("multi-label", [[1, 0], [0, 1]])])
def test_label_propagation_gives_a_clique_its_own_labels(target, labels):
    data = data_of(target)
    side = torch.arange(NODES) % 2
    data.edge_index = (side[:, None] == side).fill_diagonal_(False).nonzero().T
    data.y = torch.tensor(labels)[side]
    metric = "rmse" if target == "regression" else "nll"
    runs = run_here(datasets=[entry(target, data)], models=["label-propagation"], metric=metric).runs
    assert runs["test_score"].max() < 1e-3


def test_a_search_under_an_error_picks_the_lowest_and_report_shows_any_stored_metric():
    search = {"space": {"lr": [1e-9, 0.1, 1e-8]}, "seeds": 1, "within_split": False}
    models = [{"name": "mlp", "search": search}, {"name": "mlp", "label": "untrained", "train": {"lr": 1e-9}}]
    train = {"epochs": 30, "select": "score"}
    result = run_here(datasets=[entry("regression")], models=models, metric="rmse", train=train)
    candidates = result.tables["candidates"].sort_values("validation")
    assert (candidates["candidate"].iloc[0], candidates["winner"].tolist()) == (
        "lr=0.1",
        [True, False, False],
    )
    assert result.tables["comparison"]["best"].tolist() == [True, False]
    again = write_report(restyled(load("out"), ["metric=r2"]), ["out"], None)
    assert again.runs["test_score"].equals(result.runs["test_r2"])
    assert again.tables["tuning"].equals(result.tables["tuning"])
    assert "were chosen by RMSE" in Path("out/tables/comparison.md").read_text()
    assert "metric: rmse" in Path("out/winners.yaml").read_text()
    with pytest.raises(StoreError, match='no stored run has a score by "accuracy"'):
        restyled(load("out"), ["metric=accuracy"])


def test_a_model_that_predicts_one_class_is_warned_of(capsys):
    class Constant(Linear):
        def forward(self, x):
            return self.linear(0 * x)

    result = run_here(models=[Constant, Linear], train={"epochs": 20})
    warning = "These models predict a single class for every test node: Constant on csbm (2 of 2 runs)."
    assert result.collapsed == [warning]
    assert "the same answer: Constant on cSBM." in Path("out/tables/comparison.tex").read_text()
    show_report(result)
    assert warning in capsys.readouterr().out and warning in Path("out/report.html").read_text()


def test_a_softmax_at_the_end_of_a_regression_is_warned_of():
    class Exclusive(Linear):
        def forward(self, x):
            return self.linear(x).log_softmax(dim=1)

    assert "ends in a softmax" in " ".join(
        run_here(datasets=[entry("regression")], models=[Exclusive], seeds=1).notes
    )


@each_target
def test_the_audit_names_the_target(target, capsys):
    show_audit(audit(load_graph(data_of(target), target=target)))
    text = capsys.readouterr().out
    assert target in text and ("homophily" in text) == (target == "multi-label")


def test_the_fifths_of_a_regression_target_have_different_names():
    names, member = Regression(("a",)).groups(5e6 + np.arange(11.0)[:, None])
    assert names[:2] == ["5000000 to 5000002", "5000002 to 5000004"]
    assert np.bincount(member).tolist() == [3, 2, 2, 2, 2]


def test_multi_label_homophily_is_the_jaccard_similarity_of_the_known_labels():
    labels = np.array([[1, 1, 0], [1, 0, 1], [1, np.nan, 0], [0, 0, 0]])
    likeness = MultiLabel(("a", "b", "c")).likeness(labels, np.array([[0, 0, 0], [1, 2, 3]]))
    assert likeness.tolist() == [1 / 3, 1, 0]


def test_a_figure_that_regression_cannot_have_does_not_make_its_runs_train_again():
    keys = {"datasets": [entry("regression")], "splits": [{"train": 0.5, "val": 0.25}], "seeds": 1}
    keys["figures"] = [{"kind": "slices", "by": "degree"}]
    run_here(**keys)
    assert plan(suite(**keys), out="out").missing == 0


@pytest.mark.parametrize("form", [lambda y: y, lambda y: {"logits": y}, lambda y: lambda data: y])
def test_what_a_method_returns_after_its_evaluations_is_one_more(form):
    def method(data, evaluate):
        evaluate(-data.x[:, 0])
        return form(data.x[:, :3].sum(dim=1) / 2)

    run_here(
        datasets=[entry("regression")],
        splits=[{"train": 0.5, "val": 0.25}],
        models=[method],
        seeds=1,
        figures=[],
    )
    assert records("out")[0]["best_epoch"] == 2
