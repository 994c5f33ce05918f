"""The critical-difference diagram (Demšar 2006), with a row for each model so that no name overlaps another."""

import pandas as pd

from nodebench.results.statistics.inference import critical_difference
from nodebench.results.store.stored_cells import grouped
from nodebench.results.tables.summaries import ranks

from .description import Axis, Bar, Drawing, FigureRequest, Panel, Point, Series, Unsupported
from .panels import MAX_LINES
from .style import made_distinct


def rank_diagram(request: FigureRequest) -> Drawing:
    found, columns, unranked = ranks(request.cells)
    if not 2 <= len(found) <= MAX_LINES:
        needs = f"2 to {MAX_LINES} models whose runs are all finished on at least two datasets"
        raise Unsupported(f"it needs {needs}")
    names, values = list(found), list(found.values())
    gap = critical_difference(len(found), columns)
    rows = grouped(request.cells, lambda cell: cell.row)
    models = {row: request.styles[cells[0].label] for row, cells in rows.items() if row in found}
    looks = made_distinct(models, lines=False)
    series = [
        Series(name, looks[name], [Point(rank, place, rows[name], value=rank)])
        for place, (name, rank) in enumerate(found.items())
    ]
    bars = [Bar((1, 1 + gap), (-1, -1), 1), *(Bar((end, end), (-1.2, -0.8), 1) for end in (1, 1 + gap))]
    for number, (first, last) in enumerate(cliques(values, gap)):
        left = 0.8 - 0.03 * len(names) * number
        bars.append(Bar((left, left), (first - 0.2, last + 0.2), 2.5))
    ticks = range(1, len(names) + 1, 1 + len(names) // 13)
    x = Axis(f"Mean rank over {columns} columns (1 is best)", {tick: str(tick) for tick in ticks})
    x.span = (min(bar.x[0] for bar in bars) - 0.3, max(len(names), 1 + gap) + 0.3)
    texts = [f"critical difference {gap:.2f}", *map(request.names, names)]
    y = Axis(ticks=dict(enumerate(texts, start=-1)), span=(len(names) - 0.5, -1.6))
    caption = "A bar at the left joins models that Nemenyi's test, at 5%, does not tell apart." + unranked
    data = pd.DataFrame({"model": names, "mean_rank": values, "critical_difference": gap})
    panel = Panel("", "points", x, y, series, decimals=2, bars=bars)
    return Drawing([panel], data, caption, inches=(5.2, 1.1 + 0.26 * len(names)), ranked=request.cells)


def cliques(ranks: list[float], gap: float) -> list[tuple[int, int]]:
    """The longest stretches of sorted ranks that lie within `gap` of each other, as (first, last)."""
    found: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = max(index for index, other in enumerate(ranks) if other - rank < gap)
        if last > first and (not found or last > found[-1][1]):
            found.append((first, last))
    return found
