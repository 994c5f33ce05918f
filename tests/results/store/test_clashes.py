from pathlib import Path

import pytest
from helpers import run_here

from nodebench.orchestrator.cli.restyling import restyled
from nodebench.results import load, report
from nodebench.results.report.writing import write_report

METRIC = """
from nodebench.datasets import register_metric

@register_metric("mine", higher_is_better={higher})
def mine(labels, predictions):
    return (labels {test} predictions).mean()
"""


def two_studies(**keys):
    for name, model, higher, test in [("a", "gcn", True, "=="), ("b", "mlp", False, "!=")]:
        Path(f"{name}.py").write_text(METRIC.format(higher=higher, test=test))
        run_here(name, name=name, models=[model], plugins=[f"{name}.py"], **keys)


def scores(result):
    table = result.main_tables[0]
    return {row[0].text: [entry.value is not None for entry in row[1:]] for row in table.rows}


APART = {"GCN": [True, False], "MLP": [False, True]}


def test_two_metrics_of_one_name_get_two_columns():
    two_studies(metric="mine")
    result = report("a", "b")
    assert scores(result) == APART
    runs = result.runs.set_index("model")
    assert runs.loc["gcn", "test_mine [a]"].tolist() == pytest.approx(
        runs.loc["gcn", "test_accuracy"].tolist()
    )
    assert runs.loc["gcn", "test_mine [b]"].isna().all() and "test_mine" not in runs


def test_they_do_also_where_they_are_only_shown():
    two_studies(table={"metrics": ["mine"]})
    assert scores(report("a", "b")) == APART
    assert scores(write_report(restyled(load("a", "b"), ["metric=mine"]), ["a", "b"], None)) == APART
    by_accuracy = write_report(restyled(load("a", "b"), ["metric=accuracy"]), ["a", "b"], None)
    assert scores(by_accuracy) == {"GCN": [True], "MLP": [True]}


def test_one_metric_in_two_studies_keeps_one_column():
    Path("m.py").write_text(METRIC.format(higher=True, test="=="))
    for name, model in [("a", "gcn"), ("b", "mlp")]:
        run_here(name, name=name, models=[model], plugins=["m.py"], metric="mine")
    assert scores(report("a", "b")) == {"GCN": [True], "MLP": [True]}
