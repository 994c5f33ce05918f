"""What a module's outputs can mean, judged by the values that they take under other weights."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from nodebench.errors import InputError
from nodebench.models.base import GraphModel
from nodebench.models.task import Task

from .adapter import RETURNED, PlainModel
from .outputs import OutputKind, Prediction, out_of_range, undeclared

SCALES = (10, 1, 10, 0.1, 100) * 2  # of the random weights in each trial
FAR = 1e7  # a shift that takes an output past any bound that a model may have
USUAL_BIAS = 2  # a larger initial one was chosen for the target's own units
GAIN = 4  # how much stronger or weaker a shift may become by propagation


def refuse_undeclared(model: GraphModel, task: Task) -> None:
    """Raise InputError if a user's module may not return logits and does not say so, or says what is untrue.

    Untrained logits can lie between 0 and 1 by chance. Probabilities do so under any weights.
    """
    for training in (False,) if _has_own_loss(model) else (False, True):
        prediction = _prediction(model.train(training), task)
        values, kind = prediction
        if kind == "logits" or not values.isfinite().any():
            continue
        if kind:
            if not _always_fits(model, task, prediction.fits([kind])):
                raise out_of_range(RETURNED, kind)
        elif doubts := _always_fits(model, task, prediction.fits(task.target.confusable(values.shape[1]))):
            if isinstance(model, PlainModel):
                raise undeclared(RETURNED, doubts)
            raise InputError(f"a GraphModel must return logits, and its values could be {max(doubts)}")


def takes_standardized(model: GraphModel, task: Task) -> bool:
    """Whether rescaling the target cannot change what a model means. It must have taken a training step.

    That is so if only our loss meets the target, and the model ends in a linear map: a bias moves the outputs
    any distance either way, and nothing is left of them without the parameters.
    """
    if _has_own_loss(model) or getattr(model, "has_auxiliary_loss", False) or "y" in task.read:
        return False
    biases = [parameter for parameter in _parameters(model) if parameter.shape == (task.target.width,)]
    if any(bias.abs().max() > USUAL_BIAS for bias in biases):
        return False
    model.eval()
    with suppress(Exception):  # it may not run with such weights
        with _replaced({parameter: torch.zeros_like(parameter) for parameter in _parameters(model)}):
            has_offset = _prediction(model, task).values.any()
        return not has_offset and any(_moves_freely(model, task, bias) for bias in reversed(biases))
    return False


def _moves_freely(model: GraphModel, task: Task, bias: Tensor) -> bool:
    gains = []
    for shift in (FAR, -FAR):
        with _replaced({bias: bias.detach() + shift}):
            gains.append(_prediction(model, task).values / shift)
    typical = gains[0].median(dim=0).values
    return gains[0].allclose(gains[1], atol=0.01) and bool(((typical > 1 / GAIN) & (typical < GAIN)).all())


def _always_fits(model: GraphModel, task: Task, kinds: set[OutputKind]) -> set[OutputKind]:
    """Those of the kinds whose range the outputs stay in, under several random weights. Zeros alone show nothing."""
    are_zero = not _prediction(model, task).values.any()
    generator = torch.Generator().manual_seed(0)
    matrices = [parameter for parameter in _parameters(model) if parameter.dim() > 1] or _parameters(model)
    for scale in SCALES:
        if not kinds:
            break
        weights = {matrix: scale * torch.randn(matrix.shape, generator=generator) for matrix in matrices}
        with suppress(Exception), _replaced(weights):  # it may not run with such weights
            prediction = _prediction(model, task)
            kinds, are_zero = prediction.fits(kinds), are_zero and not prediction.values.any()
    return set() if are_zero and _prediction(model, task).kind is None else kinds


@contextmanager
def _replaced(values: dict[Tensor, Tensor]) -> Iterator[None]:
    """Give some parameters other values for a while."""
    before = {parameter: parameter.detach().clone() for parameter in values}
    try:
        for parameter, value in values.items():
            parameter.detach().copy_(value)
        yield
    finally:
        for parameter, value in before.items():
            parameter.detach().copy_(value)


def _prediction(model: GraphModel, task: Task) -> Prediction:
    graph = task.example
    with torch.set_grad_enabled(model.training):
        values, kind = model.prediction(graph) if isinstance(model, PlainModel) else (model(graph), None)
    return Prediction(values.detach().clone(), kind)


def _parameters(model: GraphModel) -> list[Tensor]:
    return [p for p in model.parameters() if p.requires_grad and not is_lazy(p) and not p.is_sparse]


def _has_own_loss(model: GraphModel) -> bool:
    if isinstance(model, PlainModel):
        return model.loss_call is not None
    return type(model).loss is not GraphModel.loss
