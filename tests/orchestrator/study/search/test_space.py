import numpy as np
import pytest
from helpers import suite
from user_models import Net, net

from nodebench.errors import InputError
from nodebench.orchestrator import plan
from nodebench.orchestrator.api import prepare


def searched(**keys):
    return [list(map(vars, cell.candidates)) for cell in prepare(suite(**keys), "out").study.cells]


def test_every_model_gets_the_same_budget_and_a_larger_one_extends_it():
    small, large = (
        searched(models=["gcn", "appnp", "gprgnn"], search={"budget": budget}) for budget in (3, 5)
    )
    assert [len(found) for found in large] == [5] * 3 and small == [found[:3] for found in large]
    space = {"lr": {"low": 1e-4, "high": 1, "log": True}}
    (few,), (many,) = (searched(search={"space": space, "budget": budget}) for budget in (4, 200))
    assert few == many[:4] and np.median([point["train"]["lr"] for point in many]) == pytest.approx(
        0.01, rel=0.7
    )


def test_what_is_set_by_hand_is_not_searched():
    models = [{"name": "appnp", "alpha": 0.3, "train": {"lr": 0.1}}, {"name": "gcn", "search": False}, "mlp"]
    assert [len(found) for found in searched(models=models, search=True)] == [2, 1, 6]


@pytest.mark.parametrize(
    "search",
    [
        {"space": {"hidden": [4, 8, 16], "num_layers": [1, 2, 3], "lr": [0.01, 0.1]}, "budget": 5},
        {"space": {"hidden_dim": {"low": 4, "high": 64}, "depth": [1, 2, 3]}, "budget": 5},
    ],
)
def test_rivals_get_the_same_widths_and_depths_whatever_they_call_them(search):
    ours, rival = searched(models=["gcn", "torch_geometric.nn.models.GCN"], search=search)
    renamed = [
        (point["settings"]["hidden_channels"], point["settings"]["num_layers"], point["train"])
        for point in rival
    ]
    assert [
        (point["settings"]["hidden"], point["settings"]["layers"], point["train"]) for point in ours
    ] == renamed
    assert len({width for width, _, _ in renamed}) > 1 and all(type(width) is int for width, _, _ in renamed)


def test_a_model_is_not_tuned_on_other_keys_for_lack_of_the_shared_ones_and_the_plan_says_so():
    keys = {"models": ["appnp", "mlp", "label-propagation"], "search": {"space": {"alpha": [0.1, 0.5]}}}
    assert list(map(len, searched(**keys))) == [2, 1, 2]
    keys["search"]["space"]["lr"] = [0.01, 0.1]
    assert plan(suite(**keys)).notes[1:] == [
        "Of the searched keys, mlp lacks alpha.",
        "Of the searched keys, label-propagation lacks lr.",
    ]


def test_a_key_that_could_be_two_settings_is_refused():
    def two_widths(self, in_channels, out_channels, nhid=4, d_model=4):
        Net.__init__(self, in_channels, out_channels + 0 * nhid * d_model)

    with pytest.raises(InputError, match="hidden: it could be nhid or d_model"):
        searched(models=[net(__init__=two_widths)], search={"space": {"hidden": [4, 8]}})
