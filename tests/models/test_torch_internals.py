"""A rename in torch costs acceleration and nothing else."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, run_here
from torch_geometric.nn import GCNConv

from nodebench.errors import InputWarning
from nodebench.models import torch_internals


class Net(GCNConv):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)


def test_a_run_goes_on_eager_with_a_warning_that_gives_the_name(monkeypatch):
    monkeypatch.delattr(torch._C, "DisableTorchFunction")
    with pytest.warns(InputWarning, match=r"without acceleration.* has no attribute .DisableTorchFunction"):
        report = run_here(models=[Net], figures=[])
    assert report.failed == 0 and not report.runs["accelerated"].any()


def test_importing_nodebench_needs_none_of_the_names():
    names = set(re.findall(r"(torch\._C\.[\w.]+)\(", Path(torch_internals.__file__).read_text()))
    renames = "".join(f"del {name}\n" for name in names)
    assert len(names) > 5
    program = f"import torch\n{renames}import nodebench.orchestrator.training.runner"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_acceleration_names_nothing_private_by_itself():
    private = re.compile(r"(torch|Tensor)[\w.]*\._[a-zA-Z]|(?<!self)\._(version|indices|values)\b")
    paths = list((ROOT / "models/acceleration").rglob("*.py"))
    assert paths and [path.name for path in paths if private.search(path.read_text())] == []


def test_version_counts_changes_in_place_and_is_zero_without_a_counter():
    assert torch_internals.version(torch.zeros(2).add_(1).add_(1)) == 2
    assert torch_internals.version(object()) == 0
