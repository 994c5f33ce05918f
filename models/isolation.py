"""Copies of this process, in which a user's code can change a library without reaching anyone else's."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import torch

from .process_state import library_patches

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
        self._process = multiprocessing.get_context("fork").Process(target=_serve, args=(answer, theirs))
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
        raise Crashed("its process crashed")

    def ask(self, question: object) -> Any:
        self.send(question)
        while (answer := self.receive(SECONDS_BETWEEN_LOOKS)) is None:
            pass
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(answer: Callable[[Any, Send], None], pipe: Connection) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    gc.freeze()  # what it has inherited is not its own to finalise, and is slow to walk through
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Ray's handler would pass for an error in a run
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        while True:
            answer(pipe.recv(), pipe.send)
    finally:
        traceback.print_exc()
        os._exit(1)  # or it would wait for its own forks


_spare: list[Fork] = []


def keep_clean_process() -> None:
    """Set a copy of this process aside for `in_clean_process`, before it imports any user's code."""

    def answer(question: tuple[int, Callable[[], object]], send: Send) -> None:
        if library_patches():  # by an earlier call
            sys.exit()
        threads, call = question
        torch.set_num_threads(threads)  # the run's, since they can change the rounding
        send([call()])

    _spare.append(Fork(answer))


def in_clean_process(function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function whose result other models will share, in the copy that was set aside.

    If there is none, or the call fails there, it is made here, where an error has its type and traceback.
    """
    if _spare:
        fork = _spare.pop()  # and it is put back only once it has answered
        with suppress(Crashed):
            (result,) = fork.ask((torch.get_num_threads(), partial(function, *arguments)))
            _spare.append(fork)
            return result
    return function(*arguments)


def has_clean_process() -> bool:
    """Whether what `in_clean_process` has just returned is free of users' patches."""
    return bool(_spare) or not library_patches()
