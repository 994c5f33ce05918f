import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same_function

from nodebench.models.ops.attention import pair_scores
from nodebench.models.ops.edge_values import EdgeEnds


def ends(nodes, seed):
    """Of 40 edges in any order, some of them repeated. The last node has none."""
    return EdgeEnds(np.random.default_rng(seed).integers(nodes - 1, size=40), nodes, torch.device("cpu"))


@pytest.mark.parametrize(("heads", "channels"), [(1, 1), (1, 7), (3, 5), (8, 8), (2, 129)])
def test_pair_scores(heads, channels):
    first, second = ends(9, 0), ends(6, 1)
    a, b = (torch.randn(nodes, heads, channels, requires_grad=True) for nodes in (9, 6))
    weights = torch.randn(heads, channels, requires_grad=True)
    expected = (F.leaky_relu(a[first.index] + b[second.index], 0.3) * weights).sum(dim=2)
    assert_same_function(pair_scores(a, first, b, second, weights, 0.3), expected, [a, b, weights])
