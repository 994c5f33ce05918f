"""Finished studies of release 9a88eb5: a method, a transform, sampling, an own metric, a cited row and a regression.

The expected values are the release's own files.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from nodebench.errors import InputError
from nodebench.orchestrator import load_model, plan
from nodebench.results import report

STUDY = Path(__file__).parent / "study-9a88eb5"
RUNS = pd.read_csv(STUDY / "runs.csv")

# A damaged record, or weights that do not give the stored score, would get only a warning.
pytestmark = pytest.mark.filterwarnings(
    "error::nodebench.errors.StoreWarning", "error::nodebench.errors.InputWarning"
)


@pytest.fixture(autouse=True)
def copied(tmp_path):
    shutil.copytree(STUDY, tmp_path, dirs_exist_ok=True)


def test_it_opens_whole_without_its_plugin_and_reports_the_stored_scores():
    Path("mine.py").unlink()
    report("out")
    for released, now in {"runs.csv": "out/runs.csv", "comparison.csv": "out/tables/comparison.csv"}.items():
        expected = pd.read_csv(released)
        pd.testing.assert_frame_equal(pd.read_csv(now)[expected.columns], expected)


def test_runs_with_a_users_code_are_trained_again_and_no_others():
    assert plan("study.yaml", out="out").missing == 8  # the table's own metric has a new revision too
    suite = Path("study.yaml")
    suite.write_text(suite.read_text().replace("[accuracy, error]", "[accuracy]"))
    planned = plan("study.yaml", out="out")
    assert (planned.stored, planned.missing) == (2, 6)


@pytest.mark.parametrize(
    ("out", "model", "name"),
    [
        ("out", "my-sage", "my-sage"),
        ("out", "with-degree", "with-degree"),
        ("out-prices", "my-sage", "prices"),
    ],
)
def test_its_saved_weights_predict_what_the_release_did(command, out, model, name):
    command("predict", out, "--model", model, "--out", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv(f"predicted/{name}.csv"), atol=1e-5)


@pytest.mark.parametrize(
    ("label", "edit"), [("my-sage", (".relu()", ".tanh()")), ("with-degree", ("scale * ", "2 * scale * "))]
)
def test_its_weights_are_refused_to_code_that_has_been_edited(label, edit):
    Path("mine.py").write_text(Path("mine.py").read_text().replace(*edit))
    with pytest.raises(InputError, match="has changed"):
        load_model("out", RUNS.query("label == @label")["key"].iloc[0])
