"""What `--device` comes to on this machine."""

import subprocess
import sys

from nodebench.errors import InputError, warn
from nodebench.models import devices

from .allotment import allotted_gpus

GPU_ADVICE = (
    'For "no kernel image", install a build of torch that supports the card. For "busy or unavailable", the card '
    "takes one process at a time: free it, and set resources: {gpu: 1}."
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
