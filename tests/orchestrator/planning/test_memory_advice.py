import pytest
from helpers import run_here, suite

from nodebench.errors import InputWarning
from nodebench.models import register
from nodebench.models.code.shipping import Code
from nodebench.orchestrator import plan
from nodebench.orchestrator.cli.output import show_report
from nodebench.orchestrator.execution.dispatcher import _cause
from nodebench.orchestrator.planning.memory_advice import ADVICE, with_advice
from nodebench.orchestrator.planning.runs import Needs, Recipe

LINE = "sampling: {kind: neighbor, batch: 1024, fanout: [15, 10, 5]}"


def test_plan_names_only_the_models_that_will_not_fit(monkeypatch):
    monkeypatch.setattr("nodebench.orchestrator.api.allotted_memory", lambda: 2.0)
    with pytest.warns(InputWarning) as caught:
        plan(suite(models=["mlp", {"name": "gcn", "hidden": 60_000, "layers": 64}]))
    (message,) = (str(warning.message) for warning in caught if warning.category is InputWarning)
    assert "gcn (up to about" in message and "mlp" not in message and "2.0 GB" in message
    assert message.endswith(LINE)


def test_run_warns_and_still_tries_and_stored_runs_need_no_memory(monkeypatch, recwarn):
    monkeypatch.setattr("nodebench.orchestrator.execution.execute.allotted_memory", lambda: 0.1)
    monkeypatch.setattr("nodebench.orchestrator.api.allotted_memory", lambda: 0.1)
    with pytest.warns(InputWarning, match="will probably not fit"):
        assert not run_here(models=["mlp"], seeds=1).failed
    plan(suite(models=["mlp"], seeds=1), out="out")
    assert not [warning for warning in recwarn if "not fit" in str(warning.message)]


def test_an_allocators_error_gets_the_line_and_no_call_to_try_again(capsys):
    import torch

    @register("greedy")
    class Greedy(torch.nn.Linear):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)

        def forward(self, x):
            if len(x) == 222:  # not on the graph that it is tried out on
                torch.empty(2**58)
            return super().forward(x)

    show_report(
        run_here(models=["greedy"], datasets=[{"name": "csbm", "nodes": 222, "features": 4}], seeds=1)
    )
    printed = capsys.readouterr().out
    assert LINE in printed and "again" not in printed


@pytest.mark.parametrize(
    ("reason", "reserved", "advised"),
    [
        ("MemoryError: Unable to allocate 9 GiB for an array", 0, True),
        ("OutOfMemoryError: CUDA out of memory.", 0, True),
        (_cause("the node is running low on memory"), 0, True),
        (_cause("the worker process has died"), 16, True),
        (_cause("the worker process has died"), 0, False),
        ("ValueError: shapes differ", 16, False),
    ],
)
def test_which_failures_get_advice(reason, reserved, advised):
    recipe = Recipe(
        "g", "fixed", None, "gcn", Code("gcn", "1"), {}, None, "accuracy", needs=Needs(memory=reserved)
    )
    assert with_advice(reason, recipe).endswith(ADVICE) == advised
