import pytest
import torch
from helpers import assert_same_function, dense_adjacency, small_graph

from nodebench.models import PreparedGraph, ops

pytestmark = pytest.mark.usefixtures("path")


@pytest.mark.parametrize("scale", [1, 200])
def test_attention_even_with_huge_scores(scale):
    source = small_graph()
    h, own, other = (torch.randn(shape, requires_grad=True) for shape in [(30, 4, 3), (30, 4), (30, 4)])
    scores = torch.nn.functional.leaky_relu(scale * (own[:, None] + other[None]), 0.2)
    weights = scores.masked_fill(dense_adjacency(source)[:, :, None] == 0, -torch.inf).softmax(dim=1)
    graph = PreparedGraph.of(source)
    ours = ops.attend(ops.whole(graph), h, scale * own, scale * other, 0.5, training=False)
    assert_same_function(ours, torch.einsum("ijh,jhc->ihc", weights, h), [h, own, other], 2e-4 * scale**0.5)
