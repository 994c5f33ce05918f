"""`export`: a study's supplementary package, put together in a temporary folder, checked, and zipped."""

import io
import json
import sys
import tempfile
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

from nodebench.errors import InputError, InputWarning, some, warn
from nodebench.orchestrator.study.graph_sources import dataset_label
from nodebench.orchestrator.study.overrides import presets
from nodebench.results import report
from nodebench.results.report.winners import as_yaml
from nodebench.results.store.files import write_file, writing
from nodebench.results.store.manifest import SuiteKeys

from . import installation, own_files
from .anonymity import PATH, Anonymizer
from .as_run import SuiteAsRun, suites_as_run
from .readme import readme, suite_file
from .replanning import Replanning, replan
from .store_copy import copy_store, records_of
from .verify import edited_runs


def export(folder: Path, out: Path, anonymous: bool, graphs: bool, data_dir: Path | None) -> None:
    """Write the package of the study in `folder`. Raises InputError if a reviewer could not verify it."""
    if out.suffix.lower() != ".zip":
        raise InputError(f"--out {out}: a package is a zip file, so end its name with .zip.")
    suites = suites_as_run(folder)
    if len({each.manifest.suite for each in suites}) < len(suites):
        raise InputError(
            f"{folder} merges stores whose suites differ. List all rows in one suite and run it with "
            f"--out {folder}; stored runs are not trained again."
        )
    replannings = [_checked(each, graphs, data_dir) for each in suites]
    records = [record for each in suites for cell in each.cells for record in records_of(cell)]
    plugin_files = {plugin: files for each in replannings for plugin, files in each.files.items()}
    with tempfile.TemporaryDirectory() as temporary, writing(out):
        package = Path(temporary).resolve()
        homes = [each.suite.folder for each in suites] + [path.parent for path in plugin_files]
        anonymizer = Anonymizer([folder, package, *homes], records) if anonymous else None
        plugins = own_files.copy_plugins(plugin_files, package)
        for as_run, replanning in zip(suites, replannings, strict=True):
            own_files.copy_modules(replanning, package)
            keys, left_out = _packaged_suite(as_run, package, plugins, graphs, anonymizer)
            left_out += [
                problem.dataset for problem in replanning.problems if problem.dataset not in left_out
            ]
            write_file(package / suite_file(as_run, len(suites) == 1), as_yaml(keys).encode())
            manifest = replace(as_run.manifest, definition=keys, resolved=keys, left_out=left_out)
            copy_store(manifest, as_run.cells, package, anonymizer)
            if left_out and not graphs:
                warn(
                    f"the package leaves out these graphs, with their predictions and embeddings: {some(left_out)}. "
                    "A reviewer cannot verify their runs. To include them, add --graphs."
                )
        packaged = suites_as_run(package)
        _check_package(packaged, package, data_dir)
        report(package)
        installation.copy_nodebench(package)
        codes = [code for each in replannings for code in own_files.all_codes(each)]
        sources = [*package.glob("code/**/*.py"), *package.glob("modules/**/*.py")]
        write_file(package / "requirements.txt", installation.requirements(records, codes, sources).encode())
        python = installation.stored_version(records, "python") or sys.version
        write_file(package / "README.md", readme(package, packaged, ".".join(python.split(".")[:2])).encode())
        if anonymizer:
            _scan(package, anonymizer)
        write_file(out, _zipped(package))


def _checked(as_run: SuiteAsRun, graphs: bool, data_dir: Path | None) -> Replanning:
    """The suite, built again from the files that are to go in the package. They must be those that were trained."""
    replanning = replan(as_run, data_dir)
    refusals = []
    for problem in edited_runs(as_run.cells) + replanning.problems:
        if problem.kind == "code" or (graphs and problem.kind == "graph"):
            refusals.append(problem.text)
        else:
            warn(problem.text)
    if refusals:
        raise InputError(f"{as_run.store.folder} is not exported: {' Also, '.join(refusals)}")
    if unfinished := [f"{c.row} on {c.graph_name}" for c in as_run.cells if len(c.ok) < c.expected]:
        warn(f"some runs have no score, and the package shows that: {some(unfinished)}.")
    return replanning


