"""Running a run's epochs: in Python at first, and from a record once that is shown to give the same."""

import builtins
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from logging import Logger
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from nodebench.models import GraphModel, PreparedGraph
from nodebench.models.acceleration.comparison import first_line
from nodebench.models.devices import in_fixed_order
from nodebench.models.process_state import own_randomness
from nodebench.models.user.adapter import unwrapped

from .program import as_function, captured
from .pruning import Declined, repeatable, used, varying
from .python_state import PythonState
from .record import Recorder, leaves
from .sums import with_sparse_products

Epoch = Callable[[], list[Any]]  # it returns tensors, and None for those that it lacks
FIRST_REPLAYED = 5  # the epoch
# Of a tensor's norm. Some kernels of a GPU never repeat, and Adam makes whole steps of another order of sums.
GPU_ROUNDING, OTHER_ORDER = 1e-4, 0.05


class Spoilt(Exception):
    """Recording or replaying has left a run where Python would not have. It must be done again without."""


class Replayer:
    """Gives the result of one epoch after another. No failure of its own changes a result.

    A replay skips Python, so a counter in the model would stop counting, and no comparison would ever see what
    it should have started. So an epoch is recorded only if it leaves Python's state as it found it.

    Attributes:
        replaying: whether the epochs now come from the record.
        declined: why they never will, if that is known.
    """

    def __init__(self, model: GraphModel, graph: PreparedGraph, declined: str | None = None) -> None:
        self._model, self._graph = model, graph
        self._changing: list[Tensor | None] = []
        self._on_gpu = graph.device.type != "cpu"
        self._written: list[Tensor] = []
        self.replaying = False
        self.declined = declined

    def results(self, epoch: Epoch, changing: list[Tensor | None]) -> Iterator[list[Any]]:
        """The caller may write to the `changing` tensors between epochs."""
        self._changing = changing
        try:
            if not self.declined:
                epoch = yield from self._try_out(in_fixed_order(self._on_gpu)(epoch))
                self.replaying = True
        except Declined as reason:
            self.declined = str(reason)
        with _raising(Spoilt, "its replay failed") if self.replaying else nullcontext():
            while True:
                yield epoch()

    def _try_out(self, epoch: Epoch) -> Generator[list[Any], None, Epoch]:
        """Four epochs in Python. The second is watched, the third is also recorded, and the fourth also replayed."""
        yield epoch()  # in which caches fill, and the optimiser makes its state
        before = self._python_state()
        with _watching(self._model) as habits:
            result = epoch()
        if self._python_state().digest != before.digest:
            habits.append("an epoch changes a counter, a kept tensor or other state in Python")
        yield result
        if habits:
            raise Declined(habits[0])
        before = self._python_state()
        try:
            replay, *fused = self._record(epoch)
        except Declined:
            if self._python_state().digest != before.digest:
                raise Spoilt("a value that it read has changed its state in Python") from None
            raise
        yield epoch()  # from the same state again, since torch may round otherwise under a recorder

        with self._trial(), in_fixed_order(self._on_gpu):
            expected = [tensor.clone() for tensor in self._outcome(replay())]
        for replay in fused:
            try:
                with self._trial():
                    replay = captured(replay)
            except Declined as reason:
                self.declined = f"as a CUDA graph, {reason}"
            with self._trial():
                roughly = [tensor.clone() for tensor in leaves(replay(), Tensor)]
        result = epoch()
        agrees = _agree(expected, self._outcome(result), GPU_ROUNDING if self._on_gpu else 0)
        agrees = agrees and (not fused or _agree(roughly, leaves(result, Tensor), OTHER_ORDER))
        yield result
        if not agrees:
            raise Declined("its first replay differed from the same epoch in Python")
        return replay

    def _record(self, epoch: Epoch) -> list[Epoch]:
        """The epoch as a function, and on a GPU also with its sums as sparse products. The epoch itself is undone."""
        gradients = leaves([each.grad for each in self._model.parameters()], Tensor)
        recorder = Recorder(leaves(self._changing, Tensor))
        held = recorder.held
        with self._trial(recorder):
            returned = recorder.record(epoch)
            if not {recorder.memory(each) for each in gradients}.isdisjoint(value.memory for value in held):
                raise Declined("it reads the gradients of the epoch before")
            kept = varying(recorder.ops)
            if not all(
                value.memory.varies or held[value].equal(old) for value, old in recorder.before.items()
            ):
                raise Declined("it writes to a tensor from outside torch")
            ops = [repeatable(op, held, self._graph.device) for op in kept]
            forms = [ops, with_sparse_products(ops, held)] if self._on_gpu else [ops]
            self._written = [held[value] for value in recorder.before if value.memory.varies]
            return [as_function(used(form, returned), held, returned) for form in forms]

    def _outcome(self, result: list[Any]) -> list[Tensor]:
        return [*leaves(result, Tensor), *self._written, torch.get_rng_state()]

    def _python_state(self) -> PythonState:
        with _raising(Declined, "its state cannot be compared"):
            return PythonState(unwrapped(self._model), self._graph)

    @contextmanager
    def _trial(self, recorder: Recorder | None = None) -> Iterator[None]:
        """Afterwards the weights, the gradients and the states of the optimiser and the generators are as before."""
        gradients = {parameter: parameter.grad for parameter in self._model.parameters()}
        before = [(tensor, tensor.clone()) for tensor in self._written]
        try:
            with own_randomness(), _raising(Declined, "it cannot be recorded"):
                yield
        finally:
            before += (
                [(recorder.held[value], old) for value, old in recorder.before.items()] if recorder else []
            )
            for tensor, old in reversed(before):
                if not tensor.equal(old):
                    tensor.copy_(old)
            for parameter, gradient in gradients.items():
                parameter.grad = gradient


@contextmanager
def _raising(kind: type[Exception], reason: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise error if isinstance(error, kind) else kind(f"{reason} ({first_line(error)})") from None


@contextmanager
def _watching(model: GraphModel) -> Iterator[list[str]]:
    """Lists what the model does that a replay would leave out, though it changes no state."""
    habits: list[str] = []

    def noting(habit: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*args: Any, **kwargs: Any) -> Any:
            habits.append(habit)
            return function(*args, **kwargs)

        return noted

    number = property(noting("it asks for the epoch", lambda _: vars(model)["current_epoch"]))
    with (
        mock.patch.object(type(model), "current_epoch", number),
        mock.patch.object(builtins, "print", noting("it prints in each epoch", print)),
        mock.patch.object(builtins, "open", noting("it opens a file in each epoch", open)),
        mock.patch.object(Logger, "handle", noting("it logs in each epoch", Logger.handle)),
        mock.patch.object(np.random, "default_rng", noting("it makes a generator", np.random.default_rng)),
    ):
        yield habits


def _agree(replayed: list[Tensor], in_python: list[Tensor], share: float) -> bool:
    def close(a: Tensor, b: Tensor) -> bool:
        return bool(share and a.is_floating_point() and (a - b).norm() <= share * b.norm())

    return all(a.equal(b) or close(a, b) for a, b in zip(replayed, in_python, strict=True))
