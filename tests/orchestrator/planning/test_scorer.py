import shutil
from pathlib import Path

import numpy as np
import pytest
import target_graphs
from helpers import records, run_here, suite, write_suite

from nodebench.datasets import register_metric
from nodebench.orchestrator import plan
from nodebench.results import load
from nodebench.results.store.files import Store

PLUGIN = """
from pathlib import Path
import numpy as np
from nodebench.datasets import register_metric

@register_metric("late")
def late(logits, labels, nodes):
    return {factor} * float(Path("offset.txt").read_text()) + np.nanmean(logits.T * labels.T * np.sqrt(nodes))
"""
SAVED = {"save": ["predictions"], "plugins": ["late.py"], "figures": []}
SHOWN = {"table": {"metrics": ["late"]}}


@pytest.fixture(autouse=True)
def plugin():
    Path("late.py").write_text(PLUGIN.format(factor=1))
    Path("offset.txt").write_text("1")


def stored(folder):
    fields = ("status", "val", "test", "majority", "metric_revisions", "warnings", "files", "best_epoch")
    store = Store(Path(folder))
    return {key: [getattr(store.get(key), name) for name in fields] for key in load(folder).runs["key"]}


def without_training(monkeypatch, **keys):
    with monkeypatch.context() as patch:
        patch.setattr("nodebench.orchestrator.training.runner.Runner.run", None)
        return run_here(**keys)


@pytest.mark.parametrize("asked", [SHOWN, {"metric": "late"}])
@pytest.mark.parametrize("graph", ["class", "inductive", "regression", "multi-label"])
def test_a_new_or_edited_metric_gets_the_scores_of_a_fresh_run_without_training(monkeypatch, graph, asked):
    keys = SAVED | {"inductive": graph == "inductive"}
    if graph in ("regression", "multi-label"):
        keys["datasets"] = [target_graphs.entry(graph)]
    run_here(**keys)
    for factor in (1, 2):
        Path("late.py").write_text(PLUGIN.format(factor=factor))
        before = records("out")
        planned = plan(suite(**keys, **asked), out="out")
        assert planned.missing == 0 and "2 runs are scored from their saved predictions" in planned.notes[0]
        assert records("out") == before
        assert without_training(monkeypatch, **keys, **asked).runs["test_late"].notna().all()
        run_here(f"fresh-{factor}", **keys, **asked)
        assert stored("out") == stored(f"fresh-{factor}")
        assert plan(suite(**keys, **asked), out="out").notes == []


def method(x, out_channels, evaluate):
    evaluate(x[:, :out_channels])


@pytest.mark.parametrize(
    ("keys", "asked", "reason"),
    [
        ({"save": []}, SHOWN, "predictions were not saved"),
        ({"perturb": [{"kind": "drop", "rates": [0.5]}]}, SHOWN, "perturbations need the model"),
        ({"train": {"epochs": 4, "select": "score"}}, {"metric": "late"}, "it selects their epoch"),
        ({"save": ["predictions", "curves"]}, {"metric": "late"}, "at every epoch"),
        ({"models": [method]}, {"metric": "late"}, "a method is told its score"),
        ({"search": {"space": {"hidden": [4, 8]}, "seeds": 1}}, {"metric": "late"}, "a search's winner"),
    ],
)
def test_the_plan_says_why_a_new_metric_needs_training(keys, asked, reason):
    keys = SAVED | keys
    run_here(**keys)
    planned = plan(suite(**keys, **asked), out="out")
    assert planned.missing >= 2 and reason in " ".join(planned.notes)
    run_here(**keys, **asked)
    run_here("fresh", **keys, **asked)
    assert stored("out") == stored("fresh")


def test_a_tuned_study_gets_a_further_metric_without_training(monkeypatch):
    keys = SAVED | {"search": {"space": {"hidden": [4, 8]}, "seeds": 1}}
    run_here(**keys)
    assert without_training(monkeypatch, **keys, **SHOWN).runs["test_late"].notna().all()


def test_predictions_of_another_fit_are_not_scored():
    key = run_here(**SAVED).runs["key"][0]
    saved = load("out").saved(key, "predictions")
    Store(Path("out")).add_arrays(key, "predictions", saved | {"logits": -saved["logits"]})
    planned = plan(suite(**SAVED, **SHOWN), out="out")
    assert planned.missing == 1 and "do not give their stored scores" in planned.notes[0]


def test_a_file_that_the_new_metric_read_still_counts():
    run_here(**SAVED)
    before = run_here(**SAVED, **SHOWN).runs["test_late"]
    Path("offset.txt").write_text("3")
    assert np.allclose(run_here(**SAVED, **SHOWN).runs["test_late"], before + 2)


def test_a_further_metric_that_fails_leaves_a_warning_and_is_stored_once(monkeypatch):
    keys = {"save": ["predictions"], "figures": []}
    run_here(**keys)
    register_metric("odd")(lambda labels: 1 / 0)
    for _ in range(2):
        notes = without_training(monkeypatch, **keys, table={"metrics": ["accuracy", "odd"]}).notes
        assert any("no score by odd: division by zero" in note for note in notes) and len(records("out")) == 4


def test_a_study_that_was_scored_later_passes_export_and_verify(command):
    command("run", write_suite(**SAVED), "--out", "out", "--debug")
    command("run", write_suite(**SAVED, **SHOWN), "--out", "out", "--debug")
    command("export", "out", "--out", "package.zip")
    shutil.unpack_archive("package.zip", "package")
    for folder in ("out", "package"):
        assert "agree exactly" in command("verify", folder)
