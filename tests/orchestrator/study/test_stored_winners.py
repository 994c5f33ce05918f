import pytest
from helpers import TINY, records, run_here, suite
from searches import GRID

from nodebench.errors import InputError, InputWarning
from nodebench.orchestrator import plan


def test_a_later_suite_takes_a_studys_winners():
    first = run_here("tuned", models=[{"name": "gcn", "label": "mine"}], search=GRID)
    with pytest.warns(InputWarning, match="no winner for mlp"):
        later = run_here(models=[{"name": "gcn", "label": "mine"}, "mlp"], preset="tuned")
    assert later.runs["key"][:2].equals(first.runs["key"]) and len(records("out")) == 4
    with pytest.raises(InputError, match="no winner for any cell.*mine on csbm"):
        run_here(preset="tuned")
    with pytest.raises(InputError, match="own folder"):
        run_here("tuned", preset="tuned")


RATES = {"space": {"lr": [0.001, 0.01, 0.1, 0.3]}}


def test_each_split_gets_its_own_winner_and_never_that_of_another():
    (first,) = run_here("tuned", search=RATES, seeds=4).cells
    rates = [run.train["lr"] for run in first.ok]
    assert len(set(rates)) > 1
    later = run_here(models=["gcn", {"like": "gcn", "label": "deep", "layers": 3}], preset="tuned", seeds=4)
    for cell in later.cells:
        assert [run.train["lr"] for run in cell.ok] == rates and cell.preset_winners == "within_split"
    with pytest.raises(InputError, match="none for the seeds 4, 5. Tune with 6 seeds"):
        plan(suite(preset="tuned"), seeds=6)
    with pytest.raises(InputError, match="not the graph that .* was tuned on"):
        plan(suite(preset="tuned", datasets=[TINY | {"nodes": 82}]))


def test_winners_that_were_chosen_across_splits_are_said_to_be():
    run_here("tuned", search=GRID | {"within_split": False})
    with pytest.warns(InputWarning, match="test nodes in some of them"):
        later = run_here(preset="tuned", seeds=3)
    assert "test nodes in some of them" in later.main_tables[0].note_text
