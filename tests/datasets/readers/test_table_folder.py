import json
import re

import pytest
from ring_files import LABELS, RING, N, features, nodes, read, rows

from nodebench.datasets.splits import ByColumn, make_split
from nodebench.errors import InputError


@pytest.mark.parametrize(
    ("files", "second_row", "warning"),
    [
        (nodes("feat", lambda n: f'"{n},{n + 2}"'), [1, 3], "is read as a list"),
        (nodes("feat", lambda n: f'"0.5, {n}, -2"'), [0.5, 1, -2], ""),
        (nodes("v", lambda n: f"[{n} 0.25]"), [1, 0.25], ""),
        (nodes("price", lambda n: f'"{n},5"'), [1.5], "is read as one number"),
        (nodes("price", lambda n: f"{n % 7},5", separator=";"), [1.5], ""),
        (nodes("price", lambda n: ["7.25", '"1,234.5"'][n % 2]), [1234.5], ""),
        (nodes("price", lambda n: ["7", '"1,234,567"'][n % 2]), [1234567], ""),
        (nodes("price", lambda n: ["7", "1\u202f234"][n % 2]), [1234], ""),
        (nodes("a;b", lambda n: ["7,5;2", "1.234,5;2.000"][n % 2], separator=";"), [1234.5, 2000], ""),
        (
            nodes("age", lambda n: ["2", "NA", "4", ""][n % 4]),
            [3],
            "12 missing values are filled with their column's mean, in age",
        ),
        (nodes("country", lambda n: ["fr", "de"][n % 2]), [1, 0], "read as categorical: country"),
        (nodes("on", lambda n: ["FALSE", "True"][n % 2]), [1], ""),
        (
            {"nodes.csv": rows("", lambda n: f"{n} {n % 2} 7 {'abc'[n % 3]}")},
            [1, 7],
            "no header, so column 1 is taken as the id",
        ),
        (
            nodes() | {"features.json": json.dumps({n: [n % 2, 2] for n in range(N)})},
            [1, 0, 1, 1],
            "numbers of the features",
        ),
        (nodes() | {"features.json": json.dumps([[n, 0.5] for n in range(N)])}, [1, 1, 0.5], ""),
        (nodes() | {"features.csv": rows("id,g", lambda n: f"{N - 1 - n},{n % 4}")}, [1, 2], ""),
        (nodes() | {"more.csv": "1,2"}, [1], "not read: more.csv"),
        ({"nodes.csv": nodes()["nodes.csv"] + "# 24,a,1\n"}, [1], ""),
        (
            {"nodes.csv": rows("id,x,y,community", lambda n: f"{n},{n % 5},{n % 4},{n % 3}")},
            [1, 1],
            '"y" is taken as the label. It could also be x, community',
        ),
        (
            nodes() | {"edges.csv": RING.replace("source,target", "citing,cited")},
            [1],
            '"citing" is taken as the source',
        ),
        (nodes() | {"edges.csv": rows("", lambda n: f"{n} {(n + 1) % N} 5")}, [1], "not used: column 3"),
    ],
)
def test_what_is_read_and_what_is_said(files, second_row, warning):
    graph, said = read(files)
    assert (graph.num_nodes, graph.num_edges, features(graph)[1]) == (N, N, second_row)
    assert re.search(warning, said) if warning else said == ""


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (nodes("title", lambda n: '"Top 1,000"' if n == 3 else f"Page {n}"), '"title" holds text.*columns: '),
        (nodes(label=lambda n: f"Harbour {n}"), r"24 different labels.*columns: \{label"),
        (nodes(label=lambda n: n / 7), "as in regression"),
        (nodes(label=lambda n: f"{n},5", separator=";"), "as in regression"),
        (nodes(label=lambda n: ["a", "b", "a|b"][n % 3]), "multi-label"),
        (nodes(label=lambda n: ["a|b", "b", "c|a"][n % 3]), "target: multi-label.*target: class"),
        (nodes("code", lambda n: n % 3), '"code" only restates the label'),
        (nodes("v", lambda n: "[1 2]" if n else "[1]"), 'line 3: "v" has 2 values, but 1'),
        ({"nodes.csv": nodes()["nodes.csv"] + "#24,a,1\n"}, '"#24" looks like a comment'),
        ({"nodes.csv": nodes()["nodes.csv"] + "id,label,f\n"}, "line 26: the header comes again"),
        ({"nodes.csv": "\n".join(sorted(nodes()["nodes.csv"].split()))}, "the header stands below 24 rows"),
        (
            nodes()
            | {"edges.csv": rows("source,target,note", lambda n: f"{n},0," + ('"close' if n == 3 else "x"))},
            "line 5: a quote opens",
        ),
        (nodes("note,f", lambda n: ('"close' if n == 3 else "x") + ",1"), "line 5: .*quote"),
        (
            nodes() | {"edges.csv": rows("source,target,weight", lambda n: f"{n},0,{n or ''}")},
            "line 2: the weight",
        ),
        (nodes() | {"features.json": '{"0": [1.5]}'}, "it lacks 23 of the nodes"),
        ({"graph.csv": RING}, r"nodes.csv and labels.csv.*files: "),
    ],
)
def test_an_error_names_the_true_cause(files, message):
    with pytest.raises(InputError, match=message):
        read(files)


