"""From a trained model to its run's outcome: the scores, and the arrays that `save:` keeps."""

import math
from collections.abc import Callable

import numpy as np
import torch

from nodebench.results.store.records import Arrays, Outcome, RunRecord, Status

from .run_data import RunData
from .selection import Selection, as_array
from .training import Training

SCORE_TOLERANCE = 0.005  # between a model as it was selected and as it is restored
NOT_RESTORED = (
    "after it is restored to its selected epoch, its predictions differ from that epoch's. "
    "It is random in evaluation, or keeps state outside its layers"
)
NO_EMBEDDINGS = 'it has no embeddings to save. Name them, as in {"logits": ..., "embedding": ...}'


def outcome_of(trained: Training, data: RunData) -> Outcome:
    """A run's outcome, with the selected epoch's scores. A tuning run is never scored on the test nodes."""
    record, arrays = outcome = data.run.outcome(Status.OK)
    selection = trained.selection
    record.prepare_seconds = round(trained.prepare_seconds, 5)
    record.train_seconds = round(selection.seconds, 5)
    record.standardized = data.target.standardized
    record.epochs = len(selection.losses)
    record.split_index = data.split.number
    record.sizes = [len(nodes) for nodes in data.split.parts.values()]
    outputs = np.empty(0) if selection.outputs is None else as_array(selection.outputs)
    if selection.best_epoch and selection.outputs is None:
        outputs = trained.outputs()
    if selection.best_epoch is None or not np.isfinite(outputs).all():
        record.status = Status.DIVERGED
        record.reason = _why_diverged(selection)
        record.warn(*trained.warnings())
        return outcome
    record.best_epoch = selection.best_epoch
    record.val_loss = selection.losses[selection.best_epoch - 1]
    record.val = data.scores(outputs, data.split.val)
    logged = {name: value.item() for name, value in selection.logged.items() if value.isfinite()}
    record.logged = {name: float(f"{value:.7g}") for name, value in logged.items()} or None
    trained.describe(record)
    if selection.outputs is None and (problem := _mismatch(outputs, selection, data, grave_only=True)):
        raise RuntimeError(
            f"{problem}. This run can be scored only by the restored model, so keep all state in its layers"
        )
    if not data.run.tuning:
        _test(record, outputs, data)
        _score_again(record, trained, data)
        arrays |= _saved_arrays(trained, outputs, data)
        if arrays.get("embeddings") == {}:
            record.warn(NO_EMBEDDINGS)
    record.warn(*trained.warnings())
    return outcome


def _why_diverged(selection: Selection) -> str:
    if selection.best_epoch:
        return "the predictions are not finite"
    if any(map(math.isfinite, selection.losses)):
        return "no epoch had a finite loss and a finite validation score"
    return "the loss was never finite"


def _score_again(record: RunRecord, trained: Training, data: RunData) -> None:
    """Add what needs the restored model itself, with a warning if that is not the model that was selected."""
    run = data.run
    if not run.tests and run.save.isdisjoint(["timing", "weights", "embeddings"]):
        return
    restored = trained.outputs()
    problem = _mismatch(restored, trained.selection, data)
    unusable = _mismatch(restored, trained.selection, data, grave_only=True)
    if run.timed:
        record.timing = trained.timing()
    record.perturbed = {
        str(change): {} if unusable else data.scores(trained.outputs(change), data.split.test)
        for change in sorted(run.tests)
    } or None
    if problem:
        lost = " It gets no scores under perturbation." if unusable and run.tests else ""
        record.warn(
            f"{problem}.{lost} The main scores are those of the selected epoch, "
            "but saved weights, embeddings and timings may not be"
        )


def _mismatch(
    outputs: np.ndarray, selection: Selection, data: RunData, grave_only: bool = False
) -> str | None:
    """What is wrong, if a restored model's validation outputs are not those that selected it."""
    now, then = outputs[data.split.val], as_array(selection.val_outputs)
    if np.allclose(now, then, rtol=1e-3, atol=1e-3 * np.abs(then).max()):
        return None
    scores = [selection.score(torch.from_numpy(each)) for each in (now, then)]
    scores_alike = math.isclose(*scores, rel_tol=SCORE_TOLERANCE, abs_tol=SCORE_TOLERANCE)
    return None if grave_only and scores_alike else NOT_RESTORED


def _test(record: RunRecord, outputs: np.ndarray, data: RunData) -> None:
    nodes = data.split.test
    record.test = data.scores(outputs, nodes)
    record.collapse = data.target.collapse(outputs[nodes]) or None
    record.majority = data.scorer.trivial_scores(nodes)
    if (correct := data.target.correct(outputs[nodes], data.graph.labels[nodes])) is not None:
        record.slices = {by: groups.hits(nodes, correct) for by, groups in data.loaded.groups.items()}


def _saved_arrays(trained: Training, outputs: np.ndarray, data: RunData) -> Arrays:
    def per_node(**values: np.ndarray) -> dict[str, np.ndarray]:
        return values | data.graph.names | {"labels": data.graph.labels} | data.split.parts

    def embeddings() -> dict[str, np.ndarray]:
        """`hidden` tells them from the logits that some stores hold under this name."""
        values = trained.embeddings()
        return {} if values is None else per_node(embeddings=_halved(values), hidden=np.array(True))

    makers: dict[str, Callable[[], dict[str, np.ndarray]]] = {
        "curves": lambda: {
            name: np.asarray(values, np.float32) for name, values in trained.selection.curves.items()
        },
        "predictions": lambda: per_node(logits=data.target.in_own_units(outputs)),
        "embeddings": embeddings,
        "weights": trained.weights,
    }
    return {kind: make() for kind, make in makers.items() if kind in data.run.save}


def _halved(values: np.ndarray) -> np.ndarray:
    """The values in half precision, unless they are too large or too small for it."""
    return values.astype(np.float16) if 0.1 < np.abs(values).max() < np.finfo(np.float16).max else values
