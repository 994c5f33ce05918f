"""The optimiser of a run, with its learning-rate schedule and its clipping."""

import copy
import inspect
import math
import time
from contextlib import ExitStack
from functools import cache
from typing import Any

import torch
from torch import Tensor

from nodebench.datasets.targets import Target
from nodebench.errors import InputError
from nodebench.models.base import GraphModel, SupervisedLoss
from nodebench.models.ops import PreparedGraph
from nodebench.models.ops.dense import IN_BFLOAT16
from nodebench.models.ops.opaque import opaque
from nodebench.models.user.adapter import PlainModel
from nodebench.orchestrator.config.schema import Train

_set_matmul_precision = opaque(pure=False)(torch.set_float32_matmul_precision)  # so that a replay does it too


class Optimizer:
    """Takes a model's training steps, with the loss, the schedule and the clipping that `options` ask for.

    Attributes:
        trained: the parameters that have had a gradient.
        setup_seconds: spent in making torch's optimiser.
        overruled: the keys of `train` that each of the model's groups of parameters sets for itself.
        schedule: the factor of the learning rate, if that changes. It is a tensor, so that a replay sees it do so.
    """

    def __init__(self, model: GraphModel, options: Train, target: Target, train_labels: Tensor) -> None:
        self._model = model
        self._options = options
        self._torch: torch.optim.Optimizer | None = None
        self.setup_seconds = 0.0
        self.overruled: set[str] = set()
        self._parameters: list[Tensor] = []
        self._idle: list[Tensor] = []
        self._best: tuple[list[Tensor], dict[str, Any]] | None = None
        dtype = torch.float64 if train_labels.is_cpu else torch.float32  # as the fused Adam reads a rate
        is_constant = options.schedule == "constant" and not options.warmup
        self.schedule = None if is_constant else train_labels.new_ones((), dtype=dtype)
        balanced = options.class_weights == "balanced"
        model.supervised_loss = SupervisedLoss(target.loss(train_labels, options.label_smoothing, balanced))

    @property
    def trained(self) -> set[Tensor]:
        return set(self._parameters) - set(self._idle)

    def begin_epoch(self, epoch: int) -> None:
        if self.schedule is not None:
            self.schedule.fill_(rate_factor(self._options, epoch))

    def step(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        """Update the weights, and return the loss without its graph."""
        with ExitStack() as stack:
            if self._options.precision == "tf32":
                stack.callback(_set_matmul_precision, torch.get_float32_matmul_precision())
                _set_matmul_precision("high")
            loss = self._loss(graph, nodes, labels)
            if not self._model.learns:
                return loss.detach()
            optimizer = self._torch or self._set_up()
            for parameter in self._parameters:
                parameter.grad = None
            loss.backward()
        self._idle = [parameter for parameter in self._idle if parameter.grad is None]
        if self._options.clip is not None:
            torch.nn.utils.clip_grad_norm_(self._parameters, self._options.clip)
        for group in optimizer.param_groups if self.schedule is not None else ():
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * self.schedule
        with torch.no_grad():
            optimizer.bare_step()  # type: ignore[attr-defined]
        return loss.detach()

    def _loss(self, graph: PreparedGraph, nodes: Tensor, labels: Tensor) -> Tensor:
        """Under bfloat16, a user's module runs in autocast. Of our operators, only the dense layers gain by it."""
        with ExitStack() as stack:
            if self._options.precision == "bfloat16" and isinstance(self._model, PlainModel):
                stack.enter_context(torch.autocast(graph.device.type, torch.bfloat16))
            elif self._options.precision == "bfloat16":
                stack.callback(IN_BFLOAT16.reset, IN_BFLOAT16.set(True))
            return self._model.loss(graph, nodes, labels)

    def end_epoch(self, epoch: int, is_best: bool) -> None:
        """After the epoch `rewind`, go back to the best weights so far, with the optimiser's state of that time."""
        last = self._options.rewind
        if not isinstance(last, int) or epoch > last or self._torch is None:
            return
        tensors = [*self._model.parameters(), *self._model.buffers()]
        if is_best:
            self._best = (
                [tensor.detach().clone() for tensor in tensors],
                copy.deepcopy(self._torch.state_dict()),
            )
        if epoch == last and self._best:
            with torch.no_grad():
                for tensor, best in zip(tensors, self._best[0], strict=True):
                    tensor.copy_(best)
            self._torch.load_state_dict(self._best[1])

    def _set_up(self) -> torch.optim.Optimizer:
        """Make torch's optimiser. This follows the first forward pass, in which a model may create parameters."""
        model, options = self._model, self._options
        if (options.label_smoothing or options.class_weights != "none") and not model.supervised_loss.used:
            raise InputError(
                "label_smoothing and class_weights have no effect, since the model has a loss of its own"
            )
        start = time.perf_counter()
        groups = model.parameter_groups()
        shared: dict[str, Any] = {"lr": options.lr, "weight_decay": options.weight_decay}
        self.overruled = {key for key in shared if all(isinstance(g, dict) and key in g for g in groups)}
        if options.optimizer == "sgd":
            self._torch = _bare(torch.optim.SGD)(groups, momentum=options.momentum, **shared)
        else:
            kind = _bare(torch.optim.AdamW if options.optimizer == "adamw" else torch.optim.Adam)
            self._torch = kind(groups, fused=all(p.is_floating_point() for p in model.parameters()), **shared)
        self._parameters = self._idle = [p for group in self._torch.param_groups for p in group["params"]]
        self.setup_seconds = time.perf_counter() - start
        return self._torch


@cache
def _bare(kind: type[torch.optim.Optimizer]) -> Any:
    """One of torch's optimisers without the decorators that serve its compiler and its profiler.

    They import the compiler, which takes over a second, and they cost as much as a small model's step.
    """
    names = ("add_param_group", "state_dict", "load_state_dict")
    methods = {name: inspect.unwrap(getattr(kind, name)) for name in names}
    return type(kind.__name__, (kind,), methods | {"bare_step": inspect.unwrap(kind.step)})


def rate_factor(options: Train, epoch: int) -> float:
    """The schedule: a linear rise to 1 over the warm-up, and then 1 or half a cosine wave towards 0."""
    if epoch <= options.warmup:
        return epoch / options.warmup
    if options.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (epoch - 1 - options.warmup) / (options.epochs - options.warmup))) / 2
