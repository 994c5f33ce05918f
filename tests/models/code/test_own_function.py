"""A user's own splits and perturbations."""

import random
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SUPPORT, TINY, records, run_here, small_graph, suite, write_suite
from plugin_files import CACHED, plugin
from target_graphs import entry

from nodebench.datasets import register_metric, register_perturbation, register_split
from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.splits import OwnSplit, check_split
from nodebench.errors import InputError
from nodebench.models.code.shipping import code_of_function
from nodebench.models.transforms.own_perturbation import Perturbed
from nodebench.orchestrator import plan, run
from nodebench.results import load

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")

PLUGIN = """
import numpy as np, torch
from nodebench.datasets import register_perturbation, register_split

UNUSED = 1

@register_split("first")
def first(y, seed, train: int = 10):
    order = np.random.default_rng(seed).permutation(np.flatnonzero(y >= 0 if y.ndim == 1 else (y == y).any(1)))
    return order[:train], order[train : 2 * train], order[2 * train :]

@register_split("listed")
def listed(y):
    return [np.loadtxt("parts.txt")[: len(y)] == part for part in range(3)]

@register_perturbation("pair-flip")
def pair_flip(data, rate):
    flipped = torch.rand(data.num_nodes) < rate
    data.y[flipped] = (data.y[flipped] + 1) % data.num_classes
    return data

@register_perturbation("blank")
def blank(data, rate):
    data.x = data.x * (1 - rate)
    return data
"""
KEYS = {
    "plugins": ["own.py"],
    "splits": [{"name": "first", "train": [12, 16]}],
    "perturb": [{"kind": "pair-flip", "rates": [1.0], "when": "train"}, {"kind": "blank", "rates": [1.0]}],
}
BRIEF = KEYS | {"splits": ["first"], "seeds": 1, "figures": []}


@pytest.fixture(autouse=True)
def files(isolated):
    Path("own.py").write_text(PLUGIN)
    np.savetxt("parts.txt", np.arange(80) % 3)


def split(function, graph=None, seed=0, **arguments):
    own = {"split mine": code_of_function("split mine", function)}
    return check_split(graph or small_graph(), OwnSplit("mine", tuple(arguments.items())), seed, [], own)


def perturb(function, graph=None, seed=0, at_test=False):
    own = code_of_function("perturbation mine", function)
    return Perturbed(own, Perturbation("mine", 0.5), graph or small_graph(), np.arange(10), seed, at_test)


def test_both_reach_the_runs_and_figures_and_an_edit_outdates_only_the_runs_that_use_it():
    keys = KEYS | {"train": {"epochs": 30}, "splits": [*KEYS["splits"], "dense"]}
    assert run_here(**keys).failed == 0
    assert {tuple(r["sizes"][:2]) for r in records("out") if r["split"] != "dense"} == {(12, 12), (16, 16)}
    clean, flipped = (cell for cell in load("out").cells if cell.split == "first train=16")
    assert clean.shown().mean() > 60 and flipped.shown().mean() < 40  # the true labels score it
    assert all(run.perturbed["blank:1.0"]["accuracy"] < run.test["accuracy"] for run in clean.ok)
    assert set(pd.read_csv("out/figures/noise.csv")["kind"]) == {"blank", "pair-flip"}
    by_size = pd.read_csv("out/figures/by-train.csv")
    assert (by_size["x"].tolist(), set(by_size["panel"])) == ([12, 16], {"csbm, first"})
    edits = {
        ("UNUSED = 1", "UNUSED = 2"): 0,
        ("1 - rate", "2 - rate"): 6,
        ("< rate", "> rate"): 6,
        ("2 * t", "3 * t"): 8,
    }
    for edit, missing in edits.items():
        Path("own.py").write_text(PLUGIN.replace(*edit))
        assert plan(suite(**keys), out="out").missing == missing


def test_a_split_reads_its_file_beside_the_suite_from_any_working_folder(monkeypatch):
    path = Path(write_suite(plugins=["own.py"], splits=["listed"], figures=[])).resolve()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert run(path, out="out", debug=True, device="cpu").runs["status"].tolist() == ["ok", "ok"]


