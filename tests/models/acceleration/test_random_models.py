"""Random models agree with their eager selves at every epoch. NODEBENCH_RANDOM_MODELS=2000 tries more."""

import os

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from random_models import EPOCHS, WIDTH, RandomModel

from nodebench.models import ops
from nodebench.models.acceleration.accelerated import Accelerator
from nodebench.models.acceleration.rules.feature_rules import InputFeatures
from nodebench.models.ops import kernels

MODELS = int(os.environ.get("NODEBENCH_RANDOM_MODELS", 48))

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("one_thread")]


def history(seed, accelerate):
    """By name, every result of each epoch. The weights take the same random steps whatever the gradients are."""
    rng = np.random.default_rng(seed)
    nodes = int(rng.integers(8, 20))
    edge_index = torch.tensor(rng.integers(nodes - 1, size=(2, 3 * nodes)))
    weight = torch.tensor(rng.uniform(0.2, 1, 3 * nodes)).float()
    x = torch.tensor(rng.normal(size=(nodes, WIDTH)) * (rng.random((nodes, WIDTH)) < 0.6)).float()
    model = RandomModel(seed)
    accelerator = Accelerator(model)
    accelerator.session.torch_masks = not model.only_recomputed_dropout
    if accelerate:
        matrix = ops.SparseMatrix.from_scipy(sp.csr_array(x.numpy()), x.device) if seed % 4 else x.clone()
        x = InputFeatures(x.shape, matrix, matrix.to_dense)

    def call(epoch):
        if not accelerate:
            return model(x, edge_index, weight, epoch)
        accelerator.session.cache.next_call()
        with accelerator.active():
            return model(x, edge_index, weight, epoch)

    results = []
    for epoch in range(EPOCHS):
        model.train().zero_grad()
        logits, penalty, retained = call(epoch)
        (logits.sin().sum() + penalty).backward()
        found = {name: parameter.grad for name, parameter in model.named_parameters()}
        found |= {f"retained {number}": tensor.grad for number, tensor in enumerate(retained)}
        found |= {"logits": logits.detach(), "penalty": penalty.detach(), "next draw": torch.rand(3)}
        with torch.no_grad():
            for parameter in model.parameters():
                parameter += 0.05 * torch.randn_like(parameter)
            if epoch == EPOCHS - 1:
                model.eval()
                found["evaluation"] = call(epoch)[0]
        results.append(found)
    return results


@pytest.mark.parametrize("seed", range(MODELS))
def test_it_agrees_with_its_eager_self(seed, monkeypatch):
    monkeypatch.setattr(kernels, "ONEDNN_FROM", 1)
    eager = history(seed, accelerate=False)
    try:
        accelerated = history(seed, accelerate=True)
    except RuntimeError as error:
        if "that a rule had already skipped" not in str(error):
            raise
        pytest.xfail("it falls back, since it watches a gradient only after the tensor was used")
    for epoch, (expected, found) in enumerate(zip(eager, accelerated, strict=True)):
        assert expected.keys() == found.keys()
        noise = 1e-5 * max(tensor.norm() for tensor in expected.values() if tensor is not None)
        for name in expected:
            a, b = (torch.zeros(()) if side[name] is None else side[name] for side in (expected, found))
            assert (a - b).norm() <= 1e-3 * a.norm() + noise, f"{name} in epoch {epoch}"
