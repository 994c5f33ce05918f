"""Published scores, set beside ours. They appear in this table alone, and never in a cell of ours."""

import csv
import math
from functools import cache
from pathlib import Path

from nodebench.results.statistics.inference import half_width
from nodebench.results.store.stored_cells import Row, StoredCell

from .table import ABOUT, Table, simple_table

TOLERANCE = 1.5  # points
T_FOR_TEN_SPLITS = 2.262  # every published standard deviation here is over ten splits


@cache
def _scores() -> list[dict[str, str]]:
    return list(csv.DictReader((Path(__file__).parent / "published.csv").read_text("utf-8").splitlines()))


def table_names() -> list[str]:
    return list(dict.fromkeys(row["name"] for row in _scores()))


def published_table(cells: list[StoredCell], name: str) -> Table:
    """Our scores beside a paper's, for built-in models on built-in graphs under the paper's row names."""
    scores = {(r["model"], r["dataset"], r["split"], r["metric"]): r for r in _scores() if r["name"] == name}
    records, sources = [], []
    for cell in cells:
        row = scores.get((cell.row, cell.dataset_name, cell.split, cell.metric))
        changed = cell.perturbation or cell.dataset_axes.get("inductive")
        as_published = cell.built_in and not changed and cell.row.partition(" ")[0] == cell.model
        if row and as_published and cell.samples():
            records.append(_record(cell, row))
            sources.append(row)
            if any(map(_third_hand, scores.values())):
                records[-1]["source"] = "third hand" if _third_hand(row) else ""
    tables = {row["table"] for row in sources}
    where = f" in {tables.pop()}" if len(tables) == 1 else ""
    caption = (
        f"Our test scores beside those published{where}, in %. A match is within {TOLERANCE} points; "
        "overlap means further apart, but within the sum of the two 95% intervals; anything else is above or below. "
        "The CSV file says where each published figure was read."
    )
    formats = dict.fromkeys(["ours", "our_ci95", "published", "published_ci95"], ".2f")
    formats |= {"difference": "+z.2f", "runs": "d"}
    table = simple_table(f"published-{name}", "Against published scores", caption, records, formats, labels=2)
    table.data["read_from"] = [row["read_from"] for row in sources]
    table.data["table"] = [row["table"] for row in sources]
    return table


def _record(cell: StoredCell, row: dict[str, str]) -> Row:
    ours = float(cell.shown().mean())
    our_interval = half_width(cell.shown())
    theirs = float(row["mean"])
    their_interval = _interval(row)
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


def _third_hand(row: dict[str, str]) -> bool:
    return "third hand" in row["read_from"] or "paperswithcode" in row["read_from"]


def _interval(row: dict[str, str]) -> float | None:
    if not row["spread"]:
        return None
    return float(row["spread"]) * (T_FOR_TEN_SPLITS / math.sqrt(10) if row["spread_kind"] == "sd" else 1)
