"""A model's state at one epoch."""

import copy

from torch import Tensor

from nodebench.models import GraphModel
from nodebench.models.user.adapter import unwrapped

CONTAINERS = (dict, list, set)


class Checkpoint:
    """A copy of a model's `state_dict` and of its layers' attributes, such as a stage flag or a counter.

    State that lies elsewhere is not kept, so whoever uses a restored model must check its validation outputs.
    """

    def __init__(self, model: GraphModel) -> None:
        self._model = model
        self._epoch = model.current_epoch
        self._module = unwrapped(model)
        self._state = {
            name: value.clone() if isinstance(value, Tensor) else copy.deepcopy(value)
            for name, value in self._module.state_dict().items()
        }
        self._attributes = [(layer, _one_level_copy(vars(layer))) for layer in self._module.modules()]

    def restore(self) -> None:
        for layer, attributes in self._attributes:
            vars(layer).clear()
            vars(layer).update(attributes)
        self._module.load_state_dict(self._state)
        self._model.current_epoch = self._epoch


def _one_level_copy(attributes: dict[str, object]) -> dict[str, object]:
    return {
        name: value.copy() if isinstance(value, CONTAINERS) else value for name, value in attributes.items()
    }
