"""Trained models out of a store: `load_model`, and `predict` with a file that joins back onto the user's table."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

from nodebench.datasets.targets import TARGETS
from nodebench.errors import InputError, StoreError, located, some, suggest, warn
from nodebench.models.build import load_weights
from nodebench.models.code.shipping import for_its_user, imported_metrics
from nodebench.models.devices import confined_to
from nodebench.models.process_state import library_patches
from nodebench.models.time_limit import TimeLimitExceeded, time_limit
from nodebench.models.user.adapter import unwrapped
from nodebench.results import load
from nodebench.results.store.files import write_file, writing
from nodebench.results.store.stored_cells import StoredCell
from nodebench.results.tables import formats
from nodebench.results.tables.names import row_of

from .api import SUITES_RUN, SuiteLike, as_suite
from .inputs import is_input
from .study.graph_sources import lone_source
from .study.study import make_study
from .submission.as_run import SuiteAsRun, suites_as_run
from .submission.replanning import as_its_invocation_asked, has_earlier_keys, plan_runs, run_of
from .training.captured_output import CapturedOutput
from .training.run_data import LoadedGraph, data_of
from .training.scoring import SCORE_TOLERANCE
from .training.selection import Predictions
from .training.training import ModuleTraining

LOSS_TOLERANCE = 1e-3
NO_WEIGHTS = "has no saved weights. Add save: [weights] and run again. A method has only its predictions."
WHOLE_NUMBER = r"0|-?[1-9]\d{0,17}"  # text that a whole number would give, as 7 is and 007 is not


def load_model(
    folder: str | Path, key: str, *, suite: SuiteLike | None = None, data_dir: str | Path | None = None
) -> nn.Module:
    """The model of the run with this key, with its saved weights, on the CPU and in evaluation mode.

    For a regression target, its outputs times its `target_std` plus its `target_mean` are in the target's units.
    The suite's files must be as they were. Pass `suite` if it had Python objects and another process ran it.
    """
    cell = next((cell for cell in load(folder).cells if any(run.key == key for run in cell.ok)), None)
    if cell is None:
        raise StoreError(f'{folder}: no finished run has the key "{key}". The keys are in runs.csv.')
    return _Restorer(cell, suite, data_dir).restore(key)[0]


def predictions(
    folder: Path,
    model: str | None,
    dataset: str | None,
    split: str | None,
    everything: bool,
    data_dir: Path | None,
) -> tuple[pd.DataFrame, int]:
    """The runs' mean predictions for the nodes that lack any label, or for all if none does; and how many runs."""
    cell = _chosen([cell for cell in load(folder).cells if not cell.perturbation], model, dataset, split)
    if not cell.ok:
        raise StoreError(f"{folder}: {cell.row} has no finished run on {cell.graph_name}.")
    if len(cell.ok) < cell.expected:
        warn(f"only {len(cell.ok)} of the {cell.expected} runs of {cell.row} have finished.")
    outputs, restorer = [], None
    for run in cell.ok:
        if not (nodes := cell.arrays(run.key, "predictions")):
            restorer = restorer or _Restorer(cell, None, data_dir)
            nodes = restorer.graph.names | {"labels": restorer.graph.labels}
            nodes["logits"] = restorer.restore(run.key)[1]
        outputs.append(nodes["logits"])
    assert nodes is not None
    target = TARGETS[cell.graph.target](tuple(nodes["classes"]))
    frame = pd.DataFrame({"id": nodes["ids"]} | target.decode(outputs, nodes["labels"]))
    labels = nodes["labels"]
    has_gap = np.isnan(labels).any(axis=1) if labels.ndim == 2 else ~target.labelled(labels)
    return frame[has_gap] if has_gap.any() and not everything else frame, len(cell.ok)


def _chosen(cells: list[StoredCell], model: str | None, dataset: str | None, split: str | None) -> StoredCell:
    """The cell that the options name. One may be left out where there is only one choice."""
    row = model and row_of(cells, model)
    options = [("model", "row", row), ("dataset", "graph_name", dataset), ("split", "split", split)]
    for flag, attribute, wanted in options:
        known = list(dict.fromkeys(getattr(cell, attribute) for cell in cells))
        matching = [name for name in known if name == wanted or not wanted]
        matching = matching or [name for name in known if name.lower() == str(wanted).lower()]
        if len(matching) != 1:
            problem = f'there is no "{wanted}"' if wanted else "the study has several"
            raise InputError(f"--{flag}: {problem}. {suggest(wanted or '', known)}")
        cells = [cell for cell in cells if getattr(cell, attribute) == matching[0]]
    return cells[0]


