import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import run_here, small_graph
from torch_geometric import transforms as T
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_dense_adj
from user_models import run_model

from nodebench.datasets.cache.folders import no_cache
from nodebench.datasets.sampling import seed_for
from nodebench.errors import InputError, InputWarning
from nodebench.models import PreparedGraph
from nodebench.models.code.noting import noting_files
from nodebench.models.process_state import seeded
from nodebench.models.transforms import applying
from nodebench.models.transforms.applying import Transformed, apply_transforms, transformed
from nodebench.models.transforms.step import find_transforms


def setting(**values):
    """A transform that sets attributes, each to a function of the Data."""
    return lambda data: data.update({name: make(data) for name, make in values.items()})


def applied(given, graph=None):
    return apply_transforms(graph or small_graph(), find_transforms(given)).graph


CHAINS = {
    "hops": [T.SIGN(2)],
    "loops": [T.AddSelfLoops()],
    "loops twice": [T.AddSelfLoops(), T.AddSelfLoops()],
    "weights": [T.GCNNorm()],
    "diffusion": [T.GDC(sparsification_kwargs={"method": "topk", "k": 4, "dim": 0})],
    "edge attributes": [T.TargetIndegree()],
    "new x": [T.LocalDegreeProfile(), T.AddRandomWalkPE(3, attr_name=None)],
    "a number": [T.LaplacianLambdaMax()],
    "adj_t": [T.GCNNorm(), T.ToSparseTensor(remove_edge_index=False)],
    "direction": [setting(edge_index=lambda data: data.edge_index[:, data.edge_index[0] % 3 > 0])],
    "no edges": [setting(edge_index=lambda data: data.edge_index[:, :0])],
    "a matrix": [setting(near=lambda data: (data.x @ data.x.T).relu().to_sparse())],
}


@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_a_model_gets_what_pyg_gives_whether_computed_or_cached(chain):
    graph = small_graph()
    with seeded(seed_for("transform", 0)):  # an eigensolver starts at random
        expected = T.Compose(chain)(graph.to_pyg())
    steps = find_transforms(chain)
    for _ in ("computed", "cached"):
        ours = PreparedGraph.of(transformed(graph, steps).graph)
        torch.testing.assert_close(ours.dense_x, expected.x)
        assert ours.edge_index.shape == expected.edge_index.shape
        for name in set(expected.keys()) - {"x", "y"}:
            if name in ours.arcs:
                sides = [(ours.edge_index, ours.arcs[name]), (expected.edge_index, expected[name])]
                dense = [to_dense_adj(e, None, None if a is e else a, max_num_nodes=30) for e, a in sides]
                torch.testing.assert_close(*dense)
            else:
                torch.testing.assert_close(ours.attributes[name], torch.as_tensor(expected[name]).float())


@pytest.mark.parametrize("name", ["loops", "weights", "diffusion", "direction"])
def test_the_built_in_operator_is_that_of_pygs_gcn(name):
    data = T.Compose(CHAINS[name])(small_graph().to_pyg())
    edge_index, weights = gcn_norm(
        data.edge_index, data.edge_attr if name == "diffusion" else data.edge_weight, 30
    )
    graph = applied(CHAINS[name])
    expected = to_dense_adj(edge_index, edge_attr=weights)[0].T
    torch.testing.assert_close(PreparedGraph.of(graph).adjacency.to_dense(), expected)
    assert graph.directed == (name in ("diffusion", "direction"))


def test_adj_t_alone_gives_the_edges_too():
    graph = applied("ToSparseTensor")
    assert np.array_equal(graph.edges, small_graph().edges) and graph.edge_weights is None


def test_so_does_the_adj_t_of_torch_sparse():
    def as_with_torch_sparse(data):
        data = T.ToSparseTensor()(data)
        matrix = data.adj_t
        data.adj_t = SimpleNamespace(to_torch_sparse_csr_tensor=lambda: matrix)
        return data

    assert np.array_equal(applied(as_with_torch_sparse).edges, small_graph().edges)


def test_it_sees_no_label_or_mask():
    graph = replace(small_graph(), masks=np.ones((1, 3, 30), bool))
    names = applied(setting(count=lambda data: len(data.keys()), plain=lambda data: data.y is None), graph)
    assert names.attributes == {"count": 3, "plain": True}  # x, edge_index and the nodes' numbers
    with pytest.raises(AttributeError, match="sees no label or mask"):
        applied(lambda data: data.train_mask, graph)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("VirtualNode", "leaves 31 of 30 nodes"),
        ("RemoveIsolatedNodes", "of 30 nodes"),
        (lambda data: data.subgraph(torch.arange(30).flip(0)), "order of the nodes"),
        (lambda data: type(data)(data.x.flip(0), 29 - data.edge_index), "order of the nodes"),
        (lambda data: None, "must return the Data"),
        ({"name": "RandomNodeSplit", "num_val": 5, "num_test": 5, "key": None}, "sets masks.*under splits:"),
        ({"name": "RandomNodeSplit", "num_val": 5, "num_test": 5}, "sets masks.*under splits:"),
        (lambda data: T.RandomNodeSplit(num_val=5, num_test=5)(data), "sets masks.*under splits:"),
        (setting(test_idx=lambda data: torch.arange(5)), "sets data.test_idx.*under splits:"),
        (lambda data: setattr(data, "_pe", data.x) or data, "data._pe, which would not reach"),
        (setting(xs=lambda data: [data.x]), "data.xs is a list"),
        (setting(x=lambda data: data.x / 0), "not finite"),
        (setting(x=lambda data: data.x.long()), "matrix of floats"),
        (setting(edge_index=lambda data: data.edge_index + 9), "outside 0 to 29"),
        (["TargetIndegree", "AddSelfLoops"], "data.edge_attr has the shape"),
        (["TargetIndegree", "ToSparseTensor"], "not match data.adj_t"),
    ],
)
def test_what_cannot_reach_a_model_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        applied(given)


