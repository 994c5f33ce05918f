"""The head node's side of `nodebench submit`, started as a Ray job in a folder that the client filled."""

import hashlib
import json
import os
import pickle
import secrets
import signal
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

from nodebench.errors import InputError, InputWarning, StoreError
from nodebench.orchestrator.execution.ray.session import JOB_CONFIG, QUIET
from nodebench.orchestrator.execution.version import fingerprint
from nodebench.results.store.files import Store, write_file, writing

from . import transfer

REQUEST, PART = "request.json", "study.part"
ERROR, ANSWER, WARNING = "nodebench-error: ", "nodebench-answer: ", "warning: "
PARCEL_BYTES = 256_000_000
KEPT_SECONDS = 3600.0  # after which a parcel or an abandoned upload is deleted by the next one


def main() -> None:
    request = json.loads(Path(REQUEST).read_text())
    folder = Path(request["folder"]).expanduser()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = _show_warning
    try:
        if request["action"] == "collect":  # for any version, so that results are not stranded
            print(ANSWER + json.dumps(_parcel(folder, request["inventory"])))
            return
        if request["fingerprint"] != fingerprint():
            raise InputError(
                f"version mismatch: this machine has {request['fingerprint']}, and the cluster has {fingerprint()}. "
                "Install the same on both. With cluster.yaml, run ray up again, which keeps the stores."
            )
        upload = folder.parent / ".uploads" / request["upload"]
        with writing(upload.parent):
            upload.parent.mkdir(parents=True, exist_ok=True)
            with upload.open("ab") as file:
                file.write(Path(PART).read_bytes())
            _delete_old(upload.parent, "*")
        if request["action"] == "send":
            print(ANSWER + json.dumps(upload.stat().st_size))
        else:
            _run(folder, upload, request)
    except (InputError, StoreError) as error:
        print(f"{ERROR}{error}")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _parcel(folder: Path, inventory: dict[str, int]) -> dict[str, Any]:
    """Put what the client lacks among this node's logs, the only files that Ray's server hands out."""
    import ray

    content, complete = transfer.pack(folder / "store", inventory, PARCEL_BYTES)
    with mock.patch.dict(os.environ, QUIET), ray.init("auto", log_to_driver=False) as session:
        logs = Path(session.address_info["session_dir"]) / "logs"
        node = session.address_info["node_id"]
    name = f"nodebench-{secrets.token_hex(8)}.zip"
    with writing(logs):
        _delete_old(logs, "nodebench-*.zip")
        write_file(logs / name, content)
    return {"node": node, "file": name, "complete": complete}


def _delete_old(folder: Path, pattern: str) -> None:
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):  # another job has just done so
            if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                path.unlink()


def _run(folder: Path, upload: Path, request: dict[str, Any]) -> None:
    from nodebench.orchestrator.execution.execute import execute
    from nodebench.orchestrator.execution.options import ExecutionOptions
    from nodebench.orchestrator.planning.planner import Planner

    content = upload.read_bytes()
    upload.unlink()
    if hashlib.sha256(content).hexdigest() != request["sha256"]:
        raise InputError("the study was damaged on its way to the head node. Submit again to send it anew.")
    stored, study = pickle.loads(content)
    del content  # it may be gigabytes, and the job is long
    transfer.unpack(stored, folder / "store", replace_manifests=False)
    store = Store(folder)
    store.array_names.update(request["arrays"])
    execute(Planner(study, store), ExecutionOptions("auto", device=request["device"]))


def _show_warning(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
    print(f"{WARNING if issubclass(category, InputWarning) else ''}{message}")


if __name__ == "__main__":
    # Workers get their graphs through the object store. Left as it is, each node would fetch this job's folder too.
    os.environ[JOB_CONFIG] = json.dumps(json.loads(os.environ.get(JOB_CONFIG, "{}")) | {"runtime_env": {}})
    main()
