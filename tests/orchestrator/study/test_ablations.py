import pytest
from helpers import records, run_here, scores, suite
from searches import GRID

from nodebench.errors import InputError
from nodebench.orchestrator import plan
from nodebench.results import load


def test_an_ablation_takes_the_winners_and_searches_no_more():
    models = [
        "gcn",
        {"like": "gcn", "label": "deep", "layers": 3},
        {"like": "deep", "label": "thin", "hidden": 3},
    ]
    keys = {
        "models": models,
        "search": GRID,
        "overrides": [{"model": "gcn", "settings": {"layers": 1, "dropout": 0.1}}],
    }
    assert plan(suite(**keys), out="out").missing == 2 * 4 + 3 * 2
    report = run_here(**keys)
    base, deep, thin = load("out").cells
    assert len(records("out")) == 14 and report.tables["tuning"]["model"].tolist() == ["gcn"]
    assert deep.settings == base.settings | {"layers": 3} and thin.settings == deep.settings | {"hidden": 3}
    assert base.train == deep.train == thin.train and base.train["lr"] == base.search.winners[0].train["lr"]
    assert [run.train for run in base.ok] == [run.train for run in thin.ok]
    assert [(*winner.settings, *winner.train) for winner in thin.search.winners] == [("lr",)] * 2
    table = report.tables["ablation"]
    assert table["vs_baseline"].tolist() == pytest.approx([0, table["mean"][1] - table["mean"][0]])
    run_here("alone", flags={"models": ["thin"]}, **keys)
    assert scores("alone").items() < scores("out").items()
    assert plan("out/winners.yaml", out="out").missing == 0


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"like": "gnc", "label": "a"}, 'Did you mean "gcn"'),
        ({"like": "gcn"}, "needs a label"),
        ({"like": "gcn", "label": "a", "search": True}, "no search of its own"),
        ({"like": "gcn", "label": "a", "hiden": 3}, 'Did you mean "hidden"'),
        ({"like": "gcn", "label": "a", "layers": 3}, "is an axis of gcn"),
        ({"like": "gcn", "label": "a", "train": {"momentum": 0.5}}, "no effect"),
        ({"like": "gcn", "name": "gcn", "label": "a"}, "name or like, not both"),
    ],
)
def test_a_mistaken_ablation_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        plan(suite(models=[{"name": "gcn", "layers": [1, 2]}, entry]))
