"""Two models against each other, on every dataset."""

from nodebench.results.statistics.inference import holm
from nodebench.results.statistics.leaderboard import difference
from nodebench.results.store.stored_cells import Row, StoredCell

from .comparison import columns_of
from .names import row_of
from .score_style import most_decimals
from .table import Table, simple_table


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
        f"{a} minus {b}, in {points}test score, "
        "over the splits or seeds that both have finished. "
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
