"""`nodebench submit`: check a study here, run it on a cluster, and bring its results back."""

import json
import pickle
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodebench.errors import InputError
from nodebench.orchestrator.planning.planner import Planner
from nodebench.orchestrator.study.keys import digest
from nodebench.orchestrator.study.study import Study
from nodebench.results.store.files import Store
from nodebench.results.tables.formats import printable

from . import remote, transfer
from .jobs_api import Cluster

MAX_STUDY_BYTES = 2_000_000_000  # the head holds about three copies in memory for the first ten minutes
SMALL_BYTES = 1_000_000  # quicker to send again than to ask about
PROGRESS_LINE = re.compile(r"[\d,]+/[\d,]+ runs|.+: [\d,]+ runs stored")


def launch(cluster: Cluster, planner: Planner, device: str) -> str:
    """Start the study's job unless it is running already, and return its id."""
    study = replace(planner.study, files=planner.study.files.packed())
    wanted = digest(
        [
            [c.id, c.fingerprint, sorted(c.sources), c.seeds, c.repeats, sorted(c.tests), sorted(c.save)]
            for c in study.cells
        ]
        + [study.files.digests]
    )
    if running := cluster.running():
        if running[1] != wanted:
            raise InputError(
                f"a different version of {study.manifest.suite} is running on the cluster. "
                "Wait for it, or end it with --stop; its finished runs are kept."
            )
        _say(f"Re-attached to {running[0]}.")
        return running[0]
    contents = [transfer.split(content) for content in _contents(study, planner.store)]
    last_batch = _send_ahead(cluster, {name: piece for content in contents for name, piece in content})
    request = {
        "action": "run",
        "device": device,
        "arrays": sorted(planner.store.array_names),
        "contents": [[name for name, _ in content] for content in contents],
    }
    job = cluster.start(request, last_batch, wanted)
    _say(f"Submitted {job}; its store is {cluster.folder} on the head node.")
    return job


def _contents(study: Study, store: Store) -> list[bytes | memoryview]:
    """The store, the study, and each of its large arrays by itself: those stay the same when the suite changes."""
    arrays: list[memoryview] = []

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        if large := len(buffer.raw()) > SMALL_BYTES:
            arrays.append(buffer.raw())
        return not large

    pickled = pickle.dumps(study, protocol=5, buffer_callback=in_band)
    if (size := len(pickled) + sum(map(len, arrays))) > MAX_STUDY_BYTES:
        raise InputError(
            f"the study's graphs take {size / 1e6:,.0f} MB, "
            f"over the {MAX_STUDY_BYTES / 1e6:,.0f} MB that submit sends. "
            "Copy them to the head node, and use nodebench run --address auto there."
        )
    # What is stored here is not done again there. For saved outputs, their names are enough.
    inventory = transfer.inventory(store.root)
    saved = {name: size for name, size in inventory.items() if name.startswith("arrays/")}
    return [transfer.pack(store.root, saved, MAX_STUDY_BYTES)[0], pickled, *arrays]


def _send_ahead(cluster: Cluster, pieces: dict[str, memoryview]) -> dict[str, memoryview]:
    """Send the parts that the head lacks, but for a last batch, which is returned to go with the study's job."""
    if sum(map(len, pieces.values())) <= SMALL_BYTES:
        return pieces
    lacking = {name: pieces[name] for name in _ask(cluster, {"action": "send", "parts": list(pieces)}, {})}
    if (size := sum(map(len, lacking.values()))) > SMALL_BYTES:
        _say(f"Sending {size / 1e6:,.0f} MB.")
    *ahead, last = transfer.batches(lacking)
    for batch in ahead:
        _ask(cluster, {"action": "send", "parts": []}, batch)
    return last


def follow(cluster: Cluster, job: str, out: Path) -> bool:
    """Show the job's progress, and collect what it stored however it ends. Returns whether it finished."""

    def show(line: str) -> None:
        if PROGRESS_LINE.match(line) or line.startswith(remote.WARNING):
            _say(line)

    status, lines = cluster.wait(job, show)
    if any(map(PROGRESS_LINE.match, lines)):
        collect(cluster, out)
    if status == "FAILED":
        raise _failure(lines)
    return status == "SUCCEEDED"


def collect(cluster: Cluster, out: Path) -> None:
    """Fetch what `out` lacks of the head's store, a zip file at a time."""
    complete = False
    while not complete:
        parcel = _ask(cluster, {"action": "collect", "inventory": transfer.inventory(out / "store")}, {})
        content = cluster.download(parcel["node"], parcel["file"])
        transfer.unpack(content, out / "store", replace_manifests=True)
        complete = parcel["complete"]


def _ask(cluster: Cluster, request: dict[str, Any], files: Mapping[str, memoryview]) -> Any:
    """Run a short job, and return its answer."""
    job = cluster.start(request, files)
    _, lines = cluster.wait(job)
    cluster.forget(job)
    for line in lines:
        if line.startswith(remote.ANSWER):
            return json.loads(line.removeprefix(remote.ANSWER))
    raise _failure(lines)


def _failure(lines: list[str]) -> InputError:
    for line in lines:
        if line.startswith(remote.ERROR):
            return InputError(line.removeprefix(remote.ERROR))
        if "No module named" in line and "nodebench" in line or "python: not found" in line:
            return InputError(
                "the cluster's python has no nodebench. Install it on every node, as cluster.yaml does."
            )
    return InputError(f"the job ended early: {' '.join(lines[-3:])[-400:]} Submit again to resume.")


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
