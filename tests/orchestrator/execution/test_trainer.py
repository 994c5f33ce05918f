"""One model's changes to its process reach no other model's score."""

import os
from contextlib import closing
from pathlib import Path

import pytest
import torch
from helpers import TINY, cli, records, run_here, suite, write_suite
from torch_geometric.nn import GCNConv
from torch_geometric.transforms import SIGN

from nodebench.errors import InputError
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.execution import trainer as trainer_module
from nodebench.orchestrator.execution.trainer import Trainer, train_apart
from nodebench.orchestrator.training.runner import Runner

MODEL = """
import os
import torch
import torch.nn.functional as F
from torch_geometric.nn import GCNConv
from torch_geometric.transforms import SIGN
from nodebench.models import register

def halve_convolutions():
    before = GCNConv.forward
    GCNConv.forward = lambda *arguments: before(*arguments) / 2

{at_import}

@register("{name}")
class Net(torch.nn.Module):
    def __init__(self, in_channels, out_channels, strange=False):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels)
        {in_init}

    def forward(self, x, edge_index):
        {in_forward}
        return self.conv(F.relu(x), edge_index) * float(os.environ.get("SCALE", 1)) / {divisor}
"""
PATCHES = {
    "at import": {"at_import": "halve_convolutions()"},
    "in __init__": {"in_init": "halve_convolutions()"},
    "in forward": {"in_forward": "F.relu = F.dropout = lambda x, *_, **__: x * 3"},
    "by another library function": {"at_import": "F.relu = torch.tanh"},
    "of an inherited method": {"at_import": "GCNConv.update = lambda self, inputs: inputs / 2"},
    "by a global hook": {
        "in_init": "torch.nn.modules.module.register_module_forward_hook(lambda *a: a[2] * 2)"
    },
    "by autocast": {"in_forward": "torch.set_autocast_enabled('cpu', True)"},
    "of a default": {"at_import": "F.dropout.__defaults__ = (0.9, True, False)"},
}
SETTINGS = {
    "dtype": {"at_import": "torch.set_default_dtype(torch.float64)"},
    "variable": {"at_import": "os.environ['SCALE'] = '3'"},
    "flag": {"in_init": "torch.backends.mkldnn.enabled = False"},
}


def plugin(name, at_import="", in_init="", in_forward="", divisor=1):
    Path(f"{name}.py").write_text(MODEL.format(**locals()))
    return f"{name}.py"


def losses(folder, *models):
    found = [record for record in records(folder) if record["model"] in models]
    assert found and all(record["status"] == "ok" for record in found), found
    return {record["key"]: record["val_loss"] for record in found}


@pytest.fixture
def unpatch(monkeypatch):
    """Undoes this file's patches, when called and at the end."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    relu_code = torch.nn.functional.relu.__code__
    places = [GCNConv, SIGN, torch.nn.functional]
    before = [dict(vars(place)) for place in places]

    def undo():
        torch.nn.modules.module._global_forward_hooks.clear()
        for place, contents in zip(places, before, strict=True):
            for name in ("forward", "update", "relu", "dropout"):
                if name in contents:
                    setattr(place, name, contents[name])
                elif name in vars(place):
                    delattr(place, name)
        torch.nn.functional.relu.__code__ = relu_code
        torch.nn.functional.dropout.__defaults__ = (0.5, True, False)
        torch.set_autocast_enabled("cpu", False)

    yield undo
    undo()


@pytest.fixture
def on_a_worker(unpatch):
    """The validation losses of a suite's runs, done in its order by one trainer, as lists by label."""

    def train(**keys):
        planner = prepare(suite(**keys), "planned")
        unpatch()  # a worker has imported no plugin
        found = {}
        with closing(Trainer("cpu")) as trainer:
            for run in planner.runs:
                (cell,) = planner.cells_of(run.key)
                trainer.start(
                    run,
                    planner.study.files,
                    lambda cell=cell: cell.source.graph,
                )
                while (outcome := trainer.wait(60)) is None:
                    pass
                assert outcome.record.status == "ok", outcome.record.traceback
                found.setdefault(cell.label, []).append(outcome.record.val_loss)
        return found

    return train


def test_a_patch_that_nothing_notices_reaches_neither_another_model_nor_another_entry(on_a_worker):
    files = [
        plugin(
            "odd",
            in_init="if strange: F.relu.__code__ = (lambda x, _=0: x.clamp(min=0) * (1 + (len(x) > 9))).__code__",
        )
    ]
    strange = {"name": "odd", "label": "strange", "strange": True}
    alone = on_a_worker(plugins=files, models=["odd", "gcn"])
    together = on_a_worker(plugins=files, models=[strange, "odd", "gcn"])
    assert together.pop("strange") != alone["odd"] and together == alone


@pytest.mark.parametrize("place", ["at_import", "in_init"])
def test_a_models_own_patch_is_applied_once_in_each_run(on_a_worker, place):
    files = [plugin("patches", **{place: "halve_convolutions()"}), plugin("halves", divisor=2)]
    found = on_a_worker(plugins=files, models=["patches", "halves"], seeds=3)
    assert found["patches"] == pytest.approx(found["halves"], rel=1e-5)


