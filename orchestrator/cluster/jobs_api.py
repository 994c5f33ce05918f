"""A cluster's Jobs API, with each way in which it can fail put into plain words."""

import json
import logging
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import ray
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from nodebench.errors import InputError
from nodebench.orchestrator.execution.version import fingerprint

from . import remote

TOKEN_ADVICE = "Put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token, where ray up leaves it."


class Cluster:
    """A client of a cluster's Jobs API, for the study whose place on the head node is `folder`."""

    def __init__(self, address: str, folder: str) -> None:
        self.address = (address if "://" in address else f"http://{address}").rstrip("/")
        self.folder = folder
        for logger in ("ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk"):
            logging.getLogger(logger).setLevel(logging.ERROR)
        headers = _token_headers()
        with self._explained():
            reply = requests.get(f"{self.address}/api/version", headers=headers, timeout=4)
            if reply.status_code in (401, 403):
                raise AuthenticationError(reply.reason)
            reply.raise_for_status()
            if (theirs := reply.json().get("ray_version")) != ray.__version__:
                raise InputError(
                    f"version mismatch: this machine has Ray {ray.__version__}, and the cluster has Ray {theirs}."
                )
            with mock.patch.dict(
                os.environ, {"RAY_ADDRESS": self.address, "RAY_API_SERVER_ADDRESS": self.address}
            ):
                self.client = JobSubmissionClient(self.address, headers=headers)

    def running(self) -> tuple[str, str] | None:
        """The id of the unfinished job that fills this folder, and its study's digest."""
        with self._explained():
            for job in self.client.list_jobs():
                folder = (job.metadata or {}).get("nodebench_folder")
                if folder == self.folder and not job.status.is_terminal():
                    return job.submission_id, job.metadata["nodebench_study"]
        return None

    def start(
        self, request: dict[str, Any], files: Mapping[str, memoryview], study: str | None = None
    ) -> str:
        request = request | {"folder": self.folder, "fingerprint": fingerprint()}
        with tempfile.TemporaryDirectory() as staging, self._explained():
            for name, content in files.items():
                (Path(staging) / name).write_bytes(content)
            (Path(staging) / remote.REQUEST).write_text(json.dumps(request))
            return self.client.submit_job(
                entrypoint=f"python -u -m {remote.__name__}",
                submission_id=f"nodebench-{request['action']}-{secrets.token_hex(4)}",
                runtime_env={"working_dir": staging},
                metadata={"nodebench_folder": self.folder, "nodebench_study": study} if study else None,
            )

    def wait(self, job: str, show: Callable[[str], None] | None = None) -> tuple[str, list[str]]:
        """Wait for a job to end, and return its status and its output. `show` gets each line as it comes."""
        lines: list[str] = []
        with self._explained():
            while True:
                status = self.client.get_job_status(job)
                for line in self.client.get_job_logs(job).split("\n")[len(lines) : -1]:
                    lines.append(line)
                    if show:
                        show(line)
                if status.is_terminal():
                    return status.value, lines or [self.client.get_job_info(job).message or ""]
                time.sleep(min(0.2 + len(lines) / 100, 10))  # each look fetches the whole output

    def download(self, node: str, name: str) -> bytes:
        """Download a file of a node's log folder."""
        query = {"node_id": node, "filename": name, "lines": "-1", "timeout": "3600"}
        with self._explained():
            reply = requests.get(
                f"{self.address}/api/v0/logs/file", query, headers=_token_headers(), timeout=60
            )
            reply.raise_for_status()
            return reply.content

    def stop(self, job: str) -> None:
        with self._explained():
            self.client.stop_job(job)
        self.wait(job)

    def forget(self, job: str) -> None:
        with self._explained():
            self.client.delete_job(job)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        place = f"--address {self.address}"
        try:
            yield
        except AuthenticationError as error:
            raise InputError(f"{place}: the cluster refused the token. {TOKEN_ADVICE}") from error
        except (requests.RequestException, ConnectionError) as error:
            raise InputError(
                f"{place}: no Ray Jobs API answers there ({type(error).__name__}). "
                "It is the dashboard's address, such as "
                "http://127.0.0.1:8265 while ray dashboard runs. "
                "A submitted study goes on; submit again to re-attach."
            ) from error
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1][:300]
            raise InputError(
                f"{place}: {cause}. A submitted study goes on; submit again to re-attach."
            ) from error


def _token_headers() -> dict[str, str]:
    """The token from the places that Ray documents, whether or not this shell has RAY_AUTH_MODE set."""
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray/auth_token")
    token = os.environ.get("RAY_AUTH_TOKEN") or (path.read_text() if path.is_file() else "")
    return {"authorization": f"Bearer {token.strip()}"} if token.strip() else {}