def test_a_split_that_ignores_the_seed_counts_as_one_and_follows_its_file():
    keys = {"plugins": ["own.py"], "splits": ["listed", "first"], "figures": []}
    run_here(**keys)
    found = {cell.split: (cell.single_split, len(cell.samples())) for cell in load("out").cells}
    assert found == {"listed": (True, 2), "first": (False, 2)}
    np.savetxt("parts.txt", np.arange(1, 81) % 3)
    assert plan(suite(**keys), out="out").missing == 2


@pytest.mark.parametrize(
    "more",
    [
        {"inductive": True},
        {"models": [{"name": "gcn", "transform": "TwoHop"}]},
        {"search": {"space": {"lr": [0.01, 0.1]}, "within_split": False}},
        {"datasets": [entry("regression")], "perturb": [{"kind": "blank", "rates": 0.5, "when": "train"}]},
        {"datasets": [entry("multi-label")], "perturb": [{"kind": "blank", "rates": 0.5}]},
    ],
    ids=["inductive", "transform", "search", "regression", "multi-label"],
)
def test_they_suit_other_features(more):
    assert run_here(**BRIEF | more).failed == 0 and {r["status"] for r in records("out")} == {"ok"}


@pytest.mark.parametrize("inductive", [False, True])
@pytest.mark.parametrize("when", ["train", "test"])
def test_an_own_perturbation_gives_the_scores_of_a_built_in_one_that_does_the_same(when, inductive):
    def no_edges(data):
        data.edge_index = data.edge_index[:, :0]
        return data

    register_perturbation("cut")(no_edges)
    changes = [{"kind": kind, "rates": 1.0, "when": when} for kind in ("cut", "drop")]
    run_here(perturb=changes, inductive=inductive, figures=[], train={"epochs": 20})
    curves = load("out").perturbations.set_index(["kind", "rate"]).sort_index()["test_score"]
    assert curves["cut", 1.0].tolist() == curves["drop", 1.0].tolist() != curves["cut", 0.0].tolist()


def test_a_new_metric_is_scored_on_an_own_split_without_training():
    keys = {"plugins": ["own.py"], "splits": ["listed"], "save": ["predictions"], "figures": []}
    run_here(**keys)
    register_metric("count")(lambda labels: len(labels))
    assert plan(suite(**keys, table={"metrics": ["count"]}), out="out").missing == 0


def test_an_attack_at_test_time_has_gradients():
    keys = {"plugins": [str(SUPPORT / "own_functions.py")], "perturb": [{"kind": "attack", "rates": 0.5}]}
    assert run_here(**BRIEF | keys | {"splits": ["thirds"]}).failed == 0


def test_a_package_verifies_and_an_edit_is_named(command):
    keys = {"splits": ["listed"], "save": ["weights"], "search": {"space": {"lr": [0.01, 0.1]}}}
    run(write_suite(**BRIEF | keys), out="out", debug=True)
    assert plan(shutil.copy("out/winners.yaml", "."), out="out").missing == 0
    command("export", "out", "--out", "p.zip")
    Path("elsewhere").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("elsewhere")
        command("predict", "../out", "--out", "labels.csv")
    Path("own.py").write_text(PLUGIN.replace("1 - rate", "2 - rate"))
    assert "the perturbation blank has changed" in command("verify", "out", status=1)
    assert "the perturbation blank has changed" in command("predict", "out", "--out", "p.csv", status=2)
    Path("own.py").unlink()
    Path("parts.txt").unlink()
    zipfile.ZipFile("p.zip").extractall("p")
    assert "agree exactly" in command("verify", "p")


def test_a_split_depends_on_its_seed_alone_and_cannot_change_the_graph():
    def shuffled(y, x, edge_index, ids):
        y[:] = x[:] = edge_index[:] = ids[:] = 0
        return np.split(np.random.default_rng().permutation(len(y)), 3)

    graph = small_graph()
    first, again, other = (split(shuffled, graph, seed).train.tolist() for seed in (-1, -1, 1))
    assert first == again != other and graph.digest == small_graph().digest


