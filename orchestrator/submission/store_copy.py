"""A package's store: the cells that the tables show, with their runs, written anew."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from nodebench.models.code.files import ABSENT, FOLDER, PLUGIN, Digests
from nodebench.results.store.files import ARRAY_KINDS, PER_NODE, Store
from nodebench.results.store.manifest import Manifest, ManifestCell
from nodebench.results.store.records import RunRecord, Status
from nodebench.results.store.stored_cells import StoredCell

from .as_run import as_listed


def records_of(cell: StoredCell) -> list[RunRecord]:
    """The records that count for a cell, those of its search included."""
    records = [cell.store.get(run.key, cell.latest.files) for run in (*cell.runs, *cell.tuning)]
    records += [cell.store.failed_refit(run.key) for run in cell.failed_refits]
    return list(filter(None, records))


def portable(files: Digests) -> Digests:
    """Of all that users' code looked at, what a package holds: the files that it opened by a relative path."""
    return {
        name: digest
        for name, digest in files.items()
        if digest not in (ABSENT, FOLDER, PLUGIN) and not name.endswith("/") and not Path(name).is_absolute()
    }


def copy_store(manifest: Manifest, cells: list[StoredCell], folder: Path, anonymous: bool) -> None:
    """Add a suite to the store in `folder`. Outputs for each node stay out where `manifest` leaves out the graph."""
    with Store(folder) as store:
        for cell in cells:
            private = cell.dataset in manifest.left_out
            for record in records_of(cell):
                if (stored := store.get(record.key)) is None or stored.time != record.time:
                    store.add(_packed(record, anonymous), {})
                _copy_arrays(
                    cell.store, store, record.key, set(ARRAY_KINDS) - (PER_NODE if private else set())
                )
            if cell.names and not private:
                _copy_arrays(cell.store, store, cell.names, ["names"])
        names = {name for cell in cells for name in (f"datasets:{cell.dataset}", f"models:{cell.label}")}
        packaged = replace(
            manifest,
            current=manifest.current | {cell.id: cell.fingerprint for cell in cells},
            entries=dict.fromkeys([*manifest.entries, *sorted(names)], "suite"),
            added={"datasets": [], "models": []},
            graphs={cell.data_hash: cell.graph for cell in cells},
            cells=[_manifest_cell(cell, anonymous) for cell in cells],
            files=portable(manifest.files),
        )
        store.add_manifest(packaged)


def _copy_arrays(source: Store, target: Store, key: str, kinds: Collection[str]) -> None:
    for kind in kinds:
        lacking = f"{key}.{kind}.npz" in source.array_names and f"{key}.{kind}.npz" not in target.array_names
        if lacking and (arrays := source.arrays(key, kind)) is not None:
            target.add_arrays(key, kind, arrays)


def _packed(record: RunRecord, anonymous: bool) -> RunRecord:
    record = replace(record, files=record.files and portable(record.files))
    if anonymous:  # no pattern finds every name in a text that a model wrote, so those go whole
        record.host = record.node = record.output = record.traceback = record.warnings = None
        if record.status is Status.FAILED:
            error = (record.reason or "").partition(":")[0]
            record.reason = error if error.isidentifier() and error.endswith("Error") else "an error"
    return replace(record, checksum=record.whole_checksum())


def _manifest_cell(cell: StoredCell, anonymous: bool) -> ManifestCell:
    warnings = [text for text in cell.graph_warnings if "not read:" not in text]  # those name other files
    return replace(as_listed(cell), graph_warnings=[] if anonymous else warnings)
