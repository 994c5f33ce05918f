"""A store's suites as they were run, each with the cells that the tables show of it."""

import copy
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nodebench.errors import StoreError
from nodebench.orchestrator.config.suite import Suite
from nodebench.results.store.current import current_cells
from nodebench.results.store.files import Store
from nodebench.results.store.manifest import Manifest, SuiteKeys
from nodebench.results.store.stored_cells import StoredCell

EARLIER_SEARCH = {"within_split": False, "seeds": 3}  # the defaults of version 0.3.0


@dataclass
class SuiteAsRun:
    """A suite's newest manifest, with all that it did not ask for as `not_chosen`, and its cells in the tables."""

    manifest: Manifest
    cells: list[StoredCell]
    store: Store

    @property
    def keys(self) -> SuiteKeys:
        """A copy of the resolved suite."""
        return copy.deepcopy(self.manifest.resolved) or self._earlier_keys()

    @cached_property
    def suite(self) -> Suite:
        """A package's own file, or else the resolved suite. If its files have moved, they may be where we work."""
        if self.manifest.suite_file:
            return Suite.load(self.store.folder / self.manifest.suite_file)
        suite = Suite(**self.keys)
        files = [*suite.plugins, suite.preset, *(entry.path or entry.name for entry in suite.datasets)]
        folders = [self.sources[0], Path.cwd()]
        found = [sum((folder / name).exists() for name in files if name) for folder in folders]
        return suite.in_folder(folders[found.index(max(found))])

    @property
    def sources(self) -> list[Path]:
        """The suite's folder, and each plugin that a flag named."""
        folder = self.store.folder.resolve()
        return [(folder / path).resolve() for path in self.manifest.sources] or [Path.cwd()]

    def _earlier_keys(self) -> SuiteKeys:
        """Version 0.3.0 and those before it stored the suite and its flags apart."""
        manifest = self.manifest
        keys: SuiteKeys = copy.deepcopy(manifest.definition) | {"name": manifest.suite}
        home, *plugins = self.sources
        keys["plugins"] = [*keys.get("plugins", []), *(os.path.relpath(path, home) for path in plugins)]
        for kind, names in manifest.added.items():
            keys[kind] += [{"name": name} for name in names]
        if len(seeds := {cell.seeds for cell in self.cells}) == 1:
            keys["seeds"] = seeds.pop()
        searches = [part.get("search") for part in (keys, *keys["datasets"], *keys["models"])]
        if isinstance(searches[0], dict):  # the entries' searches are laid over it
            del searches[1:]
        for search in (search for search in searches if isinstance(search, dict)):
            search |= EARLIER_SEARCH | search
        return keys


def suites_as_run(folder: Path) -> list[SuiteAsRun]:
    """One for each suite of the store, oldest first."""
    store = Store(folder.expanduser())
    cells, manifests = current_cells(store) if store.exists else ([], [])
    if not any(cell.ok for cell in cells):
        raise StoreError(
            f"{folder}: there are no finished runs here. Name the --out of a run, or an unpacked package."
        )
    if len({(cell.id, cell.fingerprint) for cell in cells}) > len({cell.id for cell in cells}):
        raise StoreError(
            f"{folder} merges stores whose suites differ. List all rows in one suite and run it with "
            f"--out {folder}; stored runs are not trained again."
        )
    fullest = {cell.id: cell for cell in sorted(cells, key=lambda cell: len(cell.ok))}
    suites = []
    for manifest in {manifest.suite: manifest for manifest in reversed(manifests)}.values():
        not_chosen = set(manifest.not_chosen if manifest.resolved else manifest.current)
        not_chosen |= {cell.id for cell in cells if cell.listed_by.id != manifest.id}
        if own := [cell for cell in cells if cell.suite == manifest.suite and fullest[cell.id] is cell]:
            suites.append(SuiteAsRun(replace(manifest, not_chosen=sorted(not_chosen)), own, store))
    return suites
