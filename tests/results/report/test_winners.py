import shutil
from pathlib import Path

import yaml
from helpers import ROOT, TINY, records, run_here, scores
from searches import SEARCH

from nodebench.orchestrator import run
from nodebench.results import report
from nodebench.results.report.winners import as_yaml


def test_the_exported_winners_ask_for_the_same_runs():
    datasets, models = (
        [TINY | {"phi": [-1, 1]}],
        [{"name": "gcn", "label": "fixed", "search": False}, {"name": "gcn", "layers": [1, 2]}],
    )
    run_here(
        datasets=datasets, models=models, splits=[{"train": 0.35, "val": 0.2}], search=SEARCH, figures=[]
    )
    expected, stored = scores("out"), len(records("out"))
    exported = shutil.copy("out/winners.yaml", "winners.yaml")
    assert "search" not in Path(exported).read_text()
    run(exported, out="out", debug=True)
    assert scores("out") == expected and len(records("out")) == stored


def test_a_search_whose_runs_were_all_skipped_has_no_winner():
    tables = report(ROOT / "results/reference/gprgnn-table", out="out").tables
    skipped = "model == 'geom-gcn' and dataset == 'pubmed'"
    assert tables["tuning"].query(skipped)["winner"].item().startswith("none")
    assert tables["candidates"].query(skipped)["winner"].tolist() == [False] * 6
    overrides = yaml.safe_load(Path("out/winners.yaml").read_text())["overrides"]
    tuned = {override["dataset"] for override in overrides if override.get("model") == "geom-gcn"}
    assert "cora" in tuned and "pubmed" not in tuned


def test_a_transductive_winner_is_not_given_to_the_inductive_runs():
    searches = {"search": {"space": {"hidden": [4, 8]}, "seeds": 1}, "seeds": 1, "figures": []}
    run_here(inductive=[True, False], **searches)
    exported = yaml.safe_load(Path("out/winners.yaml").read_text())
    assert [override["where"] for override in exported["overrides"]] == [
        {"inductive": True},
        {"inductive": False},
    ]
    for override, hidden in zip(exported["overrides"], [5, 6], strict=True):
        override["settings"]["hidden"] = hidden
    cells = run(exported, out="winners", debug=True).cells
    assert [cell.settings["hidden"] for cell in cells] == [5, 6]


def test_a_small_rate_is_a_number_to_pyyaml_too():
    assert yaml.safe_load(as_yaml({"lr": 1e-5})) == {"lr": 1e-5}
