"""The report as one HTML page, which opens offline. Its data are compressed: no user's text is in a script."""

import base64
import gzip
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import pydantic_core
from plotly.offline import get_plotlyjs

from nodebench.results.statistics.inference import MAX_PAIRS, t_quantile
from nodebench.results.store import status
from nodebench.results.store.dataframes import Results
from nodebench.results.tables.comparison import Leaderboards
from nodebench.results.tables.names import PaperNames
from nodebench.results.tables.score_style import ScoreStyle
from nodebench.results.tables.table import Table

from .page_data import cell_data, figure_data
from .page_tables import Subjects, shared_data, table_data

if TYPE_CHECKING:
    from nodebench.results.figures import Rendered

MAX_CAUSES = 200
ROWS_AT_FIRST = 100
# They make one module, in this order.
SCRIPTS = "basics filter copy marks ranks tables readout plots figures cell pair report".split()


def html_page(
    results: Results,
    style: ScoreStyle,
    columns: Leaderboards,
    main: list[Table],
    details: list[Table],
    figures: "dict[str, Rendered]",
    notes: list[str],
) -> str:
    """The page as text."""
    cells = [cell for cell in results.cells if not cell.perturbation]
    names = PaperNames(results.cells)
    subjects = Subjects(names)
    in_tables = [entry.cell for table in main + details for row in table.rows for entry in row if entry.cell]
    numbers = {cell: number for number, cell in enumerate(dict.fromkeys([*cells, *in_tables]))}
    failures = status.failures(results.cells)[:MAX_CAUSES]
    data = {
        "cells": cell_data(list(numbers), style, names, subjects),
        "trained": len(cells),
        "tables": {table.name: table_data(table, numbers, subjects) for table in main + details},
        "figures": {name: figure_data(figure.drawing, subjects) for name, figure in figures.items()},
        "verdicts": [subjects.of(board.cells) for board in columns.values()],
        "failures": [subjects.of(failure.cells) for failure in failures],
        "subjects": subjects.listed,
        "t": [round(t_quantile(degrees), 6) for degrees in range(1, MAX_PAIRS)],
        "rowsAtFirst": ROWS_AT_FIRST,
        **shared_data(),
    }
    folder = Path(__file__).parent
    templates = jinja2.FileSystemLoader(folder)
    environment = jinja2.Environment(
        loader=templates, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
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
