"""Files in which row i is node i."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ring_files import PAIRS, N, Y, features, read, rows

from nodebench.datasets.statistics import describe
from nodebench.errors import InputError

X = np.c_[np.arange(N) % 2, np.arange(N) / 4]


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("edges.txt features.txt labels.txt", {}),
        ("acm.edge acm.feature acm.label", {"fmt": "%g"}),
        ("acm_graph.txt acm_feat.txt acm_label.txt", {"fmt": "%.3f", "delimiter": "\t"}),
        ("edges_undir.csv features.csv labels.csv", {"delimiter": ","}),
    ],
)
@pytest.mark.parametrize("labels", [Y, np.eye(3)[Y]], ids=["numbers", "one-hot"])
def test_arrays_saved_as_text(names, options, labels):
    Path("g").mkdir()
    for name, array in zip(names.split(), (PAIRS.T, X, labels), strict=True):
        np.savetxt(f"g/{name}", array, **options)
    graph, said = read("g", directed=True)
    assert (graph.labels.tolist(), graph.edges.tolist(), said) == (Y.tolist(), PAIRS.tolist(), "")
    assert features(graph) == X.tolist()


def test_frames_saved_without_their_index():
    files = {
        "labels.csv": pd.DataFrame({"label": Y}).to_csv(index=False),
        "features.csv": pd.DataFrame(X, columns=["a", "b"]).to_csv(index=False),
    }
    graph, said = read(files)
    assert (graph.labels.tolist(), features(graph), said) == (Y.tolist(), X.tolist(), "")


def test_a_class_that_is_called_like_a_header_is_a_class():
    assert read({"labels.txt": rows("", lambda n: "yn"[n % 2])})[0].labels[:2].tolist() == [1, 0]


def test_a_column_called_row_is_still_a_column():
    table = rows("row,label", lambda n: f"{N - 1 - n},{(N - 1 - n) % 3}")
    assert read({"nodes.csv": table}, columns={"id": "row"})[0].labels.tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"features.txt": "0.5 1\n" * (N - 1)}, "23 rows for 24 nodes"),
        ({"edges.csv": "0 24\n"}, 'node "24" is not in labels.txt'),
        (
            {"labels.txt": rows("id,label", lambda n: f"{n},{n % 3}"), "edges.csv": "1 24\n"},
            "seem to count from 1",
        ),
        ({"labels.txt": rows("", lambda n: f"1,{n % 2},0")}, "multi-label"),
    ],
)
def test_rows_that_do_not_match_are_refused(files, message):
    with pytest.raises(InputError, match=message):
        read({"labels.txt": rows("", lambda n: f"{n % 3}")} | files)


PAIRED = {
    "edges.csv": "".join(f"{n}, {n + 1}\n" for n in range(1, N, 2)),
    "labels.txt": rows("", lambda n: f"{n // 2 % 3}"),
}


def test_edges_that_count_the_rows_from_one():
    Path("g").mkdir()
    np.save("g/features.npy", X)
    graph, said = read(PAIRED | {"split.txt": rows("", lambda n: ["train", "val", "test"][n // 8])})
    assert (describe(graph).edge_homophily, graph.ids[0], features(graph)) == (1, "1", X.tolist())
    assert graph.masks[0, 0].nonzero()[0].tolist() == list(range(8)) and "node 1 is the first row" in said


@pytest.mark.parametrize("header", [None, {"labels": False}])
def test_edges_that_could_count_from_zero_or_one_are_refused_until_that_is_said(header):
    with pytest.raises(InputError, match="columns: {id: row-from-0} or columns: {id: row-from-1}"):
        read(PAIRED | {"labels.txt": PAIRED["labels.txt"] + "0\n"}, header=header)
    for first in (0, 1):
        graph, said = read("g", header=header, columns={"id": f"row-from-{first}"})
        facts = describe(graph)
        assert (facts.nodes, facts.edges, facts.edge_homophily, said) == (25, 12, first, "")
