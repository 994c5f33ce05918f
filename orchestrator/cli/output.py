"""What run, plan, status and report print."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from rich import get_console

from nodebench.results import Report, load
from nodebench.results.store import status
from nodebench.results.store.records import Status
from nodebench.results.store.status import LiveState
from nodebench.results.store.stored_cells import StoredCell
from nodebench.results.tables.comparison import grouped
from nodebench.results.tables.formats import print_table, printable
from nodebench.results.tables.table import simple_table

if TYPE_CHECKING:
    from nodebench.orchestrator.api import Plan

MAX_ROWS = 60  # of a plan
LINES_QUOTED = 8


def show_report(report: Report, with_ranks: bool = False) -> None:
    for table in report.main_tables + (report.rank_tables if with_ranks else []):
        print_table(table)
    print()
    _show_progress(report.cells)
    for note in report.notes + report.collapsed:
        print(printable(note))
    if report.failed:
        print(f"For the failed runs' tracebacks: nodebench status {report.folder}")
    print(f"Report:  {report.folder / 'report.html'}")
    print(f"Tables:  {report.folder / 'tables'}")
    if report.figures:
        print(f"Figures: {report.folder / 'figures'} ({', '.join(report.figures)})")
    print(f"Runs:    {report.folder / 'runs.csv'}")


def show_plan(plan: "Plan") -> None:
    columns = ["runs", *(["tuning"] if plan.cells["tuning"].any() else []), "stored", "missing"]
    for keys in (["dataset", "split", "model"], ["dataset", "split"], ["model"]):
        counts = plan.cells.groupby(keys, sort=False)[columns].sum().reset_index()
        if len(counts) <= MAX_ROWS:
            formats = dict.fromkeys(columns, ",")
            print_table(simple_table("plan", "Plan", "", counts.to_dict("records"), formats, len(keys)))
            break
    total = plan.stored + plan.missing
    print(f"\n{total:,} runs: {plan.stored:,} stored in {plan.folder}, {plan.missing:,} to do.")
    for note in plan.notes:
        print(printable(note))


def show_status(folder: Path) -> None:
    cells = load(folder).cells
    counts = {label: status.counts(each) for label, each in grouped(cells, lambda cell: cell.label).items()}
    records = [{"model": label} | {kind.value: counts[label][kind] for kind in Status} for label in counts]
    if records:
        print_table(simple_table("status", "Status", "", records, dict.fromkeys(Status, ",")))
    print()
    _show_progress(cells, tracebacks=True)
    if state := LiveState.read(folder):
        print(_live_text(state))


def watch(folder: Path) -> None:
    """Show a study's progress until no driver is at work in the folder."""
    shown = ""
    while state := LiveState.read(folder):
        if (text := _live_text(state)) != shown:
            get_console().clear()  # only a terminal is cleared
            print(text, flush=True)
        shown = text
        time.sleep(2)


def _live_text(state: LiveState) -> str:
    return "\n  ".join(map(printable, [state.summary, *state.running]))


def _show_progress(cells: list[StoredCell], tracebacks: bool = False) -> None:
    print(status.summary(cells))
    for failure in status.failures(cells):
        print(printable(str(failure)))
        if tracebacks and failure.traceback:
            print("\n".join(f"    {printable(line)}" for line in failure.traceback.splitlines()[-12:]))
        if failure.output:
            print("  It printed:", *map(printable, failure.output.splitlines()[-LINES_QUOTED:]), sep="\n    ")
