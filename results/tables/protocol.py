"""The note under a comparison table: what its marks mean, and how its runs were done."""

from nodebench.results.store.stored_cells import StoredCell, grouped

from .phrases import Phrase, varying
from .score_style import ScoreStyle
from .table import MARK

TESTS = {
    "paired": "paired t-test over seeds",
    "corrected": "paired t-test, corrected where splits overlap",
}
BOLD = "Bold: "
LIBRARIES = {"torch": "torch", "torch_geometric": "PyG"}


def protocol_note(cells: list[StoredCell], style: ScoreStyle) -> list[Phrase]:
    parts = [Phrase(f"In brackets: the difference from {style.baseline}.")] if style.baseline else []
    best = {"highest" if cell.scorer.higher_is_better else "lowest" for cell in cells if cell.scorer.ranked}
    bold = f"{BOLD}the {best.pop() if len(best) == 1 else 'best'} mean"
    parts.append(Phrase(bold, cells, end=".", of_marks=True))
    if tested := [cell for cell in cells if cell.scorer.ranked and len(cell.samples()) > 1]:
        test = f"{TESTS[style.test]}, 5% level, Holm's correction within a column"
        parts.append(
            Phrase(f"{MARK}: not significantly worse than the best ({test}).", tested, of_marks=True)
        )
    rescored = (cell for cell in cells if cell.as_run and cell.scorer.ranked and _is_chosen_by_score(cell))
    if chosen_by := grouped(rescored, lambda cell: (cell.as_run or cell).scorer.title):
        titles = [Phrase(*each) for each in chosen_by.items()]
        parts.append(Phrase("Epochs or settings were chosen by ", parts=titles, separator=" and ", end="."))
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
        parts.append(varying("Libraries", finished, lambda cell: " and ".join(_versions(cell))))
    caveats = {
        "Trained partly on CPUs and partly on GPUs": _mixes_devices,
        "Evaluated on sampled batches, not with all neighbours": _is_evaluated_on_samples,
        "Most runs give all test nodes the same answer": _mostly_collapses,
    }
    for caveat, applies in caveats.items():
        named = grouped(filter(applies, cells), lambda cell: cell.title)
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
