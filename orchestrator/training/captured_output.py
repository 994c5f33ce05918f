"""Keeping what a model prints, and the warnings that it causes."""

import io
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from nodebench.errors import InputWarning

HEAD, TAIL = 2000, 6000  # characters
OF_OUR_OPERATORS = ("Sparse CSR tensor support", "Sparse CSC tensor support", "Sparse invariant checks")
NOT_FOR_USERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


class CapturedOutput:
    """The start and the end of what is written to standard output and error. `echo` shows it as well.

    Attributes:
        warnings: those of torch or any other library. Of some that differ only in their numbers, the first is kept.
    """

    def __init__(self, echo: bool) -> None:
        self.echo = echo
        self.clear()

    def clear(self) -> None:
        self._head = self._tail = ""
        self._length = 0
        self.warnings: dict[str, str] = {}

    def add(self, text: str) -> None:
        room = HEAD - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-TAIL:]
        self._length += len(text)

    @property
    def text(self) -> str | None:
        lost = self._length - HEAD - TAIL
        text = self._head + (f"\n[{lost:,} characters are left out]\n" if lost > 0 else "") + self._tail
        return text.encode(errors="replace").decode() or None

    def _note_warning(self, message: object, kind: type[Warning], *_: Any) -> None:
        text = " ".join(str(message).partition("(Triggered internally")[0].split())[:500].removesuffix(".")
        if issubclass(kind, InputWarning):
            self.warnings[text] = text
        elif not issubclass(kind, NOT_FOR_USERS) and not text.startswith(OF_OUR_OPERATORS):
            self.warnings.setdefault(re.sub(r"\d+", "", text), f"{kind.__name__}: {text}")

    @contextmanager
    def capture(self) -> Iterator[None]:
        with (
            redirect_stdout(_Stream(self, sys.stdout)),  # type: ignore[type-var]
            redirect_stderr(_Stream(self, sys.stderr)),  # type: ignore[type-var]
            warnings.catch_warnings(),
        ):
            warnings.showwarning = self._note_warning  # type: ignore[assignment]
            yield


class _Stream:
    """Stands in for a real stream, and passes what is written to a `CapturedOutput`."""

    def __init__(self, output: CapturedOutput, real: TextIO | io.TextIOBase) -> None:
        self._output = output
        self._real = real

    def write(self, text: str) -> int:
        self._output.add(text)
        return self._real.write(text) if self._output.echo else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)
