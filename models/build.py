"""Making an untrained model from its entry in the registry."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from nodebench.errors import InputError

from .acceleration.accelerated import AcceleratedModel
from .base import GraphModel
from .code.discovery import load_entry_points
from .code.shipping import for_its_user
from .randomness import seed_everything
from .registry import ModelSpec, find
from .settings import SUPPLIED
from .task import Task
from .user.adapter import PlainModel, initialised
from .user.namespace import Args

SAME_WEIGHTS = (
    "it seeds torch itself, so every seed gets the same initial weights. "
    "Remove that call: each run is seeded for you"
)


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
    if torch.initial_seed() != task.seed_for("init"):
        task.warnings.append(SAME_WEIGHTS)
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
    arguments = supplied | copy.deepcopy(signature.by_keyword(settings))
    return spec.factory(**arguments) if spec.built_in else initialised(spec.factory, arguments)
