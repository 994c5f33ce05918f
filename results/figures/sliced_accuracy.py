"""Accuracy on groups of test nodes."""

from dataclasses import replace

import numpy as np

from nodebench.datasets.targets import TARGETS
from nodebench.results.store.stored_cells import Row, StoredCell, StoredRun

from .canvas import FigureRequest, Unsupported, add_top_axes, lines, panel_name, point, score_axes
from .description import Drawing

GROUPINGS = {"local-homophily": "Local homophily", "degree": "Degree", "class": "Class"}
MEANING = " Local homophily is the share of a node's labelled neighbours that have its class."


def slices(request: FigureRequest) -> Drawing:
    by = request.by or "local-homophily"
    cells = [replace(cell, metric="accuracy") for cell in request.cells if not cell.perturbation]
    if cells and all(f"by: {by}" in TARGETS[cell.graph.target].unusable for cell in cells):
        raise Unsupported(f"a {cells[0].graph.target} target has no accuracy by {by}")
    points = [row for cell in cells for row in _points(cell, by)]
    if not points:
        remedy = "Add the figure to the suite and run it again"
        raise Unsupported(f"no finished run has its accuracy by {by}. {remedy}")
    if by != "class":
        titles = list(dict.fromkeys(row["panel"] for row in points))
        points.sort(key=lambda row: (titles.index(row["panel"]), float(row["x"].partition("–")[0])))
    drawing = lines(request, points, request.xlabel or GROUPINGS[by])
    add_top_axes(drawing, "Test nodes", "nodes", ",.0f", most=12)
    score_axes(drawing, cells)
    if by == "local-homophily":
        drawing.caption += MEANING
    return drawing


def _points(cell: StoredCell, by: str) -> list[Row]:
    hits = {run.key: run.slices[by] for run in cell.ok if run.slices and by in run.slices}
    points = []
    for group in dict.fromkeys(group for found in hits.values() for group in found):

        def accuracy(run: StoredRun, group: str = group) -> float | None:
            correct, total = hits.get(run.key, {}).get(group, (0, 0))
            return correct / total if total else None

        nodes = float(np.mean([found.get(group, (0, 0))[1] for found in hits.values()]))
        row = point(cell, panel_name(cell), cell.row, group, cell.shown(accuracy))
        points.append(row | {"complete": len(hits) == cell.expected, "nodes": nodes})
    return points
