import os
import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from nodebench.datasets import load, loading
from nodebench.datasets.cache import graphs as cache
from nodebench.datasets.cache.folders import private_copy
from nodebench.datasets.graph import Graph
from nodebench.datasets.statistics import describe, node_groups
from nodebench.errors import InputWarning, recording_warnings
from nodebench.models import PreparedGraph

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")


@pytest.fixture(autouse=True)
def readings(monkeypatch):
    """Every graph counts as large, and this lists the names of those that are read."""
    names = []
    build = loading.build_graph
    monkeypatch.setattr(cache, "LARGE_BYTES", 1)
    monkeypatch.setattr(loading, "build_graph", lambda name, *rest: names.append(name) or build(name, *rest))
    return names


def write(seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    x = rng.random((40, 6)) * (rng.random((40, 6)) < density)
    edges = rng.integers(40, size=(2, 150))
    np.savez("g.npz", x=x, y=np.arange(40) % 3, edge_index=edges, edge_weight=rng.random(150))
    return Path("g.npz")


def uncached(path):
    with mock.patch.object(cache, "LARGE_BYTES", np.inf):
        return load(path)


def folders():
    return [path for path in Path("cache/graphs").iterdir() if path.is_dir()]


@pytest.mark.parametrize("density", [1, 0.1])
def test_a_cached_graph_is_the_one_that_was_read_with_its_warnings(readings, density):
    path = write(density=density)
    said = [[], [], []]
    graphs = []
    for messages, how in zip(said, [uncached, load, load], strict=True):
        with recording_warnings(messages):
            graphs.append(how(path))
    plain, _, cached = graphs
    assert len(readings) == 2
    assert said[0] and said[0] == said[1] == said[2]
    assert cached.digest == replace(cached).digest == plain.digest
    assert describe(cached) == describe(plain)
    assert all(map(np.array_equal, cached.in_neighbours, plain.in_neighbours))
    assert replace(cached).cache_folder is None
    assert pickle.loads(pickle.dumps(cached)).digest == plain.digest


def test_facts_need_neither_edges_nor_features():
    expected = load(write())
    graph = load("g.npz").named("other")
    vars(graph).update(edges=np.zeros_like(graph.edges), features=np.zeros_like(graph.features))
    assert (graph.name, graph.digest, describe(graph)) == ("other", expected.digest, describe(expected))
    assert np.array_equal(
        node_groups(graph)["degree"].member, node_groups(replace(expected))["degree"].member
    )
    assert np.array_equal(graph.in_neighbours.sources, replace(expected).in_neighbours.sources)


def test_an_edited_file_is_read_again_and_replaces_its_old_copy():
    first = load(write())
    before = Path("g.npz").stat()
    time.sleep(0.02)  # a tick of the file system's clock
    os.utime(write(seed=1), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load("g.npz").digest == uncached("g.npz").digest != first.digest
    assert len(folders()) == 1


def test_each_way_of_reading_has_a_copy_of_its_own(readings):
    path = write()
    assert load(path, directed=True).directed and not load(path).directed
    assert load(path.resolve(), normalize="auto", directed=True).directed
    assert len(readings) == 2


def test_a_folder_is_read_again_for_a_new_table_and_not_for_a_script(readings):
    Path("g").mkdir()
    Path("g/nodes.csv").write_text("id,label,size\n" + "".join(f"{n},{n % 2},{n / 7}\n" for n in range(6)))
    Path("g/edges.csv").write_text("source,target\n0,1\n1,2\n")
    load("g")
    Path("g/model.py").write_text("")
    assert load("g").num_features == 1 and len(readings) == 1
    Path("g/features.csv").write_text("id,a,b\n" + "".join(f"{n},{n / 3},{n / 5}\n" for n in range(6)))
    assert load("g").num_features > 1


@pytest.mark.parametrize("name", ["0.npy", "outline.pickle"])
def test_a_damaged_copy_is_made_again(readings, name):
    digest = load(write()).digest
    os.truncate(folders()[0] / name, 140)
    assert replace(load("g.npz")).digest == replace(load("g.npz")).digest == digest
    assert len(readings) == 2


def test_of_several_at_once_one_reads(readings):
    with ThreadPoolExecutor(3) as pool:
        assert all(graph.cache_folder for graph in pool.map(load, [write()] * 3))
    assert len(readings) == 1


def test_without_room_for_the_cache_the_graph_is_still_read():
    Path("cache").write_text("")
    with pytest.warns(InputWarning, match="cannot be cached there.*XDG_CACHE_HOME"):
        assert isinstance(load(write()), Graph)


def test_no_change_reaches_the_files():
    load(write()).features[:] = 0
    shared = cache.read_only(load("g.npz")).features
    own = private_copy(shared)
    own[:] = 0
    assert isinstance(own.base, np.memmap) and shared.all() and not shared.flags.writeable
    assert np.array_equal(private_copy(shared[::-1]), shared[::-1])
    shutil.rmtree("cache")
    assert np.array_equal(private_copy(shared), shared)


def test_a_prepared_graph_shares_the_files_or_keeps_its_changes_to_itself():
    graph = cache.read_only(load(write()))
    shared = PreparedGraph.of(graph, share=True)
    assert np.shares_memory(shared.x.numpy(), graph.features) and shared.edges is graph.edges
    own = PreparedGraph.of(graph)
    own.x.zero_()
    own.edge_set.weights[:] = 0
    assert graph.features.all() and graph.edge_weights.all() and PreparedGraph.of(graph).x.all()
