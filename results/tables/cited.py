"""Other papers' scores: cited as rows below ours, or published and set beside ours. They are in no test or rank."""

import csv
import math
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from nodebench.datasets.builtin.catalogue import catalogue
from nodebench.datasets.metrics import MetricStyle
from nodebench.datasets.targets import TARGETS
from nodebench.errors import InputError, located, some
from nodebench.results.statistics.inference import half_width
from nodebench.results.store.manifest import CitedScore
from nodebench.results.store.stored_cells import Row, StoredCell

from .comparison import BOLD
from .names import PaperNames
from .score_style import ScoreStyle
from .table import ABOUT, CITED, Phrase, Table, TableValue, simple_table

NOTE = "Cited rows follow their source's protocol and ±, and are left out of the tests and ranks."
TOLERANCE = 1.5  # points
T_FOR_TEN_SPLITS = 2.262  # every published standard deviation here is over ten splits


class Column(NamedTuple):
    """A column of a comparison table. `own` says that it takes a cited score which names no metric."""

    graph: str
    dataset: str
    split: str
    metric: str
    scorer: MetricStyle
    own: bool = True

    @classmethod
    def of(cls, cell: StoredCell) -> "Column":
        run_for = (cell.as_run or cell).metric
        usual = cell.metric == run_for == usual_metric(cell.dataset_name, cell.graph.target)
        return cls(cell.graph_name, cell.dataset, cell.split, cell.metric, cell.scorer, usual)


def usual_metric(dataset: str, target: str) -> str:
    """The metric that papers give for a built-in graph, or else that of its kind of target."""
    return catalogue()[dataset].metric if dataset in catalogue() else TARGETS[target].default_metric


Placed = dict[tuple[str, str], dict[Column, CitedScore]]  # by model and source


def in_columns(scores: Iterable[CitedScore], columns: Collection[Column]) -> tuple[Placed, list[CitedScore]]:
    """Each score's column, and the scores that have none. Raises InputError for one that is ambiguous."""
    placed: Placed = {}
    unplaced = []
    for score in scores:
        with located(score.place):
            if not (column := _column_of(score, columns)):
                unplaced.append(score)
                continue
            _check_units(score, column.scorer)
            first = placed.setdefault((score.model, score.source), {}).setdefault(column, score)
            if (first.mean, first.spread) != (score.mean, score.spread):
                entry = f"{score.model} on {column.graph}"
                raise InputError(f"{first.place} has another score of {entry}. Keep one.")
    return placed, unplaced


def _column_of(score: CitedScore, columns: Collection[Column]) -> Column | None:
    name = score.dataset.lower()
    found = [column for column in columns if column.graph.lower() == name]
    found = found or [column for column in columns if column.dataset.lower() == name]
    if score.split:
        found = [column for column in found if column.split.lower() == score.split.lower()]
    if score.metric:
        found = [column for column in found if score.metric in (column.metric, column.scorer.title.lower())]
    else:
        found = [column for column in found if column.own]
    if len(graphs := dict.fromkeys(column.graph for column in found)) > 1:
        raise InputError(f'"{score.dataset}" is several graphs here. Name one of: {some(graphs)}.')
    if len(splits := dict.fromkeys(column.split for column in found)) > 1:
        raise InputError(
            f"{score.dataset} has several splits here. In a column split, name one of: {some(splits)}."
        )
    return found[0] if found else None


def _check_units(score: CitedScore, metric: MetricStyle) -> None:
    """Raise InputError if a cited score cannot be in the units that the table shows."""
    if metric.in_percent and 0 < score.mean <= 1 and not score.percent:
        raise InputError(
            f"{metric.title} is cited in percent, and {score.mean:g} looks like a fraction. "
            f"Write {100 * score.mean:g}, and the spread likewise; or {score.mean:g}% if that is meant."
        )
    if score.percent and not metric.in_percent:
        raise InputError(f"{metric.title} is not shown in percent. Write it as a plain number.")
    low, high = map(metric.shown, metric.bounds)
    if not low <= score.mean <= high:
        raise InputError(f"{score.mean:g} cannot be right: {metric.title} runs from {low:g} to {high:g}.")


def with_cited(
    tables: list[Table], scores: list[CitedScore], style: ScoreStyle, names: PaperNames, notes: list[str]
) -> list[Table]:
    """The comparison tables with the cited rows below ours. A score that cannot be shown leaves a line in `notes`."""
    columns = [Column.of(board.cells[0]) for table in tables for board in table.boards]
    try:
        placed, unplaced = in_columns(scores, columns)
    except InputError as error:
        notes.append(f"No cited score is shown: {error}")
        return tables
    if unplaced:
        places = some(score.place for score in unplaced)
        shown = some((f'"{column.graph}" ({column.split}, {column.metric})' for column in columns), 20)
        notes.append(
            f"{places}: not shown, as no column has that dataset, split and metric. The columns are {shown}. "
            "A score is by its graph's usual metric, unless a column metric names another."
        )
    return [_with_rows(table, placed, style, names) for table in tables]


