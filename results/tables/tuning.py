"""The tables of a search: its winners, and all its candidates."""

from collections import Counter, defaultdict
from dataclasses import replace

from nodebench.results.store.manifest import SearchRecord
from nodebench.results.store.records import Status
from nodebench.results.store.stored_cells import StoredCell, StoredRun, listing

from .phrases import varying
from .score_style import most_decimals, unit
from .table import ABOUT, Table, simple_table

NO_WINNER = "none: no candidate has a score on every tuning seed"


def tuning_table(cells: list[StoredCell]) -> Table | None:
    cells = [cell.as_run or cell for cell in cells]
    records = []
    for cell in cells:
        if not (search := cell.search) or (cell.like and not search.total):
            continue
        winners = [winner for winner in search.scored_winners if winner]
        votes = Counter(listing(winner.settings | winner.train) for winner in winners)
        scores = [winner.val_score for winner in winners if winner.val_score is not None]
        chosen = "; ".join(f"{text} (×{n})" if len(winners) > 1 else text for text, n in votes.most_common())
        if not winners:
            chosen = NO_WINNER if any(search.winners) else "not chosen yet"
        done = sum(run.status is Status.OK for run in cell.tuning)
        records.append(
            {"dataset": _graph(cell), "split": cell.split, "model": cell.row}
            | {"winner": chosen, "candidates": search.candidates}
            | {"tuning_seeds": search.seeds, "tuning_runs": f"{done}/{search.total}"}
            | {"validation": cell.shown_mean(scores), ABOUT: [cell]}
        )
    if not records:
        return None
    tuned = [cell for cell in cells if cell.search]
    caption = (
        f"Candidates are ranked by their mean validation score{unit(tuned, ' (%)')} over the tuning runs, which "
        "are never scored on test nodes. Where each split chose its own winner, × counts the seeds that took it."
    )
    formats = {"candidates": "d", "tuning_seeds": "d", "validation": f".{most_decimals(tuned)}f"}
    table = simple_table("tuning", "Tuning", caption, records, formats, labels=4)
    return replace(table, note=[varying("Search", tuned, _method)])


def candidates_table(cells: list[StoredCell]) -> Table:
    """Every candidate that has been tried, in the order of its search."""
    cells = [cell.as_run or cell for cell in cells]
    searches = {cell: cell.search for cell in cells if cell.search}
    records = []
    for cell, search in searches.items():
        for (seed, text), runs in _runs_by_candidate(cell, search).items():
            scores = [run.val[cell.metric] for run in runs if run.val and cell.metric in run.val]
            winner = search.scored_winners[seed] if seed < len(search.winners) else None
            own = runs[0].train | runs[0].settings
            won = winner and all(own.get(k, v) == v for k, v in (winner.train | winner.settings).items())
            records.append(
                {"dataset": _graph(cell), "split": cell.split, "model": cell.row, "candidate": text}
                | {"seed": seed if search.within_split else None, "runs": len(runs)}
                | {"without_score": len(runs) - len(scores), "validation": cell.shown_mean(scores)}
                | {"winner": bool(won), ABOUT: [cell]}
            )
    tuned = list(searches)
    caption = (
        f"Each candidate's mean validation score{unit(tuned, ' (%)')} over its tuning runs. "
        "With halving, weaker candidates get fewer runs. "
        "Where each split has its own search, its seed is shown."
    )
    formats = {"seed": "d", "runs": "d", "without_score": "d", "validation": f".{most_decimals(tuned)}f"}
    return simple_table("candidates", "Tuning candidates", caption, records, formats, labels=4)


def _runs_by_candidate(cell: StoredCell, search: SearchRecord) -> dict[tuple[int, str], list[StoredRun]]:
    """A cell's tuning runs, by their search's seed and the searched values as text."""
    stored = [run for run in cell.tuning if run.status is not Status.MISSING]
    values = [record.train | record.settings for record in stored]
    winner = next(filter(None, search.winners), None)
    names = dict.fromkeys(winner.settings | winner.train if winner else ())
    names |= {name: None for each in values for name in each if each[name] != values[0].get(name)}
    tried = defaultdict(list)
    for record, each in zip(stored, values, strict=True):
        tried[max(record.seed, 0), listing({name: each.get(name) for name in names})].append(record)
    return tried


def _graph(cell: StoredCell) -> str:
    return f"{cell.graph_name} ({cell.change})" if cell.change else cell.graph_name


def _method(cell: StoredCell) -> str:
    search = cell.search
    assert search is not None
    if search.method:
        text = f"{search.method} with a budget of {search.budget}" if search.budget else search.method
    else:
        text = f"a random sample of at most {search.budget}" if search.budget else "the whole grid"
    if search.halving and search.seeds > 1:
        text += " with successive halving"
    return text + (", within each split" if search.within_split else ", on seeds of its own")
