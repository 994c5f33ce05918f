"""From cells to a figure's panels: means over seeds with their intervals, and the axes that they stand on."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nodebench.results.statistics.inference import half_width
from nodebench.results.store.stored_cells import Row, StoredCell, show
from nodebench.results.tables.score_style import most_decimals, unit

from .description import Axis, Drawing, FigureRequest, Panel, Point, Series, Unsupported
from .style import Look, made_distinct

MAX_PANELS, MAX_LINES = 36, 24
MARGIN = 0.01  # of an axis beyond the bounds of a score, unscaled


def point(cell: StoredCell, panel: str, line: str, x: Any, observed: np.ndarray) -> Row:
    """The mean of some observations and its interval. But for `cell`, it is a row of the figure's CSV."""
    mean = float(observed.mean()) if len(observed) else math.nan
    complete = len(cell.ok) == cell.expected and len(observed) > 0
    place = {"panel": panel, "line": line, "cell": cell, "x": x}
    return place | {"mean": mean, "ci95": half_width(observed), "n": len(observed), "complete": complete}


def curve(cell: StoredCell, panel: str, xs: Sequence[float], ys: np.ndarray) -> list[Row]:
    """The points of a cell's line, from (runs, len(xs)) observations."""
    complete = {"complete": len(ys) == cell.expected}
    return [point(cell, panel, cell.row, x, y) | complete for x, y in zip(xs, ys.T, strict=True)]


def frame(points: list[Row]) -> pd.DataFrame:
    if not any(row["n"] for row in points):
        raise Unsupported("none of its runs has finished yet")
    return pd.DataFrame(points).astype({"ci95": float})


def score_label(cells: list[StoredCell], part: str = "Test") -> str:
    titles = " / ".join(dict.fromkeys(cell.scorer.title for cell in cells))
    label = f"{part} {titles}{unit(cells, ' (%)')}"
    return label if cells[0].scorer.ranked else titles[0].upper() + titles[1:]


def with_score_axes(drawing: Drawing, part: str = "Test") -> Drawing:
    """Label each y axis with the metric, and end it where scores end: a band over few seeds can reach further."""
    cells = list(drawing.data["cell"].unique())
    lowest = min(cell.scorer.shown(cell.scorer.bounds[0] - MARGIN) for cell in cells)
    highest = max(cell.scorer.shown(cell.scorer.bounds[1] + MARGIN) for cell in cells)
    for panel in drawing.panels:
        panel.y = Axis(score_label(cells, part), bounds=(lowest, highest))
        panel.decimals = most_decimals(cells)
    return drawing


def panel_name(cell: StoredCell) -> str:
    return f"{cell.graph_name}, {cell.split} split"


def check_panels(count: int) -> None:
    if count > MAX_PANELS:
        raise Unsupported(f"it would have {count} panels. Narrow it with datasets: or models: under figures:")


def by_panel(data: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each panel's title, with its rows of the data."""
    check_panels(data["panel"].nunique())
    return iter(data.groupby("panel", sort=False))


def looks_of(request: FigureRequest, data: pd.DataFrame, lines: bool) -> dict[str, Look]:
    """The look of each `line`, which is that of its model as far as it can be."""
    first = data.drop_duplicates("line")
    if len(first) > MAX_LINES:
        noun = "lines" if lines else "rows"
        raise Unsupported(f"it would have {len(first)} {noun}. Narrow it with models: under figures:")
    return made_distinct({row.line: request.styles[row.cell.label] for row in first.itertuples()}, lines)


def series_of(rows: pd.DataFrame, at: list[float], looks: dict[str, Look]) -> list[Series]:
    """A series for each `line` of a panel's rows, which stand `at` these positions."""
    found: dict[str, list[Point]] = {line: [] for line in looks}
    for row, x in zip(rows.itertuples(), at, strict=True):
        if row.n:
            interval = None if math.isnan(row.ci95) else row.ci95
            found[row.line].append(Point(x, row.mean, [row.cell], interval, row.complete))
    ordered = {line: sorted(points, key=lambda point: point.x) for line, points in found.items() if points}
    return [Series(line, looks[line], points) for line, points in ordered.items()]


def lines(
    request: FigureRequest, points: list[Row], xlabel: str | dict[str, str], markers: bool = True
) -> Drawing:
    """A panel for each `panel` of the points, and a line with a band for each `line`."""
    data = frame(points)
    looks = looks_of(request, data, lines=True)
    if not markers:
        looks = {line: look._replace(marker="") for line, look in looks.items()}
    panels = []
    for title, rows in by_panel(data):
        x, at = spaced(rows["x"].tolist(), markers)
        x.label = xlabel if isinstance(xlabel, str) else xlabel[title]
        panels.append(Panel(title, "lines", x, Axis(), series_of(rows, at, looks)))
    low, high = data.loc[data["n"] > 0, "n"].agg(["min", "max"])
    means = f"Means over {low if low == high else f'{low} to {high}'} seeds; bands are 95% intervals."
    return Drawing(panels, data, seeds_caption(data, means), looks)


def seeds_caption(data: pd.DataFrame, means: str) -> str:
    """A caption that says `means` if there are several seeds, and tells of missing runs."""
    text = "One seed, so there are no intervals." if data["n"].max() == 1 else means
    return text if data["complete"].all() else f"{text} Incomplete: some of its runs have no score."


def spaced(xs: list[Any], few: bool = True) -> tuple[Axis, list[float]]:
    """An axis for these values, and where each stands. Words, and numbers that would crowd, are evenly spaced."""
    numeric = all(type(x) in (int, float) for x in xs)
    distinct = sorted(set(xs)) if numeric else list(dict.fromkeys(map(show, xs)))
    gaps = np.diff(distinct) if numeric and len(distinct) > 1 else np.ones(1)
    if numeric and (not few or len(distinct) > 12 or gaps.max() < 3.5 * gaps.min()):
        if few and len(distinct) <= 6:
            return Axis(ticks={x: show(x) for x in sorted(xs)}), xs
        return Axis(whole=all(float(x).is_integer() for x in distinct)), xs
    ticks: dict[float, str] = dict(enumerate(map(show, distinct)))
    return Axis(ticks=ticks), [distinct.index(x if numeric else show(x)) for x in xs]


def add_top_axes(drawing: Drawing, label: str, column: str, number_format: str, most: int) -> None:
    """Show above each panel the mean of a column of the data at each x, or at `most` of them."""
    for panel, (_, rows) in zip(drawing.panels, by_panel(drawing.data), strict=True):
        means = rows[column].groupby(np.array(spaced(rows["x"].tolist())[1])).mean()
        shown = means.iloc[:: math.ceil(len(means) / most)]
        panel.top = Axis(label, {at: format(mean, number_format) for at, mean in shown.items()})
