"""Comparing what a model computes under the rules with what it computes eagerly."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from .deferred import Session

COMPARE_EVERY = 150  # training steps; a comparison costs as much as one to five accelerated epochs
TOLERANCE = 2e-3  # of a tensor's norm
NOISE = 1e-5  # of the largest gradient's norm; some, such as a bias's before a batch norm, are rounding alone

Results = dict[str, Tensor]
# Runs a model from one state with one random stream, under the rules with a session and eagerly with None.
ProbeRun = Callable[[Session | None], Results]


class Mismatch(Exception):
    """The rules changed a result."""


class Incomparable(Exception):
    """The eager model gave nothing to compare with."""


class NotFinite(Incomparable):
    """The eager model's own results are not finite."""


def compare(probes: Iterable[ProbeRun]) -> Session:
    """What the rules did in the first probe that agrees. Later probes are made only if they are needed.

    One probe alone may differ by chance, where rounding moves a value across a ReLU's kink. Two may not.
    """
    problem: Exception | None = None
    for probe in probes:
        try:
            expected = _eager(probe)
        except Incomparable as error:
            problem = problem if isinstance(problem, Mismatch) else error
            continue
        session = Session(torch_masks=True)
        if not (name := _first_difference(expected, probe(session))):
            return session
        if isinstance(problem, Mismatch):
            break
        problem = Mismatch(f"{name} is not the eager model's")
    raise problem or Incomparable("there was nothing to try it on")


def _eager(probe: ProbeRun) -> Results:
    try:
        results = probe(None)
    except Exception as error:
        raise Incomparable(f"on a part of the graph, the eager model raised {first_line(error)}") from error
    if not all(tensor.norm().isfinite() for tensor in results.values()):
        raise NotFinite("the eager model's own results are not finite")
    return results


def _first_difference(expected: Results, found: Results) -> str | None:
    norms = {name: float(tensor.norm()) for name, tensor in expected.items()}
    floor = NOISE * max((norm for name, norm in norms.items() if "output" not in name.split()), default=0)
    for name in expected | found:
        a, b = (side.get(name, torch.zeros(())) for side in (expected, found))
        if not (a - b).norm() <= TOLERANCE * norms.get(name, 0) + floor:
            return name
    return None


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
