import numpy as np
import pytest
import torch

from nodebench.datasets import load as load_graph
from nodebench.datasets.splits import make_split
from nodebench.models import PreparedGraph, create
from nodebench.models.base import Labelled
from nodebench.orchestrator.config.schema import Train
from nodebench.orchestrator.training.loop import FullBatch, Validation, fit
from nodebench.orchestrator.training.optimizer import Optimizer
from nodebench.orchestrator.training.selection import Predictions, Selection, should_stop


@pytest.mark.parametrize(
    ("stop", "losses", "best", "expected"),
    [
        ("moving-mean", [1, 2, 3], 1, False),
        ("moving-mean", [3, 2, 1, 2.1], 3, True),
        ("moving-mean", [0, 3, 2, 1, 1.9], 1, False),
        ("patience", [1, 2, 2], 1, False),
        ("patience", [1, 2, 2, 2], 1, True),
        ("never", [1, 2, 3, 4, 5], 1, False),
    ],
)
def test_stopping_rules(stop, losses, best, expected):
    assert should_stop(Train(stop=stop, window=3), losses, best) == expected


@pytest.mark.parametrize(
    ("select", "curve", "pick"), [("loss", "val_loss", np.argmin), ("score", "val_accuracy", np.argmax)]
)
def test_the_model_is_left_at_its_best_epoch(select, curve, pick):
    torch.manual_seed(0)
    source = load_graph("csbm", nodes=100, features=50, phi=0)
    train, val = (
        Labelled(torch.tensor(n), torch.tensor(source.labels[n]))
        for n in make_split(source, "dense-20", 0)[:2]
    )
    model, graph = create("gcn", 50, 2), PreparedGraph.of(source)
    options = Train(epochs=60, lr=0.05, select=select)
    result = Selection(val.labels, source.target, options, "accuracy", keep_curves=True)
    fit(
        model,
        FullBatch(graph, train, Validation(graph, val.nodes, val.nodes)),
        Optimizer(model, options, source.target, train.labels),
        result,
    )
    assert result.best_epoch == pick(result.curves[curve]) + 1 < 60
    loss = torch.nn.functional.cross_entropy(model(graph)[val.nodes], val.labels).item()
    assert loss == pytest.approx(result.curves["val_loss"][result.best_epoch - 1])


@pytest.mark.parametrize(("ties", "best"), [("first", 2), ("last", 3)])
def test_a_tie_goes_to_the_first_or_the_last_epoch(ties, best):
    labels = torch.tensor([0, 1])
    selection = Selection(
        labels, load_graph("csbm", nodes=20, features=2).target, Train(select="score", ties=ties), "accuracy"
    )
    for sign in (-1, 1, 2, -1):
        selection.evaluate(Predictions(sign * torch.eye(2)))
    assert selection.best_epoch == best
