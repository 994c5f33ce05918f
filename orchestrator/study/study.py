"""A study: the cells that one invocation asks for, checked against their graphs and models."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nodebench.errors import InputError, warn
from nodebench.models.code.discovery import load_plugins
from nodebench.models.code.files import Files, files_in_use
from nodebench.models.registry import ModelSpec
from nodebench.orchestrator.config.cited_file import read_cited
from nodebench.orchestrator.config.suite import Suite
from nodebench.results.store.files import Store
from nodebench.results.store.manifest import Manifest, SuiteKeys

from . import checks
from .cell import Cell
from .entry_list import EntryList
from .expansion import SuiteExpander
from .keys import digest, newer_options

SHARED_KEYS = ("splits", "metric", "preset", "train", "overrides", "search")  # all that shapes an added cell


@dataclass(frozen=True)
class Study:
    """The cells of one invocation, with their graphs and models' code. It reaches a cluster as one pickle.

    Attributes:
        manifest: without its graphs and cells, which the planner fills in.
        files: those that its users' code reads.
        specs: the models as this process has them. They stay behind when it is pickled.
    """

    cells: list[Cell]
    manifest: Manifest
    files: Files
    specs: dict[str, ModelSpec]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"specs": {}}


def make_study(suite: Suite, store: Store, **flags: Any) -> Study:
    """The study that a suite and some flags ask for. What flags added to the suite in `store` stays."""
    with Files(suite.folder).in_use():
        return _make_study(suite, store, **flags)


def _make_study(
    suite: Suite,
    store: Store,
    datasets: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    seeds: int | None = None,
    plugins: Sequence[str | Path] = (),
    data_dir: str | Path | None = None,
) -> Study:
    earlier = next((manifest for manifest in store.manifests() if manifest.suite == suite.name), None)
    files_in_use().recall(earlier.files if earlier else ())
    if seeds is not None and seeds < 1:
        raise InputError(f"--seeds: {seeds} should be at least 1.")
    own_plugins = [suite.folder / Path(path).expanduser() for path in suite.plugins]
    files = [*own_plugins, *map(Path, plugins)]
    by_flag = [spec.name for specs in load_plugins(files)[len(own_plugins) :] for spec in specs]
    if plugins and not by_flag and models is None:
        warn('--plugin adds no model. For one, put @register("a-name") above its class.')
    dataset_list = EntryList(suite, "datasets", datasets, earlier)
    model_list = EntryList(suite, "models", models, earlier, also=by_flag if models is None else ())

    expander = SuiteExpander(suite, data_dir)
    if expander.winners.folder and expander.winners.folder.resolve() == store.folder.resolve():
        raise InputError(f"{suite.place('preset')}: that is this study's own folder. Choose another --out.")
    expanded = list(expander.cells(dataset_list.all, model_list.all))
    expander.check_whole()
    cells = [
        replace(cell, seeds=seeds or cell.seeds)
        for cell in expanded
        if cell.place in dataset_list.chosen and cell.model_place in model_list.chosen
    ]
    if not cells:
        raise InputError("--datasets and --models: the suite runs none of those models on those datasets.")
    checks.check_references(suite, dataset_list, model_list, expander.axis_names)
    checks.check_graphs(cells)
    checks.check_own_perturbations(cells)
    checks.check_seeds(cells)
    expander.winners.check_graphs({cell.source for cell in cells})
    cited = read_cited(suite)
    checks.check_shown(suite, cited, expanded, cells)
    checks.check_own_splits(cells)
    expander.refuse_beyond_limit(sum(cell.seeds * cell.repeats + cell.tuning_runs for cell in cells))
    logged = checks.check_own_models(cells, expander.specs)
    checks.check_shown_metrics(suite, cells, None if models else logged, datasets is None)

    definition = suite.written()
    sources = [Path(path).expanduser().resolve() for path in (suite.folder, *plugins)]
    manifest = Manifest(
        suite=suite.name,
        definition=definition,
        context=digest(
            [definition.get(key) for key in SHARED_KEYS]
            + newer_options(inductive=definition.get("inductive"), sampling=definition.get("sampling"))
        ),
        current={cell.id: cell.fingerprint for cell in expanded},
        entries=dataset_list.origins() | model_list.origins(),
        added={"datasets": dataset_list.added, "models": model_list.added},
        sources=[os.path.relpath(path, store.folder.resolve()) for path in sources],
        cited=cited,
        not_chosen=sorted({cell.id for cell in expanded} - {cell.id for cell in cells}),
        resolved=_with_flags(suite, [dataset_list, model_list], plugins, seeds),
    )
    return Study(cells, manifest, files_in_use(), expander.specs)


def _with_flags(
    suite: Suite, lists: list[EntryList], plugins: Sequence[str | Path], seeds: int | None
) -> SuiteKeys:
    """The keys of a suite that, in the same folder and with no flags, has the same cells."""
    keys = suite.written() | {each.kind: [value.written() for _, value in each.all] for each in lists}
    keys["name"] = suite.name
    if plugins:
        keys["plugins"] = [*suite.plugins, *(suite.relative(path) for path in plugins)]
    if seeds:
        keys["seeds"] = seeds
        for dataset in keys["datasets"]:
            dataset.pop("seeds", None)
    return keys
