"""`nodebench submit`: check a study here, run it through a cluster's Jobs API, and bring its results back."""

import hashlib
import json
import logging
import os
import pickle
import re
import secrets
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import ray
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from nodebench.errors import InputError
from nodebench.orchestrator.execution.version import fingerprint
from nodebench.orchestrator.planning.planner import Planner
from nodebench.orchestrator.study.keys import digest
from nodebench.orchestrator.study.study import Study
from nodebench.results.store.files import Store
from nodebench.results.tables.formats import printable

from . import remote, transfer

TOKEN_ADVICE = "Put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token, where ray up leaves it."
REATTACH = "A submitted study goes on; submit again to re-attach."
MAX_STUDY_BYTES = 2_000_000_000  # the head holds about three copies in memory for the first ten minutes
PART_BYTES = 80_000_000  # Ray's server refuses a request over 100 MiB
PROGRESS_LINE = re.compile(r"[\d,]+/[\d,]+ runs|.+: [\d,]+ runs stored")


class Cluster:
    """A client of a cluster's Jobs API, for the study whose place on the head node is `folder`."""

    def __init__(self, address: str, folder: str) -> None:
        self.address = (address if "://" in address else f"http://{address}").rstrip("/")
        self.folder = folder
        for logger in ("ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk"):
            logging.getLogger(logger).setLevel(logging.ERROR)
        self.headers = _token_headers()
        with self._explained():
            reply = requests.get(f"{self.address}/api/version", headers=self.headers, timeout=4)
            if reply.status_code in (401, 403):
                raise AuthenticationError(reply.reason)
            reply.raise_for_status()
            if (theirs := reply.json().get("ray_version")) != ray.__version__:
                raise InputError(
                    f"version mismatch: this machine has Ray {ray.__version__}, and the cluster has Ray {theirs}."
                )
            with mock.patch.dict(os.environ, RAY_ADDRESS=self.address, RAY_API_SERVER_ADDRESS=self.address):
                self.client = JobSubmissionClient(self.address, headers=self.headers)

    def running(self) -> tuple[str, str] | None:
        """The id of the unfinished job that fills this folder, and its study's digest."""
        with self._explained():
            for job in self.client.list_jobs():
                folder = (job.metadata or {}).get("nodebench_folder")
                if folder == self.folder and not job.status.is_terminal():
                    return job.submission_id, job.metadata["nodebench_study"]
        return None

    def start(self, request: dict[str, Any], part: bytes = b"", study: str | None = None) -> str:
        request = request | {"folder": self.folder, "fingerprint": fingerprint()}
        with tempfile.TemporaryDirectory() as staging, self._explained():
            (Path(staging) / remote.PART).write_bytes(part)
            (Path(staging) / remote.REQUEST).write_text(json.dumps(request))
            return self.client.submit_job(
                entrypoint=f"python -u -m {remote.__name__}",
                submission_id=f"nodebench-{request['action']}-{secrets.token_hex(4)}",
                runtime_env={"working_dir": staging},
                metadata={"nodebench_folder": self.folder, "nodebench_study": study} if study else None,
            )

    def wait(self, job: str, show_progress: bool = False) -> tuple[str, list[str]]:
        """Wait for a job to end, and return its status and its output."""
        lines: list[str] = []
        with self._explained():
            while True:
                status = self.client.get_job_status(job)
                for line in self.client.get_job_logs(job).split("\n")[len(lines) : -1]:
                    lines.append(line)
                    if show_progress and (PROGRESS_LINE.match(line) or line.startswith(remote.WARNING)):
                        _say(line)
                if status.is_terminal():
                    return status.value, lines or [self.client.get_job_info(job).message or ""]
                time.sleep(min(0.2 + len(lines) / 100, 10))  # each look fetches the whole output

    def download(self, node: str, name: str) -> bytes:
        """Download a file of a node's log folder."""
        query = {"node_id": node, "filename": name, "lines": "-1", "timeout": "3600"}
        with self._explained():
            reply = requests.get(f"{self.address}/api/v0/logs/file", query, headers=self.headers, timeout=60)
            reply.raise_for_status()
            return reply.content

    def stop(self, job: str) -> None:
        with self._explained():
            self.client.stop_job(job)
        self.wait(job)

    def ask(self, request: dict[str, Any], part: bytes = b"") -> Any:
        """Run a short job, and return its answer."""
        job = self.start(request, part)
        _, lines = self.wait(job)
        with self._explained():
            self.client.delete_job(job)
        for line in lines:
            if line.startswith(remote.ANSWER):
                return json.loads(line.removeprefix(remote.ANSWER))
        raise _failure(lines)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        place = f"--address {self.address}"
        try:
            yield
        except AuthenticationError as error:
            raise InputError(f"{place}: the cluster refused the token. {TOKEN_ADVICE}") from error
        except (requests.RequestException, ConnectionError) as error:
            raise InputError(
                f"{place}: no Ray Jobs API answers there ({type(error).__name__}). It is the dashboard's address, "
                f"such as http://127.0.0.1:8265 while ray dashboard runs. {REATTACH}"
            ) from error
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1][:300]
            raise InputError(f"{place}: {cause}. {REATTACH}") from error


