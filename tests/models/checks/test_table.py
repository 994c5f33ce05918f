from pathlib import Path

import pytest
from helpers import SUPPORT, run_here, write_suite
from plugin_files import plugin

from nodebench.orchestrator.cli.checking import check_models, check_suite


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({}, "mine: ok"),
        ({"output": "self.conv(x, edge_index).T"}, "mine: FAILED: ValueError: forward returned (3, 120)"),
        ({"output": "self.conv(x.mul_(2), edge_index)"}, "mine: FAILED: RuntimeError: forward changed x"),
        ({"output": "self.conv(x, edge_index).detach()"}, "mine: FAILED"),
        ({"output": "self.conv(F.dropout(x), edge_index)"}, "mine: warning: two evaluations differ"),
        ({"output": "self.conv(x, edge_index).relu()"}, "mine: warning: forward ends in a ReLU"),
        ({"output": "self.cnov(x, edge_index)"}, ".py, line 15: return self.cnov("),
        ({"output": "self.conv(x, edge_index) / 0"}, "mine: FAILED: the loss was never finite"),
        (
            {
                "imports": "import numpy",
                "output": "self.conv(x, edge_index) * numpy.random.default_rng().random()",
            },
            "two runs with one seed differ",
        ),
        (
            {"layer": "GCNConv(in_channels, out_channels); self.more = [torch.nn.Linear(3, 3)]"},
            "Net.more would never be trained",
        ),
    ],
)
def test_check_tells_of_each_fault_and_fails_only_where_a_run_would(changes, told, capsys):
    passed = check_models([path := Path(plugin(**changes))], None, 16, 3)
    assert told in capsys.readouterr().out
    runs = run_here(plugins=[str(path)], models=["mine"], seeds=1, figures=[]).runs
    assert passed == (runs["status"].item() == "ok")


def test_check_passes_a_model_that_reuses_labels_and_takes_a_suites_settings(capsys):
    Path("mine.py").write_text(
        (SUPPORT / "paper_models.py").read_text()
        + "from nodebench.models import register\nregister('reuse')(LabelReuse); register('args')(FromArgs)"
    )
    assert check_models([Path("mine.py")], ["reuse"], 16, 3)
    assert not check_models([Path("mine.py")], ["args"], 16, 3)
    assert "nodebench check SUITE" in capsys.readouterr().out
    entry = {"name": "args", "width": 2, "K": 1, "teleport": 0.1, "temperature": 1}
    assert check_suite(write_suite(plugins=["mine.py"], models=["gcn", entry]), [], None)
    assert "args: ok" in (output := capsys.readouterr().out) and "gcn" not in output
