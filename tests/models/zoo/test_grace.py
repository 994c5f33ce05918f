import pytest
import torch
from formula_case import affine
from helpers import assert_same_function
from torch.nn import functional as F
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_dense_adj

from nodebench.models.zoo.contrastive import info_nce

pytestmark = pytest.mark.usefixtures("path")


def test_a_view_is_a_projected_gcn_on_some_of_the_arcs_and_columns(case):
    encoder = case.model("grace", hidden=8).encoder
    torch.manual_seed(0)
    ours = encoder.view(case.graph, 0.4, 0.3)
    torch.manual_seed(0)
    kept = case.edge_index[:, torch.rand(case.edge_index.shape[1]) >= 0.4]
    h = case.x * (torch.rand(12) >= 0.3)
    edge_index, weights = gcn_norm(kept, num_nodes=30)
    a = to_dense_adj(edge_index, edge_attr=weights)[0].T
    for layer in (encoder.first, encoder.second):
        h = affine(layer, a @ h).relu()
    expected = affine(encoder.projection[1], F.elu(affine(encoder.projection[0], h)))
    assert_same_function(ours, expected, list(encoder.parameters()))


def test_the_loss_is_the_papers():
    u, v = (torch.randn(6, 4, requires_grad=True) for _ in range(2))

    def pair(a, b, i):
        between, within = ((F.cosine_similarity(a[i, None], other) / 0.4).exp() for other in (b, a))
        return -(between[i] / (between.sum() + within.sum() - within[i])).log()

    expected = sum(pair(u, v, i) + pair(v, u, i) for i in range(6)) / 12
    assert_same_function(info_nce(u, v, 0.4), expected, [u, v])
