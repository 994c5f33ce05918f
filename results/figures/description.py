"""What a figure shows. `paper.py` draws it for the PDF, and the report's `plots.js` for the page."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from nodebench.results.store.stored_cells import StoredCell

from .style import Look


class Point(NamedTuple):
    """A mark, with the `cells` that it comes from. One that is not `complete` is hollow.

    `interval` is half of a 95% interval. `value` is the number that the mark stands for, where that is not `y`.
    """

    x: float
    y: float
    cells: Sequence[StoredCell]
    interval: float | None = None
    complete: bool = True
    value: float | None = None


@dataclass
class Series:
    name: str
    look: Look
    points: list[Point]


@dataclass
class Axis:
    """An axis. Without `ticks`, a text for each position, they are chosen to fit.

    Attributes:
        whole: its ticks are integers.
        bounds: it follows the data, but no further than this.
        span: it runs from the first of these to the second, whatever the data.
    """

    label: str = ""
    ticks: dict[float, str] | None = None
    whole: bool = False
    log: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)
    span: tuple[float, float] | None = None


class Bar(NamedTuple):
    """A straight stroke between two places, in the colour of text."""

    x: tuple[float, float]
    y: tuple[float, float]
    width: float


@dataclass
class Panel:
    """One plot of a figure.

    Attributes:
        marks: `lines` have their intervals as bands, and `points` as error bars. `dots` are many and small.
            A `heatmap` has a series for each row, and colours its points' values.
        decimals: of a value, where it is read off the plot.
        top: a second scale for the positions of `x`.
        shade: what a heatmap's colours measure.
    """

    title: str
    marks: Literal["lines", "points", "dots", "heatmap"]
    x: Axis
    y: Axis
    series: list[Series]
    decimals: int = 3
    top: Axis | None = None
    bars: list[Bar] = field(default_factory=list)
    shade: str = ""


@dataclass
class Drawing:
    """A figure's panels, with the numbers for its CSV file. That leaves out a column `cell`.

    Attributes:
        columns, inches: the PDF's layout, where the usual one does not suit.
        ranked: in a diagram of ranks, the cells that they are taken over.
    """

    panels: list[Panel]
    data: pd.DataFrame
    caption: str
    legend: dict[str, Look] = field(default_factory=dict)
    columns: int | None = None
    inches: tuple[float, float] | None = None
    ranked: Sequence[StoredCell] = ()


class Unsupported(Exception):
    """The stored runs cannot give this figure. The message says what is missing."""


@dataclass(frozen=True)
class FigureRequest:
    """An item of a suite's `figures:`, with the cells that it selects."""

    cells: list[StoredCell]
    styles: dict[str, Look]
    names: Callable[[str], str]
    x: Sequence[str] = ()
    xlabel: str | None = None
    y: str | None = None
    by: str | None = None
