import builtins
import pickle
from pathlib import Path

import numpy as np
import torch
from helpers import BUILT_IN_MODELS, TINY, records, run_here, scores, small_graph, suite
from user_models import Net

from nodebench.datasets.perturb import Perturbation
from nodebench.models import PreparedGraph, create
from nodebench.models.checks.probe import Speedup
from nodebench.models.registry import MODELS
from nodebench.orchestrator import plan
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.training.runner import Runner
from nodebench.results import load
from nodebench.results.store.records import Status


def test_every_model_meets_the_same_noise_and_is_scored_on_true_labels(monkeypatch):
    monkeypatch.setattr(builtins, "seen", seen := [], raising=False)  # each run has its own copy of a closure

    class Spy(torch.nn.Module):
        def __init__(self, in_channels, out_channels, width=1):
            super().__init__()
            self.layer = torch.nn.Linear(in_channels, out_channels)
            torch.rand(width)

        def forward(self, x, y):
            builtins.seen.append(
                (x.count_nonzero().item(), tuple(y.tolist())) if self.training and len(x) == 300 else None
            )
            return self.layer(x)

    perturb = [
        {"kind": "flip-labels", "rates": [1]},
        {"kind": "mask-features", "rates": [0.5], "when": "train"},
    ]
    models = [{"name": Spy, "width": [1, 9], "accelerate": False}]
    report = run_here(
        datasets=[TINY | {"nodes": 300, "phi": 0, "epsilon": 30}],
        models=models,
        perturb=perturb,
        seeds=1,
        save="curves",
        train={"epochs": 30, "lr": 0.1},
    )
    assert len({each for each in seen if each and sum(label >= 0 for label in each[1]) == 180}) == 3
    clean, flipped, _ = (
        load("out").saved(key, "curves")["val_accuracy"][-1] for key in report.runs["key"][:3]
    )
    assert flipped < 0.3 < 0.7 < clean and "noise" in report.figures and "missing-edges" not in report.figures


def test_masking_at_test_time_reaches_every_model_that_reads_features():
    models = [name for name in BUILT_IN_MODELS if name not in ("deepwalk", "label-propagation")]

    source = small_graph(sparse=False)
    graph = PreparedGraph.of(source)
    for name in models:
        sizes = {"num_nodes": 30} if "num_nodes" in MODELS[name].signature.supplied else {}
        model = create(
            name, 12, 3, **sizes, **({"hidden": 8, "pretrain_epochs": 1} if name in ("dgi", "grace") else {})
        )
        model.pretrain(graph)
        if not model.learns:
            model.loss(graph, nodes := torch.arange(9), nodes % 3)
        masked = PreparedGraph.of(Perturbation("mask-features", 0.5).changed(source, 0))
        assert not torch.allclose(model.eval()(graph), model(masked)), name


def test_a_score_depends_on_neither_order_nor_company():
    perturb = [{"kind": "drop", "rates": [0.5], "when": "train"}, {"kind": "corrupt", "rates": [0.1]}]
    run_here("a", models=["gat", "graph-mlp", "gcn"], seeds=3, perturb=perturb, save=["curves"], figures=[])
    run_here("b", models=["gcn", "graph-mlp"])
    assert scores("b").items() < scores("a").items()


def test_repeats_share_a_split_and_differ_in_their_start():
    run_here(seeds=1, repeats=2, save=["predictions"])
    first, second = (load("out").saved(key, "predictions") for key in load("out").runs["key"])
    assert np.array_equal(first["test"], second["test"]) and not np.array_equal(
        first["logits"], second["logits"]
    )


def test_one_fit_serves_all_test_time_rates():
    perturb = [{"kind": "corrupt", "rates": [0.5, 1]}, {"kind": "drop", "rates": [1], "when": "train"}]
    run_here(models=["gcn", "mlp"], perturb=perturb, train={"epochs": 30}, figures=[])
    means = load("out").perturbations.groupby(["model", "when", "rate"])["test_score"].mean()
    assert len(records("out")) == 8 and len(means) == 10
    assert means["mlp"].nunique() == 1 and means["gcn", "test", 1] < means["gcn", "test", 0] - 0.2


def test_diverged_and_skipped_runs_are_final_and_have_no_score():
    keys = {
        "datasets": [TINY | {"nodes": 8002}],
        "models": [{"name": "gcn", "train": {"lr": 1e30}}, "geom-gcn"],
    }
    result = run_here(**keys)
    assert result.failed == 0 and result.runs["status"].tolist() == ["diverged"] * 2 + ["skipped"] * 2
    assert result.runs["test_score"].isna().all() and plan(suite(**keys), out="out").missing == 0
    assert "| GCN | diverged |\n| Geom-GCN | skipped |" in Path("out/tables/comparison.md").read_text()


def test_runs_share_a_probe_unless_the_model_can_tell_them_apart(monkeypatch):
    class Plain(torch.nn.Module):
        def __init__(self, in_channels, out_channels, width=1):
            super().__init__()
            self.layer = torch.nn.Linear(in_channels, out_channels)
            self.width = width

        def forward(self, x):
            return self.width * self.layer(x)

    class ReadsArgs(Plain):
        def __init__(self, in_channels, out_channels, args):
            super().__init__(in_channels, out_channels, args.lr)

    tried = []
    monkeypatch.setattr(
        "nodebench.orchestrator.training.runner.check_acceleration",
        lambda probe: tried.append(probe.code.name) or Speedup(),
    )
    models = [{"name": Plain, "width": [1, 2]}, ReadsArgs]
    report = run_here(models=models, seeds=1, train={"epochs": 1, "lr": [0.1, 0.2, 0.3]})
    assert len(report.runs) == 9
    assert sorted(tried) == ["Plain"] * 2 + ["ReadsArgs"] * 3


def test_another_runner_needs_only_the_findings_of_a_check(monkeypatch):
    planner = prepare(suite(models=[Net]), None)
    (cell,), run = planner.study.cells, planner.runs[0]
    first, second = (Runner("cpu", lambda _: cell.source.graph) for _ in "ab")
    first.check(run)
    second.findings |= pickle.loads(pickle.dumps(first.findings))
    monkeypatch.setattr("nodebench.orchestrator.training.runner.Probe", None)
    assert second.run(run).record.status is Status.OK
