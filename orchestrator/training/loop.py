"""The training loop. It names no model, no loss and no whole graph, and is never given a test label."""

import itertools

import torch

from nodebench.models import GraphModel
from nodebench.models.acceleration.accelerated import confirm_acceleration

from .batches import Batches
from .checkpoint import Checkpoint
from .optimizer import Optimizer
from .selection import Selection


def fit(model: GraphModel, batches: Batches, optimizer: Optimizer, selection: Selection) -> None:
    """Train until `selection` says to stop, and leave the model as it was at its best epoch."""
    best = None
    selection.add_to_curves(model.diagnostics)  # so these curves start before the first epoch
    for epoch in itertools.count(1):
        model.current_epoch = epoch
        model.train()
        losses = [optimizer.step(model.loss(*batch), epoch) for batch in batches.steps(epoch)]
        model.eval()
        with torch.no_grad():
            evaluation = selection.evaluate(batches.validate(model), torch.stack(losses).mean())
        selection.add_to_curves(model.diagnostics)
        if evaluation.best:
            best = Checkpoint(model)
        if evaluation.stop:
            break
        optimizer.end_epoch(epoch, evaluation.best)
    confirm_acceleration(model)
    if best:
        best.restore()
