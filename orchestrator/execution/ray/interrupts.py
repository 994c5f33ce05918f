"""The handling of Ctrl-C and SIGTERM while Ray runs."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
