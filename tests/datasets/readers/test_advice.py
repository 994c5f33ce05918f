"""The advice in each error and warning works when it is followed."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ring_files import LABELS, RING, N, Y, features, nodes, read, rows
from ruamel.yaml import YAML

from nodebench.errors import InputError

BARE_LABELS = rows("", lambda n: f"{n % 3}")
BARE_EDGES = RING.partition("\n")[2]
ACCENTS = nodes(label=lambda n: ["café", "eau", "thé"][n % 3])["nodes.csv"]


def complaint(files, **options):
    try:
        return read(files, **options)[1]
    except InputError as error:
        return str(error)


@pytest.mark.parametrize(
    ("files", "advice", "second_row"),
    [
        (nodes("f", lambda n: ["950", "1.200"][n % 2]), 'decimal: ","', [1200]),
        (nodes("f", lambda n: ["950", "1.200"][n % 2]), 'decimal: "."', [1.2]),
        (nodes("f", lambda n: ["950", "1,200"][n % 2], separator=";"), 'decimal: "."', [1200]),
        (nodes("f", lambda n: ["950", '"1,200"'][n % 2]), 'decimal: ","', [1.2]),
        (nodes("f", lambda n: ["950", '"1,200"'][n % 2]), 'decimal: "."', [1200]),
        (nodes("feat", lambda n: f'"{n % 5},5"'), 'decimal: ","', [1.5]),
        (nodes("price", lambda n: f'"{n % 5},5"'), 'decimal: ","', [1.5]),
        ({"nodes.csv": ACCENTS.encode("cp1252")}, "encoding: windows-1252", [1]),
        ({"nodes.csv": rows("label,f", lambda n: f"{n % 3},{n % 5}")}, "columns: {id: row}", [1]),
        (
            {"labels.csv": LABELS, "features.txt": rows("", lambda n: f"{n % 5}.5 7")},
            "columns: {id: row}",
            [1.5, 7],
        ),
        (
            {"labels.csv": LABELS, "features.txt": rows("", lambda n: f"{n}.5 7")},
            "columns: {id: row}",
            [1.5, 7],
        ),
        ({"nodes.csv": rows("", lambda n: f"{n},{n % 5},{n % 3}")}, "columns: {label: 3}", [1]),
        (nodes() | {"edges.csv": BARE_EDGES}, "header: {edges: false}", [1]),
        (nodes() | {"edges.csv": "0,1\n" + BARE_EDGES}, "header: {edges: true}", [1]),
        (nodes() | {"edges.csv": rows("", lambda n: f"{n} {(n + 1) % N} 5")}, "columns: {weight: 3}", [1]),
        (
            {
                "labels.csv": "0\n" + BARE_LABELS,
                "features.csv": rows("0,1,2", lambda n: f"{n % 5},7,8"),
            },
            "header: true",
            [1, 7, 8],
        ),
    ],
)
def test_a_key_that_is_advised_settles_the_matter(files, advice, second_row):
    assert advice in complaint(files)
    graph, said = read(files, **YAML(typ="safe").load(advice))
    assert (graph.labels.tolist(), graph.num_edges) == (Y.tolist(), N)
    assert features(graph)[1] == pytest.approx(second_row) and advice not in said and "decimal" not in said


def test_a_delimiter_that_is_named_overrules_the_guess():
    files = {"labels.txt": rows("", lambda n: ["deep nets", "logic", "rule based systems"][n % 3])}
    assert 'delimiter: ";"' in complaint(files)
    graph, said = read(files, delimiter={"labels": ";"})
    assert graph.class_names[2] == "rule based systems" and said == ""
    assert 'one character, such as ";"' in complaint(files, delimiter="::")


def test_a_given_decimal_mark_is_held_to():
    assert 'line 2: "0.5" is no number under decimal: ","' in complaint(
        nodes("f", lambda n: 0.5), decimal=","
    )
    assert '"0,5" is no number under decimal: "."' in complaint(nodes("f", lambda n: '"0,5"'), decimal=".")


def test_one_byte_of_another_encoding_splits_no_class():
    mixed = ACCENTS.encode().replace("2,thé".encode(), "2,thé".encode("latin-1"), 1)
    assert re.search("line 4 is not UTF-8, though other text is.*encoding: ", complaint({"nodes.csv": mixed}))
    assert "line 4 is not in utf-8" in complaint({"nodes.csv": mixed}, encoding="utf-8")


@pytest.mark.parametrize(("header", "separator"), [("node_id,feature_id,value", ","), ("", " ")])
def test_the_recipe_for_sparse_triplets_runs(header, separator):
    triplets = rows(header, lambda n: f"{n},{n % 2},1.5\n{n},2,4".replace(",", separator))
    said = complaint({"labels.csv": LABELS, "features.csv": triplets})
    assert "one entry of a sparse matrix (id, feature, value)" in said
    exec(re.search(r"t = pandas.*", said)[0], {"pandas": pd})
    assert features(read("g", files={"features": "wide.csv"})[0])[1] == [0, 1.5, 4]


def test_an_empty_line_among_rows_without_ids_shifts_no_node():
    assert "write -1 there and add unlabelled: [-1]" in complaint(
        {"labels.txt": BARE_LABELS.replace("1", "", 1)}
    )
    graph, said = read({"labels.txt": BARE_LABELS.replace("1", "-1", 1)}, unlabelled=[-1])
    assert graph.labels[:3].tolist() == [0, -1, 2] and said == ""


def test_a_header_that_passes_for_a_label_is_noticed():
    files = {"labels.csv": "0\n" + BARE_LABELS}
    assert "header: {labels: true}" in complaint(files)
    assert read(files, header={"labels": True})[0].labels.tolist() == Y.tolist()


def test_a_split_in_a_file_of_its_own():
    split = rows("id,part", lambda n: f"{N - 1 - n},{['train', 'val', 'test'][n // 8]}")
    assert "not read: parts.csv. To choose the files, use files:" in complaint(nodes() | {"parts.csv": split})
    graph, said = read("g", files={"split": "parts.csv"}, columns={"split": "part"})
    assert graph.masks[0].argmax(axis=0).tolist() == [2] * 8 + [1] * 8 + [0] * 8 and said == ""
    Path("g/parts.csv").rename("g/split.csv")
    assert read("g", columns={"split": "part"})[0].digest == graph.digest


def test_a_folder_of_several_graph_files_asks_for_one():
    Path("g").mkdir()
    for name in "ab":
        np.savez(f"g/{name}.npz", y=Y, edge_index=[[0], [1]])
    assert "(a.npz, b.npz), give its own path" in complaint("g")
    assert read("g/a.npz")[0].num_nodes == N


@pytest.mark.parametrize("name", ["nodes.csv", "g.npz", "g.mat", "g.gml"])
def test_a_pointer_or_a_web_page_is_called_that(name):
    source = "g" if name == "nodes.csv" else f"g/{name}"
    for content, message in [
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("\n<!DOCTYPE html>", "web page"),
    ]:
        complaint({name: content})
        assert f"this is a {message}" in complaint(source)


def test_negative_weights_are_named():
    edges = rows("source,target,weight", lambda n: f"{n},{(n + 1) % N},{-3 if n % 5 == 0 else 1}")
    assert "5 of the 24 edges have negative weights, down to -3" in complaint(nodes() | {"edges.csv": edges})
