import numpy as np
import pytest
from ring_files import LABELS, PAIRS, RING, N, read, rows


def test_a_file_of_labels_may_leave_nodes_out():
    graph, said = read(
        {"edges.csv": None, "musae_edges.csv": RING, "musae_target.csv": "id,target\n3,a\n11,b\n"}
    )
    assert graph.ids.tolist() == list(map(str, range(N))) and np.flatnonzero(graph.labels >= 0).tolist() == [
        3,
        11,
    ]
    assert "it lacks 22 nodes" in said


@pytest.mark.parametrize("header", ['"V1" "V2"', '"from" "to"'])
def test_the_row_names_of_an_r_table_are_no_nodes(header):
    edges = rows(header, lambda n: f'"{n + 1}" {n} {(n + 1) % N}')
    graph, message = read({"labels.csv": LABELS, "edges.csv": edges}, directed=True)
    assert graph.edges.tolist() == PAIRS.tolist() and "row names" in message