def test_the_suites_keys_settle_each_guess():
    files = {
        "edges.csv": None,
        "связи.txt": rows("", lambda n: f"{n} {(n + 1) % N} {n + 1}"),
        "t.csv": rows(
            "sku,title,kind,country,year",
            lambda n: f"{n},t{n},{['да', 'нет', '?'][n % 3]},{n % 2},{2000 + n}",
        ).encode("cp1251"),
    }
    columns = {"id": "sku", "label": "kind", "categorical": ["country"], "ignore": ["title"], "weight": 3}
    options = {"files": {"edges": "связи.txt", "nodes": "t.csv"}, "encoding": "cp1251", "unlabelled": ["?"]}
    graph, said = read(files, columns=columns, directed=True, split_by=["year"], **options)
    assert (said, graph.class_names, graph.labels[:3].tolist()) == ("", ("да", "нет"), [0, 1, -1])
    assert features(graph)[:2] == [[1, 0], [0, 1]] and (graph.edge_weights == graph.edges[0] + 1).all()
    assert [part.tolist() for part in make_split(graph, ByColumn("year", 2001, 2004), 7)[:2]] == [
        [0, 1],
        [3, 4],
    ]
    with pytest.raises(InputError, match='no column "contry". Did you mean "country"'):
        read(files, columns=columns | {"categorical": ["contry"]}, **options)


def test_direction_is_kept_or_its_loss_is_told():
    files = nodes() | {"edges.csv": "source,target,weight,time\n1,0,2,7\n0,1,4,9\n1,0,1,7\n"}
    graph, said = read(files, directed=True)
    assert (graph.edges.T.tolist(), graph.edge_weights.tolist()) == ([[0, 1], [1, 0]], [4, 3])
    assert graph.edge_attributes["edge_attr"].tolist() == [[9], [7]] and "their weights added" in said
    graph, said = read(files, directed=None)
    assert graph.edge_weights.tolist() == [3.5] and "two directions are merged" in said
    assert "24 of its 24 edges are listed in one direction only" in read(nodes(), directed=None)[1]
    assert read(nodes() | {"edges.csv": "0 1\n1 0\n"}, directed=None)[1] == ""


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"labels.csv": rows("id,category,is_fraud", lambda n: f"{n},{n % 3},{n % 2}")},
            "could also be is_fraud",
        ),
        ({"features.mtx": "1 2"}, "not read: features.mtx"),
        ({"edges.csv": "q1 p0\n" + rows("", lambda n: f"{n} {(n + 1) % N} 2")}, "are not read: line 1"),
        ({"edges.csv": "#t0,3\n" + rows("", lambda n: f"{n},{(n + 1) % N}")}, "are not read: line 1"),
    ],
)
def test_what_could_be_a_misreading_is_told(files, message):
    assert message in read({"labels.csv": LABELS} | files)[1]
