"""Making an untrained model from its entry in the registry."""

import copy
import inspect
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch.nn.parameter import is_lazy

from nodebench.errors import InputError

from .acceleration.accelerated import AcceleratedModel
from .base import GraphModel
from .checks.findings import own_seed
from .code.discovery import load_entry_points
from .code.shipping import for_its_user
from .code.sources import is_everywhere
from .randomness import seed_everything
from .registry import ModelSpec, find
from .settings import SUPPLIED
from .task import Task
from .user.adapter import PlainModel
from .user.namespace import Args


def build(spec: ModelSpec, task: Task) -> GraphModel:
    """A model that is ready for its first epoch: seeded, on the graph's device, and pre-trained."""
    seed_everything(task.seed_for("init"))
    model = _construct(spec, task.settings, task.for_constructor)
    if not isinstance(model, GraphModel):
        model = AcceleratedModel(model, task) if task.accelerate else PlainModel(model, task)
    model.run_target = task.target
    model.to(task.graph.device)
    if any(map(is_lazy, model.parameters())):
        with torch.no_grad():
            model.eval()(task.example)
    task.warnings.extend(own_seed(task, "init"))
    seed_everything(task.seed_for("dropout"))
    model.pretrain(task.graph)
    return model


def create(name: str, in_channels: int, out_channels: int, **settings: Any) -> Any:
    """An untrained model. A user's module comes back as it is; a built-in one takes a `PreparedGraph`."""
    load_entry_points()
    with for_its_user(find(name)) as spec:
        signature = spec.signature
    if spec.method:
        raise InputError(f"{name} is a method, which builds its own model.")
    settings = signature.resolve(settings)
    sizes = {"in_channels": in_channels, "out_channels": out_channels}
    args = Args(settings, {name: sizes[what] for name, what in SUPPLIED.items() if what in sizes})
    known = sizes | {"args": args, "edge_dim": None}
    for argument, what in signature.supplied.items():
        default = signature.parameters[argument].default
        if what not in known and argument not in settings and default is inspect.Parameter.empty:
            raise InputError(f'{name} needs "{argument}", which comes from a graph, and create has none.')
        known.setdefault(what, default)
    return _construct(spec, settings, known.__getitem__)


def _construct(spec: ModelSpec, settings: dict[str, Any], supply: Callable[[str], Any]) -> Any:
    signature = spec.signature
    supplied = {name: supply(what) for name, what in signature.supplied.items() if name not in settings}
    return _initialised(spec.factory, supplied | copy.deepcopy(signature.by_keyword(settings)))


def _initialised(factory: Any, arguments: dict[str, Any]) -> Any:
    """A new model, on which its author's `reset_parameters` has been called, by its constructor or else by us.

    Authors' training loops call it before each run, so some classes set their initial values nowhere else.
    """
    reset = getattr(factory, "reset_parameters", None)
    if not inspect.isfunction(reset) or is_everywhere(reset.__module__ or "") or _needs_arguments(reset):
        return factory(**arguments)
    were_reset = []

    def note_and_reset(model: Any, *args: Any, **kwargs: Any) -> Any:
        were_reset.append(id(model))
        return reset(model, *args, **kwargs)

    with mock.patch.object(factory, "reset_parameters", note_and_reset):
        model = factory(**arguments)
    if id(model) not in were_reset:
        reset(model)
    return model


def _needs_arguments(method: Callable[..., Any]) -> bool:
    _, *others = inspect.signature(method).parameters.values()
    return any(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in others)
