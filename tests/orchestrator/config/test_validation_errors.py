from pathlib import Path

import pytest
from helpers import TINY, suite, write_suite

from nodebench.errors import InputError
from nodebench.orchestrator import plan


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 3}, 'top level: there is no key "seed". Did you mean "seeds"'),
        ({"seeds": "ten"}, "seeds: 'ten' should be a count"),
        ({"seeds": 0}, "seeds: 0 should be greater than or equal to 1"),
        ({"seeds": True}, "seeds: True should be a count"),
        ({"name": "../up"}, "name: it names the output folder"),
        ({"models": []}, "models: the list is empty"),
        ({"models": ["gcn", "gprgn"]}, r'models\[1\]: there is no model "gprgn". Did you mean "gprgnn"'),
        (
            {"models": [{"name": "gprgnn", "alhpa": 1}]},
            r'models\[0\]: gprgnn has no setting "alhpa". Did you mean "alpha"',
        ),
        ({"models": [{"name": "gcn", "dropout": [0.5, 1]}]}, '"dropout" is 1, but it should be less than 1'),
        ({"models": [{"name": "gcn", "hidden": 1.5}]}, '"hidden" is 1.5, but it should be a valid integer'),
        ({"models": [{"name": "gcn", "hidden": []}]}, '"hidden" is an empty list'),
        ({"models": [{"name": "gcn", "lr": 0.1}]}, '"lr" belongs under train'),
        ({"models": [{"name": "gprgnn", "settings": {"gamma": [1]}}]}, "gamma needs hops"),
        (
            {"models": [{"name": "gcn", "hidden": 4}, "gcn"]},
            r'models\[1\]: two different entries are called "gcn"',
        ),
        ({"datasets": ["corra"]}, r'datasets\[0\]: "corra" is neither.*Did you mean "cora"'),
        ({"datasets": [{"name": "cora", "phi": 1}]}, 'cora has no key "phi"'),
        ({"datasets": [TINY | {"phi": 2}]}, "csbm.phi: 2 should be less than or equal to 1"),
        ({"datasets": [TINY | {"nodes": 10**9}]}, "over the limit"),
        ({"datasets": [TINY, TINY | {"phi": 1}]}, r'datasets\[1\]: two different entries are called "csbm"'),
        ({"datasets": [{"path": "nowhere"}]}, "nowhere: no such file"),
        ({"splits": ["public"]}, r"datasets\[0\]: csbm has no public split"),
        ({"splits": ["dens"]}, r'splits\[0\]: there is no split "dens". Did you mean "dense"'),
        ({"splits": [{"train": 0.9, "val": 0.1}]}, "add up to less than 1"),
        ({"train": {"lr": -1}}, "train.lr: -1 should be greater than 0"),
        ({"train": {"lr": float("nan")}}, "train.lr: nan should be a finite number"),
        ({"train": {"stop": "patient"}}, 'Did you mean "patience"'),
        ({"train": {"epoch": 5}}, 'there is no key "epoch". Did you mean "epochs"'),
        ({"preset": "gprgnn"}, 'Did you mean "gprgnn-paper"'),
        ({"overrides": [{"model": "gcnn"}]}, r'overrides\[0\]: there is no model "gcnn"'),
        ({"overrides": [{"settings": {"alpha": 1}}]}, r'overrides\[0\]: gcn has no setting "alpha"'),
        ({"overrides": [{"where": {"fi": 1}}]}, r'overrides\[0\].where: there is no axis "fi"'),
        ({"perturb": [{"kind": "drop", "rates": [2]}]}, r"perturb\[0\].rates\[0\]: 2 should be less"),
        ({"save": ["curve"]}, 'Did you mean "curves"'),
        ({"figures": [{"kind": "axis"}]}, "needs x"),
        ({"search": {"budgt": 3}}, 'search: there is no key "budgt"'),
        ({"search": {"space": {"hiden": [1]}}}, 'no model has a setting "hiden". Did you mean "hidden"'),
        ({"search": {"space": {"lr": {"low": 0.1, "high": 1}}}}, "a range needs a budget"),
        ({"search": {"space": {"lr": {"low": 0.1, "high": 1}}, "budget": 10**9}}, "over the limit"),
        ({"published": "gprgnn"}, 'Did you mean "gprgnn-paper"'),
        ({"resources": {"gpu": 2}}, "resources.gpu: 2 should be less"),
        (
            {"seeds": 1000, "datasets": [TINY | {"graph_seed": list(range(1001))}]},
            "1,001,000 runs, over the limit",
        ),
        (
            {"datasets": [TINY | {"nodes": 30_000}], "perturb": [{"kind": "corrupt", "rates": [0.1]}]},
            "would add about 22,500,000 edges",
        ),
    ],
)
def test_bad_input_names_its_place_and_cause(keys, message):
    with pytest.raises(InputError, match=f"^s.yaml.*{message}"):
        plan(write_suite(**keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"models": ["gnc"]}, 'Did you mean "gcn"?.*--plugin'),
        ({"seeds": [0, 42]}, "should be a count"),
        ({"datasets": [object()]}, "a PyG Data, not a object"),
        (
            {"models": [{"name": "gcn", "hidden": [2, 4]}], "figures": [{"kind": "axis", "x": "hiden"}]},
            r'figures\[0\].x: .*Did you mean "hidden"',
        ),
    ],
)
def test_a_hint_leads_to_the_cause(keys, message):
    with pytest.raises(InputError, match=message):
        plan(suite(**keys))


@pytest.mark.parametrize(
    ("mistake", "start"),
    [
        (("lr: 0.1", "lr: -1"), "s.yaml, line 7: train.lr: -1"),
        (("seeds: 2", "seeds: two"), "s.yaml, line 5, seeds: 'two'"),
        (("- mlp", "- {name: mlp, hiden: 2}"), 's.yaml, line 4, models[1]: mlp has no setting "hiden"'),
        (
            ("nodes: 80", "nodes: 80, splits: dens"),
            "s.yaml, line 1, datasets[0].splits[0]: there is no split",
        ),
    ],
)
def test_an_error_names_its_line(mistake, start):
    text = "datasets: {name: csbm, nodes: 80}\nmodels:\n  - gcn\n  - mlp\nseeds: 2\ntrain:\n  lr: 0.1\n"
    Path("s.yaml").write_text(text.replace(*mistake))
    with pytest.raises(InputError) as error:
        plan("s.yaml")
    assert str(error.value).startswith(start)
