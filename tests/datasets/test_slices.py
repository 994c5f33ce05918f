import numpy as np

from nodebench.datasets.graph import make_graph
from nodebench.datasets.statistics import node_groups


def test_node_groups():
    graph = make_graph("g", np.eye(6), [0, 0, 1, 1, -1, 0], np.array([[0, 0, 0, 0, 2], [1, 2, 3, 4, 3]]))
    found = {
        by: [groups.names[n] if n >= 0 else None for n in groups.member]
        for by, groups in node_groups(graph).items()
    }
    assert found == {
        "local-homophily": ["0.2–0.4", "0.8–1", "0.4–0.6", "0.4–0.6", None, None],
        "degree": ["3–4", "1", "2", "2", "1", "0"],
        "class": ["0", "0", "1", "1", None, "0"],
    }
