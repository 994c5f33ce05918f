import base64
import gzip
import re
import shutil
import socket
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import ROOT, TINY, records, run_here, write_suite
from small_studies import rows, save_graph

from nodebench.errors import InputWarning
from nodebench.orchestrator import plan
from nodebench.orchestrator.submission.anonymity import Giveaways
from nodebench.orchestrator.submission.export import export

PLUGIN = """
import os, socket, sys, warnings
from pathlib import Path
import torch
from nodebench.models import register

sys.path.insert(0, str(Path(__file__).parent.parent / "lib"))
from layers import make

@register("mine")
class Mine(torch.nn.Module):
    def __init__(self, in_channels, out_channels, fail: bool = False):
        super().__init__()
        self.layer, self.fail = make(in_channels, out_channels), fail
        print(os.getcwd(), socket.gethostname(), os.environ["LOGNAME"], "Dr " + "Vex")
        warnings.warn("ask Dr " + "Vex")

    def forward(self, x, epoch):
        if self.fail and epoch == 4:
            raise OSError(__file__, "Dr " + "Vex")
        return self.layer(x)
"""
TOOLS = """
from factor import FACTOR
from nodebench.datasets import register_metric

@register_metric("hits")
def hits(labels, predictions):
    return FACTOR * (labels == predictions).sum()

def doubled(data):
    data.x = FACTOR * data.x
    return data
"""
READER = """
import json
from pathlib import Path
import torch
from nodebench.models import register

SCALE = json.loads((Path(__file__).parent / "scale.json").read_text())

@register("reader")
class Reader(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.layer, self.shift = torch.nn.Linear(in_channels, out_channels), json.load(open("shift.json"))

    def forward(self, x):
        return self.layer(SCALE * x + self.shift)
"""


def save_tables(folder):
    write(f"{folder}/labels.csv", "id,label\n" + "".join(f"{node},{node % 2}\n" for node in range(60)))
    write(f"{folder}/edges.csv", "source,target\n" + "".join(f"{node},{node + 2}\n" for node in range(58)))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def unpack(name="x.zip"):
    zipfile.ZipFile(name).extractall("elsewhere")
    return Path("elsewhere")