def test_numbers_that_could_be_ids_are_refused_unless_they_were_worked_out_from_the_graph():
    graph, parts = replace(small_graph(), ids=np.arange(1, 31)), [[1, 2], [3, 4], [5, 6]]
    with pytest.raises(InputError, match="positions or ids"):
        split(lambda: parts, graph)
    assert split(lambda ids: [np.isin(ids, part) for part in parts], graph).train.tolist() == [0, 1]
    assert split(lambda y: parts, graph).train.tolist() == split(lambda: parts, small_graph()).train.tolist()


def test_a_split_may_be_masks_by_an_attribute():
    graph = replace(small_graph(), attributes={"year": np.arange(30) // 10})
    assert split(lambda year: [year == part for part in range(3)], graph).val.tolist() == list(range(10, 20))


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (lambda: ([0, 1], [2], [1, 3]), {}, "lists node 1 twice"),
        (lambda: ([0, 0], [2], [3]), {}, "lists node 0 twice"),
        (lambda: ([0], [1], [-1]), {}, "test nodes must be integers from 0 to 29"),
        (lambda: ([0], [30], [2]), {}, "val nodes must be integers"),
        (lambda: ([0.5], [1], [2]), {}, "train nodes must be integers"),
        (lambda: ([0], [29], [2, 3]), {}, "val node 29 has no label"),
        (lambda: ([0], [], [2]), {}, "no val nodes"),
        (lambda: ([0], [1], [2, 5]), {}, "has only one class"),
        (lambda: ([0], [1]), {}, "must return three arrays"),
        (lambda: np.split(np.array(random.Random().sample(range(29), 27)), 3), {}, "differs each time"),
        (lambda ratio: None, {"ratoi": 2}, 'Did you mean "ratio"'),
        (lambda ratio: None, {}, "missing 1 required positional argument: 'ratio'"),
        (lambda y: y[99], {}, r"mine, line \d+: IndexError"),
    ],
)
def test_a_faulty_split_is_refused(function, arguments, message):
    graph = replace(small_graph(), labels=np.r_[np.arange(29) % 3, -1])
    with pytest.raises(InputError, match=f"mine.*{message}"):
        split(function, graph, **arguments)


def test_a_perturbation_sees_no_held_out_label_and_can_set_none():
    def telling(data):
        assert set(data.keys()) == {"x", "edge_index", "y", "train_mask", "num_classes"}
        assert (data.y[10:] == -1).all() and data.train_mask.tolist() == [True] * 10 + [False] * 20
        data.y[:] = 1
        return data

    graph = replace(small_graph(), masks=np.ones((1, 3, 30), bool))
    result = perturb(telling, graph)
    assert result.graph.digest == graph.digest and result.labels.tolist() == [1] * 10


def test_a_perturbation_repeats_for_a_seed_and_does_not_draw_what_the_split_draws(tmp_path):
    def shuffle(data, seed):
        data.x = (
            data.x[np.random.default_rng(seed).permutation(30)]
            * torch.rand(1)
            * np.random.RandomState().rand()
        )
        return data

    first, other = (perturb(shuffle, small_graph(sparse=False), seed).graph for seed in (0, 1))
    shutil.rmtree(tmp_path / "cache")
    assert perturb(shuffle, small_graph(sparse=False)).graph.digest == first.digest != other.digest
    as_the_split = small_graph(sparse=False).features[np.random.default_rng(0).permutation(30)]
    assert not np.array_equal(np.sign(first.features), np.sign(as_the_split))


