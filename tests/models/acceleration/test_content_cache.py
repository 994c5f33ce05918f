import numpy as np
import pytest
import torch

from nodebench.models.acceleration.content_cache import ContentCache
from nodebench.models.torch_internals import lazy_copy

WRITES = {
    "in place": lambda tensor: tensor.add_(1),
    "a view": lambda tensor: tensor[1:].zero_(),
    "data": lambda tensor: tensor.data.add_(1),
    "numpy": lambda tensor: tensor.numpy().fill(7),
    "dlpack": lambda tensor: np.from_dlpack(tensor).fill(7),
    "storage": lambda tensor: tensor.untyped_storage().fill_(0),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_a_lazy_copy_is_seen_and_reaches_no_other(write):
    cache, kept = ContentCache(), torch.arange(4)
    before = cache.content(copy := lazy_copy(kept))
    WRITES[write](copy)
    assert cache.content(copy).array.tolist() == copy.tolist() != [0, 1, 2, 3]
    assert cache.content(lazy_copy(kept)) is before
    assert before.array.tolist() == kept.tolist() == [0, 1, 2, 3]


def test_a_lazy_copy_is_not_compared_again(monkeypatch):
    cache, kept = ContentCache(), torch.arange(4)
    first = cache.content(lazy_copy(kept))
    monkeypatch.setattr(cache, "_find", None)
    for _ in range(5):
        cache.next_call()
        assert cache.content(lazy_copy(kept)) is first


def test_memory_that_is_used_again_is_not_taken_for_what_it_held():
    cache = ContentCache()
    for value in range(20):
        assert cache.content(lazy_copy(torch.full((4,), value))).array.tolist() == [value] * 4
