"""A study whose user's code reads files."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import records, write_suite

from nodebench.orchestrator import plan, run
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.execution.execute import execute
from nodebench.orchestrator.execution.options import ExecutionOptions
from nodebench.orchestrator.planning.planner import Planner
from nodebench.results import load

pytestmark = pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")

PLUGIN = """
import os, torch
from nodebench.datasets import register_metric
from nodebench.models import register, register_method

def k():
    return int(open("k.txt").read())

AT_IMPORT = {at_import}

@register("mine")
class Net(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x, epoch):
        if epoch == 4:
            print({model})
        return super().forward(x)

@register_method("method")
def method(data, evaluate, out_channels):
    {method}
    evaluate(data.x[:, :out_channels])

def scaled(data):
    data.x = data.x * k()
    return data

@register_metric("own")
def own(labels):
    return k()
"""
READERS = {
    "import": ({"at_import": "k()"}, {"models": ["mine"]}),
    "model": ({"model": "k()"}, {"models": ["mine"]}),
    "method": ({"method": "k()"}, {"models": ["method"]}),
    "transform": ({}, {"models": [{"name": "gcn", "transform": "mine.scaled"}]}),
    "metric": ({}, {"models": ["gcn"], "table": {"metrics": ["own"]}}),
}


def project(parts, keys):
    """A suite in another folder than the working one."""
    Path("project").mkdir()
    Path("project/k.txt").write_text("1")
    Path("project/mine.py").write_text(PLUGIN.format(**{"at_import": 0, "model": 0, "method": 0} | parts))
    return shutil.move(write_suite(plugins=["mine.py"], figures=[], train={"epochs": 5}, **keys), "project")


def do(planner):
    execute(planner, ExecutionOptions(debug=True, device="cpu"))


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_its_runs_are_stale_once_the_file_changes(reader):
    suite = project(*reader)
    do(prepare(suite, "out"))
    assert [(record["status"], "k.txt" in record["files"]) for record in records("out")] == [("ok", True)] * 2
    assert plan(suite, out="out").missing == 0
    Path("project/k.txt").write_text("2")
    assert plan(suite, out="out").missing == 2


def test_the_tables_never_show_a_stale_run_and_its_saved_outputs_are_replaced():
    suite = project({"model": "k()"}, {"models": ["mine", "gcn"], "save": ["weights"]})
    do(prepare(suite, "out"))
    Path("project/k.txt").write_text("no number")
    assert run(suite, out="out", debug=True).runs["status"].tolist() == ["failed", "failed", "ok", "ok"]
    Path("project/k.txt").write_text("2")
    Path(suite).write_text(Path(suite).read_text().replace("weights", "curves"))
    planner = prepare(suite, "out")
    assert all("weights" in each.save for each in planner.runs)
    do(planner)
    assert [each.output[0] for each in load("out").cells[0].ok] == ["2", "2"]


def test_a_run_that_goes_on_from_anothers_file_fails():
    counting = "n = k(); open('k.txt', 'w').write(str(n + 1))"
    do(prepare(project({"method": counting}, {"models": ["method"]}), "out"))
    assert [record["status"] for record in records("out")] == ["failed"] * 2
    assert "it reads k.txt, which changes while it runs" in records("out")[0]["reason"]


def test_a_study_that_was_sent_away_never_does_without_a_file_in_silence():
    too_late_for_planning = "evaluate(data.x[:, :out_channels]); os.path.exists('k.txt') and print(k())"
    suite = project({"method": too_late_for_planning}, {"models": ["method"], "seeds": 1})
    in_order = []
    for _ in range(2):
        planner = prepare(suite, "out")
        sent = pickle.dumps(replace(planner.study, files=planner.study.files.packed()))
        Path("project").rename("away")
        do(Planner(pickle.loads(sent), planner.store))
        Path("away").rename("project")
        in_order += [record for record in records("out") if record not in in_order]
    first, second = in_order
    assert first["status"] == "failed" and "k.txt, which was not sent" in first["reason"]
    assert (second["status"], second["output"]) == ("ok", "1\n") and plan(suite, out="out").missing == 0
