import re
import warnings

import pytest
import torch
import torch.nn.functional as F
from careless_runs import Offers
from helpers import records, run_here, small_graph
from torch import nn
from user_models import Net, net, run_model, with_spare

from nodebench.errors import InputWarning
from nodebench.results import report


def with_list(self, in_channels, out_channels):
    Net.__init__(self, in_channels, out_channels)
    self.more = [nn.Linear(2, 2)]


class Uncalled(Offers):
    def forward(self, x):
        return super().forward(x)

    def compute_loss(self):
        return self.weight.sum()


class Halving(Offers):
    def forward(self, x, pe):
        return super().forward(x) + pe.mul_(0.5)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"__init__": with_spare}, "never trained: spare.weight, spare.bias"),
        ({"__init__": with_list}, "the layers in Mine.more would never be trained"),
        ({"parameter_groups": lambda self: [{"params": [self.conv.bias]}]}, "never trained: conv.lin.weight"),
        (
            {"forward": lambda self, x, edge_index: self.conv(F.dropout(x), edge_index)},
            "dropout stays on",
        ),
        ({"configure_optimizers": lambda self: None}, r"configure_optimizers\(\) is never called"),
        ({"loss": nn.NLLLoss()}, "self.loss is not used"),
    ],
)
def test_a_run_warns_once_and_its_report_remembers(members, message):
    with pytest.warns(InputWarning) as caught:
        run_model(net(**members), seeds=2)
    assert sum(bool(re.search(message, str(warning.message))) for warning in caught) == 1
    assert re.search(message, " ".join(report("out").notes))


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
@pytest.mark.parametrize(
    ("model", "told"),
    [
        (Uncalled, "compute_loss() is not used"),
        (Halving, "changes the graph in place"),
    ],
)
def test_what_is_not_trained_as_meant_is_told(model, told):
    data = small_graph().to_pyg()
    data.pe = torch.ones(data.num_nodes, 1)
    assert told in "".join(run_here(models=[model], datasets=[data], figures=[]).notes)


def ending(last):
    return net(forward=lambda self, x, edge_index: last(self.conv(x, edge_index)))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (lambda h: h.relu(), "ends in a ReLU"),
        (lambda h: F.dropout(h.relu(), training=False).log_softmax(1), "ends in a ReLU"),
        (lambda h: h.sigmoid().log_softmax(1), "ends in a sigmoid"),
        (lambda h: h.tanh(), "ends in a tanh"),
        (lambda h: h.softmax(1).log_softmax(1), "ends in a softmax,"),
        (lambda h: h.log_softmax(0), "softmax over the nodes"),
        (lambda h: nn.Linear(3, 3)(h), "builds a new Linear at each call"),
    ],
)
def test_a_wrong_ending_is_named(last, message):
    (note,) = run_model(ending(last)).notes
    assert message in note


@pytest.mark.parametrize(
    "last",
    [
        lambda h: F.elu(h).log_softmax(1),
        lambda h: h.softmax(1).log(),
    ],
)
def test_a_sound_ending_is_not(last):
    assert run_model(ending(last)).notes == []


def test_a_few_idle_parameters_are_minor_and_come_last():
    def with_a_few(self, in_channels, out_channels):
        Net.__init__(self, in_channels, out_channels)
        self.spare = nn.Parameter(torch.ones(1))

    models = [
        {"model": net(__init__=with_a_few), "name": "few"},
        {"model": net(__init__=with_spare), "name": "half"},
    ]
    notes = run_here(models=models, seeds=1, figures=[]).notes
    assert notes == [
        "half: 50% of its parameters are never trained: spare.weight, spare.bias.",
        "few: minor: some parameters are never trained: spare.",
    ]


def test_a_seed_that_is_computed_from_the_activations_is_no_fault():
    def seeding(h):
        torch.manual_seed(int(h.detach().abs().sum() * 1e4))
        return h

    assert run_model(ending(seeding)).notes == []


def test_deliberate_sampling_in_evaluation_is_not_taken_for_dropout():
    (note,) = run_model(ending(lambda h: F.dropout(h, training=False) + torch.randn_like(h))).notes
    assert "minor: it draws random numbers" in note and "dropout" not in note


@pytest.mark.parametrize("accelerate", [True, False])
def test_a_warning_of_torch_is_stored_and_told_once(accelerate):
    def implicit_dimension(h):
        warnings.warn("only for those who develop it", DeprecationWarning, stacklevel=1)
        return F.log_softmax(h)

    with pytest.warns(InputWarning) as caught:
        run_model({"model": ending(implicit_dimension), "accelerate": accelerate}, seeds=2)
    (told,) = [str(warning.message) for warning in caught if "Mine" in str(warning.message)]
    assert told.startswith("Mine: UserWarning: Implicit dimension choice")
    assert [len(record["warnings"]) for record in records("out")] == [1, 1]
