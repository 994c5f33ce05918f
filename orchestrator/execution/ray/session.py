"""Getting a Ray to run on, and ending it cleanly: the one already started, a cluster, or a private one."""

import logging
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from nodebench.errors import InputError
from nodebench.orchestrator.execution.capacity import Allocation

from . import internals
from .janitor import Janitor

JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set in a job that the Jobs API starts
LONGEST_SOCKET_ROOT = 15  # characters; Ray adds the rest of the 107 that a socket's path may have
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DISABLE_IMPORT_WARNING": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
# Ray would start a worker for each CPU and wait for them all. Tune uses none, since it has a runtime environment.
NO_SPARE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


def is_started() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def enclosing_cluster() -> str | None:
    """The address of the cluster that `ray job submit` sent this job to, if it did."""
    return "auto" if JOB_CONFIG in os.environ else None


@contextmanager
def scratch() -> Iterator[Janitor]:
    """A temporary folder with its janitor. Ray's sockets get another in /tmp if its path is too long for them."""
    with sigterm_blocked():
        folder = ray_folder = Path(tempfile.mkdtemp(prefix="nb-ray-"))
        if len(bytes(folder.parent)) > LONGEST_SOCKET_ROOT:
            ray_folder = Path(tempfile.mkdtemp(prefix="nb-ray-", dir="/tmp"))
        janitor = Janitor(folder, ray_folder)
    try:
        yield janitor
    finally:
        janitor.finish()


@contextmanager
def private_ray(machine: Allocation, janitor: Janitor) -> Iterator[None]:
    """A Ray that listens on loopback only, behind a random token, and calls nobody."""
    variables = {
        **QUIET,
        **NO_SPARE_WORKERS,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_TMPDIR": str(janitor.ray_folder),
        **dict.fromkeys(["TMPDIR", "TORCHINDUCTOR_CACHE_DIR"], str(janitor.folder)),
    }
    with ExitStack() as stack:
        stack.callback(internals.forget_token)
        stack.enter_context(mock.patch.dict(os.environ, variables))
        import ray

        stack.callback(internals.shut_down_at_once)
        stack.callback(janitor.adopt_ray)  # again, for the workers that have started since
        internals.forget_token()
        with internals.without_dashboard(), sigterm_blocked():
            ray.init(
                address="local",
                num_cpus=machine.cpus,
                num_gpus=int(machine.gpu),
                _memory=int(machine.memory * 1e9),
                _temp_dir=str(janitor.ray_folder),
                object_spilling_directory=str(janitor.folder / "spilled"),
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
        janitor.adopt_ray()
        yield


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    if "://" in address:
        raise InputError(
            f"--address {address}: run takes auto or HOST:PORT. For a URL, use nodebench submit."
        )
    with mock.patch.dict(os.environ, QUIET):
        import ray
        from ray.exceptions import AuthenticationError

        try:
            host, _, port = internals.resolve_address(address).rpartition(":")
            # Ray itself would retry a wrong address for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=3).close()
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except AuthenticationError as error:
            raise InputError(
                f"--address {address}: the cluster refused the token. Set RAY_AUTH_MODE=token, and put the "
                "cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token."
            ) from error
        except (OSError, ValueError, RuntimeError) as error:
            cause = str(error).strip().splitlines()[0]
            if "Version mismatch" in str(error):
                cause = " ".join(str(error).split())
            raise InputError(f"--address {address}: cannot join a Ray cluster there ({cause}).") from error
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def deferred_interrupts() -> Iterator[Callable[[], bool]]:
    """Note Ctrl-C or SIGTERM, let Ray wind down, and only then raise KeyboardInterrupt."""
    received: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def note(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 2:
            raise KeyboardInterrupt

    def was_interrupted() -> bool:
        for number in signals:  # ray.init installs a handler of its own
            if signal.getsignal(number) is not note:
                signal.signal(number, note)
        return bool(received)

    before = {number: signal.signal(number, note) for number in signals}
    try:
        yield was_interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt


@contextmanager
def sigterm_blocked() -> Iterator[None]:
    """Block SIGTERM for the processes that are started inside.

    Slurm and systemd send it to every process of a job, and a driver hangs if its Ray ends before it does.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
