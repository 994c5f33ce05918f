from dataclasses import dataclass

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from careless_runs import Offers
from helpers import records, run_here
from torch_geometric.nn import GATConv
from user_models import Net, graph_with_pe, net, run_model, saved

from nodebench.datasets import load as load_graph
from nodebench.errors import InputError


@dataclass
class Output:
    logits: torch.Tensor
    auxiliary_loss: torch.Tensor


class InADataclass(Offers):
    def forward(self, x):
        return Output(super().forward(x), self.strength * self.weight.square().sum())

    def get_extra_state(self):
        return {"version": 1}

    def set_extra_state(self, state):
        assert state == {"version": 1}


def ending(last, **members):
    return net(forward=lambda self, x, edge_index: last(self.conv(x, edge_index)), **members)


def plain_loss(self, output, y, train_mask):
    return F.cross_entropy(output["logits"][train_mask], y[train_mask])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ending(lambda h: (h, h.log_softmax(1))), "2 tensors that could be the logits"),
        (ending(lambda h: (h, h.relu() @ torch.ones(3, 3).tril())), "2 tensors that could be the logits"),
        (
            ending(lambda h: (h, [h.mean()])),
            'an unnamed number with a gradient.*"auxiliary_loss": -0.5.*detach',
        ),
        (ending(lambda h: {"logits": h, "loss": h.std()}), '"loss" with a gradient'),
        (ending(lambda h: {"logits": h, "losses": {"kl": h.std(1)}}), '"losses_kl" with a gradient'),
        (ending(lambda h: {"logits": h, "auxiliary_loss": h.std()}, loss=plain_loss), "leaves out"),
    ],
)
def test_what_could_mean_two_things_is_refused_before_training(model, message):
    with pytest.raises(InputError, match=message):
        run_model(model)


def test_a_number_is_logged_from_evaluation_or_else_from_training_and_its_curve_has_gaps():
    def forward(self, x, edge_index, epoch):
        numbers = {"mode": int(self.training), "bias": self.conv.bias[0].detach()}
        numbers |= {"late": 0.1 * epoch} if self.training and epoch in (2, 3) else {}
        return {"logits": self.conv(x, edge_index)} | numbers

    run_model(net(forward=forward), save=["curves", "weights"], train={"epochs": 4, "lr": 0.001})
    (record,), (curves,), (weights,) = records("out"), saved("curves"), saved("weights")
    np.testing.assert_allclose(curves["logged_late"], [np.nan, 0.2, 0.3, np.nan], rtol=1e-6)
    assert not curves["logged_mode"].any() and len(set(curves["logged_bias"])) == 4
    assert record["logged"]["bias"] == pytest.approx(weights["conv.bias"][0])


class WithASkip(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first, self.skip = torch.nn.Linear(in_channels, 5), torch.nn.Linear(in_channels, out_channels)
        self.second, self.mix = GATConv(5, out_channels, 2, concat=False), torch.nn.Linear(3, 3)

    def forward(self, x, edge_index):
        return self.mix(self.second(self.first(x).relu(), edge_index) + self.skip(x))


@pytest.mark.parametrize("accelerate", [True, False])
def test_an_unnamed_embedding_is_the_last_hidden_layer(accelerate):
    run_model({"model": WithASkip, "accelerate": accelerate}, save=["embeddings", "weights"])
    (weights,), x = saved("weights"), load_graph(graph_with_pe()).to_pyg().x.numpy()
    hidden = (x @ weights["first.weight"].T + weights["first.bias"]).clip(min=0)
    np.testing.assert_allclose(saved("embeddings")[0]["embeddings"], hidden, atol=0.01)


def test_without_a_hidden_layer_no_embeddings_are_saved_and_nothing_is_trained_again():
    for _ in range(2):
        assert "no embeddings" in run_model(Net, save=["embeddings"]).notes[0]
    assert len(records("out")) == 1 and "embeddings" not in saved("embeddings")[0]


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_a_loss_in_a_dataclass_is_used():
    report = run_here(
        models=[{"model": InADataclass, "strength": [0.0, 100.0]}], save=["weights"], figures=[]
    )
    assert report.notes == [] and len({record["val_loss"] for record in records("out")}) == 4
