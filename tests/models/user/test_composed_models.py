"""A model made of a last activation, an extra output, a loss and a target is refused, or equals a plain loop."""

import random
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import records, small_graph
from torch import nn
from user_models import run_model, saved

from nodebench.datasets.sampling import seed_for
from nodebench.errors import InputError

NODES, EPOCHS, SEEDS = 60, 4, 60
WIDTHS = {"classes": 3, "two classes": 1, "labels": 3, "one label": 1, "number": 1, "numbers": 2}
# Each last activation, with what its author means by it.
ENDINGS = {
    "none": (lambda h: h, "logits"),
    "tanh": (torch.tanh, "logits"),
    "softplus": (F.softplus, "logits"),
    "shifted": (lambda h: h + 3, "logits"),
    "sigmoid": (torch.sigmoid, "probabilities"),
    "probit": (lambda h: (1 + h.erf()) / 2, "probabilities"),
    "softmax": (lambda h: h.exp() / h.exp().sum(1, keepdim=True), "probabilities"),
    "log-sigmoid": (lambda h: -F.softplus(-h), "log_probabilities"),
    "log-softmax": (lambda h: h.log_softmax(1), "log_probabilities"),
}


@dataclass
class Parts:
    target: str
    ending: str
    declared_by: str | None
    extra: str | None
    own_loss: bool
    flat: bool

    @classmethod
    def draw(cls, seed):
        rng = random.Random(seed)
        target = list(WIDTHS)[seed % len(WIDTHS)]
        ending = rng.choice([name for name in ENDINGS if "softmax" not in name or target == "classes"])
        declared_by = None if "number" in target else rng.choice([None, None, "key", "entry"])
        extra = rng.choice([None, None, "auxiliary_loss", "likelihood", "detached"])
        return cls(target, ending, declared_by, extra, rng.random() < 0.4, rng.random() < 0.5)

    @property
    def kind(self):
        return ENDINGS[self.ending][1]

    @property
    def is_ambiguous(self):
        same_as_logits = self.kind == "logits" or (self.target, self.kind) == ("classes", "log_probabilities")
        undeclared = not (self.declared_by or same_as_logits or "number" in self.target)
        return undeclared or (self.extra == "likelihood" and not self.own_loss)

    @property
    def is_standardized(self):
        has_a_loss = self.own_loss or self.extra == "auxiliary_loss"
        return "number" in self.target and self.ending == "none" and not has_a_loss

    def usual_loss(self, values, y):
        """As the author's script has it."""
        if "number" in self.target:
            return F.mse_loss(values, y.view_as(values))
        if self.target == "classes":
            return F.cross_entropy(values.log() if self.kind == "probabilities" else values, y)
        to_probabilities = {"logits": torch.sigmoid, "log_probabilities": torch.exp}.get(
            self.kind, torch.clone
        )
        return F.binary_cross_entropy(to_probabilities(values), y.view_as(values).float())


def graph_for(target):
    data = small_graph(sparse=False, nodes=NODES, features=4).to_pyg()
    data.x = x = torch.randn(NODES, 4, generator=torch.Generator().manual_seed(0))
    data.y = {
        "classes": x[:, :3].argmax(1),
        "two classes": (x[:, 0] > 0).long(),
        "labels": (x[:, :3] > 0).float(),
        "one label": (x[:, :1] > 0).float(),
        "number": 5 + x[:, :1],
        "numbers": 5 + x[:, :2],
    }[target]
    data.train_mask, data.val_mask, data.test_mask = (torch.arange(NODES) % 3 == part for part in range(3))
    return data


def model_of(parts):
    class Composed(nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden, self.last = nn.Linear(4, 8), nn.Linear(8, WIDTHS[parts.target])

        def values(self, x):
            h = self.hidden(x).relu()
            values = ENDINGS[parts.ending][0](self.last(h))
            return values.squeeze(1) if parts.flat else values, h.square().mean()

        def forward(self, x):
            values, term = self.values(x)
            extra = {parts.extra: term.detach() if parts.extra == "detached" else term} if parts.extra else {}
            return {parts.kind: values} | extra if parts.declared_by == "key" else (values, extra)

    class WithALoss(Composed):
        def loss(self, output, y, train_mask):
            values, extra = (output[parts.kind], output) if parts.declared_by == "key" else output
            guess, truth = values[train_mask], y[train_mask]
            loss = (
                (guess - truth).abs().mean() if "number" in parts.target else parts.usual_loss(guess, truth)
            )
            return loss - 0.1 * extra.get(parts.extra, 0)

    return WithALoss if parts.own_loss else Composed


def plain_losses(parts, data):
    torch.manual_seed(seed_for("init", 0, 0))
    model, x, y, train, losses = model_of(parts)(), data.x, data.y, data.train_mask, []
    if parts.is_standardized:
        y = (y - y[train].mean(0)) / y[train].std(0, correction=0)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(EPOCHS):
        values, term = model.values(x)
        if parts.own_loss:
            loss = model.loss(model(x), y.view_as(values) if "number" in parts.target else y, train)
        else:
            loss = parts.usual_loss(values[train], y[train]) + term * (parts.extra == "auxiliary_loss")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        values, term = model.values(x)
        losses.append(
            [loss.item(), parts.usual_loss(values[data.val_mask], y[data.val_mask]).item(), term.item()]
        )
    return np.array(losses)


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_it_is_refused_or_has_the_losses_of_a_plain_loop(seed):
    parts = Parts.draw(seed)
    data = graph_for(parts.target)
    kind = "regression" if "number" in parts.target else "multi-label" if "label" in parts.target else "class"
    dataset = {"name": "g", "data": data, "target": kind, "normalize": "none"}
    entry = {"model": model_of(parts), "accelerate": seed % 5 == 0}
    entry |= {"output": parts.kind} if parts.declared_by == "entry" else {}
    keys = {"train": {"epochs": EPOCHS}, "save": ["curves"]}
    if parts.is_ambiguous:
        with pytest.raises(InputError, match=r"add output: |auxiliary_loss"):
            run_model(entry, dataset, **keys)
        return
    report = run_model(entry, dataset, **keys)
    assert report.failed == 0, (parts, report.runs["reason"][0])
    (curves,), (record,) = saved("curves"), records("out")
    expected = plain_losses(parts, data)
    np.testing.assert_allclose(np.c_[curves["train_loss"], curves["val_loss"]], expected[:, :2], rtol=1e-3)
    if parts.extra == "detached":
        np.testing.assert_allclose(curves["logged_detached"], expected[:, 2], rtol=1e-3)
        assert record["logged"] == {
            "detached": pytest.approx(expected[record["best_epoch"] - 1, 2], rel=1e-3)
        }