def test_runs_share_a_process_unless_they_are_of_different_code(on_a_worker):
    note = f"open({str(Path.cwd())!r} + '/process-%d' % os.getpid(), 'w').close()"
    on_a_worker(plugins=[plugin(name, in_init=note) for name in "ab"], models=["a", "b"], seeds=3)
    assert len({*Path().glob("process-*")} - {Path(f"process-{os.getpid()}")}) == 2


@pytest.mark.parametrize(("order", "processes"), [("aAbab", 2), ("abca", 4)])
def test_a_gpus_worker_keeps_its_last_two_processes_for_any_settings(order, processes, unpatch, monkeypatch):
    monkeypatch.setattr(trainer_module, "Runner", lambda _, **keys: Runner("cpu", **keys))
    note = f"open({str(Path.cwd())!r} + '/process-%d' % os.getpid(), 'w').close()"
    keys = {
        "plugins": [plugin(name, in_init=f"self.strange = strange; {note}") for name in "abc"],
        "models": ["a", {"name": "a", "label": "A", "strange": True}, "b", "c"],
        "datasets": [TINY | {"phi": [0.1, 0.2, 0.3, 0.4, 0.5]}],
        "seeds": 1,
    }
    planner = prepare(suite(**keys), "planned")
    found = {}
    with closing(Trainer("cuda")) as trainer:
        for turn, label in enumerate(order):  # each on another graph
            cell = [cell for cell in planner.study.cells if cell.label == label][turn]
            (run,) = (run for run in planner.runs if cell in planner.cells_of(run.key))
            trainer.start(run, planner.study.files, lambda cell=cell: cell.source.graph)
            while (outcome := trainer.wait(60)) is None:
                pass
            found[run.key] = outcome.record.val_loss
    assert len({*Path().glob("process-*")} - {Path(f"process-{os.getpid()}")}) == processes
    run_here(**keys)
    assert found.items() <= losses("out", *"abc").items()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_two_models_of_one_file_share_no_process(device):
    files = [plugin("a")]
    Path("a.py").write_text(Path("a.py").read_text() + '\n@register("b")\nclass Other(Net):\n    pass\n')
    runs = prepare(suite(plugins=files, models=["a", "b"], seeds=1), "planned").runs
    assert len({trainer_module._own_code(run.recipe, device) for run in runs}) == 2


def test_a_patch_does_not_get_into_a_transform_that_other_models_read(on_a_worker, tmp_path, monkeypatch):
    files = [plugin("patches", at_import="SIGN.forward = lambda self, data: data.update({'x': data.x * 9})")]
    patches, gcn = ({"name": name, "transform": {"name": "SIGN", "K": 1}} for name in ("patches", "gcn"))
    together = on_a_worker(plugins=files, models=[patches, gcn])
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "another cache")
    assert together["gcn"] == on_a_worker(models=[gcn])["gcn"]


@pytest.mark.parametrize("patch", PATCHES)
def test_debug_stops_at_a_patch_and_stores_nothing_that_it_may_have_changed(patch, unpatch):
    with pytest.raises(
        InputError, match=r"has patched .*(GCNConv\.|relu|what torch computes).*Leave out --debug"
    ):
        run_here(plugins=[plugin("odd", **PATCHES[patch])], models=["odd"])
    with pytest.raises(InputError, match="Leave out --debug"):
        run_here(models=["gcn"])
    assert not records("out")
    unpatch()
    assert run_here(models=["gcn"]).failed == 0


@pytest.mark.parametrize("setting", SETTINGS)
def test_debug_puts_settings_back_and_goes_on(setting):
    run_here("alone", plugins=[plugin("plain")], models=["plain", "gcn"])
    run_here(plugins=[plugin("odd", **SETTINGS[setting]), "plain.py"], models=["odd", "plain", "gcn"])
    assert losses("out", "plain", "gcn") == losses("alone", "plain", "gcn")
    assert "SCALE" not in os.environ and torch.backends.mkldnn.enabled


def test_on_ray_no_plugin_changes_the_others_scores_whether_or_not_it_is_used():
    changes = {**PATCHES, **SETTINGS}
    files = [plugin(f"odd{index}", **change) for index, change in enumerate(changes.values())]
    others = {"datasets": [TINY], "plugins": [plugin("plain")], "models": ["plain", "gcn", "mlp"]}
    run_here("alone", **others)
    models = ["odd0", "odd1", "odd2", *others["models"]]
    cli("run", write_suite(plugins=[*files, "plain.py"], models=models), "--cpus", 1, seconds=300)
    assert losses("runs/s", *others["models"]) == losses("alone", *others["models"])


def test_a_process_that_has_been_patched_can_still_have_a_run_done_cleanly(unpatch):
    run_here("alone", plugins=[plugin("plain")], models=["plain"], seeds=1)
    files = [plugin("odd", **PATCHES["at import"]), "plain.py"]
    planner = prepare(suite(plugins=files, models=["plain"], seeds=1), "planned")
    (run,), (cell,) = planner.runs, planner.study.cells
    outcome = train_apart(run, cell.source.graph, planner.study.files, "cpu")
    assert {run.key: outcome.record.val_loss} == losses("alone", "plain")
