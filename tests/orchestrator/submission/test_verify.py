import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import ROOT, TINY, records, run_here
from small_studies import save_graph

from nodebench.orchestrator.submission import verify
from nodebench.orchestrator.submission.verify import sample
from nodebench.results import load, report
from nodebench.results.store.records import Outcome, RunRecord


def rewrite(change, checksum=True):
    """Edit the stored records. With `checksum`, as a machine would have stored them."""
    (path,) = Path("out/store/records").iterdir()
    stored = [RunRecord.from_line(line) for line in path.read_bytes().splitlines()]
    for record in stored:
        change(record)
        if checksum:
            record.checksum = record.whole_checksum()
    path.write_bytes(b"".join(record.to_line() for record in stored))
    report("out")


def raised(points, hardware=None, seeds=range(10)):
    def change(record):
        record.hardware = hardware or record.hardware
        if record.seed in seeds:
            record.test["accuracy"] += points / 100

    return change


def test_an_honest_store_passes_and_is_left_as_it_was(command):
    perturb = [{"kind": "drop", "rates": [0.5]}]
    run_here(models=["gcn", "mlp"], perturb=perturb, search={"space": {"lr": [0.01, 0.1]}, "seeds": 1})
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    assert "3 of the 4 stored runs were trained again, and their scores agree exactly" in command(
        "verify", "out", "--runs", "3"
    )
    assert before == {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (raised(0.5, seeds=[1]), 1, "1 of 6 runs disagree"),
        (raised(8, "another CPU", [1]), 0, "5 agree exactly, and 1 within"),
        (raised(11, "another CPU", [1]), 1, "DIFFERS by over 10 points"),
        (raised(3, "another CPU"), 1, "3.0 points better on average"),
    ],
)
def test_only_another_machine_explains_a_difference_and_only_a_small_one(command, change, status, message):
    run_here(seeds=6)
    rewrite(change)
    assert message in command("verify", "out", status=status)


def test_an_edited_score_fails_even_outside_the_sample(command):
    run_here(seeds=3)
    ((_, sampled),) = sample(load("out").cells, 1, seed=0)
    other = (sampled.seed + 1) % 3
    rewrite(raised(1, seeds=[other]), checksum=False)
    assert f"edited or damaged: gcn on csbm (seed {other})" in command(
        "verify", "out", "--runs", "1", "--seed", "0", status=1
    )
    assert "edited" in command("export", "out", "--out", "x.zip", status=2)


def test_a_sample_spreads_over_the_cells():
    run_here(models=[{"name": "gcn", "hidden": [2, 4, 8]}, "mlp"], datasets=[TINY | {"phi": [0, 1]}])
    cells = load("out").cells
    assert len({cell for cell, _ in sample(cells, 8, 0)}) == 8
    assert {run.key for _, run in sample(cells, 99, 0)} == {record["key"] for record in records("out")}


def test_a_changed_or_missing_graph_is_named_and_the_rest_is_checked(command):
    run_here(datasets=[TINY, {"name": "own", "path": save_graph("data/g.npz", 0), "directed": False}])
    save_graph("data/g.npz", 1)
    assert "the graph own differs" in command("verify", "out", status=1)
    shutil.rmtree("data")
    printed = command("verify", "out", status=1)
    assert "the graph own is missing" in printed and printed.count("the same") == 2


def test_each_sample_is_another_and_its_seed_repeats_it(command):
    run_here(seeds=12, train={"epochs": 1})
    first, second = (command("verify", "out", "--runs", "2") for _ in range(2))
    seeds = [re.search(r"--seed (\d+)", printed)[1] for printed in (first, second)]
    assert seeds[0] != seeds[1] and command("verify", "out", "--runs", "2", "--seed", seeds[0]) == first
    cells = load("out").cells
    assert len({run.key for seed in range(5) for _, run in sample(cells, 1, seed)}) > 1


def test_what_flags_left_out_or_shortened_passes_and_is_named(command):
    keys = {"models": ["gcn", "mlp", "sgc"], "seeds": 3}
    run_here(flags={"models": ["gcn"], "seeds": 1}, **keys)
    run_here(flags={"models": ["mlp"]}, **keys)
    command("export", "out", "--out", "x.zip")
    shutil.unpack_archive("x.zip", "package")
    printed = command("verify", "package", "--runs", "1")
    assert "also has sgc on csbm, which flags left out" in printed and "gcn on csbm has 1 of 3" in printed


def test_another_runs_saved_predictions_fail(command):
    run_here(save=["predictions"])
    shutil.copy(*Path("out/store/arrays").glob("*.predictions.npz"))
    assert "1 of 2 runs disagree" in command("verify", "out", status=1)


def test_a_restyled_report_needs_the_same_changes(command):
    run_here()
    command("report", "out", "--set", "table.decimals=4")
    assert "give verify the same --set" in command("verify", "out", "--runs", "1", status=1)
    assert "Verified" in command("verify", "out", "--runs", "1", "--set", "table.decimals=4")


def test_a_study_of_version_0_2_verifies_from_its_suites_folder(command, monkeypatch):
    shutil.copytree(ROOT / "tests/promises/study-7e61001", "old")
    out = str(Path(shutil.move("old/out", "moved")).resolve())
    assert "give this command in the suite's folder" in command("verify", out, status=1)
    monkeypatch.chdir("old")
    assert "To write it anew: nodebench report" in command("verify", out, "--runs", "1", status=1)
    command("report", out)  # the step of docs/upgrading.md
    assert "Verified" in command("verify", out, "--runs", "3")
    command("export", out, "--out", "x.zip", "--anonymous", "--graphs")
    shutil.unpack_archive("x.zip", "../package")
    assert "Verified" in command("verify", "../package", "--runs", "3")


def test_a_study_of_version_0_3_exports_and_verifies(command):
    shutil.copytree(ROOT / "tests/promises/study-9a88eb5", "old")
    command("export", "old/out", "--out", "x.zip", "--graphs")
    shutil.unpack_archive("x.zip", "package")
    printed = command("verify", "package", "--runs", "4")
    assert "4 of the 8 stored runs" in printed and "only training shows a change to its code" in printed
    command("report", "old/out")
    Path("old/out/tables/comparison.tex").write_text("GCN & 99.99")
    assert 'comparison.tex is not what the store gives: line 1 has "GCN & "' in command(
        "verify", "old/out", "--runs", "1", status=1
    )


@pytest.mark.parametrize(
    ("device", "scores", "agrees"),
    [
        ("cuda", [0.81, 0.82], True),
        ("cuda", [0.81, 0.81], False),
        ("cuda", [0.5, 0.6], False),
        ("cpu", [0.81], False),
    ],
)
def test_a_gpus_run_need_be_exact_only_if_two_reruns_of_it_are(device, scores, agrees, monkeypatch):
    run_here(seeds=1, figures=[])
    (cell,) = load("out").cells

    def scored(score):
        return replace(cell.ok[0], device=device, replayed=True, test={"accuracy": score})

    left = iter(scores)
    monkeypatch.setattr(verify, "sample", lambda *_: [(cell, scored(0.8))])
    monkeypatch.setattr(verify, "_train", lambda *_: Outcome(scored(next(left)), {}))
    (rerun,) = verify.reruns_of([SimpleNamespace(cells=[cell])], 1, 0)
    assert rerun.agrees == agrees
