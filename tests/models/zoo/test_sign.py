import pytest
import torch
from formula_case import affine

pytestmark = pytest.mark.usefixtures("path")


def test_sign(case):
    model = case.model("sign", hidden=8, hops=2, layers=2)
    hops = [affine(theta, case.a.matrix_power(k) @ case.x) for k, theta in enumerate(model.thetas)]
    first, second = model.classifier
    case.gives(affine(second, affine(first, torch.cat(hops, dim=1).relu()).relu()))


def test_the_mean_can_stand_in_for_the_normalised_adjacency(case):
    mean = torch.nn.functional.normalize(case.raw, p=1)
    hops = case.graph.powers(*case.model("sign", hops=2, operator="mean").powers)
    torch.testing.assert_close(hops, [case.x, mean @ case.x, mean @ mean @ case.x])
