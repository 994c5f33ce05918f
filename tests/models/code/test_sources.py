import sys
import warnings
from pathlib import Path

import pytest
import torch
from careless_runs import CARELESS, losses
from helpers import SUPPORT, cli, records, run_here, small_graph, write_suite
from plugin_files import plugin

from nodebench.orchestrator import run
from nodebench.results import load

KEEPER = """
import functools, torch
from nodebench.models import register

CACHE, KEPT, last = {}, [], None

@functools.cache
def store():
    return {}

def rebound(y):
    global last
    last = y if last is None else last
    return last

def by_default(y, seen={}):
    return seen.setdefault(0, y)

@register("keeper")
class Keeper(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x, y):
        KEPT.append(y)
        Keeper.first = getattr(Keeper, "first", y)
        kept = [CACHE.setdefault(0, y), KEPT[0], store().setdefault(0, y), rebound(y), by_default(y), Keeper.first]
        assert [torch.equal(labels, y) for labels in kept] == [True] * 6
        return super().forward(x)
"""


def test_a_model_cannot_change_the_next_runs_settings():
    path = plugin(
        arguments="in_channels, out_channels, widths=()", layer="GCNConv(in_channels, widths.pop())"
    )
    assert run_here(plugins=[path], models=[{"name": "mine", "settings": {"widths": [2]}}]).failed == 0


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", ["masker", "double", "wanderer", "vandal"])
def test_other_runs_score_as_they_do_alone(name, sparse):
    keys, others = CARELESS | {"datasets": [small_graph(sparse, nodes=60).to_pyg()]}, ["gcn", "mlp", "base"]
    before = Path.cwd(), torch.get_default_dtype(), torch.is_grad_enabled()
    run_here("alone", models=others, **keys)
    report = run_here(models=[{"name": name, "train": {"epochs": 100}}, *others], **keys)
    assert report.failed == 0 and records("out")[0]["model"] == name
    assert losses("out", *others) == losses("alone", *others) and len(losses("out", *others)) == 6
    assert before == (Path.cwd(), torch.get_default_dtype(), torch.is_grad_enabled())
    assert any("changes the graph in place" in note for note in report.notes) == (
        name in ("masker", "vandal")
    )


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_what_an_import_changes_holds_for_all_of_its_runs_and_no_other():
    text = (
        (SUPPORT / "careless.py")
        .read_text()
        .replace("self.conv(x, edge_index)", "self.conv(x.double(), edge_index)")
    )
    Path("mine.py").write_text(text + "torch.set_default_dtype(torch.float64)\nos.chdir('/')\n")
    path = write_suite(plugins=["mine.py"], models=["base", "gcn"], save=["weights"])
    cli("run", path, "--cpus", 1, "--out", "on-ray")
    run(path, out="here", debug=True)
    for results in map(load, ["on-ray", "here"]):
        types = [
            {array.dtype.name for array in results.saved(key, "weights").values()}
            for key in results.runs["key"]
        ]
        assert types == [{"float64"}] * 2 + [{"float32"}] * 2


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_a_model_that_seeds_torch_is_told_so():
    (note,) = run_here(models=["seeded"], **CARELESS).notes
    assert note.startswith("seeded: it seeds torch itself, so every seed gets the same initial weights")


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_no_global_carries_labels_into_a_run():
    Path("keeper.py").write_text(KEEPER)
    report = run_here(models=["keeper"], plugins=["keeper.py"], seeds=3, figures=[])
    assert report.failed == 0 and len(report.runs) == 3


BANK = """
import torch
from nodebench.models import register

BANK = torch.full((1000,), -1)

class Bank(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x, y):
        known = BANK[: len(y)]
        known[y >= 0] = y[y >= 0]
        assert torch.equal(known, y)
        return super().forward(x)
"""


@pytest.mark.parametrize("home", ["plugin", "notebook", "imported"])
def test_no_tensor_carries_labels_from_seed_to_seed(home, monkeypatch):
    Path("bank.py").write_text(BANK + "register('bank')(Bank)")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "bank", raising=False)
    scope = {"__name__": "__main__"}
    exec({"plugin": "Bank = 'bank'", "notebook": BANK, "imported": "from bank import *"}[home], scope)
    report = run_here(
        models=[scope["Bank"]], plugins=["bank.py"] if home == "plugin" else [], seeds=3, figures=[]
    )
    assert report.runs["status"].tolist() == ["ok"] * 3
    assert home == "plugin" or (scope["BANK"] == -1).all()


REPOSITORY = """
import importlib, os, sys, torch
from nodebench.models import register
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "src"))
{top}

@register("{name}")
class Net(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        {inside}
        print(net.NAME)

    def forward(self, x):
        return super().forward(x)
"""


def repository(name, top="import net", inside=""):
    Path(name, "src").mkdir(parents=True)
    Path(name, "src/net.py").write_text(f"NAME = {name!r}")
    Path(name, "net.py").write_text("NAME = 'hidden by src'")
    Path(name, "nb.py").write_text(REPOSITORY.format(name=name, top=top, inside=inside))
    return f"{name}/nb.py"


@pytest.mark.parametrize(
    "way", [{}, {"top": "", "inside": "import net"}, {"top": "net = importlib.import_module('net')"}], ids=str
)
def test_modules_that_a_plugin_reaches_through_sys_path_are_its_own(way):
    keys = {
        "plugins": [repository(name, **way) for name in "ab"],
        "models": ["a", "b"],
        "seeds": 1,
        "figures": [],
    }
    before = list(sys.path)
    assert run_here(**keys).notes == [] and sys.path == before
    assert {record["model"]: record["output"] for record in records("out")} == {"a": "a\n", "b": "b\n"}
    Path("b/src/net.py").write_text("NAME = 'c'")
    run_here(**keys)
    assert sorted(record["output"] for record in records("out")) == ["a\n", "b\n", "c\n"]


@pytest.mark.parametrize(
    "muting", ["warnings.filterwarnings('ignore')", "warnings.warn = lambda *a, **k: None"]
)
def test_a_plugin_cannot_silence_warnings_about_a_graph(muting, monkeypatch):
    monkeypatch.setattr(warnings, "warn", warnings.warn)
    Path("quiet.py").write_text(f"import warnings; {muting}\n{BANK}register('bank')(Bank)")
    data = small_graph().to_pyg()
    data.edge_index = data.edge_index[:, :40]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        notes = run_here(plugins=["quiet.py"], datasets=[data], figures=[]).notes
    told = [str(warning.message) for warning in caught if "direct" in str(warning.message)]
    assert told and told[0] in notes and "direct" in Path("out/report.html").read_text()
