"""Writing an output folder's tables, figures and report from its store."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from nodebench.datasets.perturb import EDGE_KINDS
from nodebench.errors import InputError, StoreError, some
from nodebench.results.store import status
from nodebench.results.store.dataframes import Results, load, stored_names
from nodebench.results.store.files import write_file, writing
from nodebench.results.store.manifest import SuiteKeys
from nodebench.results.store.records import Status
from nodebench.results.store.stored_cells import StoredCell
from nodebench.results.tables import formats, summaries
from nodebench.results.tables.cited import published_table, with_cited
from nodebench.results.tables.comparison import ablation_tables, columns_of, comparison_tables, leaderboards
from nodebench.results.tables.latex_table import latex
from nodebench.results.tables.names import PaperNames, row_of
from nodebench.results.tables.score_style import ScoreStyle
from nodebench.results.tables.settings import candidates_table, settings_table, tuning_table
from nodebench.results.tables.table import Table

from .page import html_page
from .tensorboard import write_events
from .winners import winners_suite

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nodebench.results.figures import Rendered

DETAILS = (tuning_table, candidates_table, settings_table, summaries.provenance_table)
WRITTEN = ".written.json"  # what the last report wrote, so that the next can remove what it outdates


@dataclass(frozen=True)
class Report:
    """What was written to `folder`.

    Attributes:
        runs: a row for each fit, as in runs.csv.
        tables, figures: by the names of their files.
        notes: why a figure or a table is absent, what may be out of date, and warnings about users' models.
        collapsed: a warning that names the models with one answer for all test nodes, if there are any.
        failed: the number of failed runs, which running again tries anew.
    """

    folder: Path
    runs: pd.DataFrame = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(repr=False)
    figures: "dict[str, Figure]" = field(repr=False)
    notes: list[str]
    collapsed: list[str]
    failed: int
    main_tables: list[Table] = field(repr=False)
    rank_tables: list[Table] = field(repr=False)
    cells: list[StoredCell] = field(repr=False)
    files: dict[str, bytes] = field(repr=False)


def report(*folders: str | Path, out: str | Path | None = None) -> Report:
    """Write everything anew from the stores of `folders`, into `out`.

    By default that is the folder itself, or runs/combined if there are several.
    """
    return write_report(load(*folders), folders, out)


def write_report(results: Results, folders: Sequence[str | Path], out: str | Path | None) -> Report:
    folder = Path(out or (folders[0] if len(folders) == 1 else "runs/combined")).expanduser()
    made = make_report(results, folder)
    _write(folder, made.files)
    tracked = {suite.suite for suite in results.suites if suite.definition.get("track")}
    with writing(folder):  # the event files that were not written as their runs finished, such as a cluster's
        for cell in (cell for cell in results.cells if cell.latest.suite in tracked):
            for run in cell.ok:
                write_events(folder, cell.store, run, cell.graph_name, cell.row)
    return made


def make_report(results: Results, folder: Path) -> Report:
    """The report for `folder`, with nothing written yet."""
    cells = results.cells
    names = PaperNames(cells, results.renamed)
    notes = status.unavailable_notes(cells)
    notes += dict.fromkeys(warning for cell in cells for warning in cell.graph_warnings)
    notes += status.model_notes(cells) + status.ignored_notes(cells)
    collapsed = status.collapse_notes(cells)
    style = _style(results, notes)
    columns = leaderboards(columns_of(cells), style)
    compared = [cell for column in columns.values() for cell in column.cells]
    if absent := [name for name in style.metrics if name.lower() not in stored_names(cells)]:
        notes.append(f"table.metrics: no finished run has {some(absent)}.")
    main = [table.renamed(names) for table in comparison_tables(cells, style)]
    main = with_cited(main, results.cited, style, names, notes)
    papers = dict.fromkeys(filter(None, (suite.definition.get("published") for suite in results.suites)))
    published = [published_table(cells, name) for name in papers]
    notes += [f"No finished cell has a score for {table.name}." for table in published if not table.rows]
    others = [*ablation_tables(cells, style), *published, summaries.efficiency_table(cells)]
    main += [table.renamed(names) for table in others if table.rows]
    rest = [summaries.dataset_table(cells), summaries.rank_table(compared)]
    rest += [make(cells) for make in DETAILS]
    details = [table.renamed(names) for table in rest if table and table.rows]
    figures = _figures(results, names, notes)

    files: dict[str, str | bytes | None] = {"runs.csv": formats.csv(results.runs)}
    files["perturbations.csv"] = formats.csv(results.perturbations) if len(results.perturbations) else None
    files["winners.yaml"] = winners_suite(cells, results.suites[0])
    for table in main + details:
        texts = {"md": formats.markdown(table), "tex": latex(table), "csv": formats.csv(table.data)}
        files |= {f"tables/{table.name}.{suffix}": text for suffix, text in texts.items()}
    for name, (drawing, _, png, pdf) in figures.items():
        contents: dict[str, str | bytes] = {"png": png, "pdf": pdf, "csv": formats.csv(drawing.data)}
        files |= {f"figures/{name}.{suffix}": content for suffix, content in contents.items()}
    files["report.html"] = html_page(results, style, columns, main, details, figures, notes + collapsed)
    return Report(
        folder,
        results.runs,
        {table.name: table.data for table in main + details},
        {name: figure.figure for name, figure in figures.items()},
        notes,
        collapsed,
        status.counts([cell for cell in cells if not cell.unavailable])[Status.FAILED],
        main,
        [table for table in details if table.ranked],
        cells,
        {name: each.encode() if isinstance(each, str) else each for name, each in files.items() if each},
    )


def _style(results: Results, notes: list[str]) -> ScoreStyle:
    """The style of the tables. Of several suites, the first that has a `table:` decides."""
    given = filter(None, (suite.definition.get("table") for suite in results.suites))
    style = ScoreStyle(**next(given, {}))
    try:
        return replace(style, baseline=style.baseline and row_of(results.cells, style.baseline))
    except InputError as error:
        notes.append(f"The tables have no baseline: {error}")
        return replace(style, baseline=None)


def _figures(results: Results, names: PaperNames, notes: list[str]) -> "dict[str, Rendered]":
    requests: list[SuiteKeys] = []
    for suite in results.suites:
        asked = suite.definition.get("figures")
        requests += _suggested(results.cells, suite.definition) if asked is None else asked
    if not requests:
        return {}
    from nodebench.results.figures import render  # seaborn takes a second to import

    return render(results.cells, requests, names, notes)


def _suggested(cells: list[StoredCell], definition: SuiteKeys) -> list[SuiteKeys]:
    """The figures for a suite that names none."""
    values = dict.fromkeys((name, repr(value)) for cell in cells for name, value in cell.suite_axes.items())
    axes = [name for name, count in Counter(name for name, _ in values).items() if count > 1]
    requests = [{"kind": "homophily-sweep"} if x == "phi" else {"kind": "axis", "x": [x]} for x in axes]
    changes = sorted({change[0] for cell in cells for change in (*cell.tests, cell.perturbation) if change})
    kinds = list(dict.fromkeys("missing-edges" if kind in EDGE_KINDS else "noise" for kind in changes))
    kinds += [kind for kind in ("curves", "embeddings") if kind in definition.get("save", ())]
    if len({cell.dataset for cell in cells}) > 2 and len(summaries.ranks(cells)[0]) > 2:
        kinds.append("ranks")
    return [*requests, *({"kind": kind} for kind in kinds)]


def written_files(folder: Path) -> list[str]:
    """The names of the files that the last report in `folder` wrote."""
    with suppress(OSError, ValueError):
        return json.loads((folder / WRITTEN).read_bytes())
    return []


def _write(folder: Path, files: dict[str, bytes]) -> None:
    before = written_files(folder)
    if taken := [name for name in files if name not in before and (folder / name).exists()]:
        raise StoreError(
            f"{folder}: the report would replace {some(taken)}, which it did not write. "
            "Every run is stored: move that, and run nodebench report."
        )
    with writing(folder):
        write_file(folder / WRITTEN, json.dumps([*before, *files]).encode())  # a kill leaves none unlisted
        for name, content in (files | {WRITTEN: json.dumps(list(files)).encode()}).items():
            write_file(folder / name, content)
        for path in [*folder.glob("*.*"), *folder.glob("tables/*"), *folder.glob("figures/*")]:
            if (name := path.relative_to(folder).as_posix()) in before and name not in files:
                path.unlink(missing_ok=True)
