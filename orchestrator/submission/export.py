"""`export`: a study's supplementary package, put together in a temporary folder, checked, and zipped."""

import io
import itertools
import os
import re
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from nodebench.datasets.node_text import encoder_files, encoder_hash
from nodebench.errors import InputError, InputWarning, some, warn
from nodebench.models.code.files import ABSENT, FOLDER, PLUGIN, Digests
from nodebench.orchestrator.study.graph_sources import encoder_folder
from nodebench.orchestrator.study.overrides import presets
from nodebench.results import report
from nodebench.results.report.winners import as_yaml
from nodebench.results.store.files import ARRAY_KINDS, PER_NODE, Store, write_file, writing
from nodebench.results.store.manifest import Manifest, ManifestCell, SuiteKeys
from nodebench.results.store.records import RunRecord, Status
from nodebench.results.store.stored_cells import StoredCell

from . import installation, own_files
from .anonymity import Giveaways
from .as_run import SuiteAsRun, suites_as_run
from .checksums import files_in, write_file_list
from .replanning import Replanning


def export(folder: Path, out: Path, anonymous: bool, graphs: bool, data_dir: Path | None) -> list[Path]:
    """Write the package of the study in `folder`, and return the user's own files in it. It must pass `verify`."""
    if out.suffix.lower() != ".zip":
        raise InputError(f"--out {out}: a package is a zip file, so end its name with .zip.")
    is_package = zipfile.is_zipfile(out) and zipfile.Path(out, f"{installation.SOURCE}/").exists()
    if out.exists() and not is_package:
        raise InputError(f"--out {out}: that exists, and is no package of nodebench. Choose another name.")
    plans = [_checked(each, graphs, data_dir) for each in suites_as_run(folder)]
    records = [record for plan in plans for cell in plan.as_run.cells for record in records_of(cell)]
    places = own_files.code_places([group for plan in plans for group in _code_groups(plan, graphs)])
    with tempfile.TemporaryDirectory() as temporary, writing(out):
        package = Path(temporary).resolve()
        own_files.copy_files({str(place): path for path, place in places.items()}, package)
        for plan in plans:
            as_run = plan.as_run
            own_files.copy_modules(plan, package)
            home = places.get(as_run.suite.folder.resolve(), Path())
            keys, left_out = _packaged_suite(as_run, package, home, places, graphs, anonymous)
            left_out += [label for label, function in plan.functions.items() if function.read and not graphs]
            left_out += [each.dataset for each in plan.problems if each.dataset not in ("", *left_out)]
            file = home / ("suite.yaml" if len(plans) == 1 else f"suite-{as_run.manifest.suite}.yaml")
            write_file(package / file, as_yaml(keys).encode())
            manifest = replace(as_run.manifest, definition=keys, resolved=keys, suite_file=file.as_posix())
            manifest.sources, manifest.left_out = [home.as_posix()], left_out
            copy_store(manifest, as_run.cells, package, anonymous)
            if left_out and not graphs:
                warn(
                    f"the package leaves out these graphs, with their predictions and embeddings: {some(left_out)}. "
                    "A reviewer cannot verify their runs. To include them, add --graphs."
                )
        installation.copy_nodebench(package)
        packaged = suites_as_run(package)
        _check_package(packaged, package, data_dir)
        report(package)
        requirements = installation.requirements(records, package, packaged)
        write_file(package / "requirements.txt", requirements.encode())
        python = installation.stored_version(records, "python") or sys.version
        write_file(package / "README.md", installation.readme(package, packaged, python).encode())
        if anonymous:
            code = [*(plan.files.home for plan in plans), *(path.parent for path in places if path.is_file())]
            _scan(package, Giveaways([folder, package, *code], records))
        write_file_list(package)
        write_file(out, _zipped(package))
        return list(filter(_is_own, (path.relative_to(package) for path in files_in(package))))


def _checked(as_run: SuiteAsRun, graphs: bool, data_dir: Path | None) -> Replanning:
    """The suite, planned again from the files that are to go in the package. They must be those that were trained."""
    plan = Replanning(as_run, data_dir)
    refusals = []
    for problem in plan.problems:
        if problem.kind == "fault" or (graphs and problem.kind == "graph"):
            refusals.append(problem.text)
        else:
            warn(problem.text)
    if refusals:
        raise InputError(f"{as_run.store.folder} is not exported: {' Also, '.join(refusals)}")
    return plan


def _code_groups(plan: Replanning, graphs: bool) -> list[list[Path]]:
    """Each plugin's files. If code read other files, all are one group with the suite's folder, where code runs."""
    records = (record for cell in plan.as_run.cells for record in records_of(cell))
    read = plan.files.paths(plan.files.names.union(*(record.files or () for record in records)))
    for function in plan.functions.values() if graphs else ():
        read |= function.read
    if absolute := [name for name in read if Path(name).is_absolute()]:
        warn(
            f"your code opens {some(absolute)} by a path that another machine will lack, and the package does not "
            "have that. Make it relative to the suite's folder, and run the suite again."
        )
    groups = list(plan.plugins.values())
    data = [path for name, path in read.items() if name not in absolute]
    return [[plan.files.home, *data, *itertools.chain(*groups)]] if data else groups


