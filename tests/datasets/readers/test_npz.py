import numpy as np
import pytest
import scipy.sparse as sp
from ring_files import PAIRS, N, Y, read


@pytest.mark.parametrize("key", ["{}_{}", "{}_matrix.{}"], ids=["gnn-benchmark", "ppnp"])
def test_sparse_npz_layouts(key):
    matrices = {"adj": sp.csr_array((np.full(N, 2.0), PAIRS)), "attr": sp.eye_array(N, format="csr")}
    arrays = {
        key.format(name, part): getattr(m, part)
        for name, m in matrices.items()
        for part in ("data", "indices", "indptr", "shape")
    }
    np.savez("g.npz", labels=Y, idx_to_node=np.array({0: "a"}), **arrays)
    graph, said = read("g.npz", directed=True)
    assert (graph.edges == PAIRS).all() and set(graph.edge_weights) == {2} and graph.num_features == N
    assert "not used: idx_to_node" in said


def test_features_and_weights_under_other_names_are_not_lost():
    np.savez("g.npz", edge_index=PAIRS[:, :5], y=Y, features=np.ones((N, 2)), weight=np.arange(1, 6))
    graph, message = read("g.npz")
    assert (
        graph.edge_weights.tolist() == [1, 2, 3, 4, 5] and "If they are in features, call that x" in message
    )
