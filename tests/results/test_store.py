import json
from pathlib import Path

import numpy as np
import pytest
from helpers import run_here

from nodebench.orchestrator import transfer
from nodebench.results import StoreError, load
from nodebench.results.store import Store, StoreWarning


def add(*records, folder="out"):
    with Store(Path(folder)) as store:
        for record in records:
            store.add({"key": "k", "time": 0} | record, {})


def test_a_result_beats_a_later_failure_and_the_newest_result_wins():
    add({"status": "ok", "time": 1, "n": 1}, {"status": "failed", "time": 3})
    add({"status": "ok", "time": 2, "n": 2})
    assert Store(Path("out")).get("k")["n"] == 2


def test_test_time_scores_join_only_those_of_the_same_fit():
    fit = {"status": "ok", "val": {"accuracy": 0.5}, "test": {"accuracy": 0.5}}
    add(
        fit | {"perturbed": {"a": 1}},
        fit | {"test": {"accuracy": 0.4}, "perturbed": {"b": 1}},
        fit | {"time": 1, "perturbed": {"c": 1}},
    )
    assert Store(Path("out")).get("k")["perturbed"].keys() == {"a", "c"}


@pytest.mark.filterwarnings("error")
def test_a_record_torn_at_any_byte_costs_that_record_alone():
    add({"key": "first", "status": "ok"}, {"status": "ok", "val": {"accuracy": 1}, "more": 1})
    (path,) = Path("out/store/records").iterdir()
    whole = path.read_bytes()
    for length in range(whole.index(b"\n") + 1, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert Store(Path("out")).get("first") and not Store(Path("out")).get("k")


def test_other_damage_is_reported_and_made_good():
    run_here(seeds=3)
    (path,), (manifest,) = Path("out/store/records").iterdir(), Path("out/store/manifests").iterdir()
    path.write_bytes(b"\0" * 30 + path.read_bytes()[30:])
    with pytest.warns(StoreWarning, match="line 1 is damaged"):
        assert len(load("out").runs) == 2
    manifest.write_bytes(manifest.read_bytes()[:40])
    with pytest.warns(StoreWarning, match="damaged"):
        assert len(run_here(seeds=3).runs) == 3


def test_a_newer_format_is_refused_and_left_alone():
    run_here()
    Path("out/store/format.json").write_text('{"format": 99}')
    with pytest.raises(StoreError, match="format 99"):
        run_here()
    assert json.loads(Path("out/store/format.json").read_text()) == {"format": 99}


def test_a_store_travels_in_parcels():
    run_here(save=["weights"])
    parcels, complete = 0, False
    while not complete:
        content, complete = transfer.pack(Path("out/store"), transfer.inventory(Path("copy/store")), limit=1)
        transfer.unpack(content, Path("copy/store"), replace_manifests=True)
        parcels += 1
    assert parcels == 5 and load("copy").runs.equals(load("out").runs)


def test_a_store_of_format_1_opens_whole():
    results = load(Path(__file__).parent / "format-1")
    assert results.runs["status"].value_counts().to_dict() == {"ok": 4, "diverged": 2}
    assert results.runs["test_score"].sum() == pytest.approx(2.3125)
    assert len(results.perturbations) == 8
    assert np.isfinite(results.saved(results.runs["key"][0], "curves")["val_loss"]).all()
