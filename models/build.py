"""Making a model from its entry in the registry, untrained or with its saved weights."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch.nn.parameter import is_lazy

from nodebench.errors import InputError

from .acceleration.accelerated import AcceleratedModel
from .base import GraphModel
from .code.discovery import load_entry_points
from .code.shipping import for_its_user
from .process_state import seed_everything
from .registry import ModelSpec, find
from .settings import SUPPLIED, Args, is_plain
from .task import Task
from .user.adapter import PlainModel, initialised, unwrapped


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
        task.warnings.append(
            "it seeds torch itself, so every seed gets the same initial weights. "
            "Remove that call: each run is seeded for you"
        )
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


def weights_of(model: GraphModel) -> dict[str, np.ndarray]:
    """The tensors of its `state_dict`, under the names that its author's class gives them."""
    state = unwrapped(model).state_dict()
    return {name: value.cpu().to_dense().numpy() for name, value in state.items() if torch.is_tensor(value)}


def plain_attributes(model: GraphModel) -> dict[str, bool | int | float | str]:
    """The numbers, flags and texts that its layers hold, by their dotted names."""
    return {
        f"{path}.{name}": value
        for path, layer in unwrapped(model).named_modules()
        for name, value in vars(layer).items()
        if name != "training" and value is not None and is_plain(value)
    }


def load_weights(
    model: GraphModel, task: Task, weights: dict[str, np.ndarray], attributes: Mapping[str, object]
) -> None:
    """Give a new model the saved weights, and the `plain_attributes` that training had changed."""
    module = unwrapped(model)
    shapes = {name: getattr(value, "shape", None) for name, value in module.state_dict().items()}
    if any(shapes.get(name) != values.shape for name, values in weights.items()):
        model.train().loss(task.example, *task.train_in(task.example))  # which makes its late parameters
    for dotted, value in attributes.items():
        path, _, name = dotted.rpartition(".")
        setattr(module.get_submodule(path), name, value)
    state = module.state_dict()
    for name, values in weights.items():
        saved = torch.from_numpy(values)
        is_sparse = name in state and state[name].layout != torch.strided
        state[name] = saved.to_sparse(layout=state[name].layout) if is_sparse else saved
    module.load_state_dict(state)
