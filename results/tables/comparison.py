"""The comparison table of models by datasets, and its note on what the marks mean and how the runs were done."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from nodebench.results.statistics.inference import half_width
from nodebench.results.statistics.leaderboard import Leaderboard
from nodebench.results.store.dataframes import those_scored_by
from nodebench.results.store.records import Status
from nodebench.results.store.stored_cells import Row, StoredCell, grouped

from .score_style import SPREADS, ScoreStyle, deviation, unit
from .table import MARK, Phrase, Table, TableValue, varying

Columns = dict[tuple[str, str], list[StoredCell]]  # by heading and split
Leaderboards = dict[tuple[str, str], Leaderboard]  # likewise
TESTS = {"paired": "paired t-test over seeds", "corrected": "paired t-test, corrected where splits overlap"}
BOLD = "Bold: "
LIBRARIES = {"torch": "torch", "torch_geometric": "PyG"}


def columns_of(cells: Iterable[StoredCell]) -> Columns:
    """The cells trained on the clean graph, by graph and split."""
    clean = (cell for cell in cells if not cell.perturbation)
    return grouped(clean, lambda cell: (cell.graph_name, cell.split))


def leaderboards(columns: Columns, style: ScoreStyle) -> Leaderboards:
    """A leaderboard for each column, of the cells that `style` shows."""
    shown = {column: list(filter(style.shows, cells)) for column, cells in columns.items()}
    return {column: Leaderboard(cells, style.test == "corrected") for column, cells in shown.items() if cells}


def side_by_side(columns: Columns, metrics: list[str]) -> Columns:
    """A column for each graph and each of the metrics that it has. A graph that has none keeps its own."""
    found = {}
    for (graph, split), members in columns.items():
        scored = [cell for name in metrics for cell in those_scored_by(members, name)]
        for title, cells in grouped(scored or members, lambda cell: cell.scorer.title).items():
            found[f"{graph}: {title}", split] = cells
    return found


def comparison_tables(cells: list[StoredCell], style: ScoreStyle, title: str = "Comparison") -> list[Table]:
    """One table, or one for each split if a dataset has several. `style.baseline` is a row's full name."""
    columns = side_by_side(columns_of(cells), style.metrics) if style.metrics else columns_of(cells)
    shown = [column for column, members in columns.items() if any(map(style.shows, members))]
    if len({graph for graph, _ in shown}) == len(shown):
        return [_table(title, title, columns, style)] if shown else []
    tables = []
    for split in dict.fromkeys(split for _, split in shown):
        of_split = {column: members for column, members in columns.items() if column[1] == split}
        tables.append(_table(f"{title} {split}", f"{title}, {split} split", of_split, style))
    return tables


def ablation_tables(cells: list[StoredCell], style: ScoreStyle) -> list[Table]:
    """A table for each row that others are `like`, with their differences from it. Axes are left to figures."""
    plain = [cell for cell in cells if not cell.model_axes]
    labels = {cell.label for cell in plain}
    tables = []
    for number, base in enumerate(dict.fromkeys(cell.like for cell in plain if cell.like in labels), start=1):
        members = [cell for cell in plain if base in (cell.label, cell.like)]
        title = f"Ablation {number}" if number > 1 else "Ablation"
        for table in comparison_tables(members, replace(style, baseline=base, models=[]), title):
            tables.append(replace(table, caption=f"Ablation of {base}. {table.caption}"))
    return tables


def _table(name: str, title: str, columns: Columns, style: ScoreStyle) -> Table:
    """The marks compare the shown cells. All else is written for every cell and then picked, as on the page."""
    cells = [cell for members in columns.values() for cell in members]
    boards = leaderboards(columns, style)
    entries: dict[str, dict[str, TableValue]] = {cell.row: {} for cell in cells}
    records = []
    for (graph, split), board in boards.items():
        scores = {cell: found for cell in columns[graph, split] if (found := list(cell.samples().values()))}
        baseline = next((values for cell, values in scores.items() if cell.row == style.baseline), [])
        texts = dict(zip(scores, style.column(list(scores.values()), baseline, board.metric), strict=True))
        for cell in board.cells:
            entries[cell.row][graph] = _entry(cell, texts.get(cell, ""), board)
            records.append(_record(cell, board, baseline if style.baseline else None))
    graphs = [graph for graph, _ in boards]
    absent = TableValue("–")
    shown = {cell for board in boards.values() for cell in board.cells}
    return Table(
        name=re.sub(r"[^a-z0-9.]+", "-", name[0].lower() + name[1:]),
        title=title,
        caption=_caption(cells, style),
        header=["model", *graphs],
        rows=[[TableValue(row), *(of.get(g, absent) for g in graphs)] for row, of in entries.items() if of],
        data=pd.DataFrame(records),
        note=[kept for phrase in protocol_note(cells, style) if (kept := phrase.about(shown))],
        scores=True,
        boards=list(boards.values()),
    )


