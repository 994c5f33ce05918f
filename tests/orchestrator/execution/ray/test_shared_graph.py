import pickle
import shutil

import pytest
from small_studies import save_graph

from nodebench.datasets import load
from nodebench.datasets.cache import graphs as cache
from nodebench.errors import InputError
from nodebench.orchestrator.execution.ray.worker import SharedGraph

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")


@pytest.fixture
def graph(monkeypatch):
    """A cached graph, with pickling in place of the object store."""
    monkeypatch.setattr(cache, "LARGE_BYTES", 1)
    monkeypatch.setattr("ray.put", pickle.dumps)
    monkeypatch.setattr("ray.get", pickle.loads)
    return load(save_graph("g.npz", 0)).named("mine")


def test_on_one_machine_only_the_folders_name_is_sent(graph):
    shared = SharedGraph.of(graph, same_disk=True)
    opened = shared.open(graph.digest)
    assert shared.stored is None and opened.name == "mine" and not opened.features.flags.writeable
    shutil.rmtree("cache")
    with pytest.raises(InputError, match="deleted during the study"):
        shared.open(graph.digest)


def test_a_worker_without_the_files_uses_the_object_store(graph):
    shared = SharedGraph.of(graph, same_disk=False)
    shutil.rmtree("cache")
    opened = shared.open(graph.digest)
    assert (opened.features == graph.features).all() and "in_neighbours" in vars(opened)
