"""The product on the stand-in GPU. That changes the process, so test_stand_in.py runs this file in one of its own.

Where there is a real card, as under `make test-gpu`, it uses that.
To put something new on the GPU, add a suite's keys to CASES. To run it alone: pytest tests/gpu/on_stand_in.py -k NAME
"""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import stand_in_gpu
import torch
from helpers import BUILT_IN_MODELS, SUPPORT, TINY, records, suite
from plugin_files import CACHED, plugin
from target_graphs import entry
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from nodebench.datasets import load as load_graph
from nodebench.datasets.perturb import KINDS
from nodebench.errors import InputError
from nodebench.models import PreparedGraph
from nodebench.orchestrator import load_model, plan, run
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.execution.execute import execute
from nodebench.orchestrator.execution.options import ExecutionOptions
from nodebench.orchestrator.execution.trainer import train_apart
from nodebench.orchestrator.training.replay.program import captured
from nodebench.results import load

REAL = torch.cuda.is_available()
only_on_the_stand_in = pytest.mark.skipif(REAL, reason="it tests the stand-in itself")
BRIEF = {"dgi": {"pretrain_epochs": 2, "hidden": 8}, "deepwalk": {"walks": 1, "length": 10}}
BRIEF["grace"] = BRIEF["dgi"]
OWN = {"plugins": [str(SUPPORT / "gpu_models.py")]}
RING = torch.stack([torch.arange(80), torch.arange(80).roll(1)])
SPARSE = Data(x=torch.eye(80), edge_index=torch.cat([RING, RING.flip(0)], dim=1), y=torch.arange(80) % 3)


