"""A function with its own loop gets its script's score, and all that a module gets."""

import builtins
import gc
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import scripts
import torch
from helpers import ROOT, TINY, records, run_here, suite

from nodebench.datasets import load as load_graph
from nodebench.errors import InputError, StoreError
from nodebench.models import register_method
from nodebench.orchestrator import Suite, load_model, plan, run
from nodebench.orchestrator.cli.checking import check_models
from nodebench.orchestrator.trained import predictions
from nodebench.results import load

DROP = {"kind": "drop", "rates": [1]}


def graph():
    data = load_graph("csbm", nodes=300, features=12, phi=0.5, epsilon=5).to_pyg()
    data.train_mask, data.val_mask, data.test_mask = (torch.arange(300) % 3 == part for part in range(3))
    return data


def run_method(method, **keys):
    return run_here(
        **{"datasets": [graph()], "splits": ["fixed"], "models": [method], "seeds": 1, "figures": []} | keys
    )


@pytest.mark.parametrize("name", scripts.SCRIPTS)
def test_five_added_lines_give_a_scripts_own_score(name):
    exec(scripts.version(name, "-"), script := {})
    expected = [script["main"](load_graph(graph()).to_pyg().sort(), seed) for seed in range(2)]
    Path("mine.py").write_text(scripts.version(name, "+"))
    report = run_method("mine", plugins=["mine.py"], seeds=2, train={"select": "score"})
    assert report.runs["test_score"].tolist() == pytest.approx(expected), report.runs["reason"][0]
    assert scripts.added_lines(name) <= 5 and report.notes == [] and min(expected) > 0.5


def votes(data, hops=1):
    """Each node's logits are the labels of its training neighbours."""
    known = torch.nn.functional.one_hot(data.y + 1, 3)[:, 1:].float()
    for _ in range(hops):
        known = torch.zeros_like(known).index_add_(0, data.edge_index[1], known[data.edge_index[0]])
    return known - 0.25


def voting(data, evaluate, hops: int = 1, scale: float = 1.0):
    evaluate(lambda data: {"logits": scale * votes(data, hops), "embedding": data.x[:, :5]})


def test_the_best_evaluation_is_the_result_and_the_suites_rule_stops_it():
    def noisy(data, evaluate):
        results = [evaluate(-votes(data)), evaluate(votes(data), keep=False), evaluate(shared := votes(data))]
        shared.neg_()
        while not results[-1].stop:
            results.append(evaluate(shared))
        print([result.best for result in results], round(results[2].score, 4))

    run_method(noisy, train={"stop": "patience", "window": 2}, save=["curves"])
    (record,) = records("out")
    data = graph()
    right = (votes(data.update({"y": data.y.where(data.train_mask, -1)})).argmax(1) == graph().y).double()
    assert record["test"]["accuracy"] == pytest.approx(right[data.test_mask].mean().item())
    assert record["output"] == f"[True, True, True, False, False] {round(record['val']['accuracy'], 4)}\n"
    assert (record["best_epoch"], record["epochs"], record["evaluations"]) == (2, 4, 5)
    assert len(load("out").saved(record["key"], "curves")["val_accuracy"]) == 4


def test_it_gets_axes_search_like_perturbations_saved_outputs_and_predict():
    models = [
        {"model": voting, "scale": [1, 2], "search": {"space": {"hops": [0, 1]}, "seeds": 1}},
        {"like": "voting", "label": "deep", "hops": 2},
    ]
    report = run_method(
        None, models=models, perturb=DROP, save=["weights", "embeddings", "timing"], figures=None
    )
    assert report.runs["status"].tolist() == ["ok"] * 4 and set(report.tables["tuning"]["winner"]) == {
        "hops=1"
    }
    curve = load("out").perturbations.groupby("rate")["test_score"].mean()
    assert curve[1.0] == 0.5 < 0.6 < curve[0.0] and len(report.tables["efficiency"]) == 4
    key = report.runs["key"][0]
    assert load("out").saved(key, "embeddings")["embeddings"].shape == (300, 5)
    assert len(predictions(Path("out"), "voting (scale=1)", None, None, False, None)[0]) == 300
    with pytest.raises(StoreError, match="A method has only its predictions"):
        load_model("out", key)
    before = len(records("out"))
    run_method(None, models=models, perturb=DROP, save=["weights", "embeddings", "timing"])
    assert len(records("out")) == before


def test_an_array_is_refused_before_training_where_the_graph_changes_at_test_time():
    with pytest.raises(InputError, match=r"perturb: .*evaluate\(lambda data"):
        plan(
            suite(
                models=[{"name": "mine", "model": lambda data, evaluate: evaluate(data.x[:, :2])}],
                perturb=DROP,
            )
        )


def test_a_function_that_ignores_its_argument_or_misses_a_change_is_told():
    def stale(data, evaluate):
        data.x = 2 * data.x
        evaluate(lambda _: votes(data))

    notes = " ".join(run_method(stale, perturb=DROP).notes)
    assert (
        "changing the edges at test time does not change its predictions" in notes
        and "it changes data.x" in notes
    )


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (lambda data, evaluate: None, "neither calls evaluate nor returns"),
        (lambda data, evaluate: evaluate(data.y), "not (nodes, classes)"),
        (
            lambda data, evaluate: evaluate(data.x[:5, :2]),
            "evaluate was given (5, 2), not (nodes, classes) = (300, 2)",
        ),
        (lambda data, evaluate: evaluate(data.x[:, :2], probabilities=True), "not between 0 and 1"),
        (lambda data, evaluate: evaluate(data.x[:, :2] / 0), "never finite"),
        (lambda data, evaluate: data.val_mask, 'data has no "val_mask"'),
    ],
)
def test_a_mistake_is_named(method, reason):
    assert reason in run_method({"name": "mine", "model": method}).runs["reason"][0]


