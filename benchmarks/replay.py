"""Whole runs of 200 epochs on one thread, in turns with those of a release that does not replay.

    python benchmarks/replay.py [replay] [replay-memory]

Each side is a process that runs this file among the benchmarks of its own checkout.
"""

import inspect
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import acceleration
import epochs
from problems import DENSE, SIX
from recording import Row, run_parts
from timing import Side, elsewhere, serve

from nodebench.orchestrator.config.schema import Train

RELEASE = "9a88eb5"
ROOT = Path(__file__).resolve().parent.parent
EPOCHS = 200
WARM_UP = 6  # epochs of a run before the timed ones, which pays for the imports and the probes
TURNS, ENOUGH_SECONDS = 5, 2.0  # a cell takes no further turn once a side has been timed for so long
DENSE["million"] = {"nodes": 1_000_000, "features": 64, "degree": 10.0}


def side_of(name: str, dataset: str, measure: str = "seconds") -> Side:
    if not Path(inspect.getfile(Train)).resolve().is_relative_to(ROOT):
        raise RuntimeError(f"This side would time {inspect.getfile(Train)}, which is not in {ROOT}")
    is_built_in = name not in acceleration.MODELS
    # `epochs` imports `find` from where its own checkout has it.
    spec = epochs.find(name) if is_built_in else acceleration.spec_of(name)
    keys = epochs.defaults(spec).train | {"stop": "never"}
    if os.environ["SIDE"] == "release":
        run = partial(acceleration.run_seconds, acceleration.runner_of(spec, dataset))
    else:
        run = partial(acceleration.run_seconds, acceleration.runner_of(dataset), acceleration.code_of(spec))

    def side(count: int) -> float:
        train = Train(**keys | {"epochs": count})
        seconds = run(spec.signature.resolve({}), train, accelerate=not is_built_in)
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024
        return seconds if measure == "seconds" else peak

    acceleration.keep_freed_memory()
    return side


@contextmanager
def checkouts() -> Iterator[dict[str, Callable[..., Side]]]:
    with ExitStack() as stack:
        release = Path(stack.enter_context(tempfile.TemporaryDirectory()), "nodebench")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, release], check=True)
        subprocess.run(["git", "-C", release, "checkout", "--quiet", RELEASE], check=True)
        shutil.copy(__file__, release / "benchmarks")
        yield {
            name: stack.enter_context(
                elsewhere(str(root / "benchmarks/replay.py"), PYTHONPATH=str(root.parent), SIDE=name)
            )
            for name, root in [("release", release), ("now", ROOT)]
        }


def replay() -> Iterator[Row]:
    with checkouts() as both:
        for dataset in ["texas", *SIX]:
            for model in [*acceleration.MODELS, *epochs.MODELS]:
                sides = {name: make(model, dataset) for name, make in both.items()}
                turns: dict[str, list[float]] = {name: [] for name in sides}
                for side in sides.values():
                    side(WARM_UP)
                while len(turns["now"]) < TURNS and sum(turns["release"]) < ENOUGH_SECONDS:
                    for name, side in sides.items():
                        turns[name].append(side(EPOCHS))
                yield {"model": model, "graph": dataset} | {
                    name: round(median(each), 3) for name, each in turns.items()
                }


def replay_memory() -> Iterator[Row]:
    for model in ["GCN", "gprgnn"]:
        with checkouts() as both:
            peaks = {name: make(model, "million", "peak")(WARM_UP) for name, make in both.items()}
        yield {"model": model, "graph": "million"} | peaks


if __name__ == "__main__":
    serve(side_of) if "SIDE" in os.environ else run_parts(replay, replay_memory)