@pytest.mark.parametrize(
    ("values", "at_test", "message"),
    [
        (lambda data: {"y": data.y.flip(0)}, False, "a valid label"),
        (lambda data: {"y": data.y + 1}, False, "a valid label"),
        (lambda data: {"y": data.y.clamp(max=0)}, True, "needs when: train"),
        (lambda data: {"train_mask": ~data.train_mask}, False, "register a split"),
        (lambda data: {"x": data.x[1:]}, False, "must keep the nodes"),
        (lambda data: {"x": data.x[:, 1:]}, False, "number of features"),
        (lambda data: {"edge_index": data.edge_index[:, 1:]}, False, "both directions"),
        (lambda data: {"x": data.x / 0}, False, "not finite"),
        (lambda data: data.test_mask, False, r"line \d+: AttributeError"),
    ],
)
def test_a_faulty_perturbation_is_refused(values, at_test, message):
    with pytest.raises(InputError, match=f"the perturbation mine.*{message}"):
        perturb(lambda data: data.update(values(data)), at_test=at_test)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"splits": ["frist"]}, r'splits\[0\]: there is no split "frist". Did you mean "first"'),
        ({"perturb": [{"kind": "drp", "rates": 0.1}]}, 'Did you mean "drop"'),
        ({"perturb": [{"kind": "pair-flip", "rates": 0.5}]}, "needs when: train"),
        ({"splits": [{"name": "first", "train": {}}]}, "arguments.train"),
        ({"splits": [{"name": "dense", "arguments": {"a": 1}}]}, "only a split of your own"),
        ({"overrides": [{"split": "first"}]}, 'there is no split "first". Choose from: first train=12'),
        ({"overrides": [{"split": "dens"}]}, 'Did you mean "dense"'),
    ],
)
def test_a_mistake_in_the_suite_is_refused_in_planning(keys, message):
    with pytest.raises(InputError, match=message):
        plan(suite(**KEYS | {"datasets": [TINY]} | keys))


def test_a_model_with_a_cache_is_refused_under_one_at_test_time():
    plugin(**CACHED)
    with pytest.raises(InputError, match="cached=True"):
        plan(suite(**BRIEF | {"plugins": ["own.py", "mine.py"], "models": ["mine"]}))


def test_a_built_in_name_is_refused():
    for register, name in [(register_split, "dense"), (register_perturbation, "drop")]:
        with pytest.raises(InputError, match="taken by a built-in"):
            register(name)


def noise_plugin(head, draw):
    body = f"@register_perturbation('noise')\ndef noise(data):\n    data.x += {draw}\n    return data"
    Path("own.py").write_text(f"{PLUGIN}\n{head}\n{body}")
    return BRIEF | {"perturb": [{"kind": "noise", "rates": 1.0}]}


def test_several_rates_are_refused_for_a_perturbation_that_takes_none():
    keys = noise_plugin("", "1") | {"perturb": [{"kind": "noise", "rates": [0.1, 0.2]}]}
    with pytest.raises(InputError, match="noise takes no rate"):
        plan(suite(**keys))


@pytest.mark.parametrize("draw", [random.random, np.random.rand])
def test_a_random_function_that_was_imported_by_name_follows_the_seed(draw, tmp_path):
    def noise(data):
        data.x += draw()
        return data

    revision = code_of_function("noise", noise).revision
    first, other = (perturb(noise, seed=seed).graph.digest for seed in (0, 1))
    draw()
    shutil.rmtree(tmp_path / "cache")
    assert perturb(noise).graph.digest == first != other
    assert code_of_function("noise", noise).revision == revision


def test_a_perturbation_with_a_global_generator_is_refused():
    with pytest.raises(InputError, match="draws alike for every seed"):
        plan(suite(**noise_plugin("rng = np.random.default_rng()", "rng.random()")))


def test_a_file_that_a_helper_reads_on_import_outdates_the_runs():
    Path("shifts.py").write_text(
        "import numpy as np\nSIZE = float(np.loadtxt('size.txt'))\nget = lambda: SIZE"
    )
    np.savetxt("size.txt", [1])
    keys = noise_plugin("import shifts", "shifts.get()")
    assert run_here(**keys).failed == 0 and plan(suite(**keys), out="out").missing == 0
    np.savetxt("size.txt", [2])
    assert plan(suite(**keys), out="out").missing == 1


def test_a_model_is_not_scored_on_other_nodes_than_its_neighbours_in_the_table():
    register_split("by-sum")(lambda x: np.array_split(x.sum(axis=1).argsort(), 3))
    run_here(splits=["by-sum"], models=["mlp", {"name": "gcn", "normalize": "rows"}], seeds=1, figures=[])
    found = {record["model"]: record for record in records("out")}
    assert found["mlp"]["status"] == "ok" and "other nodes than in planning" in found["gcn"]["reason"]
