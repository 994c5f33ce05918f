"""The kinds of figure that a suite can ask for, each drawn from the store alone."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from nodebench.results.store.current import qualify_datasets
from nodebench.results.store.dataframes import those_scored_by
from nodebench.results.store.manifest import SuiteKeys
from nodebench.results.store.stored_cells import StoredCell
from nodebench.results.tables.names import PaperNames

from .cost import cost
from .description import Drawing, FigureRequest, Unsupported
from .learning_curves import curves, learnt_filter, weights_in_training
from .paper import draw
from .ranks import rank_diagram
from .saved_outputs import embeddings, slices
from .style import RC, model_styles
from .sweeps import EDGE_CHANGES, against_rates, axis, heatmap, homophily_sweep, noise

KINDS: dict[str, Callable[[FigureRequest], Drawing]] = {
    "axis": axis,
    "homophily-sweep": homophily_sweep,
    "missing-edges": partial(against_rates, EDGE_CHANGES, "perturbed edges"),
    "gpr-weights": partial(learnt_filter, as_response=False),
    "frequency-response": partial(learnt_filter, as_response=True),
    "weights-in-training": weights_in_training,
    "curves": curves,
    "embeddings": embeddings,
    "ranks": rank_diagram,
    "noise": noise,
    "heatmap": heatmap,
    "slices": slices,
    "cost": cost,
}
SCORES_ONLY = ("ranks", "slices")
NARROWING = ("datasets", "models", "splits")


class Rendered(NamedTuple):
    drawing: Drawing
    figure: Figure
    png: bytes
    pdf: bytes


def render(
    cells: list[StoredCell], requests: list[SuiteKeys], names: PaperNames, notes: list[str]
) -> dict[str, Rendered]:
    """Each figure by its file name. One that cannot be drawn leaves a line in `notes`."""
    rendered = {}
    styles = model_styles(cells)
    for name, wanted in _named(requests):
        options = {key: wanted[key] for key in ("x", "xlabel", "y", "by") if key in wanted}
        try:
            drawing = KINDS[wanted["kind"]](FigureRequest(_cells(wanted, cells), styles, names, **options))
        except Unsupported as problem:
            notes.append(f"Figure {name} is not drawn: {problem}.")
            continue
        drawing.data = drawing.data.drop(columns="cell", errors="ignore")
        _rename(drawing, names)
        with matplotlib.rc_context(RC):
            figure = draw(drawing)
            figure.savefig(png := io.BytesIO(), format="png", dpi=170)
            figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        rendered[name] = Rendered(drawing, figure, png.getvalue(), pdf.getvalue())
    return rendered


def _rename(drawing: Drawing, names: PaperNames) -> None:
    """Put models and graphs under the papers' names, except in the data."""
    drawing.caption = names(drawing.caption)
    drawing.legend = {names(name): look for name, look in drawing.legend.items()}
    for panel in drawing.panels:
        panel.title = names(panel.title)
        for series in panel.series:
            series.name = names(series.name)


def _cells(wanted: SuiteKeys, cells: list[StoredCell]) -> list[StoredCell]:
    """The cells that a figure names, under the metric or the logged value that it names."""
    datasets, models, splits = (set(map(str.lower, wanted.get(key) or ())) for key in NARROWING)
    selected = [cell for cell in cells if not datasets or datasets & cell.dataset_names]
    selected = [cell for cell in selected if not models or models & cell.model_names]
    selected = [cell for cell in selected if not splits or cell.split.lower() in splits]
    if not selected:
        raise Unsupported("no stored run has the datasets, models and splits that it names")
    if (metric := wanted.get("metric")) and not (selected := those_scored_by(selected, metric)):
        raise Unsupported(f"none of its runs has {metric}")
    if wanted["kind"] in SCORES_ONLY and not selected[0].scorer.ranked:
        raise Unsupported(f"it shows scores, and {metric} is a logged value")
    if metric:
        qualify_datasets(selected := [replace(cell) for cell in selected])
    return selected


def _named(requests: list[SuiteKeys]) -> Iterator[tuple[str, SuiteKeys]]:
    seen: list[str] = []
    for index, wanted in enumerate(requests):
        if wanted in requests[:index]:
            continue
        usual = "by-" + "-".join(wanted["x"]) if wanted["kind"] == "axis" else wanted["kind"]
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", wanted.get("name") or usual)
        seen.append(name)
        yield name if seen.count(name) == 1 else f"{name}-{seen.count(name)}", wanted
