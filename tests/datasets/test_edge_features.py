"""Features that are made from the edges follow the edges that a run may see."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import records, run_here
from ring_files import read
from torch_geometric.data import Data

from nodebench.datasets.graph import dense
from nodebench.datasets.perturb import Perturbation
from nodebench.results import load

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
NODES = 90
RNG = np.random.default_rng(0)
EDGES = np.unique(np.sort(RNG.integers(NODES, size=(150, 2)), axis=1), axis=0)
EDGES = EDGES[EDGES[:, 0] < EDGES[:, 1]]
VALUES = RNG.random((len(EDGES), 2)).round(3)
FLAGS = (RNG.random((NODES, 3)) < 0.4).astype(int)
HUB = np.bincount(EDGES.ravel(), minlength=NODES) > 3


def featureless(edges=EDGES, **more):
    return Data(edge_index=torch.tensor(edges.T), y=torch.tensor(HUB).long(), num_nodes=NODES, **more)


def ogb_folder(name, edges=EDGES, values=VALUES):
    tables = {"raw/edge": edges, "raw/edge-feat": values, "raw/node-label": FLAGS}
    tables |= {f"split/s/{part}": np.arange(30) + 30 * n for n, part in enumerate(["train", "valid", "test"])}
    for file, rows in tables.items():
        (path := Path(name, f"{file}.csv.gz")).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(pd.DataFrame(rows).to_csv(header=False, index=False).encode()))
    return f"./{name}"


@pytest.mark.parametrize("when", ["train", "test"])
@pytest.mark.parametrize("transform", [None, "AddSelfLoops"])
def test_without_edges_no_model_knows_the_degrees(when, transform):
    run_here(
        datasets=[{"name": "g", "data": featureless()}],
        models=[{"name": "mlp", "transform": transform}],
        splits=[{"train": 0.6, "val": 0.2}],
        perturb={"kind": "drop", "rates": [1], "when": when},
        seeds=1,
        train={"epochs": 40},
    )
    clean, *trained_without = sorted(records("out"), key=lambda record: bool(record.get("perturbation")))
    without = trained_without[0]["test"] if when == "train" else clean["perturbed"]["drop:1.0"]
    assert clean["test"]["accuracy"] > 0.9 and without["accuracy"] < 0.7


@pytest.mark.parametrize("normalize", ["auto", "standard"])
@pytest.mark.parametrize("kind", ["drop", "corrupt"])
def test_a_perturbed_graph_has_the_features_of_a_graph_with_its_edges(kind, normalize):
    change = Perturbation(kind, 0.3)
    changed = change.changed(read(featureless(), normalize=normalize)[0], 0)
    assert changed.digest == read(featureless(changed.edges.T), normalize=normalize)[0].digest
    changed = change.changed(read(ogb_folder("a"), normalize=normalize)[0], 0)
    again = ogb_folder("b", changed.edges.T, changed.edge_attributes["edge_attr"])
    np.testing.assert_allclose(
        dense(changed.features), dense(read(again, normalize=normalize)[0].features), atol=1e-6
    )


def test_at_test_time_they_are_scaled_as_in_training():
    graph = read(featureless(), normalize="standard")[0]
    isolated = graph.features[np.bincount(EDGES.ravel(), minlength=NODES).argmin()]
    assert (Perturbation("drop", 1).changed(graph, 0, trained_on=graph).features == isolated).all()


def training_losses(out, dataset, **keys):
    keys |= {"seeds": 1, "save": ["curves"], "train": {"epochs": 3, "stop": "never"}, "inductive": True}
    run_here(out, datasets=[dataset], splits=["fixed"], models=["gcn"], **keys)
    return [load(out).saved(record["key"], "curves")["train_loss"].tolist() for record in records(out)]


@pytest.mark.parametrize("normalize", ["none", "standard"])
def test_edges_to_test_nodes_do_not_reach_inductive_training(normalize):
    kept = EDGES[:, 1] < 60
    folders = [ogb_folder("a"), ogb_folder("b", EDGES[kept], VALUES[kept])]
    first, second = (
        training_losses(f"{path}-out", {"path": path, "normalize": normalize}) for path in folders
    )
    assert first == second


def test_nor_do_their_weights_reach_the_edges_that_corruption_adds():
    masks = {
        f"{part}_mask": torch.arange(NODES) // 30 == n for n, part in enumerate(["train", "val", "test"])
    }
    found = []
    for factor in (1, 50):
        weights = torch.tensor(VALUES[:, 0] * np.where(EDGES[:, 1] < 30, 1, factor))
        dataset = {"name": "g", "data": featureless(edge_weight=weights, **masks)}
        perturb = {"kind": "corrupt", "rates": [0.2], "when": "train"}
        found.append(sorted(training_losses(f"out{factor}", dataset, perturb=perturb)))
    assert found[0] == found[1] and len(found[0]) == 2


def test_edge_features_that_are_withheld_make_no_node_features():
    graph = read(ogb_folder("a", values=FLAGS[EDGES[:, 0]].astype(float)))[0]
    assert (graph.withheld, graph.features_from) == (("edge_attr",), "degrees")
