import numpy as np
import pytest
from helpers import run_here

from nodebench.datasets import load
from nodebench.datasets.statistics import audit, describe

FACTS = {
    "cora": (2708, 5278, 1433, 7, 0.825, 0.810),
    "citeseer": (3327, 4552, 3703, 6, 0.717, 0.736),
    "pubmed": (19717, 44324, 500, 3, 0.792, 0.802),
    "computers": (13752, 245861, 767, 10, 0.802, 0.777),
    "photo": (7650, 119081, 745, 8, 0.849, 0.827),
    "chameleon": (2277, 31371, 2325, 5, 0.247, 0.230),
    "squirrel": (5201, 198353, 2089, 5, 0.217, 0.222),
    "actor": (7600, 26659, 932, 5, 0.220, 0.217),
    "texas": (183, 279, 1703, 5, 0.057, 0.061),
    "cornell": (183, 277, 1703, 5, 0.111, 0.123),
    "cornell-2021": (183, 277, 1703, 5, 0.301, 0.296),
    "chameleon-filtered": (890, 8854, 2325, 5, 0.244, 0.236),
    "squirrel-filtered": (2223, 46998, 2089, 5, 0.190, 0.207),
    "minesweeper": (10000, 39402, 7, 2, 0.683, 0.683),
}


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("coauthor-cs", (18333, 81894, 6805, 15)),
        ("coauthor-physics", (34493, 247962, 8415, 5)),
        ("cornell5", (18660, 790777, 4735, 2)),
        ("reed98", (962, 18812, 745, 2)),
    ],
)
def test_coauthor_and_facebook100_graphs_load(real_data, name, counts):
    graph = load(name, data_dir=real_data(name), normalize="none")
    assert set(np.unique(graph.features.data)) == {1}  # Coauthor's files hold counts of up to 105
    facts = describe(graph)
    assert (facts.nodes, facts.edges, facts.features, facts.classes) == counts


@pytest.mark.parametrize("name", FACTS)
def test_real_graphs_have_their_known_counts(real_data, name):
    graph = load(name.upper(), data_dir=real_data(name))
    facts = [
        value
        for key, value in vars(describe(graph)).items()
        if key not in ("labelled", "directed", "weighted", "target", "fixed_splits")
    ]
    assert facts == pytest.approx(FACTS[name], abs=6e-4)
    assert set(np.round(graph.features.sum(axis=1), 3)) <= {0, 1}


@pytest.mark.parametrize(("name", "arcs"), [("chameleon", 36101 - 50), ("squirrel", 217073 - 140)])
def test_a_directed_graph_without_its_direction_is_the_usual_one(real_data, name, arcs):
    real_data(name, f"{name}-directed")
    facts = audit(load(f"{name}-directed"))
    assert (facts["edges"], facts["directed"], facts["weighted"]) == (arcs, True, False)
    assert load(f"{name}-directed", directed=False).digest == load(name).digest


def test_what_is_cleaned_of_a_built_in_graph_is_not_in_the_report(real_data):
    real_data("cornell-2021")
    assert run_here(datasets=["cornell-2021"], seeds=1, figures=[]).cells[0].graph_warnings == []