def _entry(cell: StoredCell, score: str, board: Leaderboard) -> TableValue:
    entry = TableValue(_with_missing_runs(score, cell), value=board.means.get(cell), cell=cell)
    if not score or not board.metric.ranked:
        return entry
    mark = "tied" if cell in board.tied else "best" if cell in board.best and len(board.means) > 1 else ""
    return entry._replace(texts=(entry.text, _with_missing_runs(score + MARK, cell))).marked(mark)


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
    titles = list({cell.scorer.title for cell in cells if cell.scorer.ranked})
    shown = [f"test {'score' if titles[1:] else titles[0]}{unit(cells, ' in %')}"] if titles else []
    if not all(cell.scorer.ranked for cell in cells):
        shown.append("values that the models logged at the selected epoch")
    spread = f": mean ± {SPREADS[style.spread]}" if any(cell.expected > 1 for cell in cells) else ""
    text = ", and ".join(shown)
    return f"{text[0].upper()}{text[1:]}{spread}."


def protocol_note(cells: list[StoredCell], style: ScoreStyle) -> list[Phrase]:
    parts = [Phrase(f"In brackets: the difference from {style.baseline}.")] if style.baseline else []
    best = {"highest" if cell.scorer.higher_is_better else "lowest" for cell in cells if cell.scorer.ranked}
    bold = f"{BOLD}the {best.pop() if len(best) == 1 else 'best'} mean"
    parts.append(Phrase(bold, cells, end=".", of_marks=True))
    if tested := [cell for cell in cells if cell.scorer.ranked and len(cell.samples()) > 1]:
        test = f"{TESTS[style.test]}, 5% level, Holm's correction within a column"
        tied = f"{MARK}: not significantly worse than the best ({test})."
        parts.append(Phrase(tied, tested, of_marks=True))
    rescored = (cell for cell in cells if cell.as_run and cell.scorer.ranked)
    chosen = (cell for cell in rescored if cell.search or cell.train.get("select") == "score")
    if chosen_by := grouped(chosen, lambda cell: (cell.as_run or cell).scorer.title):
        titles = [Phrase(*each) for each in chosen_by.items()]
        parts.append(Phrase("Epochs or settings were chosen by ", parts=titles, separator=" and ", end="."))
    if len({cell.metric for cell in cells}) > 1 and not style.metrics:
        parts.append(varying("Score", cells, lambda cell: cell.scorer.title))
    repeats = {cell: f" × {cell.repeats} initialisations" if cell.repeats > 1 else "" for cell in cells}
    parts.append(varying("Split", cells, lambda cell: cell.split))
    parts.append(varying("Seeds", cells, lambda cell: f"{cell.seeds}{repeats[cell]}"))
    if any(cell.search or cell.preset_winners for cell in cells):
        parts.append(varying("Settings", cells, _tuning))
    lacked = {cell: ", ".join(cell.search.lacked) for cell in cells if cell.search and cell.search.lacked}
    if lacking := grouped(lacked, lambda cell: f"{cell.label} lacks {lacked[cell]}"):
        listed = [Phrase(*each) for each in lacking.items()]
        parts.append(Phrase("Of the searched keys, ", parts=listed, separator="; ", end="."))
    finished = [cell for cell in cells if cell.ok]
    if len({versions for cell in finished for versions in _versions(cell)}) > 1:
        parts.append(varying("Libraries", finished, lambda cell: " and ".join(_versions(cell))))
    mixed = [cell for cell in cells if len({run.device for run in cell.ok} - {None}) > 1]
    sampled = [cell for cell in cells if any(run.sampled_evaluation for run in cell.ok)]
    collapsed = [cell for cell in cells if 2 * sum(bool(run.collapse) for run in cell.ok) > len(cell.ok)]
    caveats = {
        "Trained partly on CPUs and partly on GPUs": mixed,
        "Evaluated on sampled batches, not with all neighbours": sampled,
        "Most runs give all test nodes the same answer": collapsed,
    }
    for caveat, these in caveats.items():
        if named := grouped(these, lambda cell: cell.title):
            parts.append(Phrase(f"{caveat}: ", parts=[Phrase(*each) for each in named.items()], end="."))
    return parts


def _tuning(cell: StoredCell) -> str:
    if cell.search and cell.like:
        return f"as tuned for {cell.like}"
    if not (cell.search and cell.search.total) and not cell.preset_winners:
        return "as given"
    if cell.has_one_split:
        return "tuned on validation"
    if cell.preset_winners != "across_splits" and (not cell.search or cell.search.within_split):
        return "tuned on validation within each split"
    return "one choice for all splits, tuned on validation nodes that are test nodes in some of them"


def _versions(cell: StoredCell) -> list[str]:
    """Each set of versions that a cell's runs had. A build's name, as in 2.6.0+cpu, does not count."""
    found = set()
    for run in cell.ok:
        numbers = {name: version.partition("+")[0] for name, version in (run.versions or {}).items()}
        libraries = [f"{title} {numbers[name]}" for name, title in LIBRARIES.items() if name in numbers]
        found.add(" with ".join(libraries))
    return sorted(found)
