import pytest
from formula_case import gcn_layer

from nodebench.models import create

pytestmark = pytest.mark.usefixtures("path")


def test_gcn(case):
    a, b, c = case.model("gcn", layers=3).layers
    case.gives(gcn_layer(case, c, gcn_layer(case, b, gcn_layer(case, a, case.x).relu()).relu()))


@pytest.mark.parametrize(("name", "size"), [("gcn", 110_120), ("sage", 218_664)])
def test_with_batch_norms_it_is_the_size_of_ogbs_baseline(name, size):
    model = create(name, 128, 40, layers=3, hidden=256, norm="batch")
    assert sum(parameter.numel() for parameter in model.parameters()) == size
