"""`export`: a study's supplementary package, put together in a temporary folder, checked, and zipped."""

import io
import itertools
import os
import sys
import tempfile
import warnings
import zipfile
from collections import defaultdict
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
from .anonymity import Giveaways
from .as_run import SuiteAsRun, suite_file, suites_as_run
from .checksums import edited_records, files_in, write_file_list
from .readme import readme
from .replanning import Replanning
from .store_copy import copy_store, records_of


def export(folder: Path, out: Path, anonymous: bool, graphs: bool, data_dir: Path | None) -> list[Path]:
    """Write the package of the study in `folder`, and return the user's own files in it. It must pass `verify`."""
    _check_place(out)
    suites = suites_as_run(folder)
    if len({each.manifest.suite for each in suites}) < len(suites):
        raise InputError(
            f"{folder} merges stores whose suites differ. List all rows in one suite and run it with "
            f"--out {folder}; stored runs are not trained again."
        )
    plans = [_checked(each, graphs, data_dir) for each in suites]
    records = [record for each in suites for cell in each.cells for record in records_of(cell)]
    places = own_files.code_places(
        group for pair in zip(suites, plans, strict=True) for group in _code_groups(*pair)
    )
    with tempfile.TemporaryDirectory() as temporary, writing(out):
        package = Path(temporary).resolve()
        own_files.copy_files({place: path for path, place in places.items()}, package)
        for as_run, plan in zip(suites, plans, strict=True):
            own_files.copy_modules(plan, package)
            home = places.get(as_run.suite.folder.resolve(), Path())
            keys, left_out = _packaged_suite(as_run, package, home, places, graphs, anonymous)
            left_out += [each.dataset for each in plan.problems if each.dataset not in ("", *left_out)]
            name = suite_file(as_run.manifest.suite, alone=len(suites) == 1)
            write_file(package / home / name, as_yaml(keys).encode())
            manifest = replace(as_run.manifest, definition=keys, resolved=keys, sources=[home.as_posix()])
            manifest.left_out, manifest.not_chosen = left_out, sorted(as_run.not_chosen)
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
        codes = [code for plan in plans for code in own_files.all_codes(plan)]
        sources = [*package.glob("code/**/*.py"), *package.glob("modules/**/*.py")]
        write_file(package / "requirements.txt", installation.requirements(records, codes, sources).encode())
        python = installation.stored_version(records, "python") or sys.version
        write_file(package / "README.md", readme(package, packaged, ".".join(python.split(".")[:2])).encode())
        if anonymous:
            homes = [each.suite.folder for each in suites] + [
                path.parent for plan in plans for path in plan.plugins
            ]
            _scan(package, Giveaways([folder, package, *homes], records))
        write_file_list(package)
        write_file(out, _zipped(package))
        return list(filter(_is_own, (path.relative_to(package) for path in files_in(package))))


def _check_place(out: Path) -> None:
    if out.suffix.lower() != ".zip":
        raise InputError(f"--out {out}: a package is a zip file, so end its name with .zip.")
    if out.exists() and not (
        zipfile.is_zipfile(out) and zipfile.Path(out, f"{installation.SOURCE}/").exists()
    ):
        raise InputError(f"--out {out}: that exists, and is no package of nodebench. Choose another name.")


def _checked(as_run: SuiteAsRun, graphs: bool, data_dir: Path | None) -> Replanning:
    """The suite, planned again from the files that are to go in the package. They must be those that were trained."""
    plan = Replanning(as_run, data_dir)
    refusals = list(edited_records(as_run.cells))
    for problem in plan.problems:
        if problem.kind == "fault" or (graphs and problem.kind == "graph"):
            refusals.append(problem.text)
        else:
            warn(problem.text)
    if refusals:
        raise InputError(f"{as_run.store.folder} is not exported: {' Also, '.join(refusals)}")
    return plan


def _code_groups(as_run: SuiteAsRun, plan: Replanning) -> list[list[Path]]:
    """Each plugin's files. If code read other files, all are one group with the suite's folder, where code runs."""
    records = (record for cell in as_run.cells for record in records_of(cell))
    read = plan.files.paths(plan.files.names.union(*(record.files or () for record in records)))
    if absolute := [name for name in read if Path(name).is_absolute()]:
        warn(
            f"your code opens {some(absolute)} by a path that another machine will lack, and the package does not "
            "have that. Make it relative to the suite's folder, and run the suite again."
        )
    groups = list(plan.plugins.values())
    data = [path for name, path in read.items() if name not in absolute]
    return [[plan.files.home, *data, *itertools.chain(*groups)]] if data else groups


