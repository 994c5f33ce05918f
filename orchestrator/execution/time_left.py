"""A rough estimate of the time that a study has left."""

from collections import Counter
from typing import NamedTuple

from nodebench.orchestrator.planning.estimates import Durations, usual_epochs
from nodebench.orchestrator.planning.runs import Recipe, Run
from nodebench.orchestrator.training.epoch_progress import EpochProgress

from .step import STEP_SECONDS


class InFlight(NamedTuple):
    """A run that has gone on for `seconds`, and its latest epoch if it has reported one."""

    run: Run
    seconds: float
    progress: EpochProgress | None


def time_left(to_do: Counter[Recipe], running: list[InFlight], durations: Durations, workers: int) -> float:
    """The seconds that `workers` need for the runs `to_do`, which include those that are `running`."""
    waiting = to_do - Counter(flight.run.recipe for flight in running)
    rests = [_rest_of(flight, durations) for flight in running]
    each = {recipe: durations.of(recipe) for recipe in waiting}
    for flight, rest in zip(running, rests, strict=True):
        if flight.seconds > 2 * max(durations.of(flight.run.recipe), STEP_SECONDS):  # so go by its own pace
            each[flight.run.recipe] = flight.seconds + rest
    work = sum(rests) + sum(count * each[recipe] for recipe, count in waiting.items())
    return max([work / workers, *rests])


def _rest_of(flight: InFlight, durations: Durations) -> float:
    """The seconds that a run has left. One that is past its usual epochs is given a third as many again."""
    recipe, progress = flight.run.recipe, flight.progress
    if progress is None:
        return max(durations.of(recipe) - flight.seconds, 0.0)
    done = progress.epochs_done
    epochs = min(recipe.train.epochs, max(usual_epochs(recipe.train), done * 4 / 3))
    return (epochs - done) * progress.seconds / done
