import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from table_files import EDGES, NODES, PAIRS, X, Y, folder, reference, rename
from torch_geometric.data import Data

from nodebench.datasets import limits, load
from nodebench.errors import InputError, InputWarning


def reverse_rows(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *rows[::-1]])


FORMS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: re.sub(r"[^,\n]+", lambda match: f' "{match[0]}"', text),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-le"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n") + ",,,\n  \n",
    "a title and comments": lambda text: (
        f"My graph: second export\n# made today; by hand\n\n{text}# the end\n"
    ),
    "a header as numpy writes it": lambda text: f"# {text}",
    "headers in any case": lambda text: text.replace("id,label", " ID , Label").replace("source", "SOURCE "),
    "synonyms": lambda text: text.replace("id,label", "node_id,class").replace("source,target", "src,dst"),
    "from and to": lambda text: text.replace("source,target", "From,To"),
    "an index column": lambda text: "".join(
        f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(text.splitlines())
    ),
    "a trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "labels in another Unicode form": lambda text: text.replace("dög", "do\u0308g", 1),
    "rows in another order": reverse_rows,
    "scattered integer ids": rename(["-3", "12", "41", "907", "1000000007"]),
    "integer labels with a gap": lambda text: text.replace("cat", "0.0").replace("dög", "1.0"),
}


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_the_plain_form_is_read_exactly():
    graph = folder()
    order = np.argsort(graph.ids)
    np.testing.assert_array_equal(graph.features[order], X.astype(np.float32))
    assert [graph.class_names[y] if y >= 0 else None for y in graph.labels[order]] == [
        "cat",
        "dög",
        "cat",
        None,
        "dög",
    ]
    assert {"".join(sorted(pair)) for pair in graph.ids[graph.edges.T]} == {"ab", "bc", "cd"}


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_graph(form):
    assert folder(FORMS[form](NODES), FORMS[form](EDGES)).digest == reference()


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_other_containers_give_the_same_graph():
    expected = reference()
    Path("p").mkdir()
    nodes = pd.read_csv("reference/nodes.csv")
    nodes[["id", "label"]].assign(features=list(X)).iloc[[3, 0, 4, 1, 2]].to_parquet("p/nodes.parquet")
    pd.read_csv("reference/edges.csv").to_parquet("p/edges.parquet")
    np.savez("plain.npz", node_features=X, node_labels=Y, edges=PAIRS)
    matrices = {"adj": sp.csr_array((np.ones(3), PAIRS.T), (5, 5)), "attr": sp.csr_array(X)}
    parts = {
        f"{n}_{key}": getattr(m, key)
        for n, m in matrices.items()
        for key in ("data", "indices", "indptr", "shape")
    }
    np.savez("csr.npz", labels=Y, **parts)
    data = Data(x=torch.tensor(X), y=torch.tensor(Y), edge_index=torch.tensor(PAIRS.T))
    assert [load(source, directed=False).digest for source in ("p", "plain.npz", "csr.npz", data)] == [
        expected
    ] * 4


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_without_features_a_node_has_its_degree():
    graph = folder("id,label\na,x\nb,y\nc,x\nd,y\ne,x\n")
    assert dict(zip(graph.ids, graph.features.toarray().argmax(axis=1), strict=True)) == {
        "a": 1,
        "b": 2,
        "c": 2,
        "d": 1,
        "e": 0,
    }


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_a_graph_may_have_no_edges():
    with pytest.warns(InputWarning, match="edges.csv: there are no edges"):
        assert folder(edges="source,target\n").num_edges == folder(edges="", name="h").num_edges == 0


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES, EDGES + "\na,zz\nyy,b\n", r'edges.csv, line 6: node "zz" is not in nodes.csv \(1 more line'),
        (NODES, "citing,b\na,b\n", r'edges.csv, line 1: node "citing".*header: {edges: true}'),
        (
            "title\n" + NODES + "b,cat,1,1\n",
            EDGES,
            r'nodes.csv, line 8: id "b" is repeated; it is first on line 4',
        ),
        (NODES + ",cat,1,1\n", EDGES, "line 7: the id is empty"),
        (NODES.replace("3,2.5", "3,high"), EDGES, r'line 4: "f2" is "high"'),
        (NODES.replace("3,2.5", "inf,1"), EDGES, r'line 4: "f1" is "inf"'),
        (NODES.replace("3,2.5", "1e40,1"), EDGES, r'line 4: "f1" is "1e40"'),
        (NODES.replace("3,2.5", "3,2,5"), EDGES, "line 4: expected 4 values and found 5"),
        (NODES + "Total,,9.375,4.501\n", EDGES, 'line 7: "Total" looks like a spreadsheet'),
        (NODES.replace("3,2.5", '3,"2,5"'), EDGES, 'line 4: "2,5" has a comma, but'),
        ('id,label,f\na,x,"1,234"\nb,y,5\n', "", "line 2: .* decimals or thousands"),
        (NODES.replace("dög", "cat"), EDGES, 'nodes.csv: the graph has a single class, "cat"'),
        (NODES.replace("label", "topic"), EDGES, "no label column among id, topic"),
        (NODES.replace("f1", "class"), EDGES, 'both "label" and "class" could be the label'),
        ("id,label,split\na,x,train\nb,y,tset\n", "", 'line 3: the split is "tset"'),
        (
            "id,label,train_mask,val_mask,test_mask\na,x,1,0,0\nb,y,True,0,1\n",
            "",
            "line 3: the masks overlap",
        ),
        ("id,label\n", "", "has no rows"),
        ("", "", "has no rows"),
        (gzip.compress(NODES.encode(), mtime=0)[:-9], EDGES, "nodes.csv: cannot be read"),
    ],
)
def test_what_is_wrong_is_named(nodes, edges, message):
    with pytest.raises(InputError, match=message):
        folder(nodes, edges)


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_what_is_dropped_gets_a_warning():
    with pytest.warns(InputWarning, match="edges.csv: not used: note"):
        folder(edges="source,target,note\na,b,hello\n")


@pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")
def test_pickles_and_oversized_graphs_are_refused(monkeypatch):
    torch.save({}, "g.pt")
    with pytest.raises(InputError, match="never opened"):
        load("g.pt")
    monkeypatch.setattr(limits, "MAX_NODES", 4)
    with pytest.raises(InputError, match="nodes.csv: 5 nodes is over the limit of 4"):
        folder()
