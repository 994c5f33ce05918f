"""The validation score during training."""

import numpy as np

from nodebench.results.store.stored_cells import StoredCell

from .canvas import FigureRequest, Unsupported, curve, lines, panel_name, score_axes
from .description import Drawing

MAX_BANDS = 4  # more would hide the lines


def saved_curves(cell: StoredCell, name: str) -> np.ndarray:
    """A cell's curves of this name as (runs, epochs, ...), cut to the shortest run. Empty if it has none."""
    stored = [] if cell.perturbation else [cell.store.arrays(run.key, "curves") or {} for run in cell.ok]
    found = [curves[name] for curves in stored if name in curves]
    return np.array([values[: min(map(len, found))] for values in found])


def curves(request: FigureRequest) -> Drawing:
    points, xlabels = [], {}
    for cell in request.cells:
        if not len(scores := saved_curves(cell, cell.curve_name)):
            continue
        epochs = list(range(1, scores.shape[1] + 1))
        seconds = saved_curves(cell, "seconds").mean(axis=0).tolist()
        for unit, xs, xlabel in [("epoch", epochs, "Epoch"), ("time", seconds, "Training time (s)")]:
            panel = f"{panel_name(cell)}, by {unit}"
            xlabels[panel] = xlabel
            points += curve(cell, panel, xs, cell.scorer.shown(scores))
    if not points:
        raise Unsupported("no finished run has saved curves. Add save: [curves] to the suite")
    drawing = lines(request, points, xlabels, columns=2, markers=False)
    score_axes(drawing, request.cells, "Validation")
    if len(drawing.legend) > MAX_BANDS:
        _without_bands(drawing)
    drawing.caption += " A line ends where the first of its runs stopped."
    return drawing


def _without_bands(drawing: Drawing) -> None:
    """Leave the intervals to the CSV file."""
    drawing.caption = drawing.caption.replace("; bands are 95% intervals", "")
    for panel in drawing.panels:
        for series in panel.series:
            series.points = [point._replace(interval=None) for point in series.points]
