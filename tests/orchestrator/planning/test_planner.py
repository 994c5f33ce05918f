from pathlib import Path

import numpy as np
import pytest
from helpers import faulty_suite, records, run_here, scores, suite
from small_studies import rows

from nodebench.orchestrator import plan, run
from nodebench.results import StoreError, load


def test_a_study_grows_without_repeating_itself():
    run_here()
    run_here()
    assert len(records("out")) == 2 and len(list(Path("out/store/manifests").iterdir())) == 1
    run_here(flags={"seeds": 3})
    run_here(flags={"seeds": 3, "models": ["mlp"]})
    assert len(records("out")) == 6 and rows() == {"gcn": 3, "mlp": 3}
    run_here()
    assert len(records("out")) == 6 and rows() == {"gcn": 2, "mlp": 3}


def test_saved_outputs_and_test_time_rates_count_as_missing_work():
    drop = {"kind": "drop", "rates": [0, 1]}
    run_here(models=["gprgnn"], perturb=drop, figures=[])
    with pytest.raises(StoreError, match=r"Add save: \[weights\]"):
        load("out").saved(next(iter(before := scores("out"))), "weights")
    more = {
        "models": ["gprgnn"],
        "perturb": drop | {"rates": [0.5]},
        "save": ["curves", "predictions", "embeddings", "weights"],
    }
    assert plan(suite(**more), out="out").missing == 2
    run_here(**more, figures=[])
    assert scores("out") == before
    assert plan(suite(**more | {"perturb": drop | {"rates": [0.5, 1]}}), out="out").missing == 0

    results = load("out")
    row = results.runs.iloc[0]
    saved = results.saved(row["key"], "predictions")
    assert (saved["logits"].argmax(1) == saved["labels"])[saved["test"]].mean() == row["test_score"]
    embeddings = results.saved(row["key"], "embeddings")["embeddings"]
    assert embeddings.shape == (len(saved["logits"]), 64)
    gamma = results.saved(row["key"], "curves")["gamma"]
    np.testing.assert_array_equal(gamma[row["best_epoch"]], results.saved(row["key"], "weights")["gamma"])


def test_a_failed_run_is_tried_again_and_the_others_stay():
    first = run(faulty_suite({"1": "raise"}, seeds=3), out="out", debug=True)
    assert first.failed == 1 and "(2/3: 1 failed)" in Path("out/tables/comparison.md").read_text()
    assert first.runs["reason"][1] == "RuntimeError: told to fail"
    Path("orders.json").write_text("{}")
    assert run("s.yaml", out="out", debug=True).failed == 0 and len(records("out")) == 4


def test_a_failed_refit_is_a_failure_for_as_long_as_its_output_is_wanted():
    run(faulty_suite({}, seeds=2), debug=True)
    refit = run(faulty_suite({"1": "raise"}, seeds=2, save=["weights"]), debug=True)
    assert refit.failed == 1 and refit.runs["test_score"].notna().all()
    assert run(faulty_suite({"1": "raise"}, seeds=2), debug=True).failed == 0