def test_what_it_cannot_use_or_be_given_is_refused():
    with pytest.raises(
        InputError, match='"lr" has no effect on voting, which has a training loop of its own'
    ):
        plan(suite(models=[{"model": voting, "train": {"lr": 0.1}}]))
    with pytest.raises(InputError, match='it needs "val_mask"'):
        plan(suite(models=[{"name": "mine", "model": lambda data, evaluate, val_mask: None}]))


def test_one_probability_a_node_is_that_of_class_one():
    def one(data, evaluate):
        evaluate(votes(data).softmax(1)[:, 1].numpy(), probabilities=True)

    run_method(None, models=[one, voting])
    first, second = (record["val_loss"] for record in records("out"))
    assert first == pytest.approx(second, rel=1e-4)


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        (lambda p: p.numpy(), "probabilities"),
        (lambda p: {"logits": p}, "probabilities"),
        (lambda p: p[:, 1].numpy(), "probabilities"),
        (lambda p: lambda data: p[:, 1:], "probabilities"),
        (lambda p: p[:, 1].log(), "log_probabilities"),
    ],
)
def test_what_could_be_probabilities_must_be_declared(form, kind):
    def mine(data, evaluate):
        return form(votes(data).softmax(1))

    assert f"add output: {kind} " in run_method(mine).runs["reason"][0]
    if not isinstance(form(torch.ones(1, 2)), dict):
        run_method(None, models=[{"model": mine, "output": kind}, voting], out="declared")
        first, second = (record["val_loss"] for record in records("declared"))
        assert first == pytest.approx(second, rel=1e-4)


def test_logits_that_lie_between_0_and_1_for_a_while_or_by_chance_need_no_declaration():
    def growing(data, evaluate):
        for scale in (0, 1):
            evaluate(0.5 + scale * (2 * votes(data).diff(dim=1) - 0.75))

    def small(data, evaluate):
        evaluate(lambda data: 0.5 + 0.1 * data.x[:, 0] / 10)

    assert run_method(None, models=[growing, small]).runs["status"].tolist() == ["ok", "ok"]


@pytest.mark.parametrize("returns", [False, True])
def test_nothing_counts_after_the_stop(returns):
    def stubborn(data, evaluate):
        for step in range(2 if returns else 100):
            print(step, end=" ")
            evaluate({"logits": votes(data) * (1 if step > 1 else -1 - step), "step": step})
        return votes(data)

    report = run_method(stubborn, train={"epochs": 2}, save=["curves"])
    (record,) = records("out")
    assert (record["epochs"], record["best_epoch"], record["logged"]) == (2, 1, {"step": 0})
    assert record["output"].split() == ["0", "1", "2"][: 3 - returns] and record["test"]["accuracy"] < 0.5
    assert "nothing after that counts" in report.notes[0]
    assert load("out").saved(record["key"], "curves")["logged_step"].tolist() == [0, 1]


def test_its_record_has_only_the_keys_of_train_that_it_read_from_args():
    def reading(data, evaluate, args):
        evaluate(args.lr * votes(data))

    run_method(reading, train={"lr": 0.5})
    (record,) = records("out")
    assert record["train"]["lr"] == 0.5 and record["train"].keys().isdisjoint(["optimizer", "weight_decay"])


def test_nothing_that_it_is_handed_leads_to_a_held_out_label(monkeypatch):
    """Every array that can be reached, through attributes, closures and globals, is the same when those labels differ."""

    def arrays_in(values):
        found, seen, pending = [], {}, list(values)
        libraries = {
            id(vars(module)) for name, module in sys.modules.items() if not name.startswith("nodebench")
        }
        while pending:
            value = pending.pop()
            try:
                if id(value) in seen or id(value) in libraries or isinstance(value, type | ModuleType | str):
                    continue
            except ReferenceError:  # a weak proxy whose object is gone leads nowhere
                continue
            seen[id(value)] = value
            if isinstance(value, torch.Tensor):
                found.append(str(value.detach().to_dense().tolist()))
            elif isinstance(value, np.ndarray):
                found.append(str(value.tolist()))
            else:
                pending += gc.get_referents(value)
        return sorted(found)

    def spy(data, dataset, args, evaluate, seed, device, x, edge_index, y, train_mask, train_idx):
        def predict(other):
            builtins.seen.append(builtins.arrays_in([other]))
            return votes(other)

        result = evaluate(predict)
        builtins.seen.append(
            builtins.arrays_in([data, dataset, args, evaluate, result, x, y, train_mask, train_idx])
        )

    monkeypatch.setattr(builtins, "arrays_in", arrays_in, raising=False)
    register_method("spy")(spy)
    views = []
    for flip in (0, 1):
        monkeypatch.setattr(builtins, "seen", [], raising=False)
        data = graph()
        data.y = data.y.where(data.train_mask, data.y ^ flip)
        assert run_method("spy", datasets=[data], perturb=DROP, out=f"{flip}").failed == 0
        views.append(builtins.seen)
    assert views[0] == views[1] and all(views[0]) and len(views[0]) >= 3


def test_the_example_passes_check_and_runs(capsys):
    assert check_models([ROOT / "examples/method/distilled.py"], None, 16, 3)
    assert capsys.readouterr().out == "distilled-mlp: ok\n"

    example = Suite.load(
        ROOT / "examples/method/distilled.yaml", [f"datasets=[{TINY}]", "seeds=1", "train.epochs=5"]
    )
    assert run(example, out="out", debug=True, device="cpu").runs["status"].tolist() == ["ok"] * 3
