from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run_here, write_suite

from nodebench.errors import InputWarning
from nodebench.orchestrator import run
from nodebench.orchestrator.trained import write_predictions


def study(labels, name="node_labels.csv", ids=range(-30, 30), **entry):
    """The user's table of labels, once a study has saved its predictions for that graph."""
    Path("graph").mkdir()
    table = pd.DataFrame({"id": ids, **labels})
    table.to_csv(f"graph/{name}", index=False)
    pd.DataFrame({"source": ids[:-2], "target": ids[2:]}).to_csv("graph/edges.csv", index=False)
    dataset = {"path": "graph", "directed": False, **entry}
    run_here(datasets=[dataset], splits=[{"train": 0.5, "val": 0.25}], seeds=1, save=["predictions"])
    return table


def two_classes():
    return {"label": pd.array([-1, 1] * 25 + [None] * 10, dtype="Int64")}


@pytest.mark.parametrize(("name", "read"), [("p.csv", pd.read_csv), ("p.parquet", pd.read_parquet)])
def test_numbers_join_back_onto_the_users_table(command, name, read):
    table = study(two_classes(), unlabelled=[])
    command("predict", "out", "--out", name, "--all")
    joined = table.merge(read(name), on="id")
    assert len(joined) == 60 and set(joined["prediction"]) <= {-1, 1} and "p_-1" in joined
    command("predict", "out", "--out", name)
    assert sorted(read(name)["id"]) == list(range(20, 30))


def test_text_is_exact_in_parquet_and_guarded_in_csv(command):
    ids = [f"@user{n}" for n in range(60)]
    study({"label": ["007", "=b"] * 30}, ids=ids)
    command("predict", "out", "--out", "p.parquet")
    exact = pd.read_parquet("p.parquet")
    assert set(exact["id"]) == set(ids) and set(exact["prediction"]) <= {"007", "=b"}
    with pytest.warns(InputWarning, match="write a .parquet"):
        write_predictions(exact, Path("p.csv"))
    assert set(pd.read_csv("p.csv")["id"]) == {f"'{name}" for name in ids}


@pytest.mark.parametrize("target", ["regression", "multi-label"])
def test_a_node_that_lacks_only_some_labels_is_predicted(command, target):
    values = np.random.default_rng(0).random((2, 60))
    first, second = values if target == "regression" else values.round()
    first[:3], second[2:5] = np.nan, np.nan
    study({"a": first, "b": second}, target=target, columns={"label": ["a", "b"]})
    command("predict", "out", "--out", "p.csv")
    predicted = pd.read_csv("p.csv")
    assert sorted(predicted["id"]) == list(range(-30, -25)) and predicted.filter(like="_").notna().all(
        axis=None
    )


@pytest.mark.parametrize(
    "name", ["graph/node_labels.csv", "graph/labels.csv", "link.csv", "notes.csv", "out/runs.csv", "p.tsv"]
)
def test_predictions_replace_no_other_file_and_never_become_the_labels(command, name):
    study(two_classes(), unlabelled=[])
    Path("notes.csv").write_text("id,prediction\n1,2\n")
    Path("link.csv").symlink_to("graph/edges.csv")
    before = {path: path.read_bytes() for path in Path().rglob("*.csv")}
    assert "Choose another" in command("predict", "out", "--out", name, status=2)
    assert {path: path.read_bytes() for path in Path().rglob("*.csv")} == before
    assert "Wrote" in command("predict", "out", "--out", "graph/predictions.csv")


def test_a_study_does_not_replace_the_suite_that_it_runs(command):
    run(write_suite(search={"space": {"lr": [0.01, 0.1]}}, seeds=1), out="out", debug=True)
    edited = Path("out/winners.yaml").read_text() + "description: mine\n"
    Path("out/winners.yaml").write_text(edited)
    assert "its report would replace it" in command("run", "out/winners.yaml", "--out", "out", status=2)
    assert Path("out/winners.yaml").read_text() == edited
