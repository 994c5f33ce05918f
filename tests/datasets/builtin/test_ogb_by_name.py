"""OGB's graphs by name, from made-up archives on a local server."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from helpers import run_here

from nodebench.datasets import load
from nodebench.datasets.builtin.catalogue import Download, catalogue
from nodebench.datasets.cache import graphs as cache
from nodebench.errors import InputError

NODES = 60
EDGES = np.array([(node, (node + step) % NODES) for node in range(NODES) for step in (1, 7)] + [(3, 3)])

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")


def write_folder(stem):
    """Write a folder in OGB's layout, and return the counts that the catalogue would have for it."""
    rng = np.random.default_rng(0)
    files = {"raw/edge": EDGES, "raw/num-node-list": [NODES], "raw/num-edge-list": [len(EDGES)]}
    parts = np.split(np.arange(NODES), [30, 45])
    files |= {
        f"split/own/{name}": nodes for name, nodes in zip(["train", "valid", "test"], parts, strict=True)
    }
    if stem == "proteins":
        files |= {
            "raw/edge-feat": rng.random((len(EDGES), 4)),
            "raw/node-label": rng.integers(2, size=(NODES, 3)),
        }
    else:
        files |= {"raw/node-feat": rng.random((NODES, 4)), "raw/node-label": np.arange(NODES) % 3}
    for name, values in files.items():
        path = Path("made", stem, f"{name}.csv.gz")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, values, "%g", ",")
    return [NODES, len(EDGES), 4, 3]


@pytest.fixture
def served(monkeypatch, tmp_path):
    """Call it with a graph's name. The archive is then `served/STEM.zip`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NODEBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    http = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()

    def serve(name):
        entry = catalogue()[name]
        stem = entry.files[0].name.removesuffix(".zip")
        counts = write_folder(stem)
        shutil.make_archive(f"served/{stem}", "zip", "made", stem)
        file = Download(f"http://127.0.0.1:{http.server_port}/{stem}.zip", "")
        monkeypatch.setitem(catalogue(), name, replace(entry, files=(file,), counts=counts))

    yield serve
    http.shutdown()


@pytest.mark.parametrize(
    ("name", "metric"),
    [("ogbn-arxiv", "accuracy"), ("ogbn-products", "accuracy"), ("ogbn-proteins", "roc_auc")],
)
def test_a_graph_is_downloaded_cached_and_trained_on_with_its_own_split(served, monkeypatch, name, metric):
    monkeypatch.setattr(cache, "LARGE_BYTES", 1)
    served(name)
    graph = load(name)
    assert (graph.num_edges, graph.directed, graph.metric) == (2 * NODES, False, metric)
    assert graph.masks.sum(axis=2).tolist() == [[30, 15, 15]]
    shutil.rmtree("served")
    assert load(name).cache_folder == graph.cache_folder is not None
    report = run_here(datasets=[name], models=["gcn"], seeds=1, splits=None)
    assert not report.failed and report.cells[0].split == "fixed"


def test_only_arxiv_has_a_direction(served):
    served("ogbn-arxiv")
    served("ogbn-products")
    assert load("ogbn-arxiv", directed=True).directed
    with pytest.raises(InputError, match="no direction"):
        load("ogbn-products", directed=True)


def test_the_folder_of_ogbs_own_loader_is_used(served):
    served("ogbn-arxiv")
    shutil.rmtree("served")
    shutil.copytree("made/arxiv", "data/ogbn_arxiv")
    assert load("ogbn-arxiv").num_nodes == NODES


def test_other_counts_are_refused(served, monkeypatch):
    served("ogbn-arxiv")
    monkeypatch.setitem(catalogue(), "ogbn-arxiv", replace(catalogue()["ogbn-arxiv"], counts=[9, 9, 9, 9]))
    with pytest.raises(InputError, match=r"expected \[9, 9, 9, 9\].*by its path"):
        load("ogbn-arxiv")


def test_a_web_page_is_not_kept_and_a_damaged_archive_leaves_no_folder(served):
    served("ogbn-arxiv")
    archive = Path("served/arxiv.zip")
    whole = archive.read_bytes()
    archive.write_text("<html>")
    with pytest.raises(InputError, match="no zip archive"):
        load("ogbn-arxiv")
    middle = len(whole) // 2
    archive.write_bytes(whole[:middle] + bytes(200) + whole[middle + 200 :])
    with pytest.raises(InputError, match="cannot be unpacked"):
        load("ogbn-arxiv")
    assert [path.name for path in Path("data/ogbn-arxiv").iterdir()] == ["arxiv.zip"]
