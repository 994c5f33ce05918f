"""Files in which row i is node i."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ring_files import PAIRS, N, Y, features, read, rows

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
        ({"edges.csv": "1 24\n"}, 'node "24" is not in labels.txt'),
        ({"labels.txt": rows("", lambda n: f"1,{n % 2},0")}, "multi-label"),
    ],
)
def test_rows_that_do_not_match_are_refused(files, message):
    with pytest.raises(InputError, match=message):
        read({"labels.txt": rows("", lambda n: f"{n % 3}")} | files)
