import pytest
import torch
from formula_case import affine

from nodebench.models import PreparedGraph
from nodebench.models.zoo.lanczosnet import ritz_pairs

pytestmark = pytest.mark.usefixtures("path")


def multi_scale(layers, x, s, long_filters):
    for layer, filters in zip([layers.first, layers.second], long_filters, strict=True):
        operators = [*(s.matrix_power(scale) for scale in layer.short), *filters]
        out = (
            torch.cat([operator @ x for operator in operators], dim=1) @ torch.cat(list(layer.weights))
            + layer.bias
        )
        x = out.relu()
    return out


def test_lanczosnet(case):
    model, (r, v) = (
        case.model("lanczosnet", short=[0, 1, 3], long=[4, 9], steps=8),
        ritz_pairs(case.graph.adjacency, 8),
    )
    torch.testing.assert_close(v.T @ case.a @ v, r.diag(), atol=1e-4, rtol=0)
    filters = [
        [v @ column.diag() @ v.T for column in f(torch.stack([r**4, r**9], dim=1)).T] for f in model.filters
    ]
    case.gives(multi_scale(model.layers, case.x, case.a, filters), 1e-3)


def test_adalanczosnet(case):
    model = case.model("adalanczosnet", short=[1, 2], long=[3], steps=4)
    f = affine(model.kernel[2], affine(model.kernel[0], 0.2 * case.x).relu())
    case.graph = PreparedGraph(0.2 * case.x, case.source.edges, torch.device("cpu"))
    distances = (f[:, None] - f).square().sum(dim=2)
    w = (-distances / distances.mean()).exp() * (case.a > 0)
    s = w / (w.sum(dim=0) * w.sum(dim=1, keepdim=True)).sqrt()
    krylov = [torch.randn(30, generator=torch.Generator().manual_seed(0))]
    for _ in range(3):
        krylov.append(s @ krylov[-1])
    q, r = torch.linalg.qr(torch.stack(krylov, dim=1))
    q = q * r.diagonal().sign()
    outputs = [network((q.T @ s @ q).matrix_power(3).flatten()).view(4, 4) for network in model.filters]
    case.gives(multi_scale(model.layers, 0.2 * case.x, s, [[q @ (o + o.T) @ q.T / 2] for o in outputs]), 2e-3)
