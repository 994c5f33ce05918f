from types import SimpleNamespace

import pytest

from nodebench.results.tables.table import varying


class Cell(SimpleNamespace):
    __hash__ = object.__hash__


@pytest.mark.parametrize(
    ("graphs", "seeds", "expected"),
    [
        ("xyz", lambda c: 10, "10"),
        ("xyz", lambda c: 5 if c.dataset == "y" else 10, "10 (x, z), 5 (y)"),
        ("xyz", lambda c: 5 if c.label == "b" else 10, "10 (a, c, d), 5 (b)"),
        ("xyz", lambda c: 5 if c.dataset == "y" and c.label != "a" else 10, "10 (a on y, x, z), 5 (y)"),
        (
            "pqrstuvwxyz",
            lambda c: 5 if c.dataset == "y" else 10,
            "10 (all others), 5 (y)",
        ),
        (
            "pqrstuvwxyz",
            lambda c: 5 if c.dataset == "y" and c.label != "a" else 10,
            "10 (a on y, all others), 5 (y)",
        ),
    ],
)
def test_a_fact_is_told_by_graph_or_by_model_with_its_exceptions(graphs, seeds, expected):
    cells = [
        Cell(dataset=g, graph_name=g, label=m, row=m, title=f"{m} on {g}") for g in graphs for m in "abcd"
    ]
    assert str(varying("Seeds", cells, lambda cell: str(seeds(cell)))) == f"Seeds: {expected}."