class _Restorer:
    """Plans a stored cell again, for the sake of its graph and its model's class."""

    def __init__(self, cell: StoredCell, suite: SuiteLike | None, data_dir: str | Path | None) -> None:
        self._cell = cell
        store = cell.store
        if not any(f"{run.key}.weights.npz" in store.array_names for run in cell.ok):
            raise StoreError(f"{cell.title} {NO_WEIGHTS}")
        as_run = SuiteAsRun(cell.latest, [cell], store)
        suite = suite or SUITES_RUN.get((store.folder.resolve(), cell.latest.suite))
        plugins = as_run.sources[1:] if suite else []  # the resolved suite lists these itself
        datasets = [*(cell.latest.added["datasets"] if suite else ()), cell.dataset]
        with located(f"{cell.title} cannot be built again"):
            again = as_suite(suite) if suite else as_run.suite
            study = make_study(
                again, store, datasets=datasets, models=[cell.label], plugins=plugins, data_dir=data_dir
            )
        self._files = study.files
        planned = next((each for each in study.cells if each.id == cell.id), None)
        if planned is None:
            raise InputError(f"the suite no longer has {cell.title}.")
        self.graph = planned.source.graph
        self._spec = study.specs[planned.model]
        planned = as_its_invocation_asked(planned, cell)
        if edited := planned.function_revisions.items() - cell.function_revisions.items():
            raise self._changed(min(edited)[0])
        with self._files.in_use():
            self._runs = plan_runs(cell, planned)

    def restore(self, key: str) -> tuple[nn.Module, np.ndarray]:
        """The model, and its outputs in the target's own units."""
        cell = self._cell
        record = cell.store.get(key, cell.latest.files)
        weights = cell.store.arrays(key, "weights")
        if record is None or weights is None:
            raise StoreError(f"run {key} {NO_WEIGHTS}")
        sources = self._runs.cell.sources
        if record.data_hash not in sources:
            raise self._changed(f"graph {cell.graph_name}")
        if changed := self._files.changed(record.files):
            raise self._changed(f"file {changed[0]}")
        run = run_of(self._runs, record)
        if run is None or not (run.key == key or has_earlier_keys(cell, self._runs)):
            raise self._changed(f"model {cell.model}")
        recipe = run.recipe
        if record.device != "cpu" and any("device" in step.asks for step in recipe.transforms):
            raise InputError(f"{cell.row} fits what its transform made on a GPU. Add save: [predictions].")
        loaded = LoadedGraph(recipe.graph, sources[recipe.graph].graph, torch.device("cpu"))
        with self._files.in_use():
            data = data_of(run, loaded, standardize=record.standardized is not False)
        try:
            with (
                time_limit(recipe.needs.time_limit),
                self._files.in_use(),
                confined_to(data.loaded.device),
                for_its_user(self._spec) as spec,
                CapturedOutput(echo=False).capture(),
            ):
                task = data.task(recipe.code, accelerate=False)
                restored = ModuleTraining(spec, task, data, recipe.train, None)
                restored.model.current_epoch = record.best_epoch or 1
                load_weights(restored.model, task, weights, record.attributes or {})
                logits = restored.outputs()
        except TimeLimitExceeded as error:
            raise InputError(f"{cell.row} cannot be built again: {error}.") from None
        except (RuntimeError, AttributeError):
            if run.key == key:
                raise
            raise self._changed(f"model {cell.model}") from None  # its weights no longer fit
        val_loss = restored.selection.evaluate(Predictions(torch.from_numpy(logits[data.split.val]))).loss
        if not math.isclose(val_loss, record.val_loss or 0, rel_tol=LOSS_TOLERANCE):
            if run.key != key:  # of an earlier version, so that only this shows an edit
                raise self._changed(f"model {cell.model}")
            if patched := library_patches():
                raise InputError(
                    f"{cell.row} gives other outputs than it did, since a plugin has patched {some(patched)}. "
                    "Add save: [predictions], or run this model in a suite without that plugin."
                )
        metric = cell.scorer
        with imported_metrics(recipe.own_metrics):
            now = data.scores(logits, data.split.val).get(cell.metric, np.nan)
        then = (record.val or {})[cell.metric]
        if not math.isclose(now, then, rel_tol=SCORE_TOLERANCE, abs_tol=SCORE_TOLERANCE):
            warn(
                f"{cell.row} scores {metric.format(now, 1)} on validation with its saved weights, and "
                f"{metric.format(then, 1)} as trained. Does it keep some state outside its layers? "
                "To keep the outputs of the selected epoch, add save: [predictions]."
            )
        model = unwrapped(restored.model).eval()
        for name, values in data.target.scaling.items():
            setattr(model, name, torch.from_numpy(values))
        return model, data.target.in_own_units(logits)

    def _changed(self, what: str) -> InputError:
        return InputError(f"the {what} has changed since {self._cell.row} was trained. Run the suite again.")


def check_place(out: Path, folder: Path) -> None:
    """Refuse a name that the study in `folder` reads, or would read once it is there."""
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out {out}: predictions are written as .csv or .parquet. Choose another name.")
    for as_run in suites_as_run(folder):
        read = {(as_run.suite.folder / name).resolve() for name in as_run.manifest.files}
        for entry in as_run.suite.datasets if out.exists() else ():
            if entry.function and (function := lone_source(entry, as_run.suite, None).function):
                read |= {path.resolve() for path in function.read.values()}
        if is_input(out, as_run.suite) or out.resolve() in read:
            raise InputError(
                f"--out {out}: the study reads a file of that name, so predictions would be taken for its input. "
                "Choose another, such as predictions.csv."
            )


def write_predictions(frame: pd.DataFrame, out: Path) -> None:
    """Only earlier predictions, with the same columns, are replaced."""
    if out.exists() and _header(out) != list(frame):
        raise InputError(f"--out {out}: that exists, and holds no such predictions. Choose another name.")
    if out.suffix.lower() == ".parquet":
        texts = [name for name in ("id", "prediction") if name in frame and frame[name].dtype.kind == "O"]
        whole = [name for name in texts if frame[name].str.fullmatch(WHOLE_NUMBER).all()]
        content = frame.astype(dict.fromkeys(whole, "int64")).to_parquet(index=False)
    else:
        content = formats.csv(frame).encode()
        if content != frame.to_csv(index=False, lineterminator="\n").encode():
            warn(
                f"{out}: text that a spreadsheet would take for a formula has an apostrophe before it. "
                "For the exact text, write a .parquet file."
            )
    with writing(out):
        write_file(out, content)


def _header(path: Path) -> list[str]:
    try:
        frame = pd.read_parquet(path) if path.suffix.lower() == ".parquet" else pd.read_csv(path, nrows=0)
        return list(frame)
    except (OSError, ValueError):
        return []
