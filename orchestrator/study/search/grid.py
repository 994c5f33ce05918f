"""Grid search, or with a budget random search."""

from .method import SEARCH_METHODS, SearchMethod, TuningRun


class Grid(SearchMethod):
    """Every candidate on every tuning seed, in one round."""

    def total(self) -> int:
        return len(self._rivals) * self.options.tuning_seeds

    def ask(self) -> list[TuningRun]:
        return self.unscored(self._rivals, self.options.tuning_seeds)

    @property
    def _rivals(self) -> range:
        """The candidates that need runs. A lone one wins without any."""
        return range(len(self.candidates) if len(self.candidates) > 1 else 0)


SEARCH_METHODS.add("grid", Grid)
