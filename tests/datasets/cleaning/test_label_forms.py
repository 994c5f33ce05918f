"""Multi-label and regression targets from each format."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import torch
from helpers import run_here
from sklearn.metrics import roc_auc_score
from target_graphs import NODES, data_of

from nodebench import results
from nodebench.datasets import InputError, load
from nodebench.errors import InputWarning

NAN = np.nan
FLAGS = [[1, 0, 1], [0, 1, 0], [1, NAN, 0], [0, 0, 0]]
RING = sp.csr_array(np.roll(np.eye(4), 1, axis=1))


def folder(**files):
    Path("g").mkdir()
    for name, text in ({"edges": "source,target\n0,1\n1,2\n2,3"} | files).items():
        Path("g", f"{name}.csv").write_text(text)
    return Path("g")


@pytest.mark.parametrize(
    ("files", "columns", "names"),
    [
        ({"nodes": "id,a,f,b,c\n3,0,1,0,0\n0,1,5,0,1\n1,0,2,1,0\n2,1,7,,0"}, {"label": list("abc")}, "abc"),
        ({"labels": "id,a,b,c\n0,1,0,1\n1,0,1,0\n2,1,NA,0\n3,0,0,0"}, {}, "abc"),
        ({"labels": "a,b,c\n1,0,1\n0,1,0\n1,-1,0\n0,0,0"}, {"id": "row"}, "abc"),
        ({"labels": "1.0,0.0,1.0\n0,1,0\n1,,0\n0,0,0"}, {}, "012"),
        ({"labels": "0,1,0,1\n1,0,1,0\n2,1,nan,0\n3,0,0,0"}, {}, "012"),
        ({"nodes": 'id,label\n0,"[1, 0, 1]"\n1,0 1 0\n2,1 nan 0\n3,0;0;0'}, {}, "012"),
    ],
)
def test_flags_from_tables(files, columns, names):
    graph = load(folder(**files), target="multi-label", columns=columns)
    np.testing.assert_array_equal(graph.labels, FLAGS)
    assert (graph.target.names, graph.metric) == (tuple(names), "average_precision")
    assert graph.num_features == (1 if "label" in columns else 64)


def test_labels_listed_by_name():
    path = folder(nodes="id,label\n0,sci fi;war\n1,\"['war']\"\n2,\n3,[]")
    graph = load(path, target="multi-label")
    np.testing.assert_array_equal(graph.labels, [[1, 1], [0, 1], [NAN, NAN], [0, 0]])
    assert graph.target.names == ("sci fi", "war")


def test_numbers_from_a_table_keep_their_precision_and_minus_one():
    path = folder(nodes="id;price;f\n0;123456789,25;1\n1;-1;2\n2;;4\n3;-999;3")
    keys = {"columns": {"label": "price"}, "unlabelled": [-999]}
    graph = load(path, target="regression", **keys)
    np.testing.assert_array_equal(graph.labels[:, 0], [123456789.25, -1, NAN, NAN])
    assert (graph.target.names, graph.metric, graph.num_features) == (("price",), "r2", 1)


def test_a_code_for_missing_is_refused_until_its_meaning_is_given():
    data = data_of("regression")
    data.y[:3] = -1
    with pytest.raises(InputError, match=r"add unlabelled: \[-1\]"):
        load(data, target="regression")
    assert [load(data, target="regression", unlabelled=said).labelled[0] for said in ([-1], [])] == [
        False,
        True,
    ]


@pytest.mark.parametrize("target", ["multi-label", "regression"])
def test_the_refusal_names_the_key_with_which_data_and_arrays_load(target):
    data = data_of(target)
    np.savez("g.npz", **data.to_dict())
    with pytest.raises(InputError, match=f"add target: {target}"):
        load(data)
    assert load(data, target=target).digest == load("g.npz", target=target).digest


@pytest.mark.parametrize(
    ("labels", "message"),
    [([[2, 0]] * 4, "holds 0 and 1"), ([[1, -1], [-1, 1]] * 2, "Write 0"), ([[0, 1]] * 4, "nothing to")],
)
def test_odd_flags_are_refused(labels, message):
    np.savez("g.npz", y=labels, edge_index=RING.nonzero())
    with pytest.raises(InputError, match=message):
        load("g.npz", target="multi-label")


@pytest.mark.parametrize("target", ["multi-label", "regression"])
def test_a_copy_of_a_label_is_withheld_as_an_attribute_and_refused_as_a_feature(target):
    data = data_of(target)
    data.copy = 3 * data.y.reshape(NODES, -1)[:, -1] + 1
    data.honest = torch.linspace(0, 50, NODES).sin()
    with pytest.warns(InputWarning, match='"copy" gives away labels'):
        assert list(load(data, target=target).attributes) == ["honest"]
    data.x[:, 2] = data.pop("copy").nan_to_num()
    with pytest.raises(InputError, match="feature 2 only restates the label"):
        load(data, target=target)


def test_a_mat_file_with_a_split_beside_it():
    Path("g").mkdir()
    scipy.io.savemat("g/blog.mat", {"network": RING, "group": sp.csc_array(np.nan_to_num(FLAGS))})
    Path("g/split.csv").write_text("id,split\n1,val\n0,train\n2,test\n3,train")
    graph = load(Path("g"), target="multi-label")
    assert graph.labels.sum() == 4 and graph.masks[0].argmax(axis=0).tolist() == [0, 1, 2, 0]
    assert load("g/blog.mat", target="multi-label", files={"split": "split.csv"}).digest == graph.digest


def test_graphsaint_says_that_it_is_multi_label():
    Path("g").mkdir()
    sp.save_npz("g/adj_full.npz", RING)
    np.save("g/feats.npy", np.eye(4))
    Path("g/class_map.json").write_text(json.dumps({0: [1, 1], 1: [0, 1], 2: None, 3: [0, 0]}))
    graph = load(Path("g"))
    assert (graph.metric, graph.labelled.tolist()) == ("micro_f1", [True, True, False, True])


def test_a_folder_like_ogbn_proteins_scores_as_ogb_defines_its_metric():
    data = data_of("multi-label")
    edges = data.edge_index.T[data.edge_index[0] < data.edge_index[1]].numpy()
    labels = np.c_[data.y, np.arange(NODES) == 0]  # the last task has no positive in the test set
    edge_features = np.random.default_rng(0).random((len(edges), 8)).round(3)
    tables = {"raw/edge": edges, "raw/edge-feat": edge_features, "raw/node-label": labels}
    tables |= {
        "raw/num-node-list": [NODES],
        "raw/num-edge-list": [len(edges)],
        "raw/node_species": np.arange(NODES) // 30,
    }
    tables |= {
        f"split/species/{part}": np.arange(30) + 30 * n for n, part in enumerate(["train", "valid", "test"])
    }
    for name, values in tables.items():
        (path := Path("ogbn_proteins", f"{name}.csv.gz")).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(pd.DataFrame(values).to_csv(header=False, index=False).encode()))
    own = edge_features[(edges == edges[0, 0]).any(axis=1)]
    np.testing.assert_allclose(load(Path("ogbn_proteins")).features[edges[0, 0]], own.mean(axis=0), rtol=1e-6)
    run = run_here(datasets=["./ogbn_proteins"], splits=None, seeds=1, save="predictions").runs.iloc[0]
    truth, scores = labels[60:], results.load("out").saved(run["key"], "predictions")["logits"][60:]
    tasks = [
        (y[y == y], s[y == y])
        for y, s in zip(truth.T, scores.T, strict=True)
        if (y == 1).any() and (y == 0).any()
    ]
    assert (run["metric"], len(tasks)) == ("roc_auc", 3)
    assert run["test_score"] == pytest.approx(np.mean([roc_auc_score(*task) for task in tasks]))
