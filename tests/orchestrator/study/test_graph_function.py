"""A dataset's `function`."""

import json
import pickle
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, write_suite

from nodebench.errors import InputError
from nodebench.orchestrator import Suite, plan, run
from nodebench.orchestrator.cli.listing import named_graph
from nodebench.orchestrator.study.graph_sources import lone_source
from nodebench.orchestrator.submission.as_run import suites_as_run
from nodebench.orchestrator.submission.export import export
from nodebench.orchestrator.submission.replanning import Replanning
from nodebench.orchestrator.trained import check_place

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")

EXAMPLE = re.search(r"# my_data.py\n(.*?)```", (ROOT / "docs/own-graph.md").read_text(), re.S)[1]
ENTRY = {"name": "odd", "function": "my_data.load", "arguments": {"folder": "raw"}}


def write(code=EXAMPLE, entry=ENTRY, step=1):
    Path("study/raw").mkdir(parents=True, exist_ok=True)
    nodes = [{"age": n % 5, "score": n / 7, "kind": "abc"[n % 3]} for n in range(30)]
    Path("study/raw/nodes.json").write_text(json.dumps(nodes))
    Path("study/raw/edges.json").write_text(json.dumps([[n, (n + step) % 30] for n in range(30)]))
    Path("study/raw/notes.txt").write_text("not read")
    Path("study/my_data.py").write_text(code)
    write_suite("study/s.yaml", datasets=[entry], plugins=["my_data.py"], seeds=1, figures=[])
    return "study/s.yaml"


def test_the_manuals_function_is_run_in_the_suites_folder():
    graph = named_graph(f"{write()}:odd", None)
    assert (graph.name, graph.num_edges, graph.class_names) == ("odd", 30, ("a", "b", "c"))
    np.testing.assert_allclose(graph.features[8], [3, 8 / 7])


def test_runs_are_done_again_once_its_code_or_its_files_give_another_graph():
    assert not run(write(), out="out", debug=True).failed
    assert plan(write(EXAMPLE + "# a comment"), out="out").missing == 0
    assert plan(write(step=2), out="out").missing == 1
    assert plan(write(EXAMPLE.replace('"age", ', "")), out="out").missing == 1


def test_a_worker_needs_neither_the_function_nor_its_files():
    suite = Suite.load(write())
    source = lone_source(suite.datasets[0], suite, None)
    sent = pickle.dumps(source)
    shutil.rmtree("study")
    assert pickle.loads(sent).graph.digest == source.graph.digest and b"my_data" not in sent


@pytest.mark.parametrize("graphs", [True, False])
def test_a_package_has_its_code_and_with_graphs_the_files_that_it_read(graphs):
    run(write(), out="out", debug=True)
    own = export(Path("out"), Path("p.zip"), False, graphs, None)
    data = {"nodes.json", "edges.json", "suite.yaml"} if graphs else set()
    assert {path.name for path in own} == {"my_data.py", *data}
    shutil.rmtree("study")
    zipfile.ZipFile("p.zip").extractall("p")

    def problems():
        return [problem.kind for problem in Replanning(suites_as_run(Path("p"))[0], None).problems]

    assert problems() == ([] if graphs else ["note"])
    for edges in Path("p").rglob("edges.json"):
        edges.write_text("[[0, 1]]")
        assert problems() == ["graph"]


def test_it_may_return_a_path_whose_files_no_prediction_replaces():
    path = write("def load(folder):\n    return folder\n")
    Path("study/raw/nodes.csv").write_text("id,label\n" + "".join(f"{n},{n % 2}\n" for n in range(30)))
    Path("study/raw/edges.csv").write_text("source,target\n0,1\n")
    assert not run(path, out="out", debug=True).failed
    with pytest.raises(InputError, match="the study reads a file of that name"):
        check_place(Path("study/raw/nodes.csv"), Path("out"))


@pytest.mark.parametrize(
    ("code", "change", "message"),
    [
        (EXAMPLE, {"function": "my_data.laod"}, 'no function "laod". Did you mean "load"'),
        (EXAMPLE, {"arguments": {"fodler": "raw"}}, "my_data.load: TypeError: .*fodler"),
        (EXAMPLE.replace("nodes.kind", "nodes.sort"), {}, r"my_data.py, line \d: AttributeError"),
        ("def load(folder):\n    pass\n", {}, "a PyG Data or a NetworkX graph, not a NoneType"),
        (EXAMPLE, {"path": "raw"}, "give one of a path"),
    ],
)
def test_a_fault_is_named(code, change, message):
    with pytest.raises(InputError, match=message):
        plan(write(code, ENTRY | change), out="out")
