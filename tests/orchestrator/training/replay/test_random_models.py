"""Random models replay bit for bit, or decline. NODEBENCH_RANDOM_MODELS=2000 tries more."""

import os

import numpy as np
import pytest
import torch
from habits import HABITS
from helpers import small_graph
from random_models import EPOCHS, WIDTH, RandomModel

from nodebench.models import PreparedGraph
from nodebench.models.base import Labelled
from nodebench.models.build import build
from nodebench.models.registry import ModelSpec
from nodebench.models.task import Task
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.training.loop import FullBatch, Validation, fit
from nodebench.orchestrator.training.optimizer import Optimizer
from nodebench.orchestrator.training.replay.driver import Replayer, Spoilt
from nodebench.orchestrator.training.selection import Selection

MODELS = int(os.environ.get("NODEBENCH_RANDOM_MODELS", len(HABITS)))
SEED = 9  # of a model that is replayed without a habit
OPTIONS = Train(epochs=9, stop="never")

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("one_thread")]


class Steady(torch.nn.Module):
    """A random model that is held at one of its epochs."""

    def __init__(self, seed):
        super().__init__()
        self.inner, self.stage = RandomModel(seed), seed % EPOCHS

    def forward(self, x, edge_index, edge_weight):
        logits, penalty, _ = self.inner(x, edge_index, edge_weight / 2, self.stage)
        return {"logits": logits, "auxiliary_loss": penalty}


class WithHabit(Steady):
    def __init__(self, seed, name):
        super().__init__(seed)
        self.stage, self.habit = 0, HABITS[name]()

    def forward(self, x, edge_index, edge_weight):
        found = super().forward(x, edge_index, edge_weight)
        return found | {"logits": self.habit(found["logits"], None)}


class WithEpoch(WithHabit):
    def forward(self, x, edge_index, edge_weight, epoch):
        found = Steady.forward(self, x, edge_index, edge_weight)
        return found | {"logits": self.habit(found["logits"], epoch)}


def with_habit(seed, name):
    return (WithEpoch if name == "asks_for_the_epoch" else WithHabit)(seed, name)


def trained(make, seed, declined):
    """Every loss, the weights and the next random numbers; and why it was not replayed."""
    source = small_graph(sparse=seed % 4, nodes=14, features=WIDTH, seed=seed)
    graph = PreparedGraph.of(source)
    train, val = (Labelled(nodes, nodes % 3) for nodes in torch.arange(14).split(7))
    task = Task(graph, train, source.target, {}, accelerate=seed % 5 > 0)
    model = build(ModelSpec("random", lambda: make()), task)
    selection = Selection(val.labels, source.target, OPTIONS, "accuracy", keep_curves=True)
    replayer = Replayer(model, graph, declined)
    batches = FullBatch(graph, train, Validation(graph, val.nodes, val.nodes))
    fit(model, batches, Optimizer(model, OPTIONS, source.target, train.labels), selection, replayer)
    losses = [selection.curves["train_loss"], selection.losses]
    return [losses, *model.state_dict().values(), selection.outputs, torch.rand(3)], replayer.declined


def why_not_replayed(make, seed):
    try:
        expected, _ = trained(make, seed, declined="to compare")
    except RuntimeError as error:
        if "that a rule had already skipped" not in str(error):
            raise
        pytest.skip("acceleration falls back, since it watches a gradient only after the tensor was used")
    try:
        found, declined = trained(make, seed, declined=None)
    except Spoilt as reason:  # its run starts again without
        return str(reason)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(a, b)
    return declined


@pytest.fixture(autouse=True)
def no_last_comparison(monkeypatch):
    """That of acceleration, which has its own tests."""
    monkeypatch.setattr("nodebench.orchestrator.training.loop.confirm_acceleration", lambda model: None)


@pytest.mark.parametrize("seed", range(MODELS))
def test_a_steady_model(seed, record_property):
    record_property("declined", why_not_replayed(lambda: Steady(seed), seed))


@pytest.mark.parametrize("seed", range(MODELS))
def test_a_model_with_a_habit(seed, record_property):
    name = list(HABITS)[seed % len(HABITS)]
    record_property("declined", why_not_replayed(lambda: with_habit(seed, name), seed))


@pytest.mark.parametrize("name", HABITS)
def test_only_the_habit_stops_a_replay(name):
    assert (why_not_replayed(lambda: with_habit(SEED, name), SEED) is None) == HABITS[name].replays
