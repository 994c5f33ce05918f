"""Getting a Ray to run on: the one already started, a cluster, or a private one for this study alone."""

import fcntl
import logging
import os
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ..datasets.errors import InputError
from . import ray_internals
from .scheduler import Shape

FOLDER_PREFIX = "nb-ray-"
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DISABLE_IMPORT_WARNING": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}


def is_started() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def enclosing_cluster() -> str | None:
    """Under `ray job submit`, the cluster that the job was sent to."""
    return "auto" if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Short, since a socket's path is limited to 107 bytes. One left by a killed driver is cleared away."""
    root = Path(tempfile.gettempdir() if len(tempfile.gettempdir()) <= 15 else "/tmp")
    for old in root.glob(f"{FOLDER_PREFIX}*"):
        _remove_if_abandoned(old)
    folder = Path(tempfile.mkdtemp(prefix=FOLDER_PREFIX, dir=root))
    with (folder / "starting").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "starting").rename(folder / "lock")
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError), (folder / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def private_ray(machine: Shape, folder: Path) -> Iterator[None]:
    """A Ray that listens on loopback only, behind a random token, and calls nobody."""
    variables = QUIET | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_TMPDIR": str(folder),
        "TMPDIR": str(folder),
        "TORCHINDUCTOR_CACHE_DIR": str(folder),
    }
    others = set(psutil.Process().children(recursive=True))
    try:
        with environment(variables):
            import ray

            ray_internals.forget_token()
            try:
                with ray_internals.without_dashboard():
                    ray.init(
                        address="local",
                        num_cpus=machine.cpus,
                        num_gpus=int(machine.gpu),
                        _memory=int(machine.memory * 1e9),
                        _temp_dir=str(folder),
                        include_dashboard=False,
                        log_to_driver=False,
                        logging_level=logging.ERROR,
                    )
                yield
            finally:
                ours = _rays_processes(others, folder)
                ray.shutdown()
                for process in ours:  # a worker in the middle of a long operation would linger
                    with suppress(psutil.Error):
                        process.kill()
                psutil.wait_procs([process for process in ours if _is_alive(process)], timeout=1)
    finally:
        if "ray" in sys.modules:
            ray_internals.forget_token()


def _rays_processes(others: set[psutil.Process], folder: Path) -> list[psutil.Process]:
    """This process's new children that name the private folder, and their descendants."""
    found = []
    for child in set(psutil.Process().children()) - others:
        with suppress(psutil.Error):
            if any(str(folder) in argument for argument in child.cmdline()):
                found += [child, *child.children(recursive=True)]
    return found


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    if "://" in address:
        raise InputError(
            f"--address {address}: run takes auto or HOST:PORT. For a URL, use nodebench submit."
        )
    with environment(QUIET):
        import ray
        from ray.exceptions import AuthenticationError

        try:
            host, _, port = ray_internals.resolve_address(address).rpartition(":")
            socket.create_connection(
                (host.strip("[]"), int(port)), timeout=3
            ).close()  # Ray would retry for minutes
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except AuthenticationError as error:
            raise InputError(
                f"--address {address}: the cluster refused the token. Set RAY_AUTH_MODE=token, and put the "
                "cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token."
            ) from error
        except (OSError, ValueError, RuntimeError) as error:
            cause = (
                str(error).strip().splitlines()[0]
                if "Version mismatch" not in str(error)
                else " ".join(str(error).split())
            )
            raise InputError(f"--address {address}: cannot join a Ray cluster there ({cause}).") from error
        try:
            yield
        finally:
            ray.shutdown()
