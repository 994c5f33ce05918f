"""The options of `run` that say where to train, and what `--device` comes to on this machine."""

import subprocess
import sys
from dataclasses import dataclass

from nodebench.errors import InputError, suggest, warn
from nodebench.models import devices

from .capacity import allotted_gpus

DEVICES = ("auto", "cpu", "cuda")
GPU_ADVICE = (
    'For "no kernel image", install a build of torch that supports the card. For "busy or unavailable", the card '
    "takes one process at a time: free it, and set resources: {gpu: 1}."
)


@dataclass(frozen=True)
class ExecutionOptions:
    """Where runs are done. None of it is part of a run's key."""

    address: str | None = None
    cpus: int | None = None
    device: str = "auto"
    debug: bool = False

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise InputError(f'--device: there is no "{self.device}". {suggest(self.device, DEVICES)}')
        if self.cpus is not None and self.cpus < 1:
            raise InputError(f"--cpus: {self.cpus} should be at least 1.")
        if self.address and (self.debug or self.cpus):
            raise InputError("--address: a cluster has its own workers, so leave out --debug and --cpus.")


def refuse_windows() -> None:
    """Raise InputError on Windows, which lacks the signals behind time limits and a clean stop."""
    if sys.platform == "win32":
        raise InputError(
            "nodebench cannot train on Windows itself. Install it inside WSL: run wsl --install, and then follow "
            "the README in the Linux terminal that it opens."
        )


def usable_device(device: str, in_this_process: bool) -> str:
    """`device`, or "cpu" if that is "auto" and no GPU works. Raises InputError if it is "cuda" and none does."""
    if device == "cpu":
        return device
    if not allotted_gpus():
        if device == "cuda":
            raise InputError(
                "--device cuda: torch finds no GPU here. Use --device cpu, or --address for a cluster."
            )
        return "cpu"
    problem = devices.gpu_problem() if in_this_process else _problem_of_workers()
    if not problem:
        return device
    if device == "cuda":
        raise InputError(f"--device cuda: torch cannot use the GPU here ({problem}). {GPU_ADVICE}")
    warn(f"torch cannot use the GPU here ({problem}), so only the CPUs are used. {GPU_ADVICE}")
    return "cpu"


def _problem_of_workers() -> str:
    """Tried in a process that then ends, since this one would keep its share of the card."""
    probe = subprocess.run([sys.executable, "-P", devices.__file__], capture_output=True, text=True)
    return f"a probe ended with status {probe.returncode}" if probe.returncode else probe.stdout.strip()
