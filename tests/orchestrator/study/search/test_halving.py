import numpy as np
import pytest
from helpers import TINY, suite
from searches import GRID, searching

from nodebench.orchestrator.api import prepare


@pytest.mark.parametrize(("nodes", "first_round"), [(500, 4), (400, 4 * 3), (100, 4 * 5)])
def test_halving_starts_on_more_seeds_where_validation_nodes_are_few(nodes, first_round):
    planner = prepare(suite(datasets=[TINY | {"nodes": nodes}], search=GRID | {"seeds": 5}), "out")
    assert len(planner.runs) == 2 * first_round  # in each of two splits


def test_halving_drops_poor_candidates_and_the_mean_decides():
    table = np.array([[0.9, 0.1, 0.1], [0.8, 0.8, 0.8], [0.7, 0.9, 0.7], *[[0.1, 1, 1]] * 6])
    halving, grid = searching(table, seeds=3), searching(table, seeds=3, halving=False)
    assert halving.winner() == grid.winner() == (1, pytest.approx(0.8))
    assert (halving.total(), grid.total()) == (9 + 3 + 2, 27)
