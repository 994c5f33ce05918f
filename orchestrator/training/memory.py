"""A run's memory: keeping what is freed for the next step, and measuring the peak."""

import ctypes
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

import psutil
import torch

T = TypeVar("T")

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
SPARE = 300e6  # bytes that may be kept beyond twice what a step needs
MB = 1 << 20
SLACK = 2.0  # MB of freed memory that a run may use again unnoticed; so no smaller peak can be told


def keep_freed_memory(largest: int = 1 << 27, in_all: int = 1 << 29) -> None:
    """Stop glibc from returning each epoch's temporaries to the kernel, only to fault them in again. Both are bytes."""
    _glibc("mallopt", M_MMAP_THRESHOLD, largest)
    _glibc("mallopt", M_TRIM_THRESHOLD, in_all)


def reusing_memory(batches: Iterable[T]) -> Iterator[T]:
    """Yield the batches while the allocator keeps freed memory. Faulting it in would take a third of a step.

    Their sizes vary and leave holes in the heap. Those are returned when it has doubled, and at the end.
    """
    keep_freed_memory(largest=1 << 29, in_all=2**31 - 1)
    try:
        start = _private_bytes()
        one_step = None
        for batch in batches:
            yield batch
            grown = _private_bytes() - start
            one_step = one_step or max(grown, 1)
            if grown > 2 * one_step + SPARE:
                _glibc("malloc_trim", 0)
                start = _private_bytes()
                one_step = None
    finally:
        keep_freed_memory()
        _glibc("malloc_trim", 0)


def _private_bytes() -> int:
    memory = psutil.Process().memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def _glibc(function: str, *arguments: int) -> None:
    with suppress(OSError, AttributeError, TypeError):  # other systems lack it
        getattr(ctypes.CDLL(None), function)(*arguments)


class PeakMemory:
    """The most that is added after `start`: resident memory on a CPU, which needs Linux, or torch's on a GPU."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._trimmed = 0.0
        self._before: float | None = None

    def start(self) -> None:
        self._before = None
        with suppress(OSError, AttributeError, RuntimeError):
            if self._device.type == "cuda":
                torch.cuda.reset_peak_memory_stats(self._device)
                self._before = torch.cuda.memory_allocated(self._device) / MB
                return
            if (resident := _status("VmRSS")) > self._trimmed + SLACK:  # what earlier runs have freed
                _glibc("malloc_trim", 0)
                resident = self._trimmed = _status("VmRSS")
            self._trimmed = min(self._trimmed, resident)
            with io.FileIO("/proc/self/clear_refs", "w") as file:
                file.write(b"5")  # resets VmHWM
            self._before = resident

    def megabytes(self) -> float | None:
        if self._before is None:
            return None
        if self._device.type == "cuda":
            return max(round(torch.cuda.max_memory_allocated(self._device) / MB - self._before, 1), 0.1)
        return max(round(_status("VmHWM") - self._before, 1), SLACK)


def _status(field: str) -> float:
    with io.FileIO("/proc/self/status") as file:
        after = file.readall().partition(f"{field}:".encode())[2]
    return int(after.split(maxsplit=1)[0]) / 1024
