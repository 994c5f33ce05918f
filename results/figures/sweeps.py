"""Scores against one or two axes of the suite, or against a rate of perturbation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from nodebench.results.store.dataframes import perturbation_curves, perturbed_score
from nodebench.results.store.stored_cells import Row, StoredCell, grouped, show, with_axes
from nodebench.results.tables.score_style import most_decimals

from .description import Axis, Drawing, FigureRequest, Panel, Point, Series, Unsupported
from .panels import add_top_axes, by_panel, frame, lines, point, score_label, seeds_caption, with_score_axes
from .style import Look

AXIS_NAMES = {
    "phi": "φ (cSBM)",
    "alpha": "α",
    "tau": "Temperature τ",
    "order": "Order r of Âʳ",
    "batch_size": "Batch size B (nodes)",
    "lr": "Learning rate",
    "weight_decay": "Weight decay",
    "hidden": "Hidden units",
    "train_share": "Share of nodes used for training",
    "per_class": "Training nodes per class",
    "val_share": "Share of nodes used for validation",
}
RATE_NAMES = {
    "corrupt": "Corruption rate δ",
    "drop": "Share of edges removed",
    "flip-labels": "Share of training labels flipped",
    "mask-features": "Share of feature values masked",
}
EDGE_CHANGES = {
    ("corrupt", "test"): "edges corrupted at test time",
    ("drop", "test"): "edges removed at test time",
    ("corrupt", "train"): "edges corrupted before training",
    ("drop", "train"): "edges removed before training",
}
NOISE = {
    ("flip-labels", "train"): "labels flipped",
    ("mask-features", "test"): "features masked at test time",
    ("mask-features", "train"): "features masked before training",
}


def axis(request: FigureRequest) -> Drawing:
    points = [found for cell in request.cells if (found := axis_point(cell, request.x))]
    if not points:
        wanted = " or ".join(request.x)
        known = ", ".join(dict.fromkeys(name for cell in request.cells for name in cell.axes)) or "none"
        raise Unsupported(f"no run has the axis {wanted} (its axes: {known}). Give it a list of values")
    xlabel = request.xlabel or " or ".join(AXIS_NAMES.get(name, name) for name in request.x)
    return with_score_axes(lines(request, points, xlabel))


def homophily_sweep(request: FigureRequest) -> Drawing:
    drawing = axis(replace(request, x=["phi"]))
    drawing.data["edge_homophily"] = [cell.graph.edge_homophily for cell in drawing.data["cell"]]
    add_top_axes(drawing, "Measured edge homophily", "edge_homophily", ".2f", most=11)
    return drawing


def noise(request: FigureRequest) -> Drawing:
    """It also has each of the user's own perturbations."""
    curves = {curve[:2] for found in perturbation_curves(request.cells).values() for curve in found}
    how = {"test": "at test time", "train": "before training"}
    own = {(kind, when): f"{kind} {how[when]}" for kind, when in sorted(curves) if kind not in RATE_NAMES}
    return against_rates(NOISE | own, "flipped labels or masked features", request)


def against_rates(changes: dict[tuple[str, str], str], what: str, request: FigureRequest) -> Drawing:
    curves = perturbation_curves(request.cells)
    several_splits = len({cell.split for cell in request.cells}) > 1
    points, xlabels = [], {}
    for (graph, split), cells in grouped(request.cells, lambda cell: (cell.graph_name, cell.split)).items():
        for (kind, when), how in changes.items():
            panel = f"{graph}, {split}: {how}" if several_splits else f"{graph}: {how}"
            xlabels[panel] = RATE_NAMES.get(kind, f"Rate of {kind}")
            for cell in cells:
                for rate in (rate for *curve, rate in curves[cell] if curve == [kind, when]):
                    scores = cell.shown(partial(perturbed_score, kind=kind, when=when, rate=rate))
                    points.append(point(cell, panel, cell.row, rate, scores) | {"kind": kind, "when": when})
    if not points:
        raise Unsupported(f"no run has {what}. Add perturb: to the suite")
    columns = len({curve[:2] for found in curves.values() for curve in found} & changes.keys())
    return with_score_axes(replace(lines(request, points, xlabels), columns=columns if columns > 1 else None))


def axis_point(cell: StoredCell, names: Sequence[str], y: str | None = None) -> Row | None:
    """A cell's point on the first of these axes that it has. Its other axes, except `y`, part panels or lines."""
    x = next((name for name in names if name in cell.suite_axes and name != y), None)
    if x is None or cell.perturbation:
        return None
    dataset, split, model = (
        {name: value for name, value in group.items() if name not in (x, y)}
        for group in (cell.dataset_axes, cell.split_axes, cell.model_axes)
    )
    panel = with_axes(cell.dataset, dataset)
    if x in cell.split_axes:
        panel = with_axes(f"{panel}, {cell.own_split}" if cell.own_split else panel, split)
    else:
        panel += ", each split" if y in cell.split_axes else f", {cell.split} split"
    return point(cell, panel, with_axes(cell.label, model), cell.suite_axes[x], cell.shown())


def heatmap(request: FigureRequest) -> Drawing:
    x, y = request.x[0], request.y or ""
    points = []
    for cell in request.cells:
        if y in cell.suite_axes and (point := axis_point(cell, request.x, y)):
            points.append(point | {"y": cell.suite_axes[y]})
    if not (cells := [point["cell"] for point in points]):
        raise Unsupported(f"no run has both the axes {x} and {y}. Give each a list of values")
    data = frame(points)
    data["panel"] += ": " + data["line"]
    decimals = most_decimals(cells)
    panels = []
    for title, rows in by_panel(data):
        xs, ys = _in_order(rows["x"]), _in_order(rows["y"])
        series = [Series(f"{y} = {text}", Look("#555555"), []) for text in ys]
        for row in rows[rows["n"] > 0].itertuples():
            across, up = xs.index(show(row.x)), ys.index(show(row.y))
            interval = row.ci95 if row.n > 1 else None
            series[up].points.append(Point(across, up, [row.cell], interval, row.complete, row.mean))
        x_axis = Axis(request.xlabel or AXIS_NAMES.get(x, x), dict(enumerate(xs)))
        y_axis = Axis(AXIS_NAMES.get(y, y), dict(enumerate(ys)))
        panels.append(Panel(title, "heatmap", x_axis, y_axis, series, decimals, shade=score_label(cells)))
    widest = f"{data['ci95'].max():.{max(decimals - 1, 0)}f}"
    text = f"Means over up to {data['n'].max()} seeds; the widest 95% interval is ± {widest}."
    return Drawing(panels, data, seeds_caption(data, text))


def _in_order(values: pd.Series) -> list[str]:
    """An axis's values as text: numbers ascending, and words as the suite lists them."""
    items = values.tolist()
    ordered = sorted(items) if all(type(item) in (int, float) for item in items) else items
    return list(dict.fromkeys(map(show, ordered)))
