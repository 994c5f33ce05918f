import yaml
from helpers import TINY, run_here, suite

from nodebench.orchestrator import run

SEARCH = {"space": {"lr": [0.001, 0.01, 0.1, 0.3]}, "seeds": 1}


def rows(result):
    return result.tables["settings"].to_dict("records")


def test_it_has_normalisation_and_transforms():
    models = ["mlp", {"name": "mlp", "label": "with degrees", "transform": ["LocalDegreeProfile"]}]
    plain, transformed = rows(run_here(datasets=[TINY | {"normalize": "rows"}], models=models))
    assert plain["preprocessing"] == "normalize=rows"
    assert transformed["preprocessing"].startswith("normalize=rows, LocalDegreeProfile")


def test_rows_of_one_model_and_graph_say_what_tells_them_apart():
    overrides = [{"split": "dense", "train": {"lr": 0.05}}]
    found = rows(run_here(datasets=[TINY | {"phi": [0, 1]}], splits=["dense", "sparse"], overrides=overrides))
    assert {row["datasets"]: "lr=0.05" in row["training"] for row in found} == {
        "csbm (phi=0, dense split), csbm (phi=1, dense split)": True,
        "csbm (phi=0, sparse split), csbm (phi=1, sparse split)": False,
    }


def test_no_model_and_place_has_two_rows_under_label_noise():
    noise = [{"kind": "flip-labels", "rates": [0.3, 0.9]}]
    result = run_here(search=SEARCH | {"within_split": False}, perturb=noise, train={"epochs": 15})
    used = {cell.perturbation: cell.ok[0].train["lr"] for cell in result.cells}
    assert len(set(used.values())) > 1
    for change, lr in used.items():
        place = f"csbm ({f'flip-labels {change[1]}' if change else 'unperturbed'})"
        (row,) = [row for row in rows(result) if place in row["datasets"]]
        assert f"lr={lr}," in row["training"]
    assert result.tables["tuning"]["winner"].tolist() == [f"lr={lr}" for lr in used.values()]
    exported = yaml.safe_load((result.folder / "winners.yaml").read_text())
    assert exported["perturb"] == [] and "nodes that some of them test on" in exported["description"]


def test_a_value_that_each_split_chose_is_not_shown_as_one():
    result = run_here(search=SEARCH | {"within_split": True}, seeds=5)
    assert len({run.train["lr"] for run in result.cells[0].ok}) > 1
    (row,) = rows(result)
    chosen = " or ".join(dict.fromkeys(str(run.train["lr"]) for run in result.cells[0].ok))
    assert f"lr={chosen} by split" in row["training"] and "epochs=4" in row["training"]


def test_a_cell_that_never_ran_has_no_row():
    keys = suite(
        datasets=[TINY],
        models=["mlp", "label-propagation"],
        sampling={"kind": "neighbor", "batch": 16, "fanout": [2, 2]},
    )
    result = run(keys, out="out", debug=True, device="cpu")
    assert [len(cell.ok) for cell in result.cells] == [2, 0]
    assert [row["model"] for row in rows(result)] == ["mlp"]
