"""Scores against what they cost."""

import math

import numpy as np

from . import panels
from .description import Axis, Drawing, FigureRequest, Panel

COSTS = {
    "train_seconds": "Training time (s)",
    "total_seconds": "Total time (s)",
    "parameters": "Parameters",
    "peak_memory_mb": "Peak memory (MB)",
}


def cost(request: FigureRequest) -> Drawing:
    cells = [cell for cell in request.cells if cell.ok and not cell.perturbation]
    points = []
    for cell in cells:
        for name, title in COSTS.items():
            if found := [value for run in cell.ok if (value := getattr(run, name)) is not None]:
                panel = f"{panels.panel_name(cell)}: {title.partition(' (')[0].lower()}"
                point = panels.point(cell, panel, cell.row, np.median(found), cell.shown())
                points.append(point | {"cost": name})
    data = panels.frame(points)
    if data["panel"].nunique() > panels.MAX_PANELS and "total_seconds" in data["cost"].values:
        data = data[data["cost"] != "train_seconds"]  # there is room for only one of the two times
    looks = panels.looks_of(request, data, lines=False)
    plots = []
    for title, rows in panels.by_panel(data):
        costs = rows["x"].tolist()
        x = Axis(COSTS[rows["cost"].iloc[0]], log=max(costs) > 10 * min(costs) > 0)
        if x.log:
            x.ticks = _log_ticks(min(costs), max(costs))
        plots.append(Panel(title, "points", x, Axis(), panels.series_of(rows, costs, looks)))
    caption = panels.seeds_caption(data, "Mean scores; error bars are 95% intervals.")
    caption += " Costs are medians. Memory is what a run added to its process."
    if "total_seconds" in data["cost"].values:
        caption += " The total time adds transforms, building and pre-training."
    if not all(run.timing for cell in cells for run in cell.ok):
        caption += " Runs may have shared the machine: save: [timing] does them one at a time."
    if len({run.hardware for cell in cells for run in cell.ok}) > 1:
        caption += " They come from several kinds of hardware, so their times do not compare."
    return panels.with_score_axes(Drawing(plots, data, caption, looks, data["cost"].nunique()))


def _log_ticks(low: float, high: float) -> dict[float, str]:
    """Ticks at 1, 2 and 5 times a power of ten, or over a wide range at the powers alone."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1, 2, 5) if high < 200 * low else (1,)
    values = [float(f"{step}e{power}") for power in powers for step in steps]
    return {value: f"{value:,.10g}" for value in values if low / 1.1 <= value <= 1.1 * high}
