"""The tables that stand beside the comparison: datasets, efficiency, ranks, provenance, and two models paired."""

from collections import defaultdict
from dataclasses import asdict, replace
from itertools import zip_longest

import numpy as np

from nodebench.datasets.statistics import GraphFacts
from nodebench.datasets.targets import TARGETS
from nodebench.results.statistics.inference import critical_difference, holm, mean_ranks
from nodebench.results.statistics.leaderboard import difference
from nodebench.results.store.stored_cells import Row, StoredCell, grouped

from .comparison import columns_of
from .names import row_of
from .score_style import most_decimals, unit
from .table import ABOUT, Phrase, Table, simple_table

RANKS = "Mean rank over {columns} columns; 1 is best. Ranks further apart than {gap} differ by Nemenyi's test at 5%."
UNRANKED = " Left out, since they lack scores in some columns: "


def dataset_table(cells: list[StoredCell]) -> Table:
    records = []
    kinds = any(cell.graph.directed or cell.graph.weighted for cell in cells)
    hidden = ["labelled", "fixed_splits", *([] if kinds else ["directed", "weighted"])]
    targets = dict.fromkeys(cell.graph.target for cell in cells)
    if list(targets) == [GraphFacts.target]:
        hidden.append("target")
    for (graph, split), members in columns_of(cells).items():
        runs = {run.split_index: run for cell in members for run in cell.ok}.values()
        sizes = [round(float(np.mean(part))) for part in zip(*(run.sizes or () for run in runs), strict=True)]
        trivial = [score for run in runs if (score := run.score_in(run.majority)) is not None]
        record: Row = {"dataset": graph, "split": split, ABOUT: members}
        record |= {key: value for key, value in asdict(members[0].graph).items() if key not in hidden}
        record |= zip_longest(("train", "val", "test"), sizes)
        records.append(record | {"majority": members[0].shown_mean(trivial)})
    edges = "A directed graph's edges are its arcs" if kinds else "Edges are undirected"
    answers = ", or ".join(TARGETS[kind].trivial_answer for kind in targets)
    caption = (
        f"{edges}, without self-loops. Split sizes are numbers of nodes, averaged over the splits. "
        f"Majority: the test score{unit(cells, ', in %,')} of always answering {answers}."
    )
    formats = dict.fromkeys(["nodes", "edges", "features", "classes", "train", "val", "test"], ",")
    formats |= {"node_homophily": ".3f", "edge_homophily": ".3f", "majority": f".{most_decimals(cells)}f"}
    return simple_table("datasets", "Datasets", caption, records, formats, labels=2)


def efficiency_table(cells: list[StoredCell]) -> Table:
    """Sizes and times, with a row for each kind of hardware so that different kinds are never averaged."""
    records = []
    for cell in (cell for members in columns_of(cells).values() for cell in members):
        timed = (run for run in cell.ok if run.timing)
        for hardware, runs in grouped(timed, lambda run: run.hardware).items():
            measured = [[run.epochs, run.train_seconds, *(run.timing or {}).values()] for run in runs]
            prepared = [run.prepare_seconds for run in runs if run.prepare_seconds is not None]
            times = np.median(np.array(measured), axis=0).tolist()
            record: Row = {"dataset": cell.graph_name, "split": cell.split, "model": cell.row, ABOUT: [cell]}
            record |= {"hardware": hardware, "runs": len(runs), "parameters": runs[0].parameters}
            record |= zip(["epochs", "training_s", "test_nodes_ms", "whole_graph_ms"], times, strict=True)
            records.append(record | {"prepare_s": float(np.median(prepared)) if prepared else None})
    caption = (
        "Medians over runs that were done one at a time. Training is the epoch loop, validation included. "
        "Inference, for the test nodes and for the whole graph, is the median of 30 synchronised passes "
        "after 30 to warm up, with the graph's operators already built. "
        "Preparation is transforms, building and pre-training."
    )
    formats = {"runs": "d", "parameters": ",", "epochs": "g", "training_s": ".2f", "prepare_s": ".2f"}
    formats |= {"test_nodes_ms": ".3f", "whole_graph_ms": ".3f"}
    return simple_table("efficiency", "Efficiency", caption, records, formats, labels=4)


