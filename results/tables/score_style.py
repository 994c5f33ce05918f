"""A suite's `table:` key, and scores written that way."""

import math
from dataclasses import dataclass, field

import numpy as np

from nodebench.datasets.metrics import MetricStyle
from nodebench.results.statistics.inference import half_width
from nodebench.results.store.stored_cells import StoredCell

from .table import PAD

SPREADS = {"ci95": "95% confidence interval", "std": "standard deviation", "sem": "standard error"}


@dataclass(frozen=True)
class ScoreStyle:
    """How a comparison table shows scores. Without `decimals`, each metric has its own."""

    spread: str = "ci95"
    decimals: int | None = None
    baseline: str | None = None
    test: str = "paired"
    models: list[str] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)

    def shows(self, cell: StoredCell) -> bool:
        """Whether the main table and the ranks compare this cell."""
        chosen = [(self.models, cell.model_names), (self.datasets, cell.dataset_names)]
        return all(not names or own & set(map(str.lower, names)) for names, own in chosen)

    def column(self, scores: list[list[float]], baseline: list[float], metric: MetricStyle) -> list[str]:
        """For each list of scores, `mean ± spread (difference)`, padded so that the digits line up."""
        parts = [self._texts(values, baseline, metric) for values in scores]
        widths = [max(map(len, texts)) for texts in zip(*parts, strict=True)]
        return [
            mean.rjust(widths[0], PAD)
            + (spread and f" ± {spread.rjust(widths[1] if baseline else 0, PAD)}")
            + (gap and f" {gap.rjust(widths[2], PAD)}")
            for mean, spread, gap in parts
        ]

    def _texts(self, values: list[float], baseline: list[float], metric: MetricStyle) -> tuple[str, str, str]:
        decimals = metric.decimals if self.decimals is None else self.decimals
        mean = float(np.mean(values))
        spread = gap = ""
        if (std := deviation(values)) is not None:
            spreads = {"ci95": half_width(values) or 0.0, "std": std, "sem": std / math.sqrt(len(values))}
            spread = metric.format(spreads[self.spread], decimals)
        if baseline and values is not baseline:
            gap = f"({metric.shown(mean - np.mean(baseline)):+z.{decimals}f})".replace("-", "−")
        return metric.format(mean, decimals), spread, gap


def most_decimals(cells: list[StoredCell]) -> int:
    """The decimals that are enough for every one of these cells' metrics."""
    return max((cell.scorer.decimals for cell in cells), default=0)


def unit(cells: list[StoredCell], wording: str) -> str:
    """`wording`, such as " in %", if these cells' scores are in percent. If only some are, it names those."""
    titles = dict.fromkeys(cell.scorer.title for cell in cells if cell.scorer.in_percent)
    if all(cell.scorer.in_percent for cell in cells):
        return wording
    return f" (% for {' and '.join(titles)})" if titles else ""


def deviation(values: list[float]) -> float | None:
    """The sample standard deviation."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None
