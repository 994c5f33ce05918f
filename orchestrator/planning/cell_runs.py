"""The runs of one cell. A tuned cell's become known round by round, and its final runs once it has a winner."""

from collections.abc import Callable
from itertools import cycle, islice

from nodebench.datasets.splits import keys_of
from nodebench.orchestrator.config.schema import Settings, Train
from nodebench.orchestrator.study.cell import Cell
from nodebench.orchestrator.study.hyperparameters import Hyperparameters
from nodebench.orchestrator.study.model_options import filled_in
from nodebench.results.store.files import PER_NODE
from nodebench.results.store.manifest import ManifestCell, OwnMetricFacts, SearchRecord, Winner
from nodebench.results.store.stored_cells import with_axes

from . import estimates
from .runs import Recipe, Run

SignedValScore = Callable[[Run], float | None]  # of a run's validation score; None if it is still to do


class CellRuns:
    """A cell's runs, as far as they are known.

    Attributes:
        tuning, final: the runs that are known so far.
        missing: the keys of those that the store lacks. The planner keeps them.
        shares_search: another cell counts and lists the tuning runs, which are the same.
    """

    def __init__(self, cell: Cell, shares_search: bool = False) -> None:
        self.cell = cell
        self.shares_search = shares_search
        self.tuning: list[Run] = []
        self.final: list[Run] = []
        self.missing: set[str] = set()
        self._winners: list[Winner | None] = []
        self._recipes: dict[tuple[str, Cell], Recipe] = {}

    @property
    def total(self) -> int:
        return self.tuning_total + self.cell.seeds * self.cell.repeats

    @property
    def tuning_total(self) -> int:
        return 0 if self.shares_search else self.cell.tuning_runs

    @property
    def own_tuning(self) -> list[Run]:
        return [] if self.shares_search else self.tuning

    @property
    def unknown(self) -> int:
        """The number of runs that wait for a round of tuning."""
        return self.total - len(self.own_tuning) - len(self.final)

    @property
    def stored(self) -> int:
        return sum(run.key not in self.missing for run in (*self.own_tuning, *self.final))

    @property
    def typical(self) -> Recipe:
        """The recipe of the first final run, or until there is one, that of the first candidate."""
        return self.final[0].recipe if self.final else self.recipe(self.cell.candidates[0], self.cell)

    def advance(self, val_signed_score: SignedValScore) -> None:
        """List the runs anew, taking each search as far as the scores allow."""
        cell = self.cell
        self.tuning, self.final = [], []
        winners = [self._search(val_signed_score, split) for split in cell.tuned_splits]
        by_seed = list(islice(cycle(winners or [Winner({}, {}, None)]), cell.seeds))
        for seed, winner in enumerate(by_seed):
            if winner is not None:
                recipe = self.recipe(Hyperparameters(winner.settings, winner.train), cell, seed)
                runs = (recipe.run(seed, repeat) for repeat in range(cell.repeats))
                self.final += [run._replace(tests=cell.tests, save=cell.save) for run in runs]
        self._winners = by_seed if cell.tuning and cell.tuning.within_split else winners

    def _search(self, val_signed_score: SignedValScore, split: int | None) -> Winner | None:
        """The winner, if there is one yet. A tuning seed is a new split or, within a `split`, a new initialisation."""
        method = self.cell.new_search()
        while asked := method.ask():
            signed_scores = {}
            for evaluation in asked:
                seeds = (-1 - evaluation.seed, 0) if split is None else (split, -1 - evaluation.seed)
                recipe = self.recipe(method.candidates[evaluation.candidate], self.cell.searched, split or 0)
                run = recipe.run(*seeds)
                self.tuning.append(run)
                if (signed_score := val_signed_score(run)) is not None:
                    signed_scores[evaluation] = signed_score
            if len(signed_scores) < len(asked):
                return None
            method.tell(signed_scores)
        position, signed_score = method.winner()
        winner = method.candidates[position]
        metric = self.recipe(winner, self.cell.searched, split or 0).scorer
        changes = self.cell.changes  # an ablation does not use the values that it overrules
        return Winner(
            {key: value for key, value in winner.settings.items() if key not in changes.settings},
            {key: value for key, value in winner.train.items() if key not in changes.train},
            None if signed_score is None else metric.signed(signed_score),
        )

    def recipe(self, candidate: Hyperparameters, cell: Cell, seed: int = 0) -> Recipe:
        values = cell.values(candidate, seed)
        if (name := (repr(values), cell)) in self._recipes:
            return self._recipes[name]
        model = cell.facts
        preprocessing = {key: value for key, value in values.settings.items() if key in cell.preprocessing}
        source = cell.normalized.get(preprocessing.get("normalize", ""), cell.source)
        graph = source.graph
        settings, train = cell.resolve(candidate, seed)
        changes = [change for change in (*cell.tests, cell.perturbation) if change]
        added = max((change.added_edges(graph) for change in changes), default=0)
        run_bytes = estimates.full_batch_bytes(graph, added, settings, model.code.plain, cell.accelerate)
        options: Settings = cell.options | {"transforms": filled_in(cell.transforms, values.settings)}
        if cell.sampling:
            batches = estimates.on_batches(cell.sampling, graph, run_bytes, model.code, cell.resources)
            options["sampling"], run_bytes = batches
        skip = self._skip(cell, train)
        self._recipes[name] = Recipe(
            graph=source.identity,
            split=cell.split,
            perturbation=cell.perturbation,
            model=cell.model,
            code=model.code,
            settings=settings,
            preprocessing=preprocessing,
            train=train,
            metric=cell.metric_name,
            functions=cell.functions,
            follows_edges=any(change.changes_derived(graph) for change in changes),
            **options,
            dataset=cell.source.label,
            needs=estimates.needs(graph, run_bytes, cell.resources),
            seconds=0.0 if skip else estimates.seconds(graph, model.cost, train),
            skip=skip,
            first_split=cell.first_split[0] if cell.functions and not skip else None,
            unused_train=model.unused_train,
            axes=frozenset(key.removeprefix("train_") for key in cell.model_axes),
            wanted_metrics=cell.wanted_metrics,
            own_metrics=cell.own_metrics,
        )
        return self._recipes[name]

    def _skip(self, cell: Cell, train: Train) -> str | None:
        """Why the cell's runs cannot be done, if they cannot."""
        graph, model = cell.source.graph, cell.facts
        if model.max_nodes is not None and graph.num_nodes > model.max_nodes:
            return f"{cell.model} is limited to {model.max_nodes:,} nodes"
        if graph.target_kind not in model.targets:
            return f"{cell.model} takes no {graph.target_kind} target"
        if cell.sampling and cell.sampling.kind not in model.batch_kinds:
            if kinds := " or ".join(model.batch_kinds):
                return f"{cell.model} takes sampling of the kind {kinds}, or sampling: null"
            reason = "has no argument loader" if model.code.method else "trains on the whole graph only"
            return f"{cell.model} {reason}, so its entry needs sampling: null"
        return cell.unusable(train)

    def for_manifest(self) -> ManifestCell:
        cell = self.cell
        recipe = self.typical
        graphs = {run.recipe.graph for run in self.final} or {recipe.graph}
        scalings = {cell.sources[graph].normalization for graph in graphs}
        metrics = {name: OwnMetricFacts(own.style, own.revision) for name, own in cell.own_metrics.items()}
        search = None
        if cell.tuning is not None:
            search = SearchRecord(
                **cell.tuning.model_dump(exclude={"space"}),
                candidates=len(cell.candidates),
                total=self.tuning_total,
                runs=[(run.key, run.seed, run.repeat) for run in self.own_tuning],
                winners=self._winners,
                lacked=list(cell.lacked),
            )
        return ManifestCell(
            id=cell.id,
            fingerprint=cell.fingerprint,
            dataset=cell.source.label,
            dataset_name=cell.source.name,
            dataset_axes=cell.source.axes,
            data_hash=cell.source.identity,
            split=str(cell.split),
            split_axes=cell.split_axes,
            model=cell.model,
            label=cell.label,
            built_in=bool(cell.facts.code.built_in) and cell.source.built_in and not cell.transforms,
            model_axes=cell.model_axes,
            perturbation=cell.perturbation,
            tests=sorted(cell.tests),
            save=sorted(cell.save),
            metric=recipe.metric,
            settings=recipe.settings | recipe.preprocessing,
            train=recipe.used_train,
            transforms=[with_axes(step.name, step.arguments) for step in cell.transforms],
            normalize=scalings.pop() if len(scalings) == 1 else "per split",
            preset_winners=cell.preset_winners,
            seeds=cell.seeds,
            repeats=cell.repeats,
            references=[(run.key, run.seed, run.repeat) for run in self.final],
            search=search,
            names=cell.source.names if cell.save & PER_NODE else None,
            graph_warnings=cell.source.warnings,
            like=cell.like.label if cell.like else None,
            split_keys=keys_of(cell.split),
            function_revisions=cell.function_revisions,
            own_metrics=metrics,
        )
