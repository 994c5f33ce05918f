"""What holds for every registered model."""

import math

import numpy as np
import pytest
import torch
from helpers import TINY, run_here, small_graph, suite
from torch.utils._python_dispatch import TorchDispatchMode

from nodebench.models import PreparedGraph, create
from nodebench.models.checks import probe
from nodebench.models.code.shipping import code_of
from nodebench.models.ops import kernels
from nodebench.models.registry import MODELS
from nodebench.orchestrator import run
from nodebench.orchestrator.api import prepare

QUICK = {"dgi": {"hidden": 16, "pretrain_epochs": 30}, "deepwalk": {"walks": 2, "length": 8}}
QUICK["grace"] = {"hidden": 16, "pretrain_epochs": 5}
pytestmark = pytest.mark.parametrize("name", list(MODELS))
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def ready(name, graph, **settings):
    sizes = {"num_nodes": graph.num_nodes} if "num_nodes" in MODELS[name].signature.supplied else {}
    model = create(name, 12, 3, **sizes, **QUICK.get(name, {}), **settings).to(graph.device)
    model.pretrain(graph)
    if hasattr(model, "y") or not model.learns:  # it spreads the training labels, or grows trees from them
        model.loss(graph, nodes := torch.arange(9, device=graph.device), nodes % 3)
    return model.eval()


def test_its_first_step_is_repeatable_and_has_a_gradient(name):
    spec = MODELS[name]
    tried = probe.Probe(code_of(spec), probe.small_graph(16, 3), spec.signature.resolve(QUICK.get(name, {})))
    (output, gradients), again = tried.results(), tried.results()
    assert output.shape == (probe.NODES, 3) and output.isfinite().all() and gradients.isfinite().all()
    assert gradients.any() == spec.factory.learns
    assert torch.equal(output, again[0])


@pytest.mark.parametrize("edges", [small_graph(seed=1).edges, np.empty((2, 0), int)], ids=["other", "none"])
def test_it_responds_to_the_edges_exactly_if_it_uses_them(name, edges):
    graph, nodes = PreparedGraph.of(small_graph()), torch.tensor([5, 29, 0])
    model = ready(name, graph)
    for view in (graph, changed := graph.with_edges(edges)):
        torch.testing.assert_close(model.predict(view, nodes), model(view)[nodes])
    if name in ("bernnet", "chebnetii"):  # they start as the identity
        (model.theta if name == "bernnet" else model.gamma).data = torch.rand(11)
    assert model(changed).isfinite().all()
    assert torch.allclose(model(graph), model(changed), atol=1e-6) != model.uses_edges


def test_it_learns_and_trains_without_edges_too(name):
    datasets = [TINY | {"nodes": 300, "phi": 0.9 if name == "deepwalk" else 0.5, "degree": 16, "epsilon": 12}]
    model = {"name": name} | ({"hidden": 16, "length": 10} if name == "deepwalk" else QUICK.get(name, {}))
    perturb = {"kind": "drop", "rates": [1], "when": "train"}
    runs = run_here(
        datasets=datasets,
        models=[model],
        seeds=1,
        train={"epochs": 40, "lr": 0.01},
        perturb=perturb,
        figures=[],
    ).runs
    assert runs["status"].tolist() == ["ok", "ok"], runs["reason"].tolist()
    assert runs["test_score"][0] > 0.65  # chance is a half


def test_each_point_of_its_search_space_is_a_run_of_its_own(name):
    points = sum(math.prod(map(len, grid.values())) for grid in MODELS[name].search_space)
    planner = prepare(suite(models=[name], seeds=1, search=True), "out")
    assert len({run.key for run in planner.runs}) == points >= 6


def test_off_the_cpu_a_step_reads_nothing_back(name, monkeypatch):
    """On a GPU, each such read would stall the queue of kernels."""

    if name == "boosted-trees":
        pytest.skip("its trees are on the host")

    class Reads(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            assert not any(word in str(operator) for word in ("local_scalar", "nonzero", "masked_select")), (
                operator
            )
            return operator(*args, **(kwargs or {}))

    monkeypatch.setattr(kernels, "on_cpu", lambda tensor: False)
    graph, nodes = PreparedGraph.of(small_graph(sparse=False)), torch.arange(9)
    model = ready(name, graph).train()
    model.loss(graph, nodes, nodes % 3).requires_grad_().backward()
    monkeypatch.setattr(torch.Tensor, "numpy", None)
    with Reads():
        model.loss(graph, nodes, nodes % 3).requires_grad_().backward()


@needs_cuda
@pytest.mark.parametrize("sparse", [True, False])
def test_cuda_agrees_with_the_cpu(name, sparse):
    source = small_graph(sparse)
    # On 30 nodes, 20 Lanczos steps turn a rounding error of 1e-7 into one of 1e-2, on a CPU too.
    few_steps = {"steps": 5} if name.endswith("lanczosnet") else {}
    model = ready(name, on_cpu := PreparedGraph.of(source), **few_steps)
    expected = model(on_cpu)
    torch.testing.assert_close(
        model.cuda()(PreparedGraph.of(source, "cuda")).cpu(), expected, atol=2e-3, rtol=2e-3
    )


@needs_cuda
def test_it_trains_on_cuda(name):
    runs = run(suite(models=[{"name": name, **QUICK.get(name, {})}]), debug=True, device="cuda").runs
    assert set(zip(runs["status"], runs["device"], strict=True)) == {("ok", "cuda")}


@pytest.mark.parametrize("sparse", [True, False])
def test_a_subclass_with_a_forward_of_its_own_is_scored_by_it(name, sparse):
    graph, nodes = PreparedGraph.of(small_graph(sparse)), torch.tensor([5, 29, 0])
    model = ready(name, graph)
    before = model(graph)[nodes]

    class Shifted(type(model)):
        def forward(self, graph):
            return super().forward(graph) + 1

    model.__class__ = Shifted
    torch.testing.assert_close(model.predict(graph, nodes), before + 1)
