"""Copies of this process, in which a user's code can change a library without reaching anyone else's."""

import gc
import io
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

import torch

from .patches import library_patches

Result = TypeVar("Result")
Send = Callable[[Any], None]
SECONDS_BETWEEN_LOOKS = 1.0


class Crashed(Exception):
    """A forked process has ended without an answer."""


class Fork:
    """A copy of this process as it is now. It answers each message with `answer(message, send)`, until it is closed.

    This process must not have started CUDA or torch's threads, since neither works in a copy.
    """

    def __init__(self, answer: Callable[[Any, Send], None]) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(answer, theirs, self._pipe)
        )
        self._process.start()
        theirs.close()

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # `receive` says so
            self._pipe.send_bytes(pickle.dumps(message, protocol=5))

    def receive(self, seconds: float) -> Any:
        """Its next message, or None if there is none in that time."""
        with suppress(EOFError, OSError):
            alive = self._process.is_alive()  # a process that it has started may hold the pipe open
            if self._pipe.poll(seconds if alive else 0):
                return self._pipe.recv()
            if alive:
                return None
        raise Crashed(
            "a process crashed: a segmentation fault, an exit call, or the system's out-of-memory killer"
        )

    def wait(self) -> Any:
        """Its next message."""
        while (message := self.receive(SECONDS_BETWEEN_LOOKS)) is None:
            pass
        return message

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(answer: Callable[[Any, Send], None], pipe: Connection, other_end: Connection) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    gc.freeze()  # what it has inherited is not its own to finalise, and is slow to walk through
    other_end.close()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Ray's handler would pass for an error in a run
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(EOFError):
        while True:
            answer(pipe.recv(), pipe.send)


class _Ending(NamedTuple):
    """How a call has ended, in a form that can be pickled."""

    result: Any = None
    error: BaseException | None = None
    traceback: str = ""
    printed: str = ""
    warnings: tuple[tuple[str, type[Warning]], ...] = ()


class CleanProcess:
    """Calls functions, each in a new copy of this process as it was when this was made."""

    def __init__(self) -> None:
        self._fork = Fork(_call_in_a_copy)
        self._unanswered = 0  # more than one, after a call that a time limit has interrupted

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """What it prints, warns of or raises is repeated here."""
        self._fork.send((partial(function, *arguments), torch.get_num_threads()))
        self._unanswered += 1
        while self._unanswered:
            ending: _Ending = self._fork.wait()
            self._unanswered -= 1
        print(ending.printed, end="")
        for text, category in ending.warnings:
            warnings.warn(text, category, stacklevel=2)
        if ending.error:
            raise ending.error from RuntimeError(f"in a process of its own:\n{ending.traceback}")
        return ending.result

    def close(self) -> None:
        self._fork.close()


def _call_in_a_copy(request: tuple[Callable[[], object], int], send: Send) -> None:
    with closing(Fork(lambda _, reply: reply(_attempt(*request)))) as copy:
        copy.send("start")
        try:
            send(copy.wait())
        except Crashed as error:
            send(_Ending(error=error))


def _attempt(call: Callable[[], object], threads: int) -> _Ending:
    torch.set_num_threads(threads)
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings(record=True) as warned:
        try:
            ending = _Ending(call())
        except (Exception, SystemExit) as error:
            sendable = _if_picklable(error, RuntimeError(f"{type(error).__name__}: {error}"))
            ending = _Ending(error=sendable, traceback=traceback.format_exc())
    texts = tuple((str(each.message), _if_picklable(each.category, UserWarning)) for each in warned)
    return ending._replace(printed=printed.getvalue(), warnings=texts)


def _if_picklable(value: Result, otherwise: Result) -> Result:
    """A user's own class is not, once its module is gone."""
    with suppress(Exception):
        pickle.loads(pickle.dumps(value))
        return value
    return otherwise


_kept: list[CleanProcess] = []


def keep_clean_process() -> None:
    """Set a copy of this process aside for `in_clean_process`, before it imports any user's code."""
    _kept.append(CleanProcess())


def in_clean_process(function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function whose result other models will share: in the copy that was set aside, or else here."""
    return _kept[0].call(function, *arguments) if _kept else function(*arguments)


def has_clean_process() -> bool:
    """Whether what `in_clean_process` has returned is free of users' patches."""
    return bool(_kept) or not library_patches()
