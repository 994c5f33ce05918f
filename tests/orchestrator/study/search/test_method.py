import math

import numpy as np
import pytest
from helpers import records, run_here, suite
from searches import searching

from nodebench.errors import InputError
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.study.hyperparameters import Hyperparameters
from nodebench.orchestrator.study.search.method import SEARCH_METHODS, SearchMethod


@pytest.mark.parametrize("method", SEARCH_METHODS)
def test_a_lost_score_loses_the_first_wins_a_tie_and_a_lone_candidate_needs_no_run(method):
    assert searching(np.array([[-math.inf], [0.0], [0.0]]), seeds=1, method=method).winner() == (1, 0)
    lone = searching(np.ones((1, 3)), method=method)
    assert (lone.total(), lone.winner()) == (0, (0, None))


def test_a_new_method_is_one_class_and_may_propose_its_own_candidates(monkeypatch):
    class Doubling(SearchMethod):
        def total(self):
            return 3

        def ask(self):
            if len(self.scores) == len(self.candidates) < 3:
                self.candidates.append(Hyperparameters(train={"lr": 2 * self.candidates[-1].train["lr"]}))
            return self.unscored(range(len(self.candidates)), seeds=1)

    monkeypatch.setitem(SEARCH_METHODS, "doubling", Doubling)
    report = run_here(search={"method": "doubling", "space": {"lr": [0.01]}}, seeds=1)
    assert [record["train"]["lr"] for record in records("out")[:3]] == [0.01, 0.02, 0.04] and len(
        report.runs
    ) == 1


def test_a_method_has_one_spelling_and_is_checked():
    def cell(**search):
        return prepare(suite(search=search), "out").study.cells[0].fingerprint

    assert cell(method="grid") == cell(halving=False) != cell(method="halving") == cell(seeds=1)
    for search, message in [
        ({"method": "gird"}, 'Did you mean "grid"'),
        ({"method": "grid", "halving": True}, "disagree"),
    ]:
        with pytest.raises(InputError, match=message):
            cell(**search)
