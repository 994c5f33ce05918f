import pytest
import torch

from nodebench.orchestrator.training.replay.program import as_function
from nodebench.orchestrator.training.replay.pruning import used, varying
from nodebench.orchestrator.training.replay.record import Recorder
from nodebench.orchestrator.training.replay.sums import SUMS, with_sparse_products

SOURCE, TARGET = torch.tensor([[0, 1, 1, 2, 3, 3, 1], [1, 0, 2, 0, 0, 2, 2]])
WEIGHTS = torch.arange(7.0)[:, None]


def summed(messages):
    return messages.new_zeros(5, *messages.shape[1:]).index_add_(0, TARGET, messages)


def scattered(messages):
    return torch.ones(5, 3).scatter_add(0, TARGET[:, None].expand_as(messages), messages)


def changed_after_gathering(h):
    rows = (h := h.clone()).index_select(0, SOURCE)
    h[0] = 0
    return summed(rows) + h


def changed_before_summing(h):
    rows = h.index_select(0, SOURCE)
    rows[1:].zero_()
    return summed(rows)


@pytest.mark.parametrize(
    ("layer", "left"),
    [
        (lambda h: summed(h.index_select(0, SOURCE)), set()),
        (lambda h: scattered(WEIGHTS * h.index_select(0, SOURCE)), set()),
        (lambda h: summed(h.gather(0, SOURCE[:, None].expand(7, 3)) * WEIGHTS), set()),
        (lambda h: summed(h.index_select(0, SOURCE) * h[SOURCE, :1]), {"index_select", "mul"}),
        (lambda h: summed(h.index_select(0, SOURCE) * WEIGHTS.expand(7, 3)), {"index_select", "mul"}),
        (lambda h: summed(h.gather(0, SOURCE[:, None])), {"gather"}),
        (lambda h: summed(h[:, 0].index_select(0, SOURCE)), set()),
        (changed_after_gathering, {"index_select"}),
        (changed_before_summing, {"index_select"}),
    ],
)
def test_a_sum_over_edges_is_one_product_with_the_same_result(layer, left):
    h = torch.rand(5, 3)
    recorder = Recorder([h])
    returned = recorder.record(lambda: [layer(h)])
    ops = used(with_sparse_products(varying(recorder.ops), recorder.held), returned)
    assert {op.name for op in ops} & {"index_select", "gather", "mul"} == left
    assert [op.function.__name__ for op in ops if op.name in SUMS] == ["_add_product"]
    h.copy_(torch.rand(5, 3))
    torch.testing.assert_close(as_function(ops, recorder.held, returned)(), [layer(h)])
