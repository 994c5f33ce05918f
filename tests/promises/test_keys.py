"""Run keys. If one of these fails, stored runs will be trained again: change it only together with a revision."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import small_graph

from nodebench.datasets import load
from nodebench.datasets.builtin.csbm import CSBM
from nodebench.orchestrator.api import prepare
from nodebench.orchestrator.config.schema import SearchOptions, Train
from nodebench.orchestrator.config.suite import built_in
from nodebench.orchestrator.study.keys import hashed_fields

PINNED = json.loads((Path(__file__).parent / "keys.json").read_text())


def keys_of(suite, monkeypatch):
    """One small graph stands in for each real one, whose own hash is pinned below."""
    masks = (np.arange(400) // 2 % 3 == np.arange(3)[:, None])[None]
    graph = replace(small_graph(nodes=400, classes=2), masks=masks)
    monkeypatch.setattr(
        "nodebench.orchestrator.study.graph_sources.load", lambda *arguments, **options: graph
    )
    planner = prepare(suite, "out", seeds=2)
    keys = sorted(run.key for run in planner.runs)
    cells = sorted(cell.id + cell.fingerprint for cell in planner.study.cells)
    return [len(keys), *(hashlib.sha256("".join(part).encode()).hexdigest()[:16] for part in (keys, cells))]


@pytest.mark.parametrize("suite", built_in())
def test_a_built_in_suite_keeps_its_keys_and_cells(suite, monkeypatch):
    assert keys_of(suite, monkeypatch) == PINNED["suites"][suite]


@pytest.mark.parametrize("name", PINNED["graphs"])
def test_a_built_in_graph_keeps_its_hash(name, real_data):
    real_data(name)
    assert load(name).digest == PINNED["graphs"][name]


@pytest.mark.parametrize("kind", [Train, SearchOptions, CSBM])
def test_a_new_field_enters_a_key_only_off_its_default(kind):
    class Later(kind):
        novelty: int = 3

    assert hashed_fields(Later()) == hashed_fields(Later(novelty=3)) == hashed_fields(kind())
    assert hashed_fields(Later(novelty=4)) == hashed_fields(kind()) | {"novelty": 4}