def _packaged_suite(
    as_run: SuiteAsRun,
    package: Path,
    home: Path,
    places: dict[Path, Path],
    graphs: bool,
    anonymous: bool,
) -> tuple[SuiteKeys, list[str]]:
    """Copy the files that the suite names. Returns its keys for its new `home`, and the graphs that stay out."""
    keys, suite = as_run.keys, as_run.suite
    top = os.path.relpath(package, package / home)
    inputs = Path("inputs", suite.name)
    left_out = []
    for number, entry in enumerate(suite.datasets):
        if source := own_files.own_graph(entry, suite):
            keys["datasets"][number], place, named = own_files.packed_graph(entry, source, top)
            if graphs and any(cell.dataset == source.label for cell in as_run.cells):
                own_files.copy_files(own_files.graph_files(source, named), package / place)
            else:
                left_out.append(dataset_label(entry, suite.folder))
    if suite.plugins:
        paths = [places[(suite.folder / Path(path).expanduser()).resolve()] for path in suite.plugins]
        keys["plugins"] = [os.path.relpath(package / path, package / home) for path in paths]
    if suite.cited:
        keys["cited"] = Path(top, inputs, "cited.csv").as_posix()
        write_file(package / inputs / "cited.csv", own_files.cited_csv(as_run.manifest.cited))
    if suite.preset and suite.preset.lower() not in presets():
        name = _copy_preset(suite.folder / Path(suite.preset).expanduser(), package / inputs, anonymous)
        keys["preset"] = Path(top, inputs, name).as_posix()
    if anonymous:
        keys.pop("description", None)
    return keys, left_out


def _copy_preset(path: Path, inputs: Path, anonymous: bool) -> str:
    """Copy a file of overrides, or the store whose winners the suite takes. Returns its name in `inputs`."""
    if path.is_file():
        own_files.copy_files({"preset.yaml": path}, inputs)
        return "preset.yaml"
    for tuned in suites_as_run(path):
        keys: SuiteKeys = {"datasets": [], "models": []}  # only its winners are used
        manifest = replace(tuned.manifest, definition=keys, resolved=keys, sources=["."], cited=[])
        manifest.left_out = list(dict.fromkeys(cell.dataset for cell in tuned.cells))
        copy_store(manifest, tuned.cells, inputs / "tuning", anonymous)
    return "tuning"


def _check_package(suites: list[SuiteAsRun], package: Path, data_dir: Path | None) -> None:
    """Plan the cells once more from the package's own files, as a reviewer will."""
    for as_run in suites:
        with warnings.catch_warnings(
            action="ignore", category=InputWarning
        ):  # they were given for the originals
            plan = Replanning(as_run, data_dir)
        for problem in (problem for problem in plan.problems if problem.kind in ("fault", "graph")):
            raise InputError(f"the package would not work, as {problem.text.replace(f'{package}/', '')}")
        found = [path for files in plan.plugins.values() for path in files]
        if outside := [path for path in found if not path.is_relative_to(package)]:
            warn(
                f"a plugin finds {some(outside)} by a path that another machine will lack. "
                "Make that relative to the plugin's __file__, and run the suite again."
            )


def _is_own(place: Path) -> bool:
    return place.parts[0] in own_files.OWN_FOLDERS and place.parts[2:4] != ("tuning", "store")


def _scan(package: Path, giveaways: Giveaways) -> None:
    """Warn of what the user's own files give away, and of names. Refuse a path in any file that was written here."""
    named: dict[str, list[str]] = defaultdict(list)
    for path in files_in(package):
        place = path.relative_to(package)
        if place.parts[0] in (installation.SOURCE, "figures", "report.html"):  # ours, or drawn from the store
            continue
        found = giveaways.found_in(path, _is_own(place) or place.match("suite*.yaml"))
        for name in giveaways.names.findall(place.as_posix()):
            named[name].append(f"the name of {place}")
        if _is_own(place) and found:
            texts = some(f'the {kind} "{text}"' for kind in found for text in sorted(found[kind]))
            warn(f"not anonymous: your file {place} has {texts}. Edit the original, and export again.")
        elif "path" in found:
            raise InputError(
                f"--anonymous: {place} would hold the path {min(found['path'])}, so nothing is written. "
                "Make it relative in the suite, or take it out, and run the suite again."
            )
        else:
            for name in itertools.chain(*found.values()):
                named[name].append(str(place))
    for name, places in named.items():
        warn(f'not anonymous: "{name}" is in {some(places, 4)}. Change the label or setting that has it.')


def _zipped(package: Path) -> bytes:
    """The folder as a zip file, with no owners and no dates."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in files_in(package):
            entry = zipfile.ZipInfo(path.relative_to(package).as_posix())
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
