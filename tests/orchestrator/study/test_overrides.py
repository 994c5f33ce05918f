import pytest
from planned_suites import planned

from nodebench.errors import InputError
from nodebench.orchestrator.api import prepare


def test_flags_keep_the_suites_settings(real_data):
    real_data("cora", "chameleon", "cornell")
    found = prepare(
        "gprgnn-table", None, datasets=["Cora", "chameleon", "cornell"], models=["gprgnn"], seeds=1
    ).runs
    assert [(run.recipe.split, run.recipe.settings["alpha"]) for run in found] == [
        ("sparse", 0.1),
        ("dense", 1),
        ("dense", 0.9),
    ]


def test_overrides_with_seeds_reach_those_alone_and_must_leave_none_out():
    overrides = [{"seeds": [0, 2], "train": {"clip": 1.0}}, {"seeds": [1], "settings": {"hidden": 5}}]
    found = [
        (run.recipe.train.clip, run.recipe.settings["hidden"])
        for run in planned(overrides=overrides, seeds=3)
    ]
    assert found == [(1, 64), (None, 5), (1, 64)]
    with pytest.raises(InputError, match="none for the seeds 3"):
        planned(overrides=overrides, seeds=4)
    with pytest.raises(InputError, match=r"seeds: 3 should be a valid list"):
        planned(overrides=[{"seeds": 3}])
