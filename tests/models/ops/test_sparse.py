from functools import partial
from unittest import mock

import pytest
import scipy.sparse as sp
import torch
from helpers import assert_same_function, small_graph

from nodebench.models import PreparedGraph, ops
from nodebench.models.ops import kernels

pytestmark = pytest.mark.usefixtures("path")


@pytest.mark.parametrize(("width", "density"), [(1, 0.1), (3, 0.9), (64, 0.1), (5, 0)])
def test_sparse_product(width, density):
    matrix = ops.SparseMatrix.from_scipy(
        sp.random_array((20, 50), density=density, rng=0), torch.device("cpu")
    )
    values, h = matrix.values.clone().requires_grad_(), torch.randn(50, width, requires_grad=True)
    dense = torch.zeros(20, 50).index_put((matrix.pattern.rows, matrix.pattern.indices), values)
    assert_same_function(matrix.with_values(values) @ h, dense @ h, [values, h])


@pytest.mark.parametrize("lengths", [[0, 3, 100, 0, 0, 7, 0], [100], [10] * 5 + [81]])
def test_a_hubs_row_in_pieces_has_the_same_product(lengths):
    indptr = torch.tensor([0, *lengths]).cumsum(0).int()
    with mock.patch.object(torch.Tensor, "is_cpu", False):
        pieces = kernels.pieces_of(indptr)
    assert pieces.starts.diff().max() <= 10
    indices, values = torch.randint(20, (indptr[-1],)).int(), torch.randn(indptr[-1])
    product = partial(kernels.sparse_product, indptr, indices, values, torch.randn(20, 4))
    torch.testing.assert_close(product(pieces), product(), atol=1e-4, rtol=0)


def test_a_product_with_a_transposed_weight_that_starts_within_its_storage():
    x = PreparedGraph.of(small_graph()).x
    weights = torch.randn(2, 5, 12, requires_grad=True)
    assert_same_function(x @ weights[1].T, x.to_dense() @ weights[1].T, [weights])


def test_sparse_dropout_uses_one_mask_both_ways():
    x = PreparedGraph.of(small_graph()).x
    dropped, weight = ops.dropout(x, 0.5, True), torch.randn(12, 4, requires_grad=True)
    assert set((dropped.values / x.values).tolist()) == {0, 2}
    assert_same_function(dropped @ weight, dropped.to_dense() @ weight, [weight])
