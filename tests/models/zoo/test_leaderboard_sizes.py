"""The models of the `large` suite have as many parameters as OGB's leaderboards list for their entries."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import small_graph

from nodebench.models import create
from nodebench.orchestrator.api import prepare

WIDTHS = {"ogbn-arxiv": (128, 40), "ogbn-products": (100, 47)}
LISTED = [
    ("ogbn-arxiv", "gcn-bn", 110_120),
    ("ogbn-arxiv", "sage-bn", 218_664),
    ("ogbn-arxiv", "sign", 3_566_128),
    ("ogbn-products", "sign", 3_483_703),
]


@pytest.mark.parametrize(("dataset", "label", "parameters"), LISTED)
def test_a_row_has_its_entrys_size(dataset, label, parameters, monkeypatch):
    graph = replace(small_graph(classes=2), masks=(np.arange(30) // 2 % 3 == np.arange(3)[:, None])[None])
    monkeypatch.setattr("nodebench.orchestrator.study.graph_sources.load", lambda *_, **__: graph)
    (run,) = prepare("large", "out", datasets=[dataset], models=[label], seeds=1).runs
    model = create(run.recipe.code.name, *WIDTHS[dataset], **run.recipe.settings)
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters
