import json
import re
import subprocess
import sys
import warnings

import pandas as pd
import pytest
import yaml
from helpers import cli, records, write_suite

from nodebench.orchestrator import Suite, plan


def test_a_newcomers_first_study(command):
    command("init")
    assert "exists already" in command("init", status=2)
    assert command("check", "--plugin", "my_model.py").count(": ok") == 1
    assert "25 to do" in command("plan", "study.yaml")
    table = command("run", "study.yaml", "--debug", "--seeds", "2")
    assert re.search(r"model +my-graph", table) and re.search(r"my-gnn \(hidden=16\) +\d+\.\d\d ± \d", table)
    assert "10 stored" in command("plan", "study.yaml")
    assert "10 of 10 runs" in command("status", "runs/my-study")
    assert "gcn minus mlp" in command("compare", "runs/my-study", "GCN", "mlp")
    assert "names several rows" in command("compare", "runs/my-study", "gcn", "my-gnn", status=2)
    assert json.loads(command("data", "inspect", "graph", "--json"))["class_sizes"] == {
        "red": 150,
        "blue": 150,
    }
    assert re.search(r"split dense +180/60/60", command("data", "inspect", "graph"))


@pytest.mark.parametrize(
    "splits, told", [("null", False), ("[dense]", True), ("[dense, fixed]", False), ("[public]", False)]
)
def test_a_graphs_own_split_is_used_or_the_user_is_told(command, splits, told):
    command("init")
    nodes = pd.read_csv("graph/nodes.csv")
    nodes["split"] = ["train", "val", "test", "test", "test"] * 60
    nodes.to_csv("graph/nodes.csv", index=False)
    assert "fixed" in command("plan", "study.yaml")
    suite = Suite.load("study.yaml").model_dump(exclude_unset=True, by_alias=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plan(suite | {"splits": yaml.safe_load(splits)})
    assert any("my-graph: its own split is not used" in str(each.message) for each in caught) == told


def test_a_path_works_wherever_a_name_does(command):
    command("init", "study")
    command(
        "run",
        write_suite(),
        "--debug",
        "--datasets",
        "csbm,study/graph",
        "--models",
        "gcn",
        "--models",
        "mlp",
    )
    assert {record["dataset"] for record in records("runs/s")} == {"csbm", "graph"} and len(
        records("runs/s")
    ) == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run quickstrat", 'Did you mean "quickstart"'),
        ("run s.yaml --models gcnn", '--models: there is no model "gcnn"'),
        ("run s.yaml --datasets coraa", '--datasets: "coraa" is neither'),
        ("run s.yaml --seeds 0", "--seeds: 0 should be at least 1"),
        ("run s.yaml --cpus 0", "--cpus: 0 should be at least 1"),
        ("run s.yaml --device gpu", '--device: there is no "gpu"'),
        ("run s.yaml --device cuda", "torch finds no GPU here"),
        ("run s.yaml --plugin none.py", "none.py: no such file"),
        ("run s.yaml --out s.yaml/out", "s.yaml/out: cannot write there"),
        ("run s.yaml --address http://127.0.0.1:8265", "use nodebench submit"),
        ("run greedy.yaml", "a run needs 9999 CPUs"),
        ("report nowhere", "nowhere: there are no stored results"),
        ("status .", "there are no stored results"),
        ("list model", 'Did you mean "models"'),
        ("data fetch csbm", "csbm is generated"),
    ],
)
def test_bad_input_is_one_line_and_status_2(command, monkeypatch, arguments, message):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    write_suite(), write_suite("greedy.yaml", resources={"threads": 9999})
    assert message in command(*arguments.split(), status=2).splitlines()[-1]


def test_help_imports_nothing_heavy():
    code = "import sys, nodebench.orchestrator.cli; print(sorted({'torch', 'ray', 'pandas', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
    assert "submit" in cli("--help").stdout


def test_the_version():
    assert cli("--version").stdout.startswith("nodebench 0.")
