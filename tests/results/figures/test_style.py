import pytest
from helpers import run_here

from nodebench.results import load
from nodebench.results.figures.panels import MAX_LINES
from nodebench.results.figures.style import made_distinct, model_styles, nth_style


def test_a_model_keeps_its_look_in_any_company():
    run_here("a", models=["mlp", "gcn"])
    run_here("b", models=[{"name": "sgc", "label": "mine"}, "gcn"])
    a, b = (model_styles(load(folder).cells) for folder in "ab")
    assert a["gcn"] == b["gcn"] and b["mine"].colour != b["gcn"].colour


@pytest.mark.parametrize("lines", [True, False])
def test_as_many_variants_as_a_figure_holds_all_look_different(lines):
    looks = made_distinct({str(n): nth_style(0) for n in range(MAX_LINES)}, lines)
    assert len(set(looks.values())) == MAX_LINES and looks["0"] == nth_style(0)
