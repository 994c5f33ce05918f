"""A model's weights as arrays, for `save: [weights]` and `load_model`."""

from collections.abc import Mapping

import numpy as np
import torch

from .base import GraphModel
from .settings import is_plain
from .task import Task
from .user.adapter import unwrapped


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
    shapes = {name: getattr(value, "shape", None) for name, value in unwrapped(model).state_dict().items()}
    if any(shapes.get(name) != values.shape for name, values in weights.items()):
        model.train().loss(
            task.example, *task.train_in(task.example)
        )  # in which it makes its late parameters
    for dotted, value in attributes.items():
        path, _, name = dotted.rpartition(".")
        setattr(unwrapped(model).get_submodule(path), name, value)
    state = unwrapped(model).state_dict()
    for name, values in weights.items():
        saved = torch.from_numpy(values)
        is_sparse = name in state and state[name].layout != torch.strided
        state[name] = saved.to_sparse(layout=state[name].layout) if is_sparse else saved
    unwrapped(model).load_state_dict(state)
