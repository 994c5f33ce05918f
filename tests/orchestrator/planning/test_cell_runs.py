from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import records, run_here, scores, suite
from queued_runs import success
from searches import SEARCH

from nodebench.datasets import load
from nodebench.datasets.metrics import METRICS, Metric
from nodebench.datasets.splits import make_split
from nodebench.orchestrator import plan
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.planning.planner import Planner


def winners(report):
    return report.tables["tuning"]["winner"].tolist()


def test_tuning_has_its_own_seeds_and_no_test_score():
    report = run_here(search=SEARCH | {"within_split": False}, train={"epochs": 15})
    tuning = [record for record in records("out") if record["seed"] < 0]
    assert len(tuning) == 6 * 3 and not any("test" in record for record in tuning)
    assert len(report.runs) == 2 and "1e-05" not in winners(report)[0]
    assert "one choice for all splits" in Path("out/tables/comparison.md").read_text()


def test_by_default_each_split_chooses_on_one_tuning_seed_of_its_own():
    run_here(search={"space": SEARCH["space"]})
    tuning = [(record["split_index"], record["repeat"]) for record in records("out") if "test" not in record]
    assert sorted(tuning) == [(0, -1)] * 6 + [(1, -1)] * 6
    assert "within each split" in Path("out/tables/comparison.md").read_text()


FLIPS = np.random.default_rng(100).integers(2, size=(40, 184))


def coin(data, evaluate, flip=0):
    evaluate({"logits": torch.eye(2)[FLIPS[flip, : data.num_nodes]]})


def test_the_best_of_40_coin_flips_is_no_better_than_a_coin():
    def mean_score(labels_seed, **search):
        """Each run's score is worked out here, which is much quicker than running it."""
        data = load("csbm", nodes=184, features=4).to_pyg()
        data.y = torch.from_numpy(np.random.default_rng(labels_seed).integers(2, size=184))
        search |= {"space": {"flip": list(range(40))}}
        planner = prepare(suite(datasets=[data], models=[coin], seeds=10, search=search), "out")
        (cell,) = planner.study.cells
        right = data.y.numpy() == FLIPS

        def score(run, part):
            nodes = make_split(cell.source.graph, cell.split, run.seed).parts[part]
            return right[run.recipe.settings["flip"], nodes].mean()

        planner.cell_runs[0].advance(lambda run: score(run, "val"))
        return np.mean([score(run, "test") for run in planner.cell_runs[0].final])

    assert np.mean([mean_score(seed) for seed in range(8)]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([mean_score(seed, within_split=False) for seed in range(8)]) > 0.54


@pytest.mark.parametrize(
    ("masks", "split", "searches", "tuning_seeds"),
    [(1, "public", 1, 3), (1, "fixed", 1, 3), (2, "fixed", 2, 1), (2, "dense", 5, 1)],
)
def test_there_is_one_search_for_each_split_that_differs(masks, split, searches, tuning_seeds):
    data = load("csbm", nodes=90, features=4).to_pyg()
    parts = (torch.arange(90)[:, None] // 2 + torch.arange(masks)) % 3
    data.train_mask, data.val_mask, data.test_mask = (parts == part for part in range(3))
    keys = {"datasets": [data], "splits": [split], "seeds": 5, "search": {"space": {"lr": [0.001, 0.1]}}}
    planned = plan(suite(**keys))
    assert planned.cells[["runs", "tuning"]].values.tolist() == [
        [planned.missing, searches * tuning_seeds * 2]
    ]
    assert (f"{searches} searches take {2 * searches} runs" in " ".join(planned.notes)) == (searches > 1)
    (cell,) = run_here(**keys).cells
    assert len(records("out")) == planned.missing and len(cell.ok) == 5
    assert len({(run.split_index, run.train["lr"]) for run in cell.ok}) == searches


def test_scrambling_the_test_labels_leaves_the_choice_unchanged():
    data = load("csbm", nodes=200, features=20).to_pyg()
    data.train_mask, data.val_mask, data.test_mask = (torch.arange(200) % 3 == part for part in range(3))
    scrambled = data.clone()
    scrambled.y[data.test_mask] = 1 - data.y[data.test_mask]
    keys = {"splits": ["public"], "search": SEARCH, "train": {"epochs": 15}}
    honest, other = (
        run_here(name, datasets=[graph], **keys) for name, graph in [("a", data), ("b", scrambled)]
    )
    assert winners(honest) == winners(other)
    assert honest.runs["val_score"].equals(other.runs["val_score"])
    np.testing.assert_allclose(honest.runs["test_score"], 1 - other.runs["test_score"])


def test_an_interrupted_search_resumes_to_the_same_winners(monkeypatch):
    keys = {"models": ["gcn", "mlp"], "search": SEARCH}
    expected, finish = run_here("whole", **keys), Planner.finish

    def interrupted(planner, outcome):
        if len(records("out")) == 13:
            raise KeyboardInterrupt
        return finish(planner, outcome)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Planner, "finish", interrupted)
        run_here(**keys)
    assert plan(suite(**keys), out="out").missing == len(records("whole")) - 13
    assert winners(run_here(**keys)) == winners(expected)
    assert scores("out") == scores("whole") and len(records("out")) == len(records("whole"))


def test_a_larger_budget_reuses_what_is_stored():
    run_here(search=SEARCH | {"budget": 3})
    run_here(search=SEARCH | {"budget": 6})
    assert len({record["key"] for record in records("out")}) == len(records("out"))


@pytest.mark.parametrize("method", ["grid", "halving", "tpe"])
def test_a_search_minimises_an_error_and_stores_it_with_its_own_sign(monkeypatch, method):
    error = Metric("Error", higher_is_better=False, scale=1, score=lambda labels: 0.0, reads=("labels",))
    monkeypatch.setitem(METRICS, "accuracy", error)
    search = {"space": {"hidden": list(range(2, 14))}, "method": method, "budget": 12}
    planner = prepare(suite(search=search), "out")
    runs = list(planner.runs)
    with planner.store:
        while runs:
            outcome = success(runs.pop())
            outcome.record.val = outcome.record.test = {"accuracy": 10.0 * outcome.record.settings["hidden"]}
            outcome.record.sizes = [1, 1, 1]
            runs += planner.finish(outcome)
    assert list(map(astuple, planner.manifest().cells[0].search.winners)) == [({"hidden": 2}, {}, 20.0)] * 2
