import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import BUILT_IN_MODELS
from sklearn.utils.class_weight import compute_class_weight
from torch import nn
from user_models import (
    EPOCHS,
    NODES,
    Net,
    assert_same_losses,
    graph_with_pe,
    net,
    plain_loop,
    run_model,
    saved,
)

from nodebench.datasets import load as load_graph
from nodebench.orchestrator.training.optimizer import _bare


def test_every_recipe_has_the_losses_of_torchs_own():
    graph = graph_with_pe()
    graph.y[graph.train_mask & (torch.arange(NODES) > 40)] = 0
    data = load_graph(graph).to_pyg()
    train = {"optimizer": "sgd", "lr": 0.5, "momentum": 0.9, "schedule": "cosine", "warmup": 4, "clip": 0.05}
    train |= {"label_smoothing": 0.1, "class_weights": "balanced", "epochs": EPOCHS}
    run_model(net(), graph, train=train, save=["curves"])
    labels, schedules = data.y[data.train_mask], torch.optim.lr_scheduler
    weights = torch.tensor(compute_class_weight("balanced", classes=np.arange(3), y=labels.numpy())).float()

    def optimizer(model):
        sgd = torch.optim.SGD(model.parameters(), 0.5, momentum=0.9, weight_decay=5e-4)
        phases = [schedules.LinearLR(sgd, 1 / 4, total_iters=3), schedules.CosineAnnealingLR(sgd, EPOCHS - 4)]
        schedule = schedules.SequentialLR(sgd, phases, [4])
        sgd.register_step_pre_hook(lambda *_: nn.utils.clip_grad_norm_(model.parameters(), 0.05) and None)
        sgd.register_step_post_hook(lambda *_: schedule.step())
        return sgd

    def loss_of(model, logits):
        return F.cross_entropy(logits[data.train_mask], labels, weights, label_smoothing=0.1)

    assert_same_losses(
        plain_loop(data, lambda: Net(12, 3), lambda model: model(data.x, data.edge_index), loss_of, optimizer)
    )


@pytest.mark.parametrize(
    "name", [name for name in BUILT_IN_MODELS if name not in ("label-propagation", "boosted-trees")]
)
def test_label_smoothing_reaches_every_built_in_loss(name):
    quick = {"dgi": {"hidden": 4, "pretrain_epochs": 1}, "deepwalk": {"walks": 1, "length": 3}}.get(name, {})
    if name == "grace":
        quick = {"hidden": 4, "pretrain_epochs": 1}
    run_model({"name": name, **quick}, train={"epochs": 1, "label_smoothing": [0, 0.9]}, save=["curves"])
    plain, smoothed = saved("curves")
    assert plain["train_loss"][0] != smoothed["train_loss"][0]


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD])
def test_a_bare_optimiser_takes_torchs_steps_without_its_compiler(kind, monkeypatch):
    ours, theirs = (nn.Parameter(torch.arange(5.0)) for _ in range(2))
    ours.grad = theirs.grad = torch.randn(5)
    kind([theirs], lr=0.1, weight_decay=0.1, fused=True).step()
    monkeypatch.setattr(torch._dynamo, "graph_break", None)
    monkeypatch.setattr(torch._dynamo, "disable", None)
    with torch.no_grad():
        _bare(kind)([ours], lr=0.1, weight_decay=0.1, fused=True).bare_step()
    assert torch.equal(ours, theirs)


@pytest.mark.parametrize("name", sorted(set(BUILT_IN_MODELS) - {"label-propagation", "boosted-trees"}))
def test_every_built_in_model_trains_in_bfloat16_and_is_scored_in_float32(name):
    quick = {"hidden": 4, "pretrain_epochs": 1} if name in ("dgi", "grace") else {}
    quick = {"walks": 1, "length": 3} if name == "deepwalk" else quick
    train = {"epochs": 2, "precision": ["float32", "bfloat16"]}
    run_model({"name": name, **quick}, train=train, save=["curves", "predictions"])
    full, halved = saved("curves")
    assert halved["train_loss"] == pytest.approx(full["train_loss"], rel=0.05)
    logits = torch.tensor(saved("predictions")[1]["logits"])
    assert not logits.equal(logits.bfloat16().float())


@pytest.mark.parametrize(
    ("precision", "in_training"),
    [
        ("float32", (torch.float32, "highest")),
        ("tf32", (torch.float32, "high")),
        ("bfloat16", (torch.bfloat16, "highest")),
    ],
)
def test_precision_holds_only_in_training(precision, in_training):
    def forward(self, x, edge_index):
        logits = Net.forward(self, x, edge_index)
        product = x @ x.T
        return {
            "logits": logits,
            f"{self.training}_{product.dtype.itemsize}_{torch.get_float32_matmul_precision()}": torch.ones(
                ()
            ),
        }

    run_model(net(forward=forward), train={"epochs": 2, "precision": precision}, save=["curves"])
    logged = {name for name in saved("curves")[0] if name.startswith("logged_")}
    assert logged == {"logged_False_4_highest", f"logged_True_{in_training[0].itemsize}_{in_training[1]}"}