def _packaged_suite(
    as_run: SuiteAsRun, package: Path, plugins: dict[Path, str], graphs: bool, anonymizer: Anonymizer | None
) -> tuple[SuiteKeys, list[str]]:
    """Copy the files that the suite names. Returns its keys with their new paths, and the graphs that stay out."""
    keys = as_run.keys
    suite = as_run.suite
    inputs = Path("inputs", suite.name)
    left_out = []
    for number, entry in enumerate(suite.datasets):
        if found := own_files.own_graph(keys["datasets"][number], number, suite):
            keys["datasets"][number], files = found
            if graphs:
                own_files.copy_files(files, package)
            else:
                left_out.append(dataset_label(entry, suite.folder))
    if suite.plugins:
        keys["plugins"] = [
            plugins[(suite.folder / Path(path).expanduser()).resolve()] for path in suite.plugins
        ]
    if suite.cited:
        keys["cited"] = (inputs / "cited.csv").as_posix()
        write_file(package / keys["cited"], own_files.cited_csv(as_run.manifest.cited))
    if suite.preset and suite.preset.lower() not in presets():
        keys["preset"] = _copy_preset(
            suite.folder / Path(suite.preset).expanduser(), package, inputs, anonymizer
        )
    if anonymizer and suite.description:
        keys["description"] = anonymizer(suite.description)
    if anonymizer and (path := PATH.search(json.dumps(keys))):
        raise InputError(
            f"--anonymous: the suite has the path {path[0]}, and a setting is part of its runs' keys. "
            "Make it a relative path, and run the suite again."
        )
    return keys, left_out


def _copy_preset(path: Path, package: Path, inputs: Path, anonymizer: Anonymizer | None) -> str:
    """Copy a file of overrides, or the store of the study whose winners the suite takes. Returns its place."""
    if path.is_file():
        own_files.copy_files({inputs / "preset.yaml": path}, package)
        return (inputs / "preset.yaml").as_posix()
    for tuned in suites_as_run(path):
        own = anonymizer and Anonymizer(
            [path, tuned.suite.folder], (r for c in tuned.cells for r in records_of(c))
        )
        definition = own(tuned.manifest.definition) if own else tuned.manifest.definition
        datasets = list(dict.fromkeys(cell.dataset for cell in tuned.cells))
        manifest = replace(tuned.manifest, definition=definition, resolved=None, left_out=datasets)
        copy_store(manifest, tuned.cells, package / inputs / "tuning", own)
    return (inputs / "tuning").as_posix()


def _check_package(suites: list[SuiteAsRun], package: Path, data_dir: Path | None) -> None:
    """Build the cells once more from the package's own files, as a reviewer will."""
    for as_run in suites:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InputWarning)  # they were given for the originals
            replanning = replan(as_run, data_dir)
        for problem in (problem for problem in replanning.problems if problem.kind != "left out"):
            raise InputError(
                f"the package would not work, as {problem.text.replace(f'{package}/', '')} "
                "A package holds a plugin's Python files, but not the files that they open."
            )
        found = [path for files in replanning.files.values() for path in files]
        if outside := [path for path in found if not path.is_relative_to(package)]:
            warn(
                f"a plugin finds {some(outside)} by a path that another machine will lack. "
                "Make that relative to the plugin's __file__, and run the suite again."
            )


def _scan(package: Path, anonymizer: Anonymizer) -> None:
    """Warn of what the user's own files give away, and of names. Refuse a path in any file that was written here."""
    named: dict[str, list[str]] = {}
    for path in _files(package):
        place = path.relative_to(package)
        own = place.parts[0] in own_files.OWN_FOLDERS and "store" not in place.parts
        found = anonymizer.found_in(path, own or place.match("suite*.yaml"))
        if place.parts[0] == installation.SOURCE:  # a name such as "max" is bound to be a word of it
            found.pop("name", None)
        for name in anonymizer.names_in(place.as_posix()):
            named.setdefault(name, []).append(f"the name of {place}")
        if own and found:
            texts = some(f'the {kind} "{text}"' for kind in found for text in sorted(found[kind]))
            warn(f"not anonymous: your file {place} has {texts}. Edit the original, and export again.")
        elif "path" in found:
            raise InputError(
                f"--anonymous: {place} would hold the path {min(found['path'])}, so nothing is written. "
                "Take it out of the suite's labels and settings, and run the suite again."
            )
        else:
            for name in (text for texts in found.values() for text in texts):
                named.setdefault(name, []).append(str(place))
    for name, places in named.items():
        warn(
            f'not anonymous: "{name}" is in {some(places, 4)}. Change the label, setting or name that has it.'
        )


def _files(package: Path) -> list[Path]:
    return sorted(path for path in package.rglob("*") if path.is_file())


def _zipped(package: Path) -> bytes:
    """The folder as a zip file, with no owners and no dates."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in _files(package):
            entry = zipfile.ZipInfo(path.relative_to(package).as_posix())
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
