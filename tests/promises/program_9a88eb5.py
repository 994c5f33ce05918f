"""A user's program, written against the names, suite keys and commands that release 9a88eb5 (0.3.0) added.

It must keep working as it is. A later release's additions get a program of their own.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from nodebench.orchestrator import load_model, plan, run

shutil.copytree(
    Path(__file__).parent / "study-9a88eb5", ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("out*")
)

report = run("study.yaml", out="out", debug=True, device="cpu")
assert report.runs["status"].tolist() == ["ok"] * 8
assert (report.runs["test_error"] + report.runs["test_accuracy"]).round(6).eq(1).all()
assert "Theirs (cited)" in set(pd.read_csv("out/tables/comparison.csv")["label"])
assert plan("study.yaml", out="out").missing == 0

prices = run("prices.yaml", out="out-prices", debug=True, device="cpu")
model = load_model("out-prices", prices.runs["key"].iloc[0])
assert 80 < model.target_mean.item() < 120 and model.target_std.item() > 1

for command in ("export out --out package.zip --graphs", "verify out --runs 2"):
    subprocess.run([sys.executable, "-m", "nodebench.orchestrator", *command.split()], check=True)

print("the released program ran to its end")
