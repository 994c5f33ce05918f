import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TINY, clean_environment, records, run_here, suite
from sklearn import metrics
from sklearn.metrics import matthews_corrcoef

from nodebench.datasets import InputError, register_metric
from nodebench.datasets.metrics import METRICS
from nodebench.models.code.discovery import load_plugins
from nodebench.orchestrator import plan
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.cli.restyling import restyled
from nodebench.results import load, report
from nodebench.results.report.writing import write_report

PLUGIN = """
from nodebench.datasets import register_metric
from weighting import FACTOR
{other}
@register_metric("misses", higher_is_better=False, title="Misses")
def misses(labels, predictions):
    return FACTOR * (labels != predictions).mean() + {offset}
"""
ELSEWHERE = """
import pickle, pathlib
from nodebench.orchestrator.api import ExecutionOptions, Planner, Store, execute
study = pickle.loads(pathlib.Path("sent").read_bytes())
execute(Planner(study, Store(pathlib.Path("out"))), ExecutionOptions(device="cpu", debug=True))
"""
KEYS = {"plugins": ["own.py"], "metric": "misses"}


def write(factor=1, offset=0, other=""):
    Path("weighting.py").write_text(f"FACTOR = {factor}")
    Path("own.py").write_text(PLUGIN.format(offset=offset, other=other))


def assert_misses(runs, factor=1, offset=0):
    assert runs["test_misses"].tolist() == pytest.approx(
        (factor * (1 - runs["test_accuracy"]) + offset).tolist()
    )


def test_an_edit_of_the_function_or_of_what_it_uses_scores_anew_and_no_other_edit_does():
    for edit in [{}, {"offset": 2}, {"offset": 2, "factor": 3}]:
        write(**edit)
        assert_misses(run_here(**KEYS).runs, **edit)
    write(**edit, other="UNUSED = 1")
    assert plan(suite(**KEYS), out="out").missing == 0


def test_an_edit_leaves_no_old_score_in_the_rows_that_a_flag_left_out():
    write()
    run_here(**KEYS, models=["gcn", "mlp"])
    write(offset=5)
    assert_misses(run_here(**KEYS, models=["gcn", "mlp"], flags={"models": ["gcn"]}).runs, offset=5)


def test_a_report_needs_no_plugin():
    write()
    run_here(plugins=["own.py"], models=["gcn", "mlp"], table={"metrics": ["accuracy", "misses", "ece"]})
    load_plugins([])
    assert "misses" not in METRICS
    table = report("out").tables["comparison"].set_index(["metric", "label"])
    assert table.loc["misses", "best"].equals(table.loc["accuracy", "best"])
    assert "cSBM: Misses" in Path("out/tables/comparison.md").read_text()
    assert_misses(
        restyled(load("out"), ["metric=misses"]).runs.assign(test_misses=lambda runs: runs["test_score"])
    )


def test_a_metric_that_is_set_for_a_report_replaces_the_tables():
    run_here(table={"metrics": ["accuracy", "ece"]})
    table = write_report(restyled(load("out"), ["metric=nll"]), ["out"], None).tables["comparison"]
    assert table["metric"].tolist() == ["nll"]


def test_a_process_without_the_files_gets_a_plugins_metric_and_a_notebooks():
    write(offset=2)
    register_metric("nodes")(lambda labels: len(labels))
    planner = prepare(suite(**KEYS, table={"metrics": ["nodes"]}), "out")
    Path("sent").write_bytes(pickle.dumps(planner.study))
    for name in ("own.py", "weighting.py"):
        Path(name).unlink()
    subprocess.run([sys.executable, "-c", ELSEWHERE], env=clean_environment(), check=True)
    runs = load("out").runs
    assert_misses(runs, offset=2)
    assert set(runs["test_nodes"]) == {records("out")[0]["sizes"][2]}


def test_a_scikit_learn_function_is_a_metric_as_it_is_and_selects_epochs():
    register_metric("mcc")(matthews_corrcoef)
    result = run_here(metric="mcc", save="predictions", train={"epochs": 4, "select": "score"})
    first = result.runs.iloc[0]
    saved = load("out").saved(first["key"], "predictions")
    nodes = saved["test"]
    assert first["test_score"] == matthews_corrcoef(saved["labels"][nodes], saved["logits"][nodes].argmax(1))


def test_runs_are_done_again_only_for_a_metric_that_is_asked_for():
    run_here()
    register_metric("nodes")(lambda labels: len(labels))
    assert plan(suite(metric="ece"), out="out").missing == 0
    assert plan(suite(table={"metrics": ["nodes"]}), out="out").missing == 2


def test_mistakes_are_named():
    with pytest.raises(InputError, match="taken by a built-in"):
        register_metric("accuracy")
    register_metric("odd")(lambda truth, guess: 0)
    for keys in ({"metric": "odd"}, {"table": {"metrics": ["odd"]}}):
        with pytest.raises(
            InputError, match='has the argument "truth", which csbm lacks. It can ask for labels'
        ):
            plan(suite(**keys))
    with pytest.raises(InputError, match='table.metrics.0.: there is no metric "acuracy".* Did you mean'):
        run_here(table={"metrics": ["acuracy"]})
    with pytest.raises(InputError, match="r2 does not apply to csbm"):
        run_here(datasets=[TINY | {"metric": "r2"}])
    register_metric("empty")(lambda labels: None)
    assert "returned None, not one finite number" in run_here(metric="empty").runs["reason"][0]


