import numpy as np
import pytest
from table_files import EDGES, folder, reference

from nodebench.datasets.edges import Edges, simplify
from nodebench.errors import InputWarning

pytestmark = pytest.mark.filterwarnings("error::nodebench.errors.InputWarning")


def test_edges_are_cleaned_and_counted():
    with pytest.warns(InputWarning, match="edges.csv: 1 (self-loops are removed|repeated edges are merged)"):
        graph = folder(edges=EDGES + "b,a\na,b\ne,e\n")
    assert graph.digest == reference() and graph.cleaned == {"self_loops": 1, "repeated": 1, "reversed": 1}


@pytest.mark.parametrize("directed", [False, True])
def test_repeats_add_up_and_directions_are_averaged_across_blocks(monkeypatch, directed):
    monkeypatch.setattr("nodebench.datasets.edges.BLOCK", 7)
    rng = np.random.default_rng(0)
    pairs = rng.integers(9, size=(2, 90))
    weights = 1 + rng.random(90)
    dense = np.zeros((9, 9))
    np.add.at(dense, tuple(pairs[::-1]), weights)
    np.fill_diagonal(dense, 0)
    if not directed:
        dense = (dense + dense.T) / (np.sign(dense) + np.sign(dense.T)).clip(min=1)
    edges, cleaned = simplify(Edges(pairs, True, weights), 9, directed)
    assert np.allclose(edges.matrix(9).toarray(), dense)
    assert len(edges) + sum(cleaned.values()) == 90


@pytest.mark.parametrize(
    ("directed", "expected"),
    [
        (True, [[0, 0, 2, 4, 4], [0, 0, 1, 2], [0, 3, 2, 1]]),
        (False, [[0, 2, 5, 7, 7], [1, 1, 0, 0, 2, 1, 2], [0, 3, 0, 3, 2, 2, 1]]),
    ],
)
def test_in_neighbours_keep_the_loops_and_repeats_of_a_transform(directed, expected):
    pairs = np.array([[0, 2, 1, 0], [1, 2, 2, 1]])
    lists = Edges(pairs, directed, np.ones(4)).in_neighbours(4)
    assert [array.tolist() for array in lists] == expected
    assert {array.dtype.name for array in lists} == {"int32"}
    assert Edges(pairs, directed).in_neighbours(4).edges is None


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("count", [0, 50])
def test_edges_are_sorted_alike_with_and_without_values(dtype, count):
    pairs = np.random.default_rng(0).choice([0, 1, 70_000, 2_000_000], (2, count)).astype(dtype)
    for edges in (Edges(pairs, True), Edges(pairs, True, np.ones(count))):
        assert edges.sorted().pairs.T.tolist() == sorted(pairs.T.tolist())
        assert edges.sorted().pairs.dtype == dtype
