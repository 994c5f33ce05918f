"""Wiki-CS, Penn94, genius and GraphLand by name, from made-up files in the data folder."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import run_here
from ring_files import PAIRS, N, Y, features
from scipy.io import savemat
from torch_geometric.datasets import GraphLandDataset

from nodebench.datasets import load
from nodebench.datasets.builtin.catalogue import catalogue
from nodebench.errors import InputError
from nodebench.orchestrator.training import run_data

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")

PART = np.arange(N) // 8
X = np.c_[np.arange(N) % 5, np.arange(N) / 4]


@pytest.fixture
def folder_of(monkeypatch, tmp_path):
    """Call it with a graph's name. That graph then takes any files that are put in the folder that it returns."""
    monkeypatch.setenv("NODEBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("nodebench.datasets.builtin.fetch._download", lambda *_: pytest.fail("a download"))

    def prepare(name):
        entry = catalogue()[name]
        files = tuple(replace(file, checksum="") for file in entry.files)
        monkeypatch.setitem(catalogue(), name, replace(entry, files=files, counts=[None, *entry.counts[1:]]))
        Path("data", name).mkdir(parents=True)
        return Path("data", name)

    return prepare


def test_wikics_has_its_splits_and_no_direction(folder_of):
    content = {"features": X.tolist(), "labels": Y.tolist(), "links": [[(n + 1) % N] for n in range(N)]}
    masks = {
        "train_masks": [PART == 0, PART == 1],
        "val_masks": [PART == 1, PART == 0],
        "test_mask": PART == 2,
    }
    content |= {name: np.array(mask).tolist() for name, mask in masks.items()}
    (folder_of("wikics") / "data.json").write_text(json.dumps(content))
    graph = load("wikics")
    assert (features(graph), graph.labels.tolist(), graph.num_edges) == (X.tolist(), Y.tolist(), N)
    assert graph.masks.argmax(axis=1)[:, ::8].tolist() == [[0, 1, 2], [1, 0, 2]]
    assert run_here(datasets=["wikics"], seeds=1, splits=None, figures=[]).cells[0].split == "fixed"


def save_splits(path, train):
    splits = [{"train": train, "valid": np.arange(8, 12 + k), "test": np.arange(16, N)} for k in range(2)]
    np.save(path, np.array(splits))


def test_penn94_has_gender_and_its_splits(folder_of):
    folder = folder_of("penn94")
    info = np.c_[np.arange(N) % 2, Y, np.tile(np.arange(N)[:, None] % 4, 5)]
    savemat(folder / "Penn94.mat", {"A": sp.csc_array((np.ones(N), PAIRS)), "local_info": info})
    save_splits(folder / "fb100-Penn94-splits.npy", np.arange(8))
    graph = load("penn94")
    assert (graph.labels.tolist(), graph.num_features, graph.num_edges) == ((Y - 1).tolist(), 21, N)
    assert graph.masks.sum(axis=2).tolist() == [[8, 4, 8], [8, 5, 8]]


def test_genius_counts_from_zero_and_its_splits_may_hold_only_arrays(folder_of):
    folder = folder_of("genius")
    savemat(folder / "genius.mat", {"edge_index": PAIRS[:, 1:-1], "node_feat": X, "label": Y % 2})
    save_splits(folder / "genius-splits.npy", np.arange(8))
    graph = load("genius")
    assert (graph.edges.tolist(), features(graph), graph.metric) == (
        PAIRS[:, 1:-1].tolist(),
        X.tolist(),
        "roc_auc",
    )
    save_splits(folder / "genius-splits.npy", range(8))
    with pytest.raises(InputError, match="holds a .*range"):
        load("genius")


def write_graphland(name):
    """Write PyG's folder for 60 nodes, of which every fifth is unlabelled, and return its raw tables' folder."""
    rng, node = np.random.default_rng(0), np.arange(60)
    task = GraphLandDataset.GRAPHLAND_DATASETS[name]
    target = rng.random(60) if task == "regression" else node % (2 if "binary" in task else 3)
    parts = {"RL": node % 3, "TH": node // 20}
    tables = {
        "features": {"id": node, "size": rng.random(60) * 50, "share": rng.random(60) / 5, "kind": node % 4},
        "targets": {"id": node, "t": np.where(node % 5 == 4, np.nan, target)},
        "edgelist": {"source": node[:-1], "target": node[1:]},
    }
    for split, part in parts.items():
        tables[f"split_masks_{split}"] = {"id": node, "train": part == 0, "val": part == 1, "test": part == 2}
    (folder := Path("pyg", name, "raw", name)).mkdir(parents=True)
    for file, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{file}.csv", index=False)
    info = {"task": task, "target_name": "t", "numerical_features_names": ["size", "share"]}
    info |= {"fraction_features_names": ["share"], "categorical_features_names": ["kind"]}
    (folder / "info.yaml").write_text(json.dumps(info))
    return folder


@pytest.mark.parametrize("name", GraphLandDataset.GRAPHLAND_DATASETS)
def test_a_graphland_archive_gives_pygs_features(folder_of, name):
    shutil.make_archive(str(folder_of(name.lower()) / name), "zip", write_graphland(name).parent, name)
    graph, (theirs,) = load(name), GraphLandDataset("pyg", name, "RL")
    np.testing.assert_allclose(features(graph), theirs.x, atol=1e-3)
    assert (np.std(features(graph), axis=0)[1] > 1) == (name in ("avazu-ctr", "artnet-views"))
    metrics = {"bin": "average_precision", "mul": "accuracy", "reg": "r2"}
    assert graph.metric == metrics[GraphLandDataset.GRAPHLAND_DATASETS[name][:3]]
    assert np.array_equal(graph.masks[0, 0] & graph.labelled, theirs.train_mask)


@pytest.mark.parametrize("by", ["name", "class"])
def test_an_inductive_run_trains_on_pygs_snapshot_with_its_unlabelled_nodes(folder_of, monkeypatch, by):
    name = "artnet-views"
    shutil.copytree(write_graphland(name), folder_of(name) / name)
    entry = {"name": name, "files": {"split": "split_masks_TH.csv"}}
    if by == "class":
        arguments = {"root": "pyg", "name": name, "split": "THI"}
        entry = {"name": "g", "class": "torch_geometric.datasets.GraphLandDataset", "arguments": arguments}
        entry["target"] = "regression"
    runs, task = [], run_data.RunData.task
    monkeypatch.setattr(run_data.RunData, "task", lambda data, *rest: runs.append(data) or task(data, *rest))
    assert not run_here(datasets=[entry], inductive=True, seeds=1, splits=None, figures=[]).failed
    data, (train, val, _) = runs[0], GraphLandDataset("pyg", name, "THI")
    seen = data.seen.graph
    assert (seen.num_nodes, 2 * seen.num_edges) == (train.num_nodes, train.num_edges) == (20, 38)
    np.testing.assert_allclose(features(seen), train.x, atol=1e-3)
    assert data.train.nodes.tolist() == train.mask.nonzero().flatten().tolist()
    assert data.validation(None).graph.num_nodes == val.num_nodes == 40


def test_runs_that_lacked_the_unlabelled_nodes_have_another_key():
    graph = load(write_graphland("artnet-exp"), files={"split": "split_masks_TH.csv"}, inductive=True)
    assert graph.digest != "aeb55aa9d152d52f7ba6"
