"""Timing the sides of a ratio in turns. It imports no nodebench, so that a peer can have an environment of its own."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

TURNS = 3
TURN_SECONDS = 0.1  # a turn has as many epochs as fit, and at least one
SLOW_SECONDS = 0.8  # a side that has been timed for so long takes no further turn

Side = Callable[[int], float]  # the seconds that so many more epochs take


def in_turns(sides: dict[str, Side], no_set_up: Collection[str] = ()) -> dict[str, float]:
    """Each side's median milliseconds an epoch. They take turns, so that a noisy machine moves all of them.

    Args:
        no_set_up: the sides whose first epoch is like any other. If it is slow, it is their only one.
    """
    turns: dict[str, list[tuple[float, int]]] = {name: [] for name in sides}
    for name, side in sides.items():
        if (first := side(1)) > SLOW_SECONDS and name in no_set_up:
            turns[name].append((first, 1))
    for _ in range(TURNS):
        for name, side in sides.items():
            if sum(seconds for seconds, _ in turns[name]) < SLOW_SECONDS:
                turns[name].append(_turn(side))
    return {
        name: round(1000 * statistics.median(seconds / epochs for seconds, epochs in taken), 3)
        for name, taken in turns.items()
    }


def _turn(side: Side) -> tuple[float, int]:
    """Its seconds and its epochs."""
    seconds = side(1)
    more = int(TURN_SECONDS / seconds) - 1
    return (side(more), more) if more > 1 else (seconds, 1)


def repeated(epoch: Callable[[], object]) -> Side:
    def side(epochs: int) -> float:
        start = time.perf_counter()
        for _ in range(epochs):
            epoch()
        return time.perf_counter() - start

    return side


def milliseconds(epoch: Callable[[], object]) -> float:
    return in_turns({"alone": repeated(epoch)})["alone"]


def plain_epoch(
    model: Any, inputs: tuple[Any, ...], y: Tensor, train: Tensor, val: Tensor
) -> Callable[[], float]:
    """One training step and one evaluation, as a script has them."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    def epoch() -> float:
        model.train()
        optimizer.zero_grad()
        cross_entropy(model(*inputs)[train], y[train]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            return cross_entropy(model(*inputs)[val], y[val]).item()

    return epoch


@contextmanager
def elsewhere(script: str, python: str = sys.executable, **variables: str) -> Iterator[Callable[..., Side]]:
    """Start a script that calls `serve`, by its path from here. Yields what makes its sides, one after another."""
    command = [python, str(Path(__file__).parent / script)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | variables
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:

        def ask(cell: tuple[str, ...], epochs: int) -> float:
            print(json.dumps([cell, epochs]), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise RuntimeError(f"{script} failed on {cell}; its error is above")
            return float(answer)

        yield lambda *cell: lambda epochs: ask(cell, epochs)


def serve(side_of: Callable[..., Side]) -> None:
    """Answer `elsewhere`. Whatever else is printed goes to the standard error."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    latest = lru_cache(maxsize=1)(side_of)
    for line in sys.stdin:
        cell, epochs = json.loads(line)
        print(latest(*cell)(epochs), file=answers, flush=True)
