"""A figure's description, drawn with Matplotlib."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from nodebench.results.tables.formats import printable

from .description import Axis, Drawing, Panel, Series
from .style import Look

PANEL_INCHES = (3.1, 2.5)
TITLE_WIDTH = 34  # characters
TICKS_WIDTH = 40  # characters, beyond which the ticks' texts are slanted
MAX_ANNOTATED = 8  # columns of a heatmap


def draw(drawing: Drawing) -> Figure:
    figure = _grid(drawing)
    for ax, panel in zip(list(figure.axes), drawing.panels, strict=True):
        if panel.marks == "heatmap":
            _heatmap(ax, panel)
        else:
            for series in panel.series:
                _series(ax, series, panel.marks)
        for bar in panel.bars:
            ax.plot(bar.x, bar.y, color="black", linewidth=bar.width, solid_capstyle="butt")
        _x_axis(ax, panel.x)
        _y_axis(ax, panel.y)
        if panel.top and panel.top.ticks:
            top = ax.secondary_xaxis("top")
            top.set_xticks(list(panel.top.ticks), panel.top.ticks.values(), fontsize=7)
            top.set_xlabel(panel.top.label)
    if drawing.legend:
        _legend(figure, drawing)
    return figure


def _grid(drawing: Drawing) -> Figure:
    """A figure with an empty, titled panel for each of the drawing's."""
    count = len(drawing.panels)
    columns = drawing.columns or {1: 1, 2: 2, 4: 2}.get(count, 3 if count <= 9 else 4)
    rows = math.ceil(count / columns)
    width, height = PANEL_INCHES
    scale = {1: 1.45, 2: 1.2}.get(count, 1)
    inches = drawing.inches or (scale * width * columns, scale * height * rows + 0.4)
    figure = Figure(inches, layout="constrained")
    for number, panel in enumerate(drawing.panels, start=1):
        ax = figure.add_subplot(rows, columns, number)
        ax.set_title(textwrap.fill(printable(panel.title), TITLE_WIDTH))
    return figure


def _style(look: Look, marks: str) -> dict[str, Any]:
    line = (0, look.dash) if look.dash else "-"
    return {"color": look.colour, "marker": look.marker, "linestyle": line if marks == "lines" else ""}


def _series(ax: Axes, series: Series, marks: str) -> None:
    x, y, interval = np.array([(point.x, point.y, point.interval) for point in series.points], float).T
    colour, marker, _ = series.look
    size = 2.8 if marks == "dots" else 5
    edge: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": 0 if marks == "dots" else 0.4}
    ax.plot(x, y, label=series.name, markersize=size, **edge, **_style(series.look, marks))
    known = ~np.isnan(interval)
    alone = known
    if marks == "lines" and known.any():
        ax.fill_between(x, y - interval, y + interval, color=colour, alpha=0.15, linewidth=0)
        neighbours = np.pad(known, 1)
        alone = known & ~neighbours[:-2] & ~neighbours[2:]  # a band would have no width there
    if alone.any():
        ax.vlines(x[alone], (y - interval)[alone], (y + interval)[alone], color=colour, linewidth=0.8)
    short = [not point.complete for point in series.points]
    if marker and any(short):
        ax.plot(x[short], y[short], marker, color=colour, markersize=size, mfc="white")


def _heatmap(ax: Axes, panel: Panel) -> None:
    xs, ys = list(panel.x.ticks or ()), list(panel.y.ticks or ())
    points = [point for series in panel.series for point in series.points]
    values = np.full((len(ys), len(xs)), np.nan)
    for point in points:
        values[int(point.y), int(point.x)] = point.value
    mesh = ax.pcolormesh(np.arange(len(xs) + 1) - 0.5, np.arange(len(ys) + 1) - 0.5, values, cmap="viridis")
    ax.figure.colorbar(mesh, ax=ax, label=panel.shade).outline.set_visible(False)  # type: ignore[operator]
    ax.grid(False)
    if len(xs) <= MAX_ANNOTATED:
        for point in points:
            colour = "black" if mesh.norm(point.value) > 0.6 else "white"  # type: ignore[arg-type, operator]
            text = f"{point.value:.{max(panel.decimals - 1, 0)}f}"
            ax.text(point.x, point.y, text, color=colour, size=7, ha="center", va="center")


def _x_axis(ax: Axes, axis: Axis) -> None:
    ax.set_xlabel(printable(axis.label))
    if axis.span:
        ax.set_xlim(axis.span)
    if axis.log:
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
    if axis.ticks is not None:
        texts = list(map(printable, axis.ticks.values()))
        ax.set_xticks(list(axis.ticks), texts, rotation=60 if len(" ".join(texts)) > TICKS_WIDTH else 0)
        return
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=axis.whole, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:z,.10g}".replace("-", "−")))


def _y_axis(ax: Axes, axis: Axis) -> None:
    ax.set_ylabel(printable(axis.label))
    if axis.ticks is not None:
        ax.set_yticks(list(axis.ticks), list(map(printable, axis.ticks.values())))
    low, high = ax.get_ylim()
    ax.set_ylim(axis.span or (max(low, axis.bounds[0]), min(high, axis.bounds[1])))


def _legend(figure: Figure, drawing: Drawing) -> None:
    """Add a legend below the panels, where it covers nothing. The figure grows to make room."""
    marks = drawing.panels[0].marks
    handles = [Line2D([], [], markersize=4.5, **_style(look, marks)) for look in drawing.legend.values()]
    names = [textwrap.fill(printable(name), 50) for name in drawing.legend]
    marked = [series for panel in drawing.panels for series in panel.series if series.look.marker]
    if not all(point.complete for series in marked for point in series.points):
        handles.append(Line2D([], [], color="grey", marker="o", mfc="white", linestyle=""))
        names.append("incomplete")
    entry_inches = 0.6 + 0.07 * min(50, max(map(len, names)))
    rows = math.ceil(len(names) / max(1, int(figure.get_figwidth() / entry_inches)))
    figure.legend(handles, names, loc="outside lower center", ncols=math.ceil(len(names) / rows))
    figure.set_figheight(figure.get_figheight() + 0.17 * (rows - 1))
