from dataclasses import dataclass

import pytest
import torch
from careless_runs import Offers
from helpers import records, run_here
from user_models import net, run_model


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


def test_an_embedding_as_wide_as_the_classes_is_not_taken_for_the_logits():
    model = net(
        forward=lambda self, x, edge_index: (
            (h := self.conv(x, edge_index)),
            h.relu() @ torch.ones(3, 3).tril(),
        )
    )
    assert "could be the logits" in run_model(model).runs["reason"][0]


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_a_loss_in_a_dataclass_is_used():
    report = run_here(
        models=[{"model": InADataclass, "strength": [0.0, 100.0]}], save=["weights"], figures=[]
    )
    assert report.notes == [] and len({record["val_loss"] for record in records("out")}) == 4
