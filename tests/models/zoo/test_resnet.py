import pytest
import torch
from formula_case import affine
from helpers import dense_adjacency
from torch.nn import functional as F

pytestmark = pytest.mark.usefixtures("path")


@pytest.mark.parametrize("name", ["resnet", "gcn-res", "sage-res", "gat-res", "gt-res"])
def test_residual_baselines(case, name):
    model, plain = case.model(name, hidden=16), dense_adjacency(case.source, loops=False, normalize=False)

    def attention(layer, h):
        h = affine(layer.linear, h)
        scores = F.leaky_relu(affine(layer.own, h)[:, None] + affine(layer.other, h)[None], 0.2)
        weights = scores.masked_fill(case.a[:, :, None] == 0, -torch.inf).softmax(dim=1)
        return torch.einsum("ijh,jhc->ihc", weights, h.view(30, 8, 2)).flatten(1)

    def transformer(layer, h):
        parts = (
            affine(each, h).view(30, 8, 2).transpose(0, 1) for each in (layer.query, layer.key, layer.value)
        )
        heads = F.scaled_dot_product_attention(*parts, attn_mask=case.a > 0)
        return affine(layer.output, heads.transpose(0, 1).flatten(1))

    aggregate = {
        "resnet": lambda layer, h: h,
        "gcn-res": lambda layer, h: case.a @ h,
        "sage-res": lambda layer, h: torch.cat([h, F.normalize(plain, p=1) @ h], dim=1),
        "gat-res": attention,
        "gt-res": transformer,
    }[name]
    h = F.gelu(affine(model.input, case.x))
    for block in model.blocks:
        h = h + affine(block.second, F.gelu(affine(block.first, aggregate(block.aggregate, block.norm(h)))))
    case.gives(affine(model.output, model.norm(h)), 1e-3)
