import subprocess
import sys

import pytest
import torch


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_real_cuda_assert_is_noticed():
    code = """import contextlib, torch
from nodebench.orchestrator.training.process import cuda_recovers
x = torch.ones(3, device="cuda")
assert cuda_recovers()
with contextlib.suppress(RuntimeError):
    x[torch.tensor([9], device="cuda")].item()
print(cuda_recovers())"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith(
        "False\n"
    )
