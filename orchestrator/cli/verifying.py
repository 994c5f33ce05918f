"""What `verify` prints."""

import secrets
from pathlib import Path

from nodebench.datasets.cache.folders import no_cache
from nodebench.orchestrator.submission.as_run import suites_as_run
from nodebench.orchestrator.submission.replanning import Replanning
from nodebench.orchestrator.submission.verify import MOST_FOR_A_RUN, Rerun, file_problems, mean_gap, reruns_of
from nodebench.results import load
from nodebench.results.store.records import RunRecord, Status
from nodebench.results.tables.formats import printable

from .restyling import restyled


@no_cache()
def show_verification(
    folder: Path, changes: list[str] | None, runs: int, seed: int | None, data_dir: Path | None
) -> bool:
    """Check a folder and train a sample again, with a line for each run and a verdict. Returns whether it passes."""
    shown, suites = restyled(load(folder), changes), suites_as_run(folder)
    plans = [Replanning(as_run, data_dir) for as_run in suites]
    problems = [problem for plan in plans for problem in plan.problems]
    problems += file_problems(folder, shown, is_package=any(each.manifest.suite_file for each in suites))
    for note in (problem for problem in problems if problem.kind == "note"):
        print(printable(f"Not checked: {note.text}"))
    faults = [problem.text for problem in problems if problem.kind != "note"]
    seed = secrets.randbelow(10**9) if seed is None else seed
    print(f"The sample is drawn with --seed {seed}.", flush=True)
    reruns = []
    for rerun in reruns_of(plans, runs, seed):
        reruns.append(rerun)
        print(printable(_line(rerun)), flush=True)
    gap, most = mean_gap(reruns)
    finished = [rerun for rerun in reruns if rerun.now.status is Status.OK]
    if unfinished := len(reruns) - len(finished):
        faults.append(f"{unfinished} of {len(reruns)} runs did not finish here, for the reasons above.")
    if differing := sum(not rerun.agrees for rerun in finished):
        faults.append(f"{differing} of {len(reruns)} runs disagree with their stored scores.")
    elif abs(gap) > most:
        faults.append(
            f"the stored test scores are {abs(gap):.1f} points {'better' if gap > 0 else 'worse'} on average, "
            f"and another machine explains at most {most:.1f}."
        )
    if not reruns and not faults:
        faults.append("no run could be trained again, since the package lacks their graphs.")
    for fault in faults:
        print(printable(f"Not verified: {fault}"))
    if not faults:
        stored = {run.key for as_run in suites for cell in as_run.cells for run in cell.ok}
        print(_verdict(reruns, len(stored)))
    return not faults


def _line(rerun: Rerun) -> str:
    cell = rerun.cell

    def score(record: RunRecord) -> str:
        value = (record.test or {}).get(cell.metric)
        return "no score" if value is None else cell.scorer.format(value)

    details = [cell.split, rerun.then.perturbation, f"seed {rerun.then.seed}"]
    start = f"{cell.title} ({', '.join(filter(None, details))}): stored {score(rerun.then)}"
    if rerun.now.status is not Status.OK:
        return f"{start}, now {rerun.now.status}: {rerun.now.reason}"
    if rerun.exact and rerun.agrees:
        verdict = "the same"
    elif rerun.agrees:
        verdict = f"close; it was stored on {rerun.then.hardware}"
    elif rerun.same_machine:
        verdict = "DIFFERS in a score or a saved output, on the same kind of processor and the same libraries"
    else:
        verdict = f"DIFFERS by over {MOST_FOR_A_RUN:g} points in this or another score"
    return f"{start}, now {score(rerun.now)}: {verdict}"


def _verdict(reruns: list[Rerun], stored: int) -> str:
    start = (
        "Verified: the store follows from the suite as it was run, and the report from the store. "
        f"{len(reruns)} of the {stored:,} stored runs were trained again"
    )
    if close := sum(not rerun.exact for rerun in reruns):
        gap, most = mean_gap(reruns)
        return (
            f"{start}. {len(reruns) - close} agree exactly, and {close} within what another processor or library "
            f"explains: {MOST_FOR_A_RUN:g} points for a run, and {most:.1f} on average (here {abs(gap):.1f})."
        )
    return f"{start}, and their scores agree exactly."
