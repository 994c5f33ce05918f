"""Every use of Ray's private API, each for want of a public one. pyproject.toml bounds Ray's version for their sake."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from ruamel.yaml import YAML, YAMLError


@contextmanager
def without_dashboard() -> Iterator[None]:
    """Make `ray.init` listen on loopback only, and start no dashboard process, autoscaler or reader of logs.

    Ray starts the first even with the dashboard off, and it asks the cloud metadata addresses which
    provider it runs on. The constants are read at import, which may have happened before our variables were set.
    """
    from ray._private import ray_constants, services
    from ray._private.node import Node

    with (
        mock.patch.object(services, "start_api_server", return_value=("", None)),
        mock.patch.multiple(Node, start_monitor=mock.DEFAULT, start_log_monitor=mock.DEFAULT),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        yield


def shut_down_at_once() -> None:
    """`ray.shutdown`, without its wait for each process to answer SIGTERM."""
    import ray
    from ray._private.node import Node

    kill = Node.kill_all_processes
    with mock.patch.object(Node, "kill_all_processes", lambda node, **_: kill(node, check_alive=False)):
        ray.shutdown()


def forget_token() -> None:
    """Make Ray read its authentication settings again, which it otherwise does once in a process."""
    from ray._raylet import AuthenticationTokenLoader, Config

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def resolve_address(address: str) -> str:
    """The HOST:PORT that `ray.init` would connect to, also for "auto"."""
    from ray._private.services import canonicalize_bootstrap_address_or_die

    return canonicalize_bootstrap_address_or_die(address)


@contextmanager
def surviving_memory_kills() -> Iterator[None]:
    """Turn a kill by Ray's memory monitor into an ordinary crash. Otherwise Tune ends the whole experiment."""
    from ray.air.execution._internal.actor_manager import RayActorManager
    from ray.exceptions import RayActorError, RayTaskError

    original = RayActorManager._actor_task_failed

    def task_failed(manager: Any, tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=f"{type(exception).__name__}: {exception}")
        original(manager, tracked_actor_task, exception)

    with mock.patch.object(RayActorManager, "_actor_task_failed", task_failed):
        yield


def scalable_node_types() -> list[dict[str, float]]:
    """The resources of each kind of node that the cluster's autoscaler may add."""
    from ray._private.state import state

    with suppress(OSError, YAMLError):  # `ray up` leaves this on the head, with resources filled in
        config = YAML(typ="safe").load(Path.home() / "ray_bootstrap_config.yaml")
        if config.get("provider", {}).get("type", "local") != "local":
            kinds = config.get("available_node_types", {}).values()
            return [kind.get("resources", {}) for kind in kinds if kind.get("max_workers", 1)]
    config = state.get_cluster_config()
    return [dict(group.resources) for group in config.node_group_configs if group.max_count] if config else []


def has_worker(controller: Any, trial: Any) -> bool:
    """Whether a trial has a worker, which may still be starting. `controller` is what a scheduler gets."""
    tune = controller._tune_controller
    return trial in tune._trial_to_actor and tune._actor_manager.is_actor_started(tune._trial_to_actor[trial])


def autoscaler_report() -> str:
    """What `ray status --verbose` prints and, on the head node, the end of the autoscaler's log."""
    import ray
    from ray._private.worker import _global_node
    from ray.autoscaler._private.commands import debug_status
    from ray.experimental.internal_kv import _internal_kv_get

    status, error = map(_internal_kv_get, ("__autoscaling_status", "__autoscaling_error"))
    report = debug_status(status, error, verbose=True, address=ray.get_runtime_context().gcs_address)
    with suppress(OSError):
        report += "\n" + Path(_global_node.get_logs_dir_path(), "monitor.log").read_text()[-100_000:]
    return report
