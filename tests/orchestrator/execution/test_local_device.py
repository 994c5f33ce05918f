import pytest
import torch
from helpers import records, suite

from nodebench.errors import InputError, InputWarning
from nodebench.orchestrator import run
from nodebench.orchestrator.execution.options import usable_device

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def unusable_gpu(monkeypatch):
    """torch lists a card, and can make nothing on it. Another process finds no card."""
    ones = torch.ones

    def failing(*size, **options):
        if str(options.get("device")).startswith("cuda"):
            raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be reported later")
        return ones(*size, **options)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", failing)


def test_auto_says_why_a_gpu_is_unusable_and_uses_the_cpu_while_cuda_refuses(unusable_gpu):
    with pytest.raises(InputError, match=rf"--device cuda: .*\({NO_KERNEL}\)"):
        run(suite(), out="out", debug=True, device="cuda")
    with pytest.warns(InputWarning, match=rf"\({NO_KERNEL}\), so only the CPUs"):
        run(suite(figures=[]), out="out", debug=True)
    assert [(record["status"], record["device"]) for record in records("out")] == [("ok", "cpu")] * 2


def test_for_workers_the_gpu_is_tried_in_another_process(unusable_gpu):
    with pytest.warns(InputWarning, match=r"\(torch finds no GPU\), so only the CPUs"):
        assert usable_device("auto", in_this_process=False) == "cpu"
