"""A plugin with a split and a perturbation that puts its tensors on any GPU."""

import numpy as np
import torch

from nodebench.datasets import register_perturbation, register_split


@register_split("thirds")
def thirds(y):
    return np.array_split(np.random.permutation(len(y)), 3)


@register_perturbation("attack")
def attack(data, rate):
    """A step up the gradient of a linear model's loss."""
    data = data.to("cuda" if torch.cuda.is_available() else "cpu")
    x = data.x.clone().requires_grad_()
    logits = torch.nn.Linear(x.shape[1], data.num_classes).to(x.device)(x)
    torch.nn.functional.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
    data.x = x + rate * x.grad.sign()
    return data
