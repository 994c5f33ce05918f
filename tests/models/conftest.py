import pytest
import torch

from nodebench.models.ops import kernels


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu kernels", "portable"])
def path(request, monkeypatch):
    """Both the CPU's special paths, at any size, and those that other devices take."""
    monkeypatch.setattr(kernels, "ONEDNN_FROM", 1)
    if request.param == "portable":
        monkeypatch.setattr(kernels, "on_cpu", lambda tensor: False)