@pytest.fixture
def study(command, monkeypatch):
    """A study by quillon on hexbox, made with most of the flags."""
    monkeypatch.setenv("LOGNAME", "quillon")
    monkeypatch.setattr(socket, "gethostname", lambda: "hexbox.example.org")
    write("quillon/src/mine.py", PLUGIN)
    write("quillon/lib/layers.py", "import torch\n\nmake = torch.nn.Linear\n")
    write("quillon/src/tools.py", TOOLS)
    write("quillon/src/factor.py", "FACTOR = 2\n")
    write("quillon/mine.yaml", "- {model: gcn, settings: {hidden: 8}}\n")
    write("quillon/others.csv", "model,dataset,mean,spread,source\nX,csbm,80,1,Y 2020\n")
    models = [{"name": "gcn", "transform": "tools.doubled"}, {"name": "mine", "fail": [False, True]}]
    keys = {"preset": "mine.yaml", "cited": "others.csv", "save": ["predictions"], "track": "tensorboard"}
    keys["table"] = {"metrics": ["accuracy", "hits"], "names": {"mine": "Ours"}}
    suite = write_suite("quillon/s.yaml", models=models, plugins=["src/tools.py"], **keys)
    flags = ["--plugin", "quillon/src/mine.py", "--datasets", f"csbm,{save_graph('quillon/own.npz', 0)}"]
    flags += ["--seeds", "1", "--set", "train.lr=0.05"]
    command("run", suite, "--out", "out", "--debug", *flags, status=1)


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_an_anonymous_package_gives_nothing_away_and_verifies_without_the_originals(study, command, tmp_path):
    stored = str(records("out"))
    assert all(secret in stored for secret in ("quillon", "hexbox", "Dr Vex", str(tmp_path)))
    command("export", "out", "--out", "x.zip", "--anonymous", "--graphs")
    shutil.rmtree("quillon")
    package = unpack()
    for path in (path for path in package.rglob("*") if path.is_file()):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        content += b"".join(
            gzip.decompress(base64.b64decode(data)) for data in re.findall(rb"H4sI[\w+/]+=*", content)
        )
        for secret in ("quillon", "hexbox", "Dr Vex", str(tmp_path), str(ROOT), "site-packages/torch"):
            assert secret.encode() not in content + str(path).encode(), (path, secret)
    assert {record["reason"] for record in records(package) if record["status"] == "failed"} == {"OSError"}
    assert "agree exactly" in command("verify", str(package))
    for name in ("tables/comparison.md", "tables/comparison.csv"):
        assert (package / name).read_text() == Path("out", name).read_text()
    failed = sum(record["status"] == "failed" for record in records("out"))
    assert plan(package / "suite.yaml", out=package).missing == failed
    project = tomllib.loads((package / "nodebench-source/pyproject.toml").read_text())["project"]
    assert (
        project["dependencies"]
        == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    assert (package / "nodebench-source/nodebench/results/report/report.html").exists()
    assert f"torch=={torch.__version__.partition('+')[0]}\n" in (package / "requirements.txt").read_text()


def test_an_own_graph_stays_out_and_the_users_own_text_is_warned_of(study, command):
    write("quillon/src/factor.py", "# By Quillon <q@example.org>, see /srv/lab/notes\nFACTOR = 2\n")
    with pytest.warns(InputWarning) as caught:
        export(Path("out"), Path("x.zip"), anonymous=True, graphs=False, data_dir=None)
    (warning,) = [str(each.message) for each in caught if "not anonymous" in str(each.message)]
    assert all(text in warning for text in ("factor.py", '"Quillon"', "q@example.org", "/srv/lab/notes"))
    package = unpack()
    assert not (package / "graphs").exists() and rows(package) == rows("out")
    own = {record["key"] for record in records(package) if record["dataset"] == "own"}
    saved = {path.name[:20] for path in package.glob("store/arrays/*.predictions.npz")}
    assert own and saved and own.isdisjoint(saved)
    assert "cannot be checked or repeated: own" in (package / "README.md").read_text()
    printed = command("verify", str(package))
    assert "Not checked: the package does not have the graph own" in printed and "Verified" in printed


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_code_that_has_changed_is_refused(study, command):
    write("quillon/src/factor.py", "FACTOR = 3\n")
    write("quillon/lib/layers.py", "import torch\n\nmake = torch.nn.Linear\nother = 1\n")
    for printed in (command("export", "out", "--out", "x.zip", status=2), command("verify", "out", status=1)):
        assert "the code of mine has changed" in printed and "the metric hits has changed" in printed
    assert not Path("x.zip").exists()


def test_a_notebooks_class_is_told_what_it_needs(command):
    class GCN(torch.nn.Module):
        def __init__(self, in_channels, out_channels):
            super().__init__()
            self.layer = torch.nn.Linear(in_channels, out_channels)

        def forward(self, x):
            return self.layer(x)

    run_here(models=[GCN])
    assert "has to move into a file" in command("export", "out", "--out", "x.zip", status=2)


def test_a_method_and_the_winners_of_another_study_travel_too(command):
    run_here("tuned", search={"space": {"lr": [0.02, 0.1]}, "seeds": 1})
    plugin = shutil.copy(ROOT / "examples/method/distilled.py", ".")
    with pytest.warns(InputWarning, match="no winner"):
        run_here(
            models=["gcn", "distilled-mlp"], plugins=[plugin], preset=str(Path("tuned").resolve()), seeds=1
        )
    command("export", "out", "--out", "x.zip", "--anonymous")
    shutil.rmtree("tuned")
    Path(plugin).unlink()
    assert "2 of the 2 stored runs" in command("verify", str(unpack()))
    assert yaml.safe_load(Path("elsewhere/suite.yaml").read_text())["preset"] == "inputs/s/tuning"


@pytest.mark.filterwarnings("ignore::nodebench.errors.InputWarning")
def test_of_a_graphs_folder_only_what_was_read_goes_in_and_is_listed(command, tmp_path, monkeypatch):
    Path("lab").mkdir()
    monkeypatch.chdir("lab")
    save_tables(".")
    for name in ("rebuttal.txt", "patients.csv", "paper.pdf", "raw/patients.csv"):
        write(name, "name,age\nQuillon,40\n")
    write(tmp_path / "elsewhere.csv", "id,f\n" + "".join(f"{node},{node % 3}\n" for node in range(60)))
    entry = {"name": "own", "path": ".", "directed": False, "files": {"features": "../elsewhere.csv"}}
    command("run", write_suite(datasets=[entry], seeds=1), "--out", "out", "--debug")
    printed = command("export", "out", "--out", "x.zip", "--anonymous", "--graphs")
    packed = ["graphs/own/edges.csv", "graphs/own/features/elsewhere.csv", "graphs/own/labels.csv"]
    assert [name for name in zipfile.ZipFile("x.zip").namelist() if name.startswith("graphs/")] == packed
    assert all(name in printed for name in packed)
    package = unpack()
    (manifest,) = package.glob("store/manifests/*")
    assert b"patients" not in gzip.decompress(manifest.read_bytes()) + (package / "report.html").read_bytes()
    assert "Verified" in command("verify", str(package))


def test_the_files_that_code_read_travel_and_an_edit_to_one_is_named(command):
    write("lab/model/reader.py", READER)
    write("lab/model/scale.json", "2")
    write("lab/study/shift.json", "1")
    write("lab/study/private.json", "0")
    suite = write_suite("lab/study/s.yaml", models=["reader"], plugins=["../model/reader.py"], seeds=1)
    command("run", suite, "--out", "out", "--debug")
    command("export", "out", "--out", "x.zip")
    write("lab/study/shift.json", "5")
    assert "shift.json" in command("export", "out", "--out", "y.zip", status=2)
    assert "shift.json" in command("verify", "out", status=1)
    shutil.rmtree("lab")
    package = unpack()
    own = {path.relative_to(package / "code").as_posix() for path in package.glob("code/*/*.*")}
    assert own == {"model/reader.py", "model/scale.json", "study/shift.json", "study/suite.yaml"}
    assert "agree exactly" in command("verify", str(package))


def test_only_a_package_is_replaced(command):
    run_here(seeds=1)
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("edges.csv", "0,1")
    assert "is no package" in command("export", "out", "--out", "data.zip", status=2)
    assert zipfile.ZipFile("data.zip").namelist() == ["edges.csv"]
    for _ in range(2):
        assert "Wrote" in command("export", "out", "--out", "x.zip")


def test_a_path_that_is_part_of_the_results_is_refused(command):
    run_here(datasets=[TINY | {"label": "/srv/lab/graph"}])
    assert "/srv/lab/graph" in command("export", "out", "--out", "x.zip", "--anonymous", status=2)
    assert not Path("x.zip").exists()


def test_the_scan_looks_inside_arrays_and_gzip():
    giveaways = Giveaways([], [])
    np.savez_compressed("a.npz", ids=np.array(["/home/quillon/a"]))
    Path("b.gz").write_bytes(gzip.compress(b"/home/quillon/a"))
    torch.save({"trained_in": "/home/quillon/a"}, "c.pt")
    for name in ("a.npz", "b.gz", "c.pt"):
        assert giveaways.found_in(Path(name), own=False) == {"path": {"/home/quillon"}}


def test_a_log_that_a_plugin_opens_is_not_packed_and_spoils_no_verification(command):
    write("reader.py", READER + "\nopen('train.log', 'a').close()\n")
    write("scale.json", "2")
    write("shift.json", "1")
    command("run", write_suite(models=["reader"], plugins=["reader.py"]), "--out", "out", "--debug")
    command("export", "out", "--out", "x.zip")
    assert not list(unpack().rglob("train.log"))
    assert "agree exactly" in command("verify", "elsewhere")
