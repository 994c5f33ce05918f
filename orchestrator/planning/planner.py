"""The planner, which compares a study with a store to find the runs that are still to do."""

import time
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice

from nodebench.datasets.perturb import Perturbation
from nodebench.datasets.statistics import describe
from nodebench.models.code.files import ABSENT
from nodebench.orchestrator.study.cell import Cell
from nodebench.orchestrator.study.study import Study
from nodebench.results.store.files import PER_NODE, Store
from nodebench.results.store.manifest import Manifest
from nodebench.results.store.records import Outcome, RunRecord, Status

from .cell_runs import CellRuns
from .estimates import Durations
from .runs import Recipe, Run
from .scorer import NeedsTraining, rescored

SECONDS_BETWEEN_MANIFESTS = 30.0
MAX_ATTEMPTS = 10  # of a run, each of which may show further files that its worker lacks


class Planner:
    """Keeps track of a study's missing runs. `runs` can start at once; `finish` returns more as searches advance."""

    def __init__(self, study: Study, store: Store) -> None:
        self.study, self.store = study, store
        self.durations = Durations()
        self._finished: dict[str, Status] = {}  # in this invocation
        self._waiting: dict[str, list[CellRuns]] = defaultdict(list)  # by the key of the run that they lack
        self._retried: dict[str, list[list[str]]] = defaultdict(list)  # the files that each attempt got wrong
        self._rescored: dict[str, RunRecord] = {}  # from their saved predictions
        self._why_trained: dict[str, str] = {}  # for stored runs that lack only a metric's scores
        self._advanced = False  # whether a search has, since the last checkpoint
        self._checkpointed = time.monotonic()
        sources = {cell.source for cell in study.cells}
        self._graphs = {source.identity: describe(source.graph) for source in sources}
        searchers: dict[str, Cell] = {}
        self.cell_runs = [
            CellRuns(cell, searchers.setdefault(cell.searched.id, cell) is not cell) for cell in study.cells
        ]
        self.runs = [run for runs in self.cell_runs for run in self._advance(runs)]
        for run in self._known().values():
            if (record := store.get(run.key)) and record.status is Status.OK:
                self.durations.observe(run.recipe, record)

    @property
    def remaining(self) -> int:
        """The number of runs still to do, those that wait for a search included."""
        return len(self._waiting) + sum(runs.unknown for runs in self.cell_runs)

    @property
    def stored(self) -> int:
        return len(self._known()) - len(self._waiting)

    @property
    def notes(self) -> list[str]:
        """What new or edited metrics cost. Read it before the manifest is stored."""
        why = dict(self._why_trained)
        before = {cell.id: cell for manifest in islice(self.store.manifests(), 1) for cell in manifest.cells}
        for runs in (runs for runs in self.cell_runs if runs.missing and runs.cell.id in before):
            old, new = before[runs.cell.id], runs.typical
            then = old.metric, getattr(old.own_metrics.get(old.metric), "revision", None)
            if new.train.select == "score" and then != (new.metric, new.metric_revisions.get(new.metric)):
                why |= dict.fromkeys(runs.missing, "it selects their epoch")
        costs = [f"{count:,} runs train again, since {text}" for text, count in Counter(why.values()).items()]
        if count := len(self._rescored):
            costs.append(f"{count:,} runs are scored from their saved predictions, with no training")
        return [f"For a new or edited metric, {cost}." for cost in costs]

    def store_scores(self) -> None:
        """Store the records that have got further scores from their saved predictions."""
        while self._rescored:
            key, record = self._rescored.popitem()
            if record != self._stored(key):
                later = round(max(time.time(), record.time + 0.002), 3)
                self.store.add(replace(record, time=later, checksum=None), {})

    def to_do(self) -> Counter[Recipe]:
        """The `remaining` runs by recipe. Those that wait for a search are counted under a typical one."""
        counts = Counter(run.recipe for key, run in self._known().items() if key in self._waiting)
        for runs in self.cell_runs:
            counts[runs.typical] += runs.unknown
        return counts

    def checkpoint(self) -> None:
        """Now and then, let a report of the unfinished study see the winners that searches have found."""
        if self._advanced and time.monotonic() - self._checkpointed > SECONDS_BETWEEN_MANIFESTS:
            self._advanced = False
            self._checkpointed = time.monotonic()
            self.store.add_manifest(self.manifest())

    def cells_of(self, key: str) -> list[Cell]:
        """The cells that wait for this run."""
        return [runs.cell for runs in self._waiting.get(key, ())]

    def finish(self, outcome: Outcome) -> list[Run]:
        """Store a result, and return the runs that it makes possible.

        A run that did not read the files as they are here is returned, and not stored. Its worker may have lacked one.
        """
        if changed := self.study.files.changed(outcome.record.files):
            run = self._to_train_again(self._known()[outcome.key])
            attempts = self._retried[outcome.key]
            if changed not in attempts and len(attempts) < MAX_ATTEMPTS:
                attempts.append(changed)
                return [run]
            read = outcome.record.files or {}
            outcome = run.outcome(Status.FAILED, self.study.files.why_changed(changed))
            outcome.record.files = {name: self.study.files.digests.get(name, ABSENT) for name in read}
        self.store.add(*outcome)
        self._finished[outcome.key] = outcome.record.status
        more = []
        for runs in self._waiting.pop(outcome.key, ()):
            runs.missing.discard(outcome.key)
            if not runs.missing and runs.unknown:
                more += self._advance(runs)
                self._advanced = True
                self.store_scores()
        return more

    def store_names(self) -> None:
        """Store what the graphs now call their nodes and classes, so that renaming them needs no training."""
        for source in {cell.source for cell in self.study.cells if cell.save & PER_NODE}:
            if source.names and f"{source.names}.names.npz" not in self.store.array_names:
                self.store.add_arrays(source.names, "names", source.graph.names)

    def manifest(self) -> Manifest:
        cells = [runs.for_manifest() for runs in self.cell_runs]
        graphs = dict(sorted(self._graphs.items()))
        files = dict(sorted(self.study.files.digests.items()))
        return replace(self.study.manifest, graphs=graphs, cells=cells, files=files)

    def _stored(self, key: str) -> RunRecord | None:
        """The run's record, unless a file that it read has changed since."""
        record = self.store.get(key)
        if record and record.files:
            for each in self.store.records(key):
                self.study.files.changed(each.files)
            return self.store.get(key, self.study.files.digests)
        return record

    def _known(self) -> dict[str, Run]:
        """The runs known so far, by key: cells can share a run."""
        return {run.key: run for runs in self.cell_runs for run in (*runs.tuning, *runs.final)}

    def _advance(self, runs: CellRuns) -> list[Run]:
        """Advance a cell's search, and return its missing runs that no other cell waits for already."""
        runs.advance(self._val_signed_score)
        runs.missing = set()
        new = []
        for run in (*runs.tuning, *runs.final):
            if run.key not in runs.missing and (todo := self._outstanding(run, runs.cell)):
                runs.missing.add(run.key)
                if run.key not in self._waiting:
                    new.append(todo)
                self._waiting[run.key].append(runs)
        return new

    def _val_signed_score(self, run: Run) -> float | None:
        record = self._stored(run.key)
        is_done = record and (_is_complete(record, run) or run.key in self._finished)
        return run.recipe.signed_val_score(record) if record and is_done else None

    def _outstanding(self, run: Run, cell: Cell) -> Run | None:
        """The run, unless the store has all that it asks for."""
        if run.key in self._finished and not self._finished[run.key].final:
            return None  # the next invocation tries it again
        record = self._stored(run.key)
        if record is None or not record.status.final:
            return self._to_train_again(run)
        if record.status is not Status.OK:
            return None
        saved = self.store.saved(record)
        tested = record.perturbed or {}
        target = cell.source.graph.target
        if not target.gives(["correct"]):
            saved.add("slices")  # no run has any, so training again would not bring them
        elif "slices" in run.save and (record.slices or {}).get("class", {}).keys() - target.names:
            saved.discard("slices")  # the classes have been renamed
        scored = _is_complete(record, run) or run.key in self._finished or run.key in self._rescored
        has_outputs = run.save <= saved and set(map(str, run.tests)) <= tested.keys()
        scored = scored or (has_outputs and self._rescore(run, record, cell))
        return None if scored and has_outputs and self._has_curve(run, cell) else self._to_train_again(run)

    def _rescore(self, run: Run, record: RunRecord, cell: Cell) -> bool:
        """Whether the run's saved predictions give it the scores that it lacks."""
        try:
            with self.study.files.in_use():
                new = rescored(run, record, cell.sources[run.recipe.graph].graph, self.store)
        except NeedsTraining as reason:
            self._why_trained[run.key] = str(reason)
            return False
        self.study.files.changed(new.files)  # so that the manifest lists what the metric has read
        self._rescored[run.key] = new
        return True

    def _to_train_again(self, run: Run) -> Run:
        """A new fit replaces any old one, so it must bring all that the old one had."""
        if (old := self.store.get(run.key)) is None:
            return run
        tested = set(map(Perturbation.parse, old.perturbed or {}))
        return run._replace(tests=run.tests | tested, save=run.save | self.store.saved(old) - {"timing"})

    def _has_curve(self, run: Run, cell: Cell) -> bool:
        """False if curves are asked for, and the stored ones lack the run's metric."""
        metric = run.recipe.metric
        if "curves" not in run.save or run.key in self._finished or metric == cell.source.graph.metric:
            return True
        return f"val_{metric}" in (self.store.arrays(run.key, "curves") or {})


def _is_complete(record: RunRecord, run: Run) -> bool:
    """Whether the record is final and has the run's scores. It lacks one that is newer than it, or has been edited."""
    recipe = run.recipe
    wanted = {recipe.metric} if run.tuning else {recipe.metric, *recipe.wanted_metrics}
    scores = record.without_stale_scores(recipe.metric_revisions).val
    return record.status.final and (scores is None or wanted <= scores.keys())
