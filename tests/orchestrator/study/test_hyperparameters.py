import pytest
import torch
from helpers import run_here, suite
from planned_suites import planned
from user_models import net

from nodebench.errors import InputError
from nodebench.orchestrator import plan

PYG_MLP = "torch_geometric.nn.models.MLP"


def test_a_plain_modules_own_search_space_is_used():
    assert (
        plan(suite(models=[net(search_space={"lr": [0.1, 0.2]})], search={"seeds": 1})).missing == 2 * 2 + 2
    )


def probe(data, evaluate, out_channels, weight_decay, lr=1e-6, epochs=7, window=5):
    print(lr, weight_decay, epochs, window)
    evaluate({"logits": torch.zeros(data.num_nodes, out_channels)})


def trees(data, evaluate, out_channels):
    evaluate({"logits": torch.zeros(data.num_nodes, out_channels)})


def recipes(**keys):
    return [run.recipe for run in planned(**{"seeds": 1} | keys)]


def test_a_method_gets_the_keys_of_train_that_it_has_and_shows_no_other():
    train = {"epochs": 3, "lr": 0.1, "window": 30, "class_weights": "balanced"}
    cells = run_here(models=[probe, trees, "label-propagation", "mlp"], train=train, seeds=1).cells
    assert cells[0].ok[0].output == "0.1 0.0005 3 5\n"
    for cell in cells[:3]:
        assert cell.train.keys() == cell.ok[0].train.keys() == {"epochs", "stop", "window", "select"}
    assert cells[3].train["lr"] == 0.1
    assert plan(suite(models=[trees, "mlp"], train=train | {"lr": 0.5}, seeds=1), out="out").stored == 1


@pytest.mark.parametrize(
    ("entry", "keys", "rates"),
    [
        ({}, {}, [1e-6]),
        ({}, {"train": {"lr": [0.2, 0.3]}}, [0.2, 0.3]),
        ({"train": {"lr": 0.2}}, {"train": {"lr": 0.3}}, [0.2]),
        ({"lr": 0.2}, {"train": {"lr": [0.3, 0.4]}}, [0.2]),
        ({"lr": 0.2}, {"overrides": [{"train": {"lr": 0.3}}]}, [0.3]),
        ({}, {"train": {"lr": 0.1}, "search": {"space": {"lr": [0.2, 0.3]}}}, [0.2, 0.3]),
        ({"train": {"lr": 0.1}}, {"search": {"space": {"lr": [0.2, 0.3]}}}, [0.1]),
    ],
)
def test_a_methods_rate_comes_from_the_same_place_as_a_modules(entry, keys, rates):
    assert [each.settings["lr"] for each in recipes(models=[{"name": probe} | entry], **keys)] == rates


def test_a_methods_epochs_are_also_those_that_it_is_stopped_at():
    for keys in [{"train": {"epochs": [8, 9]}}, {"search": {"space": {"epochs": [8, 9]}}}]:
        found = recipes(models=[probe], **keys)
        assert [(each.settings["epochs"], each.train.epochs) for each in found] == [(8, 8), (9, 9)]
    assert plan(suite(models=[probe], train={"epochs": [8]})).cells["model"][0] == "probe (epochs=8)"


@pytest.mark.parametrize(
    ("entry", "train", "message"),
    [
        ({"name": trees}, {"lr": [0.1, 0.2]}, '"lr" cannot be an axis of trees'),
        ({"name": "label-propagation"}, {"lr": [0.1, 0.2]}, "cannot be an axis .* learns nothing"),
        ({"name": trees, "train": {"lr": 0.1}}, {}, '"lr" has no effect on trees'),
        ({"name": probe, "lr": 0.2, "train": {"lr": 0.1}}, {}, "both as a setting and under train"),
        ({"name": PYG_MLP, "warmup": 3}, {}, "belongs under train.*write settings: {warmup"),
        ({"name": PYG_MLP, "sampling": "uniform"}, {}, "write settings: {sampling"),
        ({"name": PYG_MLP, "output": "logit"}, {}, 'Did you mean "logits"'),
    ],
)
def test_a_key_that_a_model_cannot_take_is_refused(entry, train, message):
    with pytest.raises(InputError, match=message):
        plan(suite(models=["mlp", entry], train=train))


def test_an_option_enters_the_key_and_is_passed_on_by_like():
    models = [PYG_MLP, {"like": PYG_MLP, "label": "a", "standardize": False}]
    models.append({"like": "a", "label": "b", "output": "logits"})
    found = recipes(models=models)
    assert [(each.standardize, each.output) for each in found] == [
        (None, None),
        (False, None),
        (False, "logits"),
    ]
