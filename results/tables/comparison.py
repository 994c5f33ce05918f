"""The comparison table: models by datasets."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from nodebench.results.statistics.inference import half_width
from nodebench.results.statistics.leaderboard import Leaderboard
from nodebench.results.store.other_metrics import those_scored_by
from nodebench.results.store.records import Status
from nodebench.results.store.stored_cells import Row, StoredCell, grouped

from .protocol import protocol_note
from .score_style import SPREADS, ScoreStyle, deviation, unit
from .table import MARK, Table, TableValue

Leaderboards = dict[tuple[str, str], Leaderboard]  # by graph and split


def columns_of(cells: Iterable[StoredCell]) -> dict[tuple[str, str], list[StoredCell]]:
    """The cells trained on the clean graph, by graph and split."""
    clean = (cell for cell in cells if not cell.perturbation)
    return grouped(clean, lambda cell: (cell.graph_name, cell.split))


def leaderboards(cells: list[StoredCell], style: ScoreStyle) -> Leaderboards:
    """A leaderboard for each column, of the models that `style` names or else of all."""
    wanted = {name.lower() for name in style.models}
    columns = columns_of(cell for cell in cells if not wanted or cell.model_names & wanted)
    return {column: Leaderboard(members, style.test == "corrected") for column, members in columns.items()}


def side_by_side(columns: Leaderboards, style: ScoreStyle) -> Leaderboards:
    """A column for each graph and each of `style.metrics` that it has. A graph that has none keeps its own."""
    found = {}
    for (graph, split), board in columns.items():
        scored = [cell for name in style.metrics for cell in those_scored_by(board.cells, name)]
        for title, cells in grouped(scored or board.cells, lambda cell: cell.scorer.title).items():
            found[f"{graph}: {title}", split] = Leaderboard(cells, style.test == "corrected")
    return found


def comparison_tables(columns: Leaderboards, style: ScoreStyle, title: str = "Comparison") -> list[Table]:
    """One table, or one for each split if a dataset has several. `style.baseline` is a row's full name."""
    if style.metrics:
        columns = side_by_side(columns, style)
    if len({graph for graph, _ in columns}) == len(columns):
        return [_table(title, title, columns, style)] if columns else []
    by_split: dict[str, Leaderboards] = defaultdict(dict)
    for (graph, split), board in columns.items():
        by_split[split][graph, split] = board
    return [_table(f"{title} {s}", f"{title}, {s} split", boards, style) for s, boards in by_split.items()]


def ablation_tables(cells: list[StoredCell], style: ScoreStyle) -> list[Table]:
    """A table for each row that others are `like`, with their differences from it. Axes are left to figures."""
    plain = [cell for cell in cells if not cell.model_axes]
    labels = {cell.label for cell in plain}
    tables = []
    for number, base in enumerate(dict.fromkeys(cell.like for cell in plain if cell.like in labels), start=1):
        own = replace(style, baseline=base, models=[])
        members = [cell for cell in plain if base in (cell.label, cell.like)]
        title = f"Ablation {number}" if number > 1 else "Ablation"
        tables += comparison_tables(leaderboards(members, own), own, title)
    return tables


def _table(name: str, title: str, columns: Leaderboards, style: ScoreStyle) -> Table:
    entries: dict[str, dict[str, TableValue]] = defaultdict(dict)
    records = []
    for (graph, _), board in columns.items():
        scores = {cell: list(found.values()) for cell, found in board.samples.items()}
        baseline = next((values for cell, values in scores.items() if cell.row == style.baseline), [])
        texts = dict(zip(scores, style.column(list(scores.values()), baseline, board.metric), strict=True))
        for cell in board.tied:
            texts[cell] += MARK
        for cell in board.cells:
            text = _with_missing_runs(texts.get(cell, ""), cell)
            bold = cell in board.best and len(scores) > 1
            entries[cell.row][graph] = TableValue(text, bold, board.means.get(cell), cell)
            records.append(_record(cell, board, baseline if style.baseline else None))
    graphs = [graph for graph, _ in columns]
    absent = TableValue("–")
    body = [[TableValue(row), *(found.get(g, absent) for g in graphs)] for row, found in entries.items()]
    cells = [cell for board in columns.values() for cell in board.cells]
    name = re.sub(r"[^a-z0-9.]+", "-", name[0].lower() + name[1:])
    note = protocol_note(cells, list(columns.values()), style)
    data = pd.DataFrame(records)
    return Table(name, title, _caption(cells, style), ["model", *graphs], body, data, note=note, scores=True)


def _record(cell: StoredCell, board: Leaderboard, baseline: list[float] | None) -> Row:
    """A cell's row in the CSV file. Where an axis has the name of a column, one of the two gets a prefix."""
    values = list(board.samples.get(cell, {}).values())
    mean = board.means.get(cell)
    first = {"metric": cell.metric, "mean": mean, "ci95": half_width(values), "runs": len(cell.ok)}
    first |= {"expected": cell.expected, "best": cell in board.best, "p_vs_best": board.p_corrected.get(cell)}
    first["note"] = _with_missing_runs("", cell)
    last = {"std": deviation(values), "p_paired": board.p_paired.get(cell), "tied": cell in board.tied}
    if baseline is not None:
        last["vs_baseline"] = mean - float(np.mean(baseline)) if baseline and mean is not None else None
    names = {"dataset": cell.dataset, "split": cell.split, "model": cell.model, "label": cell.label}
    axes = {f"axis_{name}" if name in first else name: value for name, value in cell.axes.items()}
    return names | axes | first | {f"score_{k}" if k in cell.axes else k: v for k, v in last.items()}


def _with_missing_runs(score: str, cell: StoredCell) -> str:
    """A score's text, followed by how many of its runs have no score, and why."""
    others = {status: count for status, count in cell.statuses.items() if status is not Status.OK}
    if not others:
        return score
    if not score and len(others) == 1:
        (status,) = others
        return "not run" if status is Status.MISSING else status.value
    detail = ", ".join(f"{count} {status}" for status, count in others.items())
    return f"{score} ({len(cell.ok)}/{cell.expected}: {detail})" if score else detail


def _caption(cells: list[StoredCell], style: ScoreStyle) -> str:
    metrics = {cell.scorer.title for cell in cells if cell.scorer.ranked}
    shown = (
        [f"test {metrics.pop() if len(metrics) == 1 else 'score'}{unit(cells, ' in %')}"] if metrics else []
    )
    if not all(cell.scorer.ranked for cell in cells):
        shown.append("values that the models logged at the selected epoch")
    spread = f": mean ± {SPREADS[style.spread]}" if any(cell.expected > 1 for cell in cells) else ""
    text = ", and ".join(shown)
    return f"{text[0].upper()}{text[1:]}{spread}."
