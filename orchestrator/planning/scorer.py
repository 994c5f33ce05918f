"""Scoring a run's outputs: after it is trained or, for a metric that came later, from its saved predictions."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from nodebench.datasets import Graph
from nodebench.datasets.metrics import IF_ANY, METRICS, OF_NODES
from nodebench.datasets.splits import make_split
from nodebench.models.code.noting import noting_files
from nodebench.models.code.shipping import imported_metrics
from nodebench.results.store.files import Store
from nodebench.results.store.records import RunRecord, Scores

from .runs import Recipe, Run

NO_SCORE = "it has no score by "


@dataclass
class Scorer:
    """Scores outputs in the target's own units, inside `imported_metrics`. `warnings` name the metrics that failed."""

    graph: Graph
    recipe: Recipe
    warnings: dict[str, str] = field(default_factory=dict)

    def of_nodes(self, nodes: np.ndarray) -> dict[str, np.ndarray]:
        """What users' metrics ask of these nodes, as far as the graph has it."""
        graph, asked = self.graph, {read for own in self.recipe.own_metrics.values() for read in own.reads}
        names = [name for name in graph.attributes if asked & {OF_NODES + name, IF_ANY + OF_NODES + name}]
        return {OF_NODES + name: graph.values_of(name, nodes) for name in names} | {OF_NODES + "nodes": nodes}

    def scores(self, outputs: np.ndarray, nodes: np.ndarray, strict: bool = True) -> Scores:
        """The scores by every metric, of outputs with a row for each of `nodes`. A user's that fails is left out.

        Under `strict`, that fails the run if it is the run's own metric, and is a warning if a table shows it.
        """
        recipe, target, labels = self.recipe, self.graph.target, self.graph.labels[nodes]
        scores = target.scores(outputs, labels, target.metrics)
        for name in recipe.own_metrics:
            try:
                scores[name] = target.answers(outputs, labels).score(METRICS[name], self.of_nodes(nodes))
            except Exception as error:
                if strict and name == recipe.metric:
                    raise
                if strict and name in recipe.wanted_metrics:
                    self.warnings[name] = f"{NO_SCORE}{name}: {error}"
        return scores

    def trivial_scores(self, nodes: np.ndarray) -> Scores:
        """The scores of the best constant answer, as exactly as a table shows them."""
        outputs = np.tile(self.graph.target.trivial_outputs(self.graph.labels[nodes]), (len(nodes), 1))
        scores = self.scores(outputs, nodes, strict=False)
        return {name: round(score, 10) + 0.0 for name, score in scores.items()}


class NeedsTraining(Exception):
    """Saved predictions cannot give a stored run all that training would, for this reason."""


def rescored(run: Run, record: RunRecord, graph: Graph, store: Store) -> RunRecord:
    """The record with the scores that training would give it today. Raises NeedsTraining."""
    recipe, kept = run.recipe, record.without_stale_scores(run.recipe.metric_revisions)
    lacked = ({*(record.val or ())} | {recipe.metric}) - {*(kept.val or ())}
    if run.tuning:
        raise NeedsTraining("it picks a search's winner, and tuning runs save no predictions")
    if (saved := store.arrays(run.key, "predictions")) is None:
        raise NeedsTraining("their predictions were not saved. For the next time, add save: [predictions]")
    if record.perturbed:
        raise NeedsTraining("scores under test-time perturbations need the model")
    curves = store.arrays(run.key, "curves") or {}
    if curves and any(name == recipe.metric or f"val_{name}" in curves for name in lacked):
        raise NeedsTraining("their curves need its score at every epoch")
    if recipe.code.method and recipe.metric in lacked:
        raise NeedsTraining("a method is told its score at every evaluation")
    scorer, split = Scorer(graph, recipe), make_split(graph, recipe.split, run.seed, recipe.functions)
    try:
        with noting_files() as read, imported_metrics(recipe.own_metrics):
            val, test = (scorer.scores(saved["logits"][nodes], nodes) for nodes in (split.val, split.test))
            majority = scorer.trivial_scores(split.test)
    except (Exception, SystemExit) as error:
        raise NeedsTraining(f"scoring their predictions raised {type(error).__name__}: {error}") from error
    for now, then in [(val, kept.val or {}), (test, kept.test or {})]:
        if not all(math.isclose(now.get(name, math.nan), then[name], abs_tol=1e-9) for name in then):
            raise NeedsTraining("their saved predictions do not give their stored scores")
    others = [text for text in record.warnings or () if not text.startswith(NO_SCORE)]
    warnings = [*scorer.warnings.values(), *others]
    files = (record.files or {}) | read if recipe.own_code else None
    new = replace(record, val=val, test=test, majority=majority, warnings=warnings or None, files=files)
    return replace(new, metric_revisions=recipe.metric_revisions or None)