def _with_rows(table: Table, placed: Placed, style: ScoreStyle, names: PaperNames) -> Table:
    cells = {Column.of(board.cells[0]): board.cells[0] for board in table.boards}
    here = {row: scores for row, scores in placed.items() if scores.keys() & cells.keys()}
    if not here:
        return table
    rows = list(table.rows)
    records = table.data.to_dict("records")
    for (model, source), scores in here.items():
        cite = max(score.cite for score in scores.values())
        label = TableValue(f"{names.of_cited(model)}{CITED}{source})", cite=cite)
        rows.append([label, *(_entry(scores.get(each), each.scorer, style) for each in cells)])
        records += [_record(scores[column], cell) for column, cell in cells.items() if column in scores]
    added = range(len(table.rows), len(rows))
    # A cited score may be higher than the bold one.
    among_ours = [Phrase(" of the rows that were run here", rows=added)]
    note = [replace(part, parts=among_ours) if part.text.startswith(BOLD) else part for part in table.note]
    note.append(Phrase(NOTE, rows=added))
    return replace(table, rows=rows, data=pd.DataFrame(records), note=note)


def _entry(score: CitedScore | None, metric: MetricStyle, style: ScoreStyle) -> TableValue:
    if score is None:
        return TableValue("–")
    decimals = metric.decimals if style.decimals is None else style.decimals
    text = f"{score.mean:.{decimals}f}"
    if score.spread is not None:
        text += f" ± {score.spread:.{decimals}f}"
    return TableValue(text, value=score.mean / metric.scale)


def _record(score: CitedScore, ours: StoredCell) -> Row:
    """A cited score's row in the CSV file, which is unscaled as ours are."""
    mean = round(score.mean / ours.scorer.scale, 12)
    spread = score.spread and round(score.spread / ours.scorer.scale, 12)
    record = {name: value for name, value in ours.axes.items() if name in ours.dataset_axes}
    record |= {"dataset": ours.dataset, "split": ours.split, "metric": ours.metric}
    record |= {"model": score.model, "label": f"{score.model} (cited)", "note": "cited"}
    record |= {"runs": 0, "expected": 0, "best": False, "tied": False}
    return record | {"mean": mean, "cited_spread": spread, "source": score.source}


@cache
def _scores() -> list[dict[str, str]]:
    return list(csv.DictReader((Path(__file__).parent / "published.csv").read_text("utf-8").splitlines()))


def table_names() -> list[str]:
    return list(dict.fromkeys(row["name"] for row in _scores()))


def published_table(cells: list[StoredCell], name: str) -> Table:
    """Our scores beside a paper's, for built-in models on built-in graphs under the paper's row names."""
    scores = {(r["model"], r["dataset"], r["split"], r["metric"]): r for r in _scores() if r["name"] == name}
    third_hand = [row for row in scores.values() if re.search("third hand|paperswithcode", row["read_from"])]
    records, sources = [], []
    for cell in cells:
        row = scores.get((cell.row, cell.dataset_name, cell.split, cell.metric))
        changed = cell.perturbation or cell.dataset_axes.get("inductive")
        as_published = cell.built_in and not changed and cell.row.partition(" ")[0] == cell.model
        if row and as_published and cell.samples():
            records.append(_beside_published(cell, row))
            sources.append(row)
            if third_hand:
                records[-1]["source"] = "third hand" if row in third_hand else ""
    caption = (
        f"Our test scores beside those published, in %. A match is within {TOLERANCE} points; "
        "overlap means further apart, but within the sum of the two 95% intervals; anything else is above or below. "
        "The CSV file says where each published figure was read."
    )
    formats = dict.fromkeys(["ours", "our_ci95", "published", "published_ci95"], ".2f")
    formats |= {"difference": "+z.2f", "runs": "d"}
    table = simple_table(f"published-{name}", "Against published scores", caption, records, formats, labels=2)
    table.data["read_from"] = [row["read_from"] for row in sources]
    table.data["table"] = [row["table"] for row in sources]
    return table


def _beside_published(cell: StoredCell, row: dict[str, str]) -> Row:
    ours = float(cell.shown().mean())
    our_interval = half_width(cell.shown())
    theirs = float(row["mean"])
    factor = T_FOR_TEN_SPLITS / math.sqrt(10) if row["spread_kind"] == "sd" else 1
    their_interval = float(row["spread"]) * factor if row["spread"] else None
    record: Row = {"model": cell.row, "dataset": cell.dataset, "runs": len(cell.ok), ABOUT: [cell]}
    record |= {"ours": ours, "our_ci95": our_interval, "published": theirs, "published_ci95": their_interval}
    gap = ours - theirs
    return record | {"difference": gap, "verdict": verdict(gap, our_interval, their_interval)}


def verdict(difference: float, ours: float | None, theirs: float | None) -> str:
    if abs(difference) <= TOLERANCE:
        return "match"
    if abs(difference) <= (ours or 0) + (theirs or 0):
        return "overlap"
    return "above" if difference > 0 else "below"
