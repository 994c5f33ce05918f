"""The tables of settings: those that the runs' records have, a search's winners, and all its candidates."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from nodebench.results.store.manifest import SearchRecord
from nodebench.results.store.records import Settings, Status
from nodebench.results.store.stored_cells import Row, StoredCell, StoredRun, grouped, listing, show

from .score_style import most_decimals, unit
from .table import ABOUT, Table, simple_table

MOST_VALUES = 4  # more are given as a range
# What can tell apart the cells of one row on one dataset.
FACETS: list[Callable[[StoredCell], str]] = [
    lambda cell: listing(cell.dataset_axes),
    lambda cell: f"{cell.split} split",
    lambda cell: cell.change or "unperturbed",
]
NO_WINNER = "none: no candidate has a score on every tuning seed"


def settings_table(cells: list[StoredCell]) -> Table:
    used = {cell: used_settings(cell) for cell in cells if _trained(cell)}
    places: dict[StoredCell, str] = {}
    for members in grouped(used, lambda cell: (cell.row, cell.dataset)).values():
        places |= _places({cell: used[cell] for cell in members})
    records: list[Row] = []
    for members in grouped(used, lambda cell: (cell.row, *used[cell].values())).values():
        datasets = ", ".join(dict.fromkeys(places[cell] for cell in members))
        records.append({"model": members[0].row, "datasets": datasets, **used[members[0]], ABOUT: members})
    records.sort(key=lambda record: record["model"])
    caption = "The settings that the runs used, after defaults, preset, overrides and tuning."
    return simple_table("settings", "Settings", caption, records, {}, labels=5)


def used_settings(cell: StoredCell) -> dict[str, str]:
    """What a cell's runs were done with, by the columns of the table."""
    runs = _trained(cell)
    training = _shared([run.train | {"sampling": run.sampling} for run in runs])
    steps = [f"normalize={cell.normalize}"] if cell.normalize else []
    return {
        "settings": listing(_shared([run.settings for run in runs])),
        "training": listing(training),
        "preprocessing": ", ".join([*steps, *cell.transforms]) or "not recorded",
    }


def _trained(cell: StoredCell) -> list[StoredRun]:
    return [run for run in cell.runs if run.status in (Status.OK, Status.DIVERGED)]


def _shared(runs: list[Settings]) -> Settings:
    """Each key with its value, or with the values that the splits have chosen."""
    shared: Settings = {}
    for key in dict.fromkeys(key for run in runs for key in run):
        values: list[Any] = list({repr(run.get(key)): run.get(key) for run in runs}.values())
        if len(values) > MOST_VALUES and all(isinstance(value, int | float) for value in values):
            shared[key] = f"{show(min(values))} to {show(max(values))} by split"
        else:
            shared[key] = f"{' or '.join(map(show, values))} by split" if values[1:] else values[0]
    return shared


def _places(used: dict[StoredCell, dict[str, str]]) -> dict[StoredCell, str]:
    """A name for each cell of one row on one dataset. Where their settings differ, it tells the cells apart."""
    if len({tuple(found.values()) for found in used.values()}) == 1:
        return {cell: cell.dataset for cell in used}
    facets = [facet for facet in FACETS if len(set(map(facet, used))) > 1] or [lambda cell: cell.suite]
    return {cell: f"{cell.dataset} ({', '.join(facet(cell) for facet in facets)})" for cell in used}


def tuning_table(cells: list[StoredCell]) -> Table:
    cells = [cell.as_run or cell for cell in cells]
    records = []
    for cell in cells:
        if not (search := cell.search) or not search.total:  # it is another row's, or has one candidate
            continue
        winners = [winner for winner in search.scored_winners if winner]
        votes = Counter(listing(winner.settings | winner.train) for winner in winners)
        scores = [winner.val_score for winner in winners if winner.val_score is not None]
        chosen = "; ".join(f"{text} (×{n})" if len(winners) > 1 else text for text, n in votes.most_common())
        if not winners:
            chosen = NO_WINNER if any(search.winners) else "not chosen yet"
        done = sum(run.status is Status.OK for run in cell.tuning)
        record = _names(cell) | {"winner": chosen, "candidates": search.candidates}
        record |= {"tuning_seeds": search.seeds, "tuning_runs": f"{done}/{search.total}"}
        records.append(record | {"validation": cell.shown_mean(scores)})
    tuned = [cell for cell in cells if cell.search]
    caption = (
        f"Candidates are ranked by their mean validation score{unit(tuned, ' (%)')} over the tuning runs, which "
        "are never scored on test nodes. Where each split chose its own winner, × counts the seeds that took it."
    )
    formats = {"candidates": "d", "tuning_seeds": "d", "validation": f".{most_decimals(tuned)}f"}
    return simple_table("tuning", "Tuning", caption, records, formats, labels=4)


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
            record = _names(cell) | {"candidate": text, "seed": seed if search.within_split else None}
            record |= {"runs": len(runs), "without_score": len(runs) - len(scores)}
            records.append(record | {"validation": cell.shown_mean(scores), "winner": bool(won)})
    tuned = list(searches)
    caption = (
        f"Each candidate's mean validation score{unit(tuned, ' (%)')} over its tuning runs. "
        "With halving, weaker candidates get fewer runs. Where each split has its own search, its seed is shown."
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


def _names(cell: StoredCell) -> Row:
    graph = f"{cell.graph_name} ({cell.change})" if cell.change else cell.graph_name
    return {"dataset": graph, "split": cell.split, "model": cell.row, ABOUT: [cell]}