def test_a_further_metric_without_a_value_costs_only_its_own_column():
    register_metric("undefined")(lambda labels: float("nan"))
    result = run_here(table={"metrics": ["accuracy", "undefined"]})
    assert set(result.runs["status"]) == {"ok"} and result.runs["test_score"].notna().all()
    assert any("no score by undefined: the metric undefined returned nan" in note for note in result.notes)


def test_a_run_fails_if_its_metric_has_no_value_at_the_end():
    register_metric("undefined")(lambda labels: float("nan"))
    assert "returned nan" in run_here(metric="undefined").runs["reason"][0]


@pytest.mark.parametrize("select", ["loss", "score"])
def test_a_metric_without_a_value_at_some_epochs_does_not_fail_the_run(select, monkeypatch):
    class Late(torch.nn.Linear):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)

        def forward(self, x, epoch):
            return super().forward(x) * (epoch > 2)

    monkeypatch.setattr("nodebench.orchestrator.training.selection.SECONDS_BETWEEN_REPORTS", -1)
    register_metric("spread")(lambda logits: logits.std() or float("nan"))
    train = {"epochs": 30, "lr": 0.05, "select": select}
    runs = run_here(models=[Late], metric="spread", train=train, save=["curves"]).runs
    assert set(runs["status"]) == {"ok"} and (runs["best_epoch"] > 2).all()


@pytest.mark.parametrize(
    ("function", "built_in"),
    [
        (metrics.roc_auc_score, "roc_auc"),
        (metrics.log_loss, "nll"),
        (metrics.average_precision_score, "average_precision"),
        (partial(metrics.f1_score, average="macro"), "macro_f1"),
    ],
)
def test_scikit_learns_metrics_register_as_they_are_on_two_classes(function, built_in):
    register_metric("theirs")(function)
    runs = run_here(table={"metrics": ["theirs"]}).runs
    assert runs["test_theirs"].tolist() == pytest.approx(runs[f"test_{built_in}"].tolist())


def test_more_of_scikit_learns_metrics_give_what_they_give_when_called_by_hand():
    of_classes = "accuracy_score balanced_accuracy_score f1_score precision_score recall_score jaccard_score"
    of_classes += (
        " cohen_kappa_score hamming_loss zero_one_loss normalized_mutual_info_score adjusted_rand_score"
    )
    of_probabilities = ["brier_score_loss", "d2_log_loss_score"]
    names = [*of_classes.split(), *of_probabilities]
    for name in names:
        register_metric(name)(getattr(metrics, name))
    run = run_here(seeds=1, save=["predictions"], table={"metrics": names}, train={"epochs": 20}).runs.iloc[0]
    saved = load("out").saved(run["key"], "predictions")
    logits, labels = saved["logits"][saved["test"]], saved["labels"][saved["test"]]
    for name in names:
        answers = (
            torch.tensor(logits).softmax(1)[:, 1].numpy() if name in of_probabilities else logits.argmax(1)
        )
        assert run[f"test_{name}"] == pytest.approx(getattr(metrics, name)(labels, answers), abs=1e-6)


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_a_metric_can_ask_for_the_nodes_and_their_attributes():
    groups = np.array(["north", "south", "south"] * 20)
    table = {"id": range(60), "label": np.arange(60) % 2, "f": np.arange(60) % 7, "region": groups}
    Path("g").mkdir()
    pd.DataFrame(table).to_csv("g/nodes.csv", index=False)
    pd.DataFrame({"source": range(59), "target": range(1, 60)}).to_csv("g/edges.csv", index=False)

    @register_metric("gap", higher_is_better=False)
    def gap(predictions, labels, nodes, region):
        assert (region == groups[nodes]).all() and (labels == nodes % 2).all()
        return abs(predictions[region == "north"].mean() - predictions[region == "south"].mean())

    keys = {"metric": "gap", "seeds": 1, "figures": [], "train": {"epochs": 3, "select": "score"}}
    entry = {"name": "g", "path": "g", "columns": {"attributes": ["region"]}}
    runs = run_here(datasets=[entry], save=["predictions", "curves"], **keys).runs
    saved = load("out").saved(runs["key"][0], "predictions")
    test = np.arange(60)[saved["test"]]
    assert runs["test_score"].item() == gap(saved["logits"][test].argmax(1), test % 2, test, groups[test])
    with pytest.raises(InputError, match='gap has the argument "region", which g lacks'):
        run_here(datasets=[entry | {"columns": {"ignore": ["region"]}}], **keys)
    both = run_here("both", datasets=[entry, TINY], seeds=1, table={"metrics": ["accuracy", "gap"]}).runs
    assert both.set_index("dataset")["test_gap"].notna().to_dict() == {"g": True, "csbm": False}

    @register_metric("northern")
    def northern(labels, region=None, nodes=None):
        assert len(nodes) == len(labels)
        return -1 if region is None else (region == "north").sum()

    runs = run_here("optional", datasets=[entry, TINY], seeds=1, metric="northern", figures=[]).runs
    assert runs.set_index("dataset")["test_score"].to_dict() == {"g": (test % 3 == 0).sum(), "csbm": -1}
