"""The training loop. It names no model, no loss and no whole graph, and is never given a test label."""

import copy
import itertools

import torch
from torch import Tensor

from nodebench.models import GraphModel
from nodebench.models.acceleration.accelerated import confirm_acceleration
from nodebench.models.user.adapter import unwrapped

from .batches import Batches
from .optimizer import Optimizer
from .selection import Selection


def fit(model: GraphModel, batches: Batches, optimizer: Optimizer, selection: Selection) -> None:
    """Train until `selection` says to stop, and leave the model as it was at its best epoch."""
    best = None
    selection.add_to_curves(model.diagnostics)  # so these curves start before the first epoch
    model.take_logged()  # what it logged while it was built
    for epoch in itertools.count(1):
        model.current_epoch = epoch
        model.train()
        losses = [optimizer.step(model.loss(*batch), epoch) for batch in batches.steps(epoch)]
        model.eval()
        with torch.no_grad():
            predictions = batches.validate(model)
            both = torch.stack([torch.stack(losses).mean(), selection.loss(predictions.val)])
        evaluation = selection.evaluate(predictions, both, model.take_logged())
        del predictions  # before the next step needs the memory
        selection.add_to_curves(model.diagnostics)
        if evaluation.best:
            best = Checkpoint(model)
        if evaluation.stop:
            break
        optimizer.end_epoch(epoch, evaluation.best)
    confirm_acceleration(model)
    if best:
        best.restore()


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
    containers = dict | list | set
    return {name: item.copy() if isinstance(item, containers) else item for name, item in attributes.items()}
