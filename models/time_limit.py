"""Interrupting a model that takes too long."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

GRACE_SECONDS = 5.0  # after its time limit, a run that cannot be interrupted is killed
REPEAT_SECONDS = 0.5


class TimeLimitExceeded(BaseException):
    """A run has passed its time limit. It is not an Exception, so that no `except Exception` carries on."""


def over_time(limit: float) -> str:
    return f"the run passed its time limit of {limit:g} s. Raise resources: {{time_limit: SECONDS}} if it needs more"


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise TimeLimitExceeded inside, after so many seconds. Python can interrupt only its main thread.

    A limit around this one stays in force. If it passes inside, where that may be caught, it is raised again.
    """

    def interrupt(*_: object) -> None:
        raise TimeLimitExceeded(over_time(seconds))

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    start, outer = time.monotonic(), signal.getitimer(signal.ITIMER_REAL)[0]
    before = signal.getsignal(signal.SIGALRM)
    if not 0 < outer <= seconds:
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        left = start + outer - time.monotonic()
        signal.setitimer(signal.ITIMER_REAL, outer and (left if left > 0 else REPEAT_SECONDS))
        signal.signal(signal.SIGALRM, before or signal.SIG_DFL)