def _token_headers() -> dict[str, str]:
    """The token from the places that Ray documents, whether or not this shell has RAY_AUTH_MODE set."""
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray/auth_token")
    token = os.environ.get("RAY_AUTH_TOKEN") or (path.read_text() if path.is_file() else "")
    return {"authorization": f"Bearer {token.strip()}"} if token.strip() else {}


def launch(cluster: Cluster, planner: Planner, device: str) -> str:
    """Start the study's job unless it is running already, and return its id."""
    study = replace(planner.study, files=planner.study.files.packed())
    cells = [
        [c.id, c.fingerprint, sorted(c.sources), c.seeds, c.repeats, sorted(c.tests), sorted(c.save)]
        for c in study.cells
    ]
    wanted = digest([*cells, study.files.digests])
    if running := cluster.running():
        if running[1] != wanted:
            raise InputError(
                f"a different version of {study.manifest.suite} is running on the cluster. "
                "Wait for it, or end it with --stop; its finished runs are kept."
            )
        _say(f"Re-attached to {running[0]}.")
        return running[0]
    planner.store_scores()  # the cluster is not sent the predictions
    content = _pickled(study, planner.store)
    upload = {"upload": secrets.token_hex(8), "sha256": hashlib.sha256(content).hexdigest()}
    *ahead, last = range(0, len(content), PART_BYTES)
    for start in ahead:
        _say(f"Sending {len(content) / 1e6:,.0f} MB: {start / len(content):.0%} done.")
        cluster.ask(upload | {"action": "send"}, content[start : start + PART_BYTES])
    request = {"action": "run", "device": device, "arrays": sorted(planner.store.array_names)}
    job = cluster.start(upload | request, content[last:], wanted)
    _say(f"Submitted {job}; its store is {cluster.folder} on the head node.")
    return job


def _pickled(study: Study, store: Store) -> bytes:
    """The study with what is stored here, which is not done again there. Of saved outputs, names are enough."""
    inventory = transfer.inventory(store.root)
    saved = {name: size for name, size in inventory.items() if name.startswith("arrays/")}
    stored, _ = transfer.pack(store.root, saved, MAX_STUDY_BYTES)
    content = pickle.dumps((stored, study), protocol=5)
    if len(content) > MAX_STUDY_BYTES:
        raise InputError(
            f"the study's graphs and runs take {len(content) / 1e6:,.0f} MB, over the {MAX_STUDY_BYTES / 1e6:,.0f} MB "
            "that submit sends. Copy them to the head node, and use nodebench run --address auto there."
        )
    return content


def follow(cluster: Cluster, job: str, out: Path) -> bool:
    """Show the job's progress, and collect what it stored however it ends. Returns whether it finished."""
    status, lines = cluster.wait(job, show_progress=True)
    if any(map(PROGRESS_LINE.match, lines)):
        collect(cluster, out)
    if status == "FAILED":
        raise _failure(lines)
    return status == "SUCCEEDED"


def collect(cluster: Cluster, out: Path) -> None:
    """Fetch what `out` lacks of the head's store, a zip file at a time."""
    complete = False
    while not complete:
        parcel = cluster.ask({"action": "collect", "inventory": transfer.inventory(out / "store")})
        content = cluster.download(parcel["node"], parcel["file"])
        transfer.unpack(content, out / "store", replace_manifests=True)
        complete = parcel["complete"]


def _failure(lines: list[str]) -> InputError:
    for line in lines:
        if line.startswith(remote.ERROR):
            return InputError(line.removeprefix(remote.ERROR))
    return InputError(f"the job ended early: {' '.join(lines[-3:])[-400:]} Submit again to resume.")


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
