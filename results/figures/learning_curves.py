"""What runs have learnt: the validation score during training, GPR-GNN's weights γ, and the filter that they make."""

import numpy as np
import pandas as pd
import seaborn as sns
from numpy.polynomial.polynomial import polyval

from nodebench.results.store.stored_cells import StoredCell

from .description import Axis, Drawing, FigureRequest, Panel, Point, Series, Unsupported
from .panels import check_panels, curve, lines, panel_name, with_score_axes
from .style import Look

MAX_BANDS = 4  # more would hide the lines
SIGNS = " Negating γ and the MLP's output gives the same model, so the runs' signs are aligned."
EIGENVALUES = np.linspace(-1, 1, 81).round(3)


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
    drawing = with_score_axes(lines(request, points, xlabels, markers=False), "Validation")
    drawing.columns = 2
    if len(drawing.legend) > MAX_BANDS:  # the intervals are left to the CSV file
        drawing.caption = drawing.caption.replace("; bands are 95% intervals", "")
        for series in (series for panel in drawing.panels for series in panel.series):
            series.points = [point._replace(interval=None) for point in series.points]
    drawing.caption += " A line ends where the first of its runs stopped."
    return drawing


def weights_in_training(request: FigureRequest) -> Drawing:
    saved = {cell: saved_curves(cell, "gamma") for cell in request.cells}
    found = {cell: runs.mean(axis=0) for cell, runs in saved.items() if len(runs)}
    if not found:
        raise Unsupported("no run has γ in its saved curves. It needs gprgnn and save: [curves]")
    check_panels(len(found))
    steps = max(gamma.shape[1] for gamma in found.values())
    colours = sns.color_palette("viridis_r", steps).as_hex()
    looks = {f"k = {k}": Look(colour) for k, colour in enumerate(colours)}
    panels, rows = [], []
    for cell, gamma in found.items():
        title = f"{panel_name(cell)}: {cell.row}"
        rows += [(title, *index, value) for index, value in np.ndenumerate(gamma)]
        series = [
            Series(name, looks[name], [Point(epoch, value, [cell]) for epoch, value in enumerate(weights)])
            for name, weights in zip(looks, gamma.T.tolist(), strict=False)
        ]
        panels.append(Panel(title, "lines", Axis("Epoch", whole=True), Axis("Weight γₖ"), series))
    data = pd.DataFrame(rows, columns=["panel", "epoch", "k", "mean"])
    caption = "Means over the seeds, up to the epoch at which the first of them stopped."
    return Drawing(panels, data, caption, dict(list(looks.items())[:: 1 + steps // 17]))


def aligned(gamma: np.ndarray) -> np.ndarray:
    """Flip rows to agree with their main direction, which is taken with its strongest response positive."""
    direction = np.linalg.svd(gamma, full_matrices=False)[2][0]
    response = polyval(EIGENVALUES, direction)
    direction = direction * np.sign(response[np.abs(response).argmax()])
    return gamma * np.where(gamma @ direction < 0, -1, 1)[:, None]


def learnt_filter(request: FigureRequest, as_response: bool) -> Drawing:
    """The weights γ by step, or their response by eigenvalue."""
    points = []
    for cell in request.cells:
        found = [each for run in cell.ok if (each := (run.diagnostics or {}).get("gamma")) is not None]
        if not cell.perturbation and len(set(map(len, found))) == 1:
            gamma = aligned(np.array(found))
            xs = EIGENVALUES if as_response else np.arange(gamma.shape[1])
            ys = polyval(EIGENVALUES, gamma.T) if as_response else gamma
            points += curve(cell, panel_name(cell), xs.tolist(), ys)
    if not points:
        raise Unsupported("no finished run has learnt weights γ. It needs gprgnn among the models")
    xlabel = "Eigenvalue λ of Â (1 is smoothest)" if as_response else "Step k"
    drawing = lines(request, points, request.xlabel or xlabel, markers=not as_response)
    for panel in drawing.panels:
        panel.y = Axis("Response g(λ) = Σ γₖ λᵏ" if as_response else "Learnt weight γₖ")
    drawing.caption += SIGNS
    return drawing
