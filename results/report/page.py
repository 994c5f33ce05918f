"""The report as one HTML page, which opens offline. Its data are compressed: no user's text is in a script."""

import base64
import gzip
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pydantic_core
from plotly.offline import get_plotlyjs

from nodebench.results.statistics.inference import MAX_PAIRS, t_quantile
from nodebench.results.store import status
from nodebench.results.store.dataframes import Results
from nodebench.results.store.stored_cells import StoredCell, StoredRun
from nodebench.results.tables.comparison import Leaderboards
from nodebench.results.tables.names import PaperNames
from nodebench.results.tables.score_style import SPREADS, ScoreStyle
from nodebench.results.tables.settings import used_settings
from nodebench.results.tables.table import Table

from .page_tables import Json, Subjects, piece, shared_data, standings, table_data

if TYPE_CHECKING:
    from nodebench.results.figures import Rendered
    from nodebench.results.figures.description import Axis, Drawing, Panel, Point, Series

MAX_CAUSES = 200
ROWS_AT_FIRST = 100
# They make one module, in this order.
SCRIPTS = "basics filter copy marks ranks tables readout plots figures cell pair report".split()
MAX_CURVES, POINTS_A_CURVE, POINTS_A_LINE = 2000, 100, 300
MAX_OUTPUTS = 500


def html_page(
    results: Results,
    style: ScoreStyle,
    columns: Leaderboards,
    main: list[Table],
    details: list[Table],
    figures: "dict[str, Rendered]",
    notes: list[str],
) -> str:
    cells = [cell for cell in results.cells if not cell.perturbation]
    names = PaperNames(results.cells, results.renamed)
    subjects = Subjects(names)
    in_tables = [entry.cell for table in main + details for row in table.rows for entry in row if entry.cell]
    numbers = {cell: number for number, cell in enumerate(dict.fromkeys([*cells, *in_tables]))}
    failures = status.failures(results.cells)[:MAX_CAUSES]
    data = {
        "cells": cell_data(list(numbers), style, subjects),
        "trained": len(cells),
        "tables": {table.name: table_data(table, numbers, subjects) for table in main + details},
        "figures": {name: figure_data(figure.drawing, subjects) for name, figure in figures.items()},
        "verdicts": [subjects.of(board.cells) for board in columns.values()],
        "failures": [subjects.of(failure.cells) for failure in failures],
        "subjects": list(map(dict, subjects.numbers)),
        "t": [round(t_quantile(degrees), 6) for degrees in range(1, MAX_PAIRS)],
        "rowsAtFirst": ROWS_AT_FIRST,
        **shared_data(),
    }
    folder = Path(__file__).parent
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.loader = jinja2.FileSystemLoader(folder)
    environment.filters |= {"base64": lambda content: base64.b64encode(content).decode(), "named": names}
    return environment.get_template("report.html").render(
        suites=[suite.definition | {"name": suite.suite} for suite in results.suites],
        summary=status.summary(results.cells),
        verdicts={column: board.summary() for column, board in columns.items()},
        rows_at_first=ROWS_AT_FIRST,
        first=main,
        rest=details,
        figures=figures,
        failures=failures,
        unfinished=[cell.title for cell in cells if len(cell.ok) < cell.expected],
        notes=notes,
        data=gzip.compress(pydantic_core.to_json(data, inf_nan_mode="null"), compresslevel=6, mtime=0),
        plotly=get_plotlyjs(),
        script="\n".join((folder / f"{name}.js").read_text("utf-8") for name in SCRIPTS),
    )


def cell_data(cells: list[StoredCell], style: ScoreStyle, subjects: Subjects) -> list[Json]:
    """Each cell's runs and settings. The cells share a limit on curves, and one on what their models printed."""
    curves = _first_runs(cells, lambda c, run: f"{run.key}.curves.npz" in c.store.array_names, MAX_CURVES)
    printed = _first_runs(cells, lambda cell, run: run.output, MAX_OUTPUTS)
    return [
        {
            "about": subjects.of([cell]),
            "graph": piece(subjects.names(cell.graph_name)),
            "split": piece(cell.split),
            "row": piece(subjects.names(cell.row)),
            "metric": cell.scorer.title,
            "higherIsBetter": cell.scorer.higher_is_better,
            "inPercent": cell.scorer.in_percent,
            "decimals": cell.scorer.decimals,
            "outcome": ", ".join(f"{count} {name}" for name, count in cell.statuses.items()),
            **_scores(cell, style),
            "settings": {name.capitalize(): text for name, text in used_settings(cell).items() if cell.ok},
            "missing": cell.expected - len(cell.runs),
            "runs": [_run(cell, run) for run in cell.runs],
            "tracebacks": [failure.traceback for failure in status.failures([cell]) if failure.traceback],
            "curves": [_curve(cell, run) for run in curves.get(cell, ())],
            "printed": [[run.seed, run.output] for run in printed.get(cell, ())],
        }
        for cell in cells
    ]


