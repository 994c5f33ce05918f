"""What is fitted to an inductive graph's features is fitted on its training nodes. And splits by a column's values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from helpers import small_graph, suite
from sklearn.preprocessing import QuantileTransformer

from nodebench.datasets import InputError, load
from nodebench.datasets.inductive import fitted, subgraph
from nodebench.datasets.splits import ByColumn, ByValues, make_split
from nodebench.errors import InputWarning
from nodebench.orchestrator import plan

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
TRAIN = np.arange(20)


def write_ring(**columns):
    Path("g").mkdir(exist_ok=True)
    pd.DataFrame({"id": range(40), "label": np.arange(40) % 2} | columns).to_csv("g/nodes.csv", index=False)
    pd.DataFrame({"source": range(40), "target": (np.arange(40) + 1) % 40}).to_csv("g/edges.csv", index=False)
    return "g"


def dense(graph):
    return sp.csr_array(graph.features).toarray()


def test_gaps_and_z_scores_go_by_the_training_nodes():
    size = np.r_[np.nan, np.arange(1.0, 20), np.nan, np.full(19, 1000)]
    x = dense(fitted(load(write_ring(size=size), normalize="standard", inductive=True), TRAIN))[:, 0]
    filled = np.nan_to_num(size, nan=10)
    np.testing.assert_allclose(x, (filled - 10) / filled[TRAIN].std(), rtol=1e-5)


def test_a_bag_of_words_is_recognised_on_the_training_nodes():
    words = {f"w{k}": np.r_[np.arange(20) % 5 == k % 5, np.full(20, 7.5)] for k in range(10)}
    np.testing.assert_allclose(
        dense(fitted(load(write_ring(**words), inductive=True), TRAIN))[TRAIN].sum(axis=1), 1
    )


def test_graphlands_quantiles_and_modes_go_by_the_training_nodes():
    Path("g").mkdir()
    price = np.r_[np.nan, 3, 3, np.arange(17.0), np.arange(20.0) * 5]
    tables = {
        "features": {"id": range(40), "price": price, "kind": np.arange(40) % 3},
        "targets": {"id": range(40), "y": np.arange(40) % 4},
        "edgelist": {"a": range(39), "b": range(1, 40)},
        "split_masks_RL": {"id": range(40)}
        | {p: np.arange(40) % 3 == k for k, p in enumerate(["train", "val", "test"])},
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(f"g/{name}.csv", index=False)
    Path("g/info.yaml").write_text(
        "numerical_features_names: [price]\nfraction_features_names: []\ncategorical_features_names: [kind]"
    )
    x = dense(fitted(load("g", inductive=True), TRAIN))
    quantiles = QuantileTransformer(n_quantiles=20, output_distribution="normal").fit(price[TRAIN, None])
    np.testing.assert_allclose(
        x[:, 0], quantiles.transform(np.nan_to_num(price, nan=3)[:, None])[:, 0], atol=1e-4
    )
    assert x[:, 1:].argmax(axis=1).tolist() == list(np.arange(40) % 3)


def test_a_split_by_the_values_of_a_text_column():
    graph = load(
        write_ring(f=range(40), country=np.repeat(["pt", "de", "es", "fr", "it"], 8)), split_by=["country"]
    )
    with pytest.warns(InputWarning, match='8 labelled nodes are left out.*their "country"'):
        split = make_split(graph, ByValues("country", ("de", "fr"), ("es",), ("pt",)), 0)
    assert [set(nodes // 8) for nodes in split[:3]] == [{1, 3}, {2}, {0}] and graph.num_features == 1
    with pytest.raises(InputError, match='has the country "ed". Did you mean "de"'):
        make_split(graph, ByValues("country", ("ed",), ("es",), ("pt",)), 0)
    with pytest.raises(InputError, match="is text, so it has no order"):
        make_split(graph, ByColumn("country", 1, 2), 0)
    with pytest.raises(InputError, match="de is listed twice"):
        plan(
            suite(datasets=["g"], splits=[{"by": "country", "train": ["de"], "val": ["de"], "test": ["pt"]}])
        )


def test_several_graphs_are_one_that_is_split_by_its_parts():
    graphs = [small_graph(seed=seed).to_pyg() for seed in range(4)]
    graph = load(graphs)
    split = make_split(graph, ByValues("graph", (0, 1), (2,), (3,)), 0)
    assert list(map(len, split[:3])) == [60, 30, 30]
    assert torch.equal(subgraph(graph, split.test).to_pyg().edge_index, graphs[3].edge_index)
    splits = [{"by": "graph", "train": range(2), "val": 2, "test": 3}]
    assert plan(suite(datasets=[{"name": "four", "data": graphs}], splits=splits)).missing == 2
