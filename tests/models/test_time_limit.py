import time
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import run_here, suite
from user_models import Net

from nodebench.errors import InputError
from nodebench.models.time_limit import TimeLimitExceeded, time_limit
from nodebench.orchestrator import plan


class Hangs(Net):
    def __init__(self, in_channels, out_channels, args):
        while True:
            with suppress(Exception):
                time.sleep(1)


def test_a_model_that_hangs_holds_up_neither_the_planning_nor_the_runs_of_others():
    hangs = {"model": Hangs, "resources": {"time_limit": 0.2}}
    runs = run_here(models=[hangs, "gcn"], seeds=1, perturb={"kind": "drop", "rates": [0.5]}, figures=[]).runs
    assert runs["status"].tolist() == ["failed", "ok"] and "time limit of 0.2 s" in runs["reason"][0]


def test_an_import_that_hangs_is_refused(monkeypatch):
    monkeypatch.setattr("nodebench.models.registry.IMPORT_SECONDS", 0.2)
    Path("mine.py").write_text("import time\ntime.sleep(100)")
    with pytest.raises(InputError, match="mine.py.*its import takes over 0.2 s"):
        plan(suite(plugins=["mine.py"]))


@pytest.mark.parametrize(
    ("inner", "nap"), [(60, 0), (0.01, 60), (60, 60)], ids=["ends", "passes its own", "catches the outer"]
)
def test_a_limit_outlives_one_inside_it(inner, nap):
    with pytest.raises(TimeLimitExceeded, match="limit of 0.3 s"), time_limit(0.3):
        with suppress(TimeLimitExceeded), time_limit(inner):
            time.sleep(nap)
        time.sleep(30)


def test_the_nearer_limit_is_the_one_that_is_named():
    for outer, inner in [(0.05, 60), (60, 0.05)]:
        with pytest.raises(TimeLimitExceeded, match="limit of 0.05 s"), time_limit(outer), time_limit(inner):
            time.sleep(30)
