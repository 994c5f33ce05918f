from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import records, run_here, scores, suite

from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.study.search import tpe

SPACE = {"lr": {"low": 1e-4, "high": 0.1, "log": True}, "hidden": {"low": 2, "high": 32}, "dropout": [0, 0.5]}


def searched(score, budget, space=SPACE, model="gcn"):
    """The candidates of a TPE search on a made-up objective."""
    tpe._proposed.clear()
    search = {"method": "tpe", "budget": budget, "seeds": 1, "space": space}
    method = prepare(suite(models=[model], search=search), "out").study.cells[0].new_search()
    while asked := method.ask():
        method.tell({each: score(method.candidates[each.candidate]) for each in reversed(asked)})
    assert len(method.scores) == method.total()
    return [candidate.settings | candidate.train for candidate in method.candidates]


def near_a_hundredth(candidate):
    return 1 - abs(np.log10(candidate.train["lr"]) + 2) / 3


def test_tpe_closes_in_and_a_larger_budget_starts_as_the_smaller_did():
    few, many = searched(near_a_hundredth, 13), searched(near_a_hundredth, 40)
    off = np.abs(np.log10([each["lr"] for each in many]) + 2)
    assert many[:13] == few and np.median(off[-16:]) < 0.6 * np.median(off[:8])
    assert all(type(each["hidden"]) is int and 2 <= each["hidden"] <= 32 for each in many)


@pytest.mark.parametrize("model", ["gcn-tuned", "gprgnn"])
def test_tpe_spends_its_budget_on_different_points_of_a_models_own_grids(model):
    found = searched(lambda candidate: -np.inf if candidate.train["lr"] == 0.01 else 0.5, 20, {}, model)
    assert len({repr(each) for each in found}) == 20


def test_tpe_resumes_to_the_same_candidates():
    search = {"method": "tpe", "budget": 14, "seeds": 1, "space": SPACE}
    whole = run_here("whole", search=search)
    run_here(search=search | {"budget": 10})
    (file,) = Path("out/store/records").iterdir()
    file.write_text("".join(file.read_text().splitlines(True)[1:9]))
    tpe._proposed.clear()
    resumed = run_here(search=search)
    pd.testing.assert_frame_equal(resumed.tables["candidates"], whole.tables["candidates"])
    assert len(records("out")) == 2 * 14 + 2 and scores("out") == scores("whole")
    candidates, (winner,) = whole.tables["candidates"], whole.tables["tuning"].itertuples()
    best = candidates.groupby("seed")["validation"].max()
    assert (
        len(candidates) == 2 * 14
        and candidates.loc[candidates["winner"], "validation"].tolist() == best.tolist()
    )
    assert winner.validation == pytest.approx(best.mean())
