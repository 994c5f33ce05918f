import json
from pathlib import Path

import numpy as np
from helpers import run_here

from nodebench.results import report

SEARCH = {"space": {"lr": [0.01, 0.1]}, "seeds": 1}


def note(result):
    return result.main_tables[0].note_text


def page(result):
    return (result.folder / "report.html").read_text()


def with_fixed_splits(count):
    rng = np.random.default_rng(0)
    parts = rng.integers(3, size=(count, 90))
    masks = {f"{name}_masks": parts == part for part, name in enumerate(["train", "val", "test"])}
    arrays = {"node_features": rng.normal(size=(90, 5)), "node_labels": np.arange(90) % 3}
    np.savez("g.npz", **arrays, **masks, edges=rng.integers(90, size=(200, 2)))
    return {"datasets": [{"name": "g", "path": "g.npz", "directed": False}], "splits": ["fixed"]}


def test_one_winner_for_several_splits_is_said_to_have_seen_test_nodes():
    assert "test nodes in some of them" in note(run_here(search=SEARCH | {"within_split": False}))
    assert "within each split" in note(run_here(search=SEARCH))
    assert "Settings: tuned on validation." in note(run_here("one", search=SEARCH, **with_fixed_splits(1)))


def test_it_names_the_searched_keys_that_a_model_lacks():
    result = run_here(models=["mlp", "appnp"], search={"space": {"alpha": [0.1, 0.5], "lr": [0.01, 0.1]}})
    assert "Of the searched keys, MLP lacks alpha." in note(result)


def test_rows_from_different_versions_of_torch_are_named():
    def with_torch(version):
        (path,) = Path("out/store/records").iterdir()
        records = list(map(json.loads, path.read_text().splitlines()))
        for record in records:
            record["versions"] |= {
                "torch": version if record["model"] == "mlp" else "2.9.0",
                "torch_geometric": "2.7.0",
            }
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return note(report("out"))

    run_here(models=["gcn", "mlp"])
    assert "Libraries" not in with_torch("2.9.0+cpu")
    assert "torch 2.9.0 with PyG 2.7.0 (GCN), torch 2.6.0 with PyG 2.7.0 (MLP)" in with_torch("2.6.0")


def test_a_graph_is_said_to_lack_splits_only_if_it_has_too_few(monkeypatch):
    run_here(models=["gcn", "mlp"], train={"epochs": 30}, seeds=4, **with_fixed_splits(10))
    monkeypatch.setattr("nodebench.results.statistics.leaderboard.pairs_needed", lambda *_: 8)
    assert "about 8 splits would tell them apart)" in page(report("out"))
    monkeypatch.setattr("nodebench.results.statistics.leaderboard.pairs_needed", lambda *_: 30)
    assert "about 30 splits would tell them apart, but the graph has only 10)" in page(report("out"))