def _first_runs(
    cells: list[StoredCell], has: Callable[[StoredCell, StoredRun], Any], limit: int
) -> dict[StoredCell, list[StoredRun]]:
    found = [(cell, runs) for cell in cells if (runs := [run for run in cell.runs if has(cell, run)])][:limit]
    return {cell: runs[: limit // len(found)] for cell, runs in found}


def _scores(cell: StoredCell, style: ScoreStyle) -> Json:
    """The score as the tables write it, and the samples with digits enough to compute with."""
    samples = cell.samples()
    values = list(samples.values())
    score = style.column([values], [], cell.scorer)[0] if values else "no score"
    digits = cell.scorer.decimals + 4
    return {
        "mean": cell.scorer.format(float(np.mean(values))) if values else None,
        "score": f"{score}, the mean and its {SPREADS[style.spread]}" if len(values) > 1 else score,
        "samples": {str(unit): round(cell.scorer.shown(score), digits) for unit, score in samples.items()},
    }


def _seed(cell: StoredCell, run: StoredRun) -> str | int:
    return f"{run.seed}.{run.repeat}" if cell.repeats > 1 else run.seed


def _run(cell: StoredCell, run: StoredRun) -> list[Any]:
    outcome = f"{run.status}: {run.reason}" if run.reason else run.status
    seconds = run.train_seconds and float(f"{run.train_seconds:.3g}")
    scores = [_shown(cell, run.test_score), _shown(cell, run.val_score)]
    return [_seed(cell, run), *scores, run.best_epoch, seconds, outcome]


def _shown(cell: StoredCell, score: float | None) -> float | None:
    """A score with the digits that the page shows, so that it is rounded only here."""
    return None if score is None else round(cell.scorer.shown(float(score)), cell.scorer.decimals)


def _curve(cell: StoredCell, run: StoredRun) -> Json:
    scores: Any = (cell.store.arrays(run.key, "curves") or {}).get(cell.curve_name, [])
    evenly = np.linspace(1, len(scores), min(len(scores), POINTS_A_CURVE))
    epochs = np.unique(evenly.round().astype(int)).tolist()
    shown = [_shown(cell, scores[epoch - 1]) for epoch in epochs]
    return {"name": f"seed {_seed(cell, run)}", "x": epochs, "y": shown}


def figure_data(drawing: "Drawing", subjects: Subjects) -> Json:
    """A figure's description as it is, but that a long line is thinned."""
    panels = [
        {
            **vars(panel),
            "x": _axis(panel.x),
            "y": _axis(panel.y),
            "top": panel.top and _axis(panel.top),
            "bars": [bar._asdict() for bar in panel.bars],
            "series": [_series(series, panel, subjects) for series in panel.series],
        }
        for panel in drawing.panels
    ]
    legend = [{"name": name, **look._asdict()} for name, look in drawing.legend.items()]
    ranked = standings(drawing.ranked, subjects)
    return {"panels": panels, "legend": legend, "caption": drawing.caption, "standings": ranked}


def _axis(axis: "Axis") -> Json:
    return vars(axis) | {"ticks": None if axis.ticks is None else list(axis.ticks.items())}


def _series(series: "Series", panel: "Panel", subjects: Subjects) -> Json:
    points = series.points
    if panel.marks == "lines" and len(points) > POINTS_A_LINE:
        points = [*points[: -1 : math.ceil(len(points) / POINTS_A_LINE)], points[-1]]
    listed = [_point(point, panel.decimals, subjects) for point in points]
    return {"name": series.name, **series.look._asdict(), "points": listed}


def _point(point: "Point", decimals: int, subjects: Subjects) -> Json:
    """A point, with the `text` that is read off it. Its numbers only place it."""
    text = f"{point.y if point.value is None else point.value:z.{decimals}f}"
    if point.interval is not None:
        text += f" ± {point.interval:.{decimals}f}"
    numbers = {"y": point.y, "interval": point.interval, "value": point.value}
    short = {name: float(f"{number:.5g}") for name, number in numbers.items() if number is not None}
    found = {"x": point.x, **short, "text": text, "about": subjects.of(point.cells)}
    return found if point.complete else found | {"incomplete": True}
