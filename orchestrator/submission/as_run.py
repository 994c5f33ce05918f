"""A store's suites as they were run, each with the cells that the tables show of it."""

import copy
import os
from dataclasses import dataclass
from pathlib import Path

from nodebench.errors import StoreError
from nodebench.orchestrator.config.suite import Suite
from nodebench.results.store.current import current_cells
from nodebench.results.store.files import Store
from nodebench.results.store.manifest import Manifest, SuiteKeys
from nodebench.results.store.stored_cells import StoredCell


@dataclass
class SuiteAsRun:
    """A suite's newest manifest, and the stored cells that the tables show of it."""

    manifest: Manifest
    cells: list[StoredCell]
    store: Store

    @property
    def keys(self) -> SuiteKeys:
        """A copy of the resolved suite. A store of version 0.3.0 or earlier has its flags apart."""
        manifest = self.manifest
        if manifest.resolved:
            return copy.deepcopy(manifest.resolved)
        keys: SuiteKeys = copy.deepcopy(manifest.definition) | {"name": manifest.suite}
        home, *plugins = self._sources
        keys["plugins"] = [*keys.get("plugins", []), *(os.path.relpath(path, home) for path in plugins)]
        for kind, names in manifest.added.items():
            keys[kind] += [{"name": name} for name in names]
        if len(seeds := {cell.seeds for cell in self.cells}) == 1:
            keys["seeds"] = seeds.pop()
        return keys

    @property
    def suite(self) -> Suite:
        """The suite in its file's folder, or in the working one if more of its files are there."""
        suite = Suite(**self.keys)
        files = [*suite.plugins, suite.preset, *(entry.path or entry.name for entry in suite.datasets)]

        def found_in(folder: Path) -> int:
            return sum((folder / name).exists() for name in files if name)

        return suite.in_folder(max(self._sources[0], Path.cwd(), key=found_in))

    @property
    def _sources(self) -> list[Path]:
        return [(self.store.folder.resolve() / path).resolve() for path in self.manifest.sources] or [
            Path.cwd()
        ]


def suites_as_run(folder: Path) -> list[SuiteAsRun]:
    """One for each suite of the store, oldest first; and one for each merged store that has other cells."""
    store = Store(folder.expanduser())
    cells, manifests = current_cells(store) if store.exists else ([], [])
    if not any(cell.ok for cell in cells):
        raise StoreError(
            f"{folder}: there are no finished runs here. Name the --out of a run, or an unpacked package."
        )
    newest = {manifest.suite: manifest for manifest in reversed(manifests)}
    members: dict[str, dict[str, StoredCell]] = {manifest.id: {} for manifest in manifests}
    for cell in sorted(cells, key=lambda cell: len(cell.ok)):  # of two copies, the fuller one stays
        same = newest[cell.suite].current.get(cell.id) == cell.fingerprint
        members[newest[cell.suite].id if same else cell.latest.id][cell.id] = cell
    return [
        SuiteAsRun(manifest, [cell for cell in cells if members[manifest.id].get(cell.id) is cell], store)
        for manifest in reversed(manifests)
        if members[manifest.id]
    ]