def ranks(cells: list[StoredCell]) -> tuple[dict[str, float], int, str]:
    """Mean ranks of the rows that are complete in every column, the number of columns, and a note on the others."""
    columns = list(columns_of(cells))
    rows = grouped((cell for cell in cells if not cell.perturbation), lambda cell: cell.row)
    complete = {
        row: {(cell.graph_name, cell.split): signed_mean(cell) for cell in members}
        for row, members in rows.items()
        if len(members) == len(columns) and all(len(cell.ok) == cell.expected for cell in members)
    }
    if len(complete) < 2 or len(columns) < 2:
        return {}, len(columns), ""
    found = mean_ranks(np.array([[scores[column] for column in columns] for scores in complete.values()]))
    ordered = dict(sorted(zip(complete, found.tolist(), strict=True), key=lambda item: item[1]))
    left_out = [row for row in rows if row not in complete]
    return ordered, len(columns), f"{UNRANKED}{', '.join(left_out)}." if left_out else ""


def signed_mean(cell: StoredCell) -> float:
    return cell.scorer.signed(float(np.mean(list(cell.samples().values()))))


def rank_table(cells: list[StoredCell]) -> Table | None:
    found, columns, unranked = ranks(cells)
    if not found:
        return None
    caption = RANKS.format(columns=columns, gap=f"{critical_difference(len(found), columns):.2f}") + unranked
    rows = grouped(cells, lambda cell: cell.row)
    records = [{"model": row, "mean_rank": rank, ABOUT: rows[row]} for row, rank in found.items()]
    table = simple_table("ranks", "Mean ranks", caption, records, {"mean_rank": ".2f"})
    return replace(table, ranked=cells)


def provenance_table(cells: list[StoredCell]) -> Table:
    places: dict[tuple[str | None, ...], dict[str, StoredCell]] = defaultdict(dict)
    for cell in cells:
        for run in (*cell.runs, *cell.tuning):
            if run.host:
                versions = ", ".join(map(" ".join, (run.versions or {}).items()))
                places[run.host, run.device, run.hardware, versions][run.key] = cell
    columns = ["host", "device", "hardware", "versions", "runs", ABOUT]
    records = [
        dict(zip(columns, [*place, len(runs), list(dict.fromkeys(runs.values()))], strict=True))
        for place, runs in places.items()
    ]
    graphs = grouped((cell for cell in cells if not cell.perturbation), lambda cell: cell.graph_name)
    note = [Phrase(f"{graph} {members[0].data_hash}.", members) for graph, members in graphs.items()]
    caption = "Where the runs were done, and the hashes of their data."
    table = simple_table("provenance", "Provenance", caption, records, {"runs": ","}, labels=4)
    return replace(table, note=note, pooled="The counts include runs that are not shown.")


def pairwise_table(cells: list[StoredCell], first: str, second: str) -> Table:
    a, b = (row_of(cells, name) for name in (first, second))
    records = []
    for (graph, split), members in columns_of(cells).items():
        by_row = {cell.row: cell for cell in members}
        record: Row = {"dataset": graph, "split": split, "metric": members[0].scorer.title, "pairs": 0}
        record |= dict.fromkeys(["difference", "ci95", "p", "p_Holm", "p_paired"])
        if {a, b} <= by_row.keys():
            record |= _tests(by_row[a], by_row[b])
        records.append(record)
    tested = [record for record in records if record["p"] is not None]
    for column in ("p_Holm", "p_paired"):
        for record, adjusted in zip(tested, holm([record[column] for record in tested]), strict=True):
            record[column] = float(adjusted)
    points = "points of " if all(cell.scorer.in_percent for cell in cells) else ""
    caption = (
        f"{a} minus {b}, in {points}test score, over the splits or seeds that both have finished. "
        "p and the 95% interval are from a paired t-test that is corrected where splits overlap. "
        "p Holm is p with Holm's correction for testing several datasets. "
        "p paired is from the plain paired t-test, which a table's marks use by default, also with Holm's correction. "
        "A test needs at least two pairs."
    )
    decimals = most_decimals(cells)
    formats = {"pairs": "d", "difference": f"+z.{decimals}f", "ci95": f".{decimals}f"}
    formats |= dict.fromkeys(["p", "p_Holm", "p_paired"], ".3g")
    return simple_table("compare", f"{a} against {b}", caption, records, formats, labels=3)


def _tests(a: StoredCell, b: StoredCell) -> Row:
    found = difference(a, a.samples(), b.samples())
    plain = difference(a, a.samples(), b.samples(), corrected=False)
    if not found or not plain:
        return {}
    ci95 = found.half_width and a.scorer.shown(found.half_width)
    p_values = {"p": found.p, "p_Holm": found.p, "p_paired": plain.p}
    return {"pairs": found.pairs, "difference": a.scorer.shown(found.mean), "ci95": ci95} | p_values
