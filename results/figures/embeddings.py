"""Saved embeddings in two dimensions."""

import numpy as np
import pandas as pd

from nodebench.datasets.targets import TARGETS, Target

from .canvas import FigureRequest, Unsupported, check_panels
from .description import Axis, Drawing, Panel, Point, Series
from .style import nth_style

MAX_POINTS = 1000
MAX_IN_LEGEND = 40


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
