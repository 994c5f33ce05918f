"""The note under a comparison table: what its marks mean, and how its runs were done."""

from nodebench.results.statistics.leaderboard import Leaderboard
from nodebench.results.store.stored_cells import StoredCell, grouped

from .phrases import Phrase, varying
from .score_style import ScoreStyle, unit
from .table import MARK

TESTS = {
    "paired": "paired t-test over seeds",
    "corrected": "paired t-test, corrected where splits overlap",
}
BOLD = "Bold: "
LIBRARIES = {"torch": "torch", "torch_geometric": "PyG"}


def protocol_note(cells: list[StoredCell], columns: list[Leaderboard], style: ScoreStyle) -> list[Phrase]:
    parts = [Phrase(f"In brackets: the difference from {style.baseline}.")] if style.baseline else []
    if ranked := [column for column in columns if column.best and len(column.samples) > 1]:
        best = {"highest" if column.metric.higher_is_better else "lowest" for column in ranked}
        parts.append(Phrase(f"{BOLD}the {best.pop() if len(best) == 1 else 'best'} mean."))
    if any(p is not None for column in columns for p in column.p.values()):
        test = TESTS[style.test]
        text = (
            f"{MARK}: not significantly worse than the best "
            f"({test}, at the 5% level, with Holm's correction over all pairs of a column)."
        )
        parts.append(Phrase(text, [cell for column in columns for cell in column.tied]))
    if gaps := {(column, cell): column.gap(cell) for column in columns for cell in column.tied}:
        column, cell = max(gaps, key=gaps.__getitem__)
        gap = column.metric.brief(column.gap(cell)) + unit([cell], " points")
        if len({each.metric.title for each in columns}) > 1:
            gap += f" in {column.metric.title}"
        text = f"A {MARK} does not mean that two models are equal"
        example = f": the widest such gap is {gap} ({cell.row} on {cell.graph_name}), and "
        clauses = [
            Phrase(text, [tied for _, tied in gaps]),
            Phrase(example + column.seeds_needed(cell), [cell]),
        ]
        parts.append(Phrase("", parts=clauses, separator="", end="."))
    if single := [cell for cell in cells if cell.expected == 1]:
        parts.append(
            Phrase("One seed is too few for a spread or a test: use at least two, and usually ten.", single)
        )
    if chosen_by := dict.fromkeys(
        cell.as_run.scorer.title for cell in cells if cell.as_run and _is_chosen_by_score(cell)
    ):
        parts.append(Phrase(f"Epochs or settings were chosen by {' and '.join(chosen_by)}."))
    if len({cell.metric for cell in cells}) > 1 and not style.metrics:
        parts.append(varying("Score", cells, lambda cell: cell.scorer.title))
    parts += [varying("Split", cells, lambda cell: cell.split), varying("Seeds", cells, _seeds)]
    if any(cell.search or cell.preset_winners for cell in cells):
        parts.append(varying("Settings", cells, _tuning))
    if lacking := grouped((cell for cell in cells if cell.search and cell.search.lacked), _lacked):
        listed = [Phrase(*each) for each in lacking.items()]
        parts.append(Phrase("Of the searched keys, ", parts=listed, separator="; ", end="."))
    finished = [cell for cell in cells if cell.ok]
    if len({versions for cell in finished for versions in _versions(cell)}) > 1:
        parts.append(varying("Libraries differ", finished, lambda cell: " and ".join(_versions(cell))))
    caveats = {
        "Trained partly on CPUs and partly on GPUs": _mixes_devices,
        "Evaluated on sampled batches, not with all neighbours": _is_evaluated_on_samples,
        "Most runs give all test nodes the same answer": _mostly_collapses,
    }
    for caveat, applies in caveats.items():
        named = grouped(filter(applies, cells), lambda cell: f"{cell.row} on {cell.graph_name}")
        if named:
            parts.append(Phrase(f"{caveat}: ", parts=[Phrase(*each) for each in named.items()], end="."))
    return parts


def _mixes_devices(cell: StoredCell) -> bool:
    return len({run.device for run in cell.ok} - {None}) > 1


def _is_evaluated_on_samples(cell: StoredCell) -> bool:
    return any(run.sampled_evaluation for run in cell.ok)


def _mostly_collapses(cell: StoredCell) -> bool:
    return 2 * sum(bool(run.collapse) for run in cell.ok) > len(cell.ok)


def _is_chosen_by_score(cell: StoredCell) -> bool:
    return bool(cell.search) or cell.train.get("select") == "score"


def _seeds(cell: StoredCell) -> str:
    return f"{cell.seeds}" + (f" × {cell.repeats} initialisations" if cell.repeats > 1 else "")


def _tuning(cell: StoredCell) -> str:
    if cell.search and cell.like:
        return f"as tuned for {cell.like}"
    if not cell.search and not cell.preset_winners:
        return "as given"
    if cell.has_one_split:
        return "tuned on validation"
    if cell.preset_winners != "across_splits" and (not cell.search or cell.search.within_split):
        return "tuned on validation within each split"
    return "one choice for all splits, tuned on validation nodes that are test nodes in some of them"


def _lacked(cell: StoredCell) -> str:
    return f"{cell.label} lacks {', '.join(cell.search.lacked if cell.search else ())}"


def _versions(cell: StoredCell) -> list[str]:
    """Each set of versions that a cell's runs had. A build's name, as in 2.6.0+cpu, does not count."""
    found = set()
    for run in cell.ok:
        numbers = {name: version.partition("+")[0] for name, version in (run.versions or {}).items()}
        found.add(
            " with ".join(f"{title} {numbers[name]}" for name, title in LIBRARIES.items() if name in numbers)
        )
    return sorted(found)
