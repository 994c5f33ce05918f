"""Figures of what runs have saved: accuracy on groups of test nodes, and embeddings in two dimensions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nodebench.datasets.targets import TARGETS, Target
from nodebench.results.store.stored_cells import Row, StoredCell, StoredRun

from .description import Axis, Drawing, FigureRequest, Panel, Point, Series, Unsupported
from .panels import add_top_axes, check_panels, lines, panel_name, point, with_score_axes
from .style import nth_style

GROUPINGS = {"local-homophily": "Local homophily", "degree": "Degree", "class": "Class"}
MEANING = " Local homophily is the share of a node's labelled neighbours that have its class."
MAX_POINTS = 1000
MAX_IN_LEGEND = 40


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
    drawing = with_score_axes(lines(request, points, request.xlabel or GROUPINGS[by]))
    add_top_axes(drawing, "Test nodes", "nodes", ",.0f", most=12)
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


def embeddings(request: FigureRequest) -> Drawing:
    found = {}
    for cell in request.cells:
        saved = cell.arrays(cell.ok[0].key, "embeddings") if cell.ok and not cell.perturbation else None
        if saved and "embeddings" in saved:  # a model may have none
            found[cell] = saved, TARGETS[cell.graph.target]
    if not found:
        raise Unsupported("no finished run has saved embeddings. Add save: [embeddings] to the suite")
    check_panels(len(found))
    titles = {cell: f"{cell.graph_name}, {cell.split}: {cell.row}" for cell in found}
    projections = [_project(*saved).assign(panel=titles[cell]) for cell, saved in found.items()]
    data = pd.concat(projections, ignore_index=True)
    ordered = pd.concat([part.sort_values("order") for part in projections])
    grouping = " or ".join(dict.fromkeys(kind.grouping for _, kind in found.values()))
    looks = {f"{grouping} {name}": nth_style(n) for n, name in enumerate(dict.fromkeys(ordered["class"]))}
    panels = []
    for cell, part in zip(found, projections, strict=True):
        series = []
        for group, nodes in part.groupby("class"):
            name = f"{grouping} {group}"
            points = [Point(node.x, node.y, [cell]) for node in nodes.itertuples()]
            series.append(Series(name, looks[name], points))
        panels.append(Panel(titles[cell], "dots", Axis("t-SNE 1", {}), Axis("t-SNE 2", {}), series))
    caption = f"t-SNE of the first seed's embeddings of up to {MAX_POINTS} test nodes, by true {grouping}."
    rows = len({cell.row for cell in found})
    legend = dict(list(looks.items())[:MAX_IN_LEGEND])
    return Drawing(panels, data.drop(columns="order"), caption, legend, rows if 1 < rows <= 4 else None)


def _project(saved: dict[str, np.ndarray], kind: type[Target]) -> pd.DataFrame:
    from sklearn.manifold import TSNE

    nodes = np.sort(np.random.default_rng(0).permutation(saved["test"])[:MAX_POINTS])
    z = saved["embeddings"][nodes].astype(np.float32)
    if not np.isfinite(z).all():
        raise Unsupported("some saved embeddings are not finite")
    start = "pca" if z.shape[1] > 1 and np.ptp(z, axis=0).any() else "random"
    x, y = TSNE(perplexity=min(30, len(z) / 3), max_iter=500, init=start, random_state=0).fit_transform(z).T
    names, member = kind(tuple(saved["classes"].tolist())).groups(saved["labels"])
    groups = {"class": np.array(names)[member[nodes]], "order": member[nodes]}
    return pd.DataFrame({"node": saved["ids"][nodes], **groups, "x": x, "y": y})
