"""A warning that says why no worker has come."""

import re
import time
from collections.abc import Callable

from nodebench.errors import warn

SECONDS_BEFORE_WARNING = 180.0
WHERE_TO_LOOK = "See ray status on the head node, or ray monitor with the cluster's YAML file."


class WorkerWatch:
    """Warns when no worker has been at work for some minutes, and again each time that the wait has doubled."""

    def __init__(self, status: Callable[[], str], clock: Callable[[], float] = time.monotonic) -> None:
        """Start the watch. `status` returns the autoscaler's own report."""
        self._status, self._clock = status, clock
        self._busy_at, self._patience = clock(), SECONDS_BEFORE_WARNING

    def note(self, busy_workers: int) -> None:
        if busy_workers:
            self._busy_at, self._patience = self._clock(), SECONDS_BEFORE_WARNING
        elif (waited := self._clock() - self._busy_at) > self._patience:
            self._patience *= 2
            warn(f"no worker has come in {waited / 60:.0f} minutes. {reason(self._status())} {WHERE_TO_LOOK}")


def reason(status: str) -> str:
    """The newest failure in an autoscaler's report, or else the nodes that it is waiting for."""

    def section(title: str) -> list[str]:
        found = re.search(rf"^{title}:\n((?: .*\n?)*)", status, re.MULTILINE)
        return [line.strip() for line in (found[1] if found else "").splitlines() if "(no " not in line]

    if failures := section("Recent failures"):
        # Ray's newer autoscaler leaves the cloud's own words out of its status, and only logs them.
        logged = re.findall(r"-- (Failed to launch \d+ nodes of type .*)", status)
        return f"The autoscaler says: {(logged[-1] if logged else failures[0])[:600].rstrip('.')}."
    if pending := section("Pending"):
        return f"The autoscaler is still starting {'; '.join(pending[:3])}."
    return "No node is being started: other jobs may hold them all, or max_workers may be reached."
