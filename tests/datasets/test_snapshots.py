"""Snapshots of one graph are never joined and split so that training sees the test nodes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import small_graph
from ring_files import read
from torch_geometric.data import Batch, Data

from nodebench.datasets.splits import ByValues, Shares, check_split
from nodebench.errors import InputError

SIZES = (40, 60, 80)
RANDOM, BY_GRAPH = Shares(0.6, 0.2), ByValues("graph", (0,), (1,), (2,))


def growing(features=True):
    nodes = torch.arange(80)
    earlier = (torch.rand(2, 79, generator=torch.Generator().manual_seed(0)) * nodes[1:]).long()
    whole = small_graph(sparse=False, nodes=80).to_pyg()
    whole.edge_index = torch.stack([earlier.flatten(), nodes[1:].repeat(2)])
    return [
        Data(
            whole.x[:size] if features else None,
            whole.subgraph(nodes[:size]).edge_index,
            y=whole.y[:size],
            num_nodes=size,
        )
        for size in SIZES
    ]


def changing():
    """The same nodes and edges each time, with other features and labels."""
    edges = growing()[2].edge_index
    return [
        Data(small_graph(nodes=80, seed=seed).to_pyg().x, edges, y=(torch.arange(80) // (seed + 1)) % 3)
        for seed in range(3)
    ]


def rewired():
    """The same labels each time, with other features and edges."""
    y = torch.randint(3, (80,), generator=torch.Generator().manual_seed(0))
    return [small_graph(nodes=80, seed=seed).to_pyg().update({"y": y}) for seed in range(3)]


def as_tables(snapshots):
    """With ids under which the snapshots' nodes alternate."""
    joined = Batch.from_data_list(snapshots)
    ids = np.array([f"{node:02}@{t}" for t, each in enumerate(snapshots) for node in range(each.num_nodes)])
    Path("g").mkdir()
    pd.DataFrame(joined.x).add_prefix("f").assign(id=ids, label=joined.y).to_csv("g/nodes.csv", index=False)
    pd.DataFrame(ids[joined.edge_index.T], columns=["source", "target"]).to_csv("g/edges.csv", index=False)
    return "g"


def shuffled():
    return [
        each.subgraph(torch.randperm(each.num_nodes, generator=torch.Generator().manual_seed(0)))
        for each in growing()
    ]


def churning():
    """Nodes come and go, and their features drift."""
    generator = torch.Generator().manual_seed(0)
    parts = [growing()[2].subgraph(torch.randperm(80, generator=generator)[:76]) for _ in range(3)]
    return [part.update({"x": part.x + 0.02 * torch.randn(76, 12, generator=generator)}) for part in parts]


SOURCES = {
    "churning": churning,
    "growing": growing,
    "without features": lambda: growing(features=False),
    "numbered anew": shuffled,
    "changing": changing,
    "rewired": rewired,
    "one batch": lambda: Batch.from_data_list(growing()),
    "growing, in tables": lambda: as_tables(growing()),
    "changing, in tables": lambda: as_tables(changing()),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_random_split_is_refused(source):
    with pytest.raises(InputError, match="several snapshots of one graph.*last snapshot alone"):
        check_split(read(SOURCES[source]())[0], RANDOM, 0, [])


def test_whole_snapshots_are_held_out_only_if_their_labels_change():
    assert len(check_split(read(changing())[0], BY_GRAPH, 0, []).test) == 80
    with pytest.raises(InputError, match="would train on its test nodes"):
        check_split(read(growing())[0], BY_GRAPH, 0, [])


def test_different_graphs_and_equal_rings_are_no_snapshots():
    nodes = torch.arange(90)
    rings = Data(edge_index=torch.stack([nodes, nodes.roll(3)]), y=nodes % 2, num_nodes=90)
    for source in ([small_graph(seed=seed).to_pyg() for seed in range(4)], rings):
        assert read(source)[0].twins is None


def test_graphlands_three_snapshots_are_one_inductive_graph():
    snapshots = growing()
    for each, name, start in zip(snapshots, ["train", "val", "test"], (0, *SIZES), strict=False):
        nodes = torch.arange(each.num_nodes)
        each.update({"snapshot": name, "cross_snapshot_node_id": nodes, "mask": nodes >= start})
    with pytest.raises(InputError, match="snapshots of one.*Add inductive: true"):
        read(snapshots)
    graph = read(snapshots, inductive=True)[0]
    split = check_split(graph, "fixed", 0, [])
    assert (graph.num_nodes, split.val.tolist(), len(split.test)) == (80, list(range(40, 60)), 20)