def _packaged_suite(
    as_run: SuiteAsRun, package: Path, home: Path, places: dict[Path, Path], graphs: bool, anonymous: bool
) -> tuple[SuiteKeys, list[str]]:
    """Copy the files that the suite names. Returns its keys for its new `home`, and the graphs that stay out."""
    keys, suite = as_run.keys, as_run.suite
    top = Path(os.path.relpath(package, package / home))
    inputs = Path("inputs", suite.name)
    left_out = []
    for number, entry in enumerate(suite.datasets):
        if source := own_files.own_graph(entry, suite):
            place = Path("graphs", re.sub(r"[^\w.-]+|^\.", "_", source.label))
            keys["datasets"][number] = own_files.packed_entry(entry, source, top / place)
            if graphs and any(cell.dataset == source.label for cell in as_run.cells):
                own_files.copy_files(own_files.graph_files(entry, source), package / place)
            else:
                left_out.append(source.label)
        if encoder := encoder_folder(entry, suite):
            place = Path("graphs", f"encoder-{encoder_hash(encoder)[:8]}")
            keys["datasets"][number]["encoder"] = (top / place).as_posix()
            own_files.copy_files(encoder_files(encoder) if graphs else {}, package / place)
    if suite.plugins:
        paths = [places[(suite.folder / Path(path).expanduser()).resolve()] for path in suite.plugins]
        keys["plugins"] = [os.path.relpath(package / path, package / home) for path in paths]
    for key, name in {"cited": suite.cited, "preset": suite.preset}.items():
        if name and (key == "cited" or name.lower() not in presets()):
            copy = _copy_input(key, suite.folder / Path(name).expanduser(), package / inputs, anonymous)
            keys[key] = (top / inputs / copy).as_posix()
    if anonymous:
        keys.pop("description", None)
    return keys, left_out


def _copy_input(key: str, path: Path, inputs: Path, anonymous: bool) -> str:
    """Copy a file that the suite names, or the store whose winners it takes. Returns its name in `inputs`."""
    if path.is_file():
        own_files.copy_files({key + path.suffix: path}, inputs)
        return key + path.suffix
    for tuned in suites_as_run(path):
        keys: SuiteKeys = {"datasets": [], "models": []}  # only its winners are used
        manifest = replace(tuned.manifest, definition=keys, resolved=keys, sources=["."], cited=[])
        manifest.left_out = list(dict.fromkeys(cell.dataset for cell in tuned.cells))
        copy_store(manifest, tuned.cells, inputs / "tuning", anonymous)
    return "tuning"


def _check_package(suites: list[SuiteAsRun], package: Path, data_dir: Path | None) -> None:
    """Plan the cells once more from the package's own files, as a reviewer will."""
    packed = files_in(package)
    for as_run in suites:
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # the originals have had them
            plan = Replanning(as_run, data_dir)
        for problem in (problem for problem in plan.problems if problem.kind in ("fault", "graph")):
            raise InputError(f"the package would not work, as {problem.text.replace(f'{package}/', '')}")
        found = [path for files in plan.plugins.values() for path in files]
        if outside := [path for path in found if not path.is_relative_to(package)]:
            warn(
                f"a plugin finds {some(outside)} by a path that another machine will lack. "
                "Make that relative to the plugin's __file__, and run the suite again."
            )
    for written in set(files_in(package)).difference(packed):  # by the plugins, such as a log
        written.unlink()


def _is_own(place: Path) -> bool:
    return place.parts[0] in own_files.OWN_FOLDERS and place.parts[2:4] != ("tuning", "store")


def _scan(package: Path, giveaways: Giveaways) -> None:
    """Warn of what the user's files and names give away, and refuse a path elsewhere. The report adds nothing."""
    for path in files_in(package):
        place = path.relative_to(package)
        is_suite = place.match("suite*.yaml")
        if not is_suite and place.parts[0] not in ("store", *own_files.OWN_FOLDERS):
            continue
        found = giveaways.found_in(path, _is_own(place) or is_suite)
        if names := giveaways.names.findall(place.as_posix()):
            found.setdefault("name", set()).update(names)
        if "path" in found and not _is_own(place):
            raise InputError(
                f"--anonymous: {place} would hold the path {min(found['path'])}, so nothing is written. "
                "Make it relative in the suite, or take it out, and run the suite again."
            )
        if found:
            texts = some(f'the {kind} "{text}"' for kind in found for text in sorted(found[kind]))
            warn(f"not anonymous: {place} has {texts}. Change that in your files, and export again.")


def _zipped(package: Path) -> bytes:
    """The folder as a zip file, with no owners and no dates."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in files_in(package):
            entry = zipfile.ZipInfo(path.relative_to(package).as_posix())
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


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
            kinds = set(ARRAY_KINDS) - (PER_NODE if private else set())
            for record in records_of(cell):
                if (stored := store.get(record.key)) is None or stored.time != record.time:
                    store.add(_packed(record, anonymous), {})
                _copy_arrays(cell.store, store, record.key, kinds)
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
    return replace(cell, graph_warnings=[] if anonymous else warnings)