def test_it_is_seeded_apart_from_the_run():
    chain = [{"name": "AddLaplacianEigenvectorPE", "k": 4}, setting(noise=lambda data: torch.rand(150))]
    results = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        state = torch.get_rng_state()
        results.append(applied(chain, small_graph(nodes=150)).attributes)
        assert torch.get_rng_state().equal(state)
    np.testing.assert_equal(*results)


def test_the_cache_goes_by_content_and_mends_itself(tmp_path, monkeypatch):
    def files():
        return list((tmp_path / "cache" / "transforms").glob("*/outline.pickle"))

    graph, steps = small_graph(), find_transforms({"name": "SIGN", "K": 1})
    first = transformed(graph, steps)
    relabelled = transformed(replace(graph, labels=graph.labels[::-1]), steps)
    assert relabelled.seconds == first.seconds > 0 and relabelled.graph.labels[0] == graph.labels[-1]
    (path,) = files()
    path.write_bytes(path.read_bytes()[:200])
    np.testing.assert_equal(transformed(graph, steps).graph.attributes, first.graph.attributes)
    transformed(small_graph(seed=1), steps)
    transformed(graph, find_transforms({"name": "SIGN", "K": 2}))
    assert len(files()) == 3
    monkeypatch.setattr(applying, "MAX_BYTES", 1)
    transformed(small_graph(seed=2), steps)
    assert len(files()) == 1


def test_a_cache_that_cannot_be_written_costs_only_a_warning(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    with pytest.warns(InputWarning, match="cannot be cached there.*XDG_CACHE_HOME"):
        result = transformed(small_graph(), find_transforms({"name": "SIGN", "K": 1}))
    assert "x1" in result.graph.attributes


def test_of_two_that_ask_at_once_one_computes(monkeypatch):
    calls = []

    def slowly(graph, steps):
        calls.append(steps)
        time.sleep(0.2)
        return Transformed(graph, 1.0)

    monkeypatch.setattr(applying, "apply_transforms", slowly)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(transformed, [small_graph()] * 2, [find_transforms("TwoHop")] * 2))
    assert len(calls) == 1 and [result.seconds for result in results] == [1.0, 1.0]


def test_a_cached_result_is_stale_once_a_file_that_was_read_changes():
    steps = find_transforms(setting(k=lambda data: int(Path("k.txt").read_text())))
    for value in (1, 2):
        Path("k.txt").write_text(str(value))
        results = []
        for _ in ("computed", "cached"):
            with noting_files() as read:
                results.append(transformed(small_graph(), steps))
            assert list(read) == ["k.txt"] and results[-1].graph.attributes["k"] == value
        assert results[0].seconds == results[1].seconds


def test_no_cache_neither_reads_nor_changes_the_cache():
    steps = find_transforms("TwoHop")
    first = transformed(small_graph(), steps).seconds
    with no_cache():
        assert transformed(small_graph(), steps).seconds != first
    assert transformed(small_graph(), steps).seconds == first


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_its_features_get_the_warnings_that_a_files_would():
    huge = setting(x=lambda data: torch.cat([data.x, 1e4 * torch.rand(data.num_nodes, 1)], dim=1))
    models = [{"name": "gcn", "transform": huge}, {"name": "mlp", "transform": {"name": "AddSelfLoops"}}]
    (note,) = run_here(models=models, seeds=1, figures=[]).notes
    assert note.startswith("gcn: after its transform, feature") and "over 100 times as large" in note


def test_a_feature_that_restates_the_label_is_refused():
    graph = small_graph(nodes=90)
    np.save("labels.npy", graph.labels.astype(np.float32))
    leak = setting(x=lambda data: torch.cat([data.x, torch.tensor(np.load("labels.npy"))[:, None]], dim=1))
    with pytest.raises(InputError, match="only restates the label"):
        transformed(graph, find_transforms(leak))


def test_a_built_in_model_is_told_of_an_adj_t_that_is_not_its_edges():
    def notes(transform):
        return str(run_model({"name": "gcn", "transform": transform}).notes)

    assert "never reads" not in notes("ToSparseTensor")
    assert "adds adj_t, which it never reads" in notes(
        setting(adj_t=lambda data: torch.eye(len(data.x)).to_sparse())
    )


def test_a_file_that_a_failed_transform_looked_for_is_noted():
    steps = find_transforms(setting(k=lambda data: int(Path("k.txt").read_text())))
    with noting_files() as read, pytest.raises(FileNotFoundError):
        transformed(small_graph(), steps)
    assert read == {"k.txt": "absent"}
