"""Whether a GPU works, keeping a model off one, and making one repeat. As a script, it says why none works."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from unittest import mock

import torch


def gpu_problem(index: int = 0) -> str | None:
    """Why this process cannot use a GPU, or None if it can.

    Only a kernel tells: torch also lists a card that its build has no code for, or that another process holds alone.
    """
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    try:
        ones = torch.ones(2, 2, device=f"cuda:{index}")
        (ones @ ones).sum().item()
    except Exception as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def best_device() -> torch.device:
    """A GPU if this code may use one, and else the CPU. CUDA is then started, so that it can be seeded."""
    return torch.empty(0, device="cuda" if torch.cuda.is_available() else "cpu").device


def confined_to(device: torch.device) -> AbstractContextManager[object]:
    """On the CPU, have torch deny that there is a GPU, so that a model which picks its own device picks the CPU."""
    without_gpu = mock.patch.multiple(torch.cuda, is_available=lambda: False, device_count=lambda: 0)
    return without_gpu if device.type == "cpu" else nullcontext()


@contextmanager
def in_fixed_order(on_gpu: bool) -> Iterator[None]:
    """Have a GPU add in a fixed order where torch can, so that a result repeats. That is slow, and takes memory."""
    with ExitStack() as stack:
        if on_gpu and not torch.get_deterministic_debug_mode():
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.set_deterministic_debug_mode("warn")
            stack.callback(torch.set_deterministic_debug_mode, "default")
        yield


if __name__ == "__main__":
    problems = [gpu_problem(index) for index in range(torch.cuda.device_count() or 1)]
    if all(problems):
        print(problems[0])
