"""Optuna's tree-structured Parzen estimator (Bergstra et al. 2011), in rounds of a fixed size."""

from typing import Any

from nodebench.datasets.sampling import seed_for
from nodebench.orchestrator.study.hyperparameters import Hyperparameters
from nodebench.orchestrator.study.keys import digest

from .method import SEARCH_METHODS, SearchMethod, TuningRun
from .space import Dimension, point_at

RANDOM_START = 8  # candidates
ROUND = 4
TRIES = 10  # at proposing one that is new

_proposed: dict[str, list[Hyperparameters | None]] = {}  # the planner replays a search after each round


class TPE(SearchMethod):
    """A search that starts as the random one and then follows the scores. Every candidate gets every tuning seed.

    A round comes from a new sampler, seeded by its position and told all earlier rounds. So neither the order
    in which runs finish nor the budget can change it.
    """

    def ask(self) -> list[TuningRun]:
        scored = len(self.scores) // self.options.tuning_seeds
        if len(self.scores) == self.total():
            return []
        end = min(scored + ROUND if scored else RANDOM_START, len(self.candidates))
        if not scored:
            self._random = list(self.candidates)
            return self.unscored(range(end), self.options.tuning_seeds)
        for position, proposal in zip(range(scored, end), self._round(scored), strict=False):
            tried = self.candidates[:position]
            options = (each for each in [proposal, *self._random] if each is not None and each not in tried)
            self.candidates[position] = next(options, self._random[position])
        return self.unscored(range(end), self.options.tuning_seeds)

    def _round(self, scored: int) -> list[Hyperparameters | None]:
        scores = [self.mean(candidate, self.options.tuning_seeds) for candidate in range(scored)]
        key = digest([repr(self.space), repr(self.candidates[:scored]), scores, self.options.sample_seed])
        if key not in _proposed:
            _proposed[key] = self._propose(self.candidates[:scored], scores)
        return _proposed[key]

    def _propose(self, tried: list[Hyperparameters], scores: list[float]) -> list[Hyperparameters | None]:
        import optuna

        seed = seed_for("tpe", self.options.sample_seed, len(tried)) % 2**32
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=seed)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)  # or it announces each new study
        study = optuna.create_study(direction="maximize", sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        for candidate, score in zip(tried, scores, strict=True):
            trial = optuna.trial.FixedTrial(self._parameters(candidate))
            self._suggest(trial)
            scored = optuna.create_trial(params=trial.params, distributions=trial.distributions, value=score)
            study.add_trial(scored)
        found: list[Hyperparameters | None] = []
        for _ in range(ROUND):
            proposals = (self._suggest(study.ask()) for _ in range(TRIES))
            found.append(next((each for each in proposals if each not in tried and each not in found), None))
        return found

    def _suggest(self, trial: Any) -> Hyperparameters:
        """Ask a trial for a candidate. Optuna knows a choice by its position, and the grid as one more choice."""
        grid = trial.suggest_categorical("grid", range(len(self.space)))
        return point_at([(d, _suggest_value(trial, f"{grid}.{d.name}", d)) for d in self.space[grid]])

    def _parameters(self, candidate: Hyperparameters) -> dict[str, Any]:
        values = candidate.settings | candidate.train
        number, grid = next(
            (number, grid)
            for number, grid in enumerate(self.space)
            if {d.key for d in grid} == values.keys()
            and all(d.range or values[d.key] in d.choices for d in grid)
        )
        return {"grid": number} | {
            f"{number}.{d.name}": _within(values[d.key], d) if d.range else d.choices.index(values[d.key])
            for d in grid
        }


def _suggest_value(trial: Any, name: str, d: Dimension) -> Any:
    if not d.range:
        return d.choices[trial.suggest_categorical(name, range(len(d.choices)))]
    if d.whole:
        return trial.suggest_int(name, int(d.range.low), int(d.range.high), log=d.range.log)
    return _within(float(f"{trial.suggest_float(name, d.range.low, d.range.high, log=d.range.log):.3g}"), d)


def _within(value: float, d: Dimension) -> float:
    """Clip a value to its range, which rounding can take it just past."""
    return min(max(value, d.range.low), d.range.high) if d.range else value


SEARCH_METHODS.add("tpe", TPE)