def with_hubs(nodes):
    """Its degrees, and the frequencies of its words, fall off as those of a citation graph do."""
    rng = np.random.default_rng(0)
    ends = np.stack([rng.integers(nodes, size=4 * nodes), (nodes * rng.random(4 * nodes) ** 4).astype(int)])
    words = rng.random((nodes, nodes // 2)) < 1 / np.arange(2, 2 + nodes // 2)
    return Data(
        x=torch.tensor(words).float(), edge_index=to_undirected(torch.tensor(ends)), y=torch.arange(nodes) % 5
    )


HUBS = with_hubs(2700 if REAL else 150)
OUTPUTS = ["curves", "predictions", "embeddings", "weights"]
WITHOUT_EMBEDDINGS = ["curves", "predictions", "weights"]
NO_HIDDEN_LAYER = ("boosted-trees", "jacobiconv", "label-propagation", "sgc")
ON_EDGES = ["with-pyg", {"name": "with-matrix", "resources": {"memory": 1e-9}}]
AT_TEST_TIME = [{"kind": kind, "rates": [0.5]} for kind in ("drop", "corrupt", "mask-features")]
IN_TRAINING = [{"kind": kind, "rates": [0.5], "when": "train"} for kind in KINDS]

# Every run of each must finish on the GPU. The keys replace those of one seed of GCN, for two epochs on a tiny graph.
CASES = {
    "inductive": {"models": ["gcn", "graph-mlp", "sage"], "inductive": True},
    **{
        name: {"models": [{"name": name} | BRIEF.get(name, {})], "save": WITHOUT_EMBEDDINGS if name in NO_HIDDEN_LAYER else OUTPUTS}
        for name in BUILT_IN_MODELS
    },
    "sparse features": {"datasets": [SPARSE], "models": ["gcn", "gat", "graph-mlp"]},
    "plugins": OWN | {"models": ["with-pyg", "with-matrix", "with-data"], "save": OUTPUTS},
    "methods": OWN | {"models": ["own-loop", "with-numpy"], "save": ["curves", "predictions", "embeddings"]},
    "perturbations": OWN | {"models": ["gcn", "with-pyg", "own-loop"], "perturb": AT_TEST_TIME + IN_TRAINING},
    "own split and perturbation": {
        "plugins": [*OWN["plugins"], str(SUPPORT / "own_functions.py")], "models": ["gcn", "with-pyg", "own-loop"],
        "splits": ["thirds"], "perturb": [{"kind": "attack", "rates": [0.5], "when": when} for when in ("test", "train")]},
    "transforms": OWN | {"models": [{"name": name, "transform": "TwoHop"} for name in ("gcn", "with-data", "own-loop")], "perturb": AT_TEST_TIME},
    **{
        target: OWN | {"datasets": [entry(target)], "models": ["gcn", "label-propagation", "graph-mlp", "with-pyg"],
                       "save": WITHOUT_EMBEDDINGS, "perturb": IN_TRAINING}
        for target in ("multi-label", "regression")
    },
    **{
        f"{sampling['kind']} batches": OWN | {"sampling": sampling, "save": OUTPUTS, "datasets": [TINY, SPARSE], "models": [
            "sign", *models, "with-loader"]}
        for sampling, models in [
            ({"kind": "neighbor", "batch": 16, "fanout": [3, 2]}, ["gcn", "gat", "sage", *ON_EDGES]),
            ({"kind": "partition", "parts": 2}, ["gcn", "appnp", *ON_EDGES]),
            ({"kind": "node", "batch": 16}, ["mlp"]),
        ]
    },
    "balanced labels": {"datasets": [entry("multi-label")], "train": {"epochs": 2, "class_weights": "balanced"}},
    "timing": OWN | {"models": ["mlp", "own-loop"], "save": ["timing"]},
    "training options": {"train": {"epochs": 2, "optimizer": "sgd", "clip": 1, "class_weights": "balanced"}},
}  # fmt: skip

PICKS_ITS_DEVICE = {
    "imports": "device = 'cuda' if torch.cuda.is_available() else 'cpu'",
    "output": "self.conv(x.to(device), edge_index.to(device))",
}
MAKES_A_CPU_TENSOR = {"output": "self.conv(x + torch.zeros(x.shape), edge_index)"}


@pytest.fixture(scope="module", autouse=True)
def installed():
    if not REAL:
        stand_in_gpu.install()


def study(**keys):
    return suite(**{"datasets": [TINY], "seeds": 1, "train": {"epochs": 2}} | keys)


def trained(device="cuda", **keys):
    """The records of a study's runs. No report is written."""
    execute(prepare(study(**keys), device), ExecutionOptions(device=device, debug=True))
    return records(device)


def mine(**changes):
    return {"plugins": [plugin(**changes)], "models": ["mine"]}


@pytest.mark.parametrize("case", CASES)
def test_every_run_finishes_on_the_gpu(case):
    found = trained(**CASES[case])
    for record in found:
        assert record["status"] == "ok", f"{record['model']}: {record.get('traceback') or record['reason']}"
    assert {record["device"] for record in found} == {"cuda" if REAL else "gpu"}


NOT_CAPTURED = {"boosted-trees", "correct-and-smooth", "label-propagation", "polynormer"}
NOT_CAPTURED.add("jknet")  # the stand-in does an LSTM by way of the CPU


@pytest.mark.parametrize("model", [*BUILT_IN_MODELS, "with-pyg", "with-data"])
def test_a_captured_epoch_gives_the_losses_of_python_and_repeats(model, monkeypatch):
    keys = OWN | {"datasets": [HUBS], "train": {"epochs": 7, "warmup": 6}, "save": ["curves", "predictions"]}
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(1) or replay(graph))

    def results(folder, **options):
        planner = prepare(study(models=[{"name": model} | options | BRIEF.get(model, {})], **keys), folder)
        execute(planner, ExecutionOptions(device="cuda", debug=True))
        (record,) = records(folder)
        saved = partial(load(folder).saved, record["key"])
        return record, saved("curves")["val_loss"], saved("predictions")["logits"]

    record, losses, logits = results("replayed")
    np.testing.assert_allclose(losses, results("python", replay=False)[1], rtol=0.02 if REAL else 1e-3)
    if model not in NOT_CAPTURED:
        assert record.get("replayed"), record["not_replayed"]
        assert len(replays) == 4, "the capture failed"
    if REAL and record.get("replayed"):
        np.testing.assert_equal(results("again")[1:], (losses, logits))


@pytest.mark.skipif(not REAL, reason="the stand-in has the CPU's arithmetic")
@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_trained_weights_give_the_cpus_logits_and_gradients(name):
    keys = {"datasets": [HUBS], "train": {"epochs": 5}, "save": ["weights"]}
    keys["models"] = [{"name": name} | BRIEF.get(name, {})]
    (record,) = trained(**keys)

    def results(device):
        model = load_model("cuda", record["key"], suite=study(**keys)).to(device).eval()
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN's LSTM has no gradient in evaluation mode
            logits = model(PreparedGraph.of(load_graph(HUBS), device))
            if logits.requires_grad and name != "correct-and-smooth":  # which trains only its perceptron
                logits.square().mean().backward()
        gradients = [each.grad.flatten() for each in model.parameters() if each.grad is not None]
        return [logits.detach().cpu(), *([torch.cat(gradients).cpu()] if gradients else [])]

    for ours, expected in zip(results("cuda"), results("cpu"), strict=True):
        assert (ours - expected).abs().max() <= 2e-3 * expected.abs().max()


@pytest.mark.skipif(not REAL, reason="a new process has no stand-in")
@pytest.mark.parametrize("entry", ["with-pyg", {"name": "gcn", "transform": "gpu_models.pretrain"}])
def test_a_workers_fork_can_use_the_gpu(entry):
    planner = prepare(study(models=[entry], **OWN), "out")
    (one,), (cell,) = planner.runs, planner.study.cells
    record = train_apart(one, cell.source.graph, planner.study.files, "cuda").record
    assert (record.status, record.device) == ("ok", "cuda"), record.reason


def test_a_transform_gets_its_runs_device_and_weights_are_not_put_on_other_features():
    keys = OWN | {"models": [{"name": "gcn", "transform": "gpu_models.pretrain"}], "save": ["weights"]}
    (on_cpu,), (on_gpu,) = trained("cpu", **keys), trained(**keys)
    assert (
        on_gpu["parameters"] == on_cpu["parameters"] + 64
    )  # a row of the first layer for the wider features
    assert load_model("cpu", on_cpu["key"])
    with pytest.raises(InputError, match="made on a GPU"):
        load_model("cuda", on_gpu["key"])


@only_on_the_stand_in
def test_a_failed_capture_costs_only_speed(monkeypatch):
    keys = OWN | {"models": ["with-pyg"], "train": {"epochs": 7}}
    (expected,) = trained(**keys)
    shutil.rmtree("cuda")
    monkeypatch.setattr(stand_in_gpu, "refuse_in_a_capture", lambda *_: 1 / 0)
    (record,) = trained(**keys)
    assert record["replayed"] and record["val_loss"] == expected["val_loss"]
    assert record["not_replayed"].startswith("as a CUDA graph")


@only_on_the_stand_in
@pytest.mark.parametrize("mistake", [lambda x: x.sum().item(), lambda x: x[x > 0], lambda x: x.cpu()])
def test_the_stand_in_refuses_what_a_capture_does(mistake):
    x = torch.ones(3, device="cuda")
    with pytest.raises(RuntimeError, match="capturing"):
        captured(lambda: mistake(x))


@only_on_the_stand_in
@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.ones(3)[x.long()],
        lambda x: x.numpy(),
        lambda x: x.normal_(generator=torch.Generator()),
        lambda x: torch.eye(3).to_sparse().to("cuda") @ torch.eye(3),
        lambda x: torch.nn.LSTM(3, 3)(x[None]),
    ],
)
def test_the_stand_in_refuses_what_cuda_does(mistake):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        mistake(torch.ones(3, device="cuda"))


