from pathlib import Path

import torch
from helpers import ROOT, run_here, suite

from nodebench.models import create, register
from nodebench.orchestrator import run
from nodebench.orchestrator.api import prepare
from nodebench.results import load


def test_register_and_create():
    @register("Local")
    class Local(torch.nn.Linear):
        def __init__(self, in_channels, out_channels, bias: bool = True):
            super().__init__(in_channels, out_channels, bias)

    assert create("local", 3, 2, bias=False).bias is None
    assert run_here(models=[Local]).runs["model"].tolist() == ["local"] * 2


def test_a_users_model_may_keep_a_name_that_a_later_built_in_took():
    source = (ROOT / "orchestrator/cli/starter/my_model.py").read_text()
    Path("mine.py").write_text(source.replace("my-gnn", "gcnii"))
    run(suite(models=["gcnii"], plugins=["mine.py"]), out="out", debug=True)
    assert "layers" not in load("out").cells[0].settings
    assert "layers" in prepare(suite(models=["gcnii"]), "out").study.cells[0].fixed.settings