def test_training_gives_the_cpus_result_and_weights_that_load_there():
    keys = OWN | {"models": ["with-matrix", {"name": "jknet", "dropout": 0}], "save": ["weights"]}
    for on_gpu, on_cpu in zip(trained(**keys), trained("cpu", **keys), strict=True):
        ours, theirs = (load_model(folder, on_gpu["key"]).state_dict() for folder in ("cuda", "cpu"))
        assert on_gpu["key"] == on_cpu["key"] and all(weight.is_cpu for weight in ours.values())
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


@pytest.mark.parametrize("device", ["auto", "cpu", "cuda"])
def test_a_model_that_picks_its_own_device_passes_check_and_trains(device, command):
    keys = mine(**PICKS_ITS_DEVICE)
    output = command("check", "--plugin", "mine.py", "--device", device)
    assert ("mine: ok" in output) == (device != "cuda")
    assert ("mine on the GPU: ok" in output) == (device != "cpu")
    (record,) = trained(device, **keys, save=["weights"])
    assert record["status"] == "ok" and load_model(device, record["key"])


def test_sound_models_and_methods_pass_check_on_the_gpu(command):
    output = command("check", "--plugin", *OWN["plugins"], "--device", "cuda")
    assert output.count("on the GPU: ok") == (SUPPORT / "gpu_models.py").read_text().count("@register")


def test_a_cell_that_is_resumed_on_another_kind_of_device_is_named_under_its_table():
    run(study(models=["gcn"], figures=[]), out="out", debug=True, device="cuda")
    assert "partly on GPUs" not in Path("out/tables/comparison.md").read_text()
    run(study(models=["gcn", "mlp"], seeds=2, figures=[]), out="out", debug=True, device="cpu")
    assert "partly on GPUs: GCN on cSBM." in Path("out/tables/comparison.md").read_text()


def test_a_cache_is_refused_in_planning_even_if_the_model_picks_its_own_device():
    with pytest.raises(InputError, match="cached=True"):
        plan(study(**mine(**PICKS_ITS_DEVICE | CACHED), perturb=AT_TEST_TIME))


def test_a_cache_is_refused_in_the_run_if_the_model_works_only_on_a_gpu():
    (record,) = trained(**mine(**CACHED, output="self.conv(x.cuda(), edge_index)"), perturb=AT_TEST_TIME)
    assert record["status"] == "failed" and "cached=True" in record["reason"]


def test_a_cpu_tensor_in_forward_fails_check_and_its_run(command):
    (record,) = trained(**mine(**MAKES_A_CPU_TENSOR))
    assert "same device" in record["reason"]
    output = command("check", "--plugin", "mine.py", status=1)
    assert "mine on the GPU: FAILED" in output and "same device" in output and "line 15" in output
    command("check", "--plugin", "mine.py", "--device", "cpu")
    plugin(output="self.conv(x + torch.zeros(x.shape, device=x.device), edge_index)")
    command("check", "--plugin", "mine.py")
