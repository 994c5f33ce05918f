"""Each edit to a package makes `verify` fail, and name what differs."""

import base64
import contextlib
import gzip
import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import run_here

from nodebench.models.code.discovery import load_plugins
from nodebench.orchestrator.submission.checksums import write_file_list
from nodebench.orchestrator.submission.export import export
from nodebench.orchestrator.submission.verify import PAGE_DATA
from nodebench.results import report

PLUGIN = """
import torch
from nodebench.models import register

@register("mine")
class Mine(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.layer = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x):
        return self.layer(1 * x)
"""
GRAPH_WIDE = {"space": {"lr": [0.01, 0.1]}, "seeds": 1, "within_split": False}


def exported(folder, **keys):
    with contextlib.chdir(folder):
        Path("mine.py").write_text(PLUGIN)
        Path("others.csv").write_text("model,dataset,mean,spread,source\nX,csbm,80,1,Y 2020\n")
        models = [{"name": "gcn", "search": GRAPH_WIDE}, "mine"]
        run_here(models=models, plugins=["mine.py"], cited="others.csv", **keys)
        export(Path("out"), Path("x.zip"), anonymous=False, graphs=False, data_dir=None)
    load_plugins([])
    return folder / "x.zip"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    perturb = [{"kind": "drop", "rates": [0.5]}]
    return exported(tmp_path_factory.mktemp("plain"), seeds=6, perturb=perturb, figures=[])


@pytest.fixture(scope="module")
def illustrated(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("illustrated"), seeds=1, save=["embeddings"])


def replaced(name, pattern, new):
    def edit():
        text, count = re.subn(pattern, new, Path(name).read_text(), count=1)
        assert count
        Path(name).write_text(text)

    return edit


def in_manifest(change):
    def edit():
        (path,) = Path("store/manifests").iterdir()
        change(manifest := json.loads(gzip.decompress(path.read_bytes())))
        path.write_bytes(gzip.compress(json.dumps(manifest).encode()))

    return edit


def in_records(change):
    def edit():
        (path,) = Path("store/records").iterdir()
        change(stored := [json.loads(line) for line in path.read_text().splitlines()])
        path.write_text("".join(json.dumps(record) + "\n" for record in stored))

    return edit


def swap(*keys):
    def change(manifest):
        first, second = manifest["cells"]
        for key in keys:
            first[key], second[key] = second[key], first[key]

    return change


def one_seed_six_times(manifest):
    cell = manifest["cells"][0]
    cell["runs"] = [[cell["runs"][3][0], seed, 0] for seed in range(6)]


def only_two_seeds(manifest):
    cell = manifest["cells"][0]
    cell |= {"seeds": 2, "runs": cell["runs"][:2]}


def another_winner(manifest):
    manifest["cells"][0]["search"]["winners"][0]["train"]["lr"] = 0.5


def another_row(manifest):
    manifest["cells"].append(manifest["cells"][0] | {"id": "0" * 20, "label": "better"})
    manifest["current"]["0" * 20] = manifest["cells"][0]["fingerprint"]
    manifest["entries"]["models:better"] = "suite"


def better_copy(stored):
    stored.append(stored[-1] | {"time": stored[-1]["time"] + 1, "test": {"accuracy": 1.0}})


def in_page_data():
    page = Path("report.html").read_text()
    data = json.loads(gzip.decompress(base64.b64decode(PAGE_DATA.search(page)[0])))
    data["cells"][0]["mean"] = "99.99"
    packed = base64.b64encode(gzip.compress(json.dumps(data).encode())).decode()
    Path("report.html").write_text(PAGE_DATA.sub(packed, page))


def verified(command, package, edit, cover=(), status=1):
    """What `verify` prints after an edit, and after the steps that would `cover` it up."""
    shutil.unpack_archive(package, "package")
    with contextlib.chdir("package"):
        edit()
        for step in cover:
            step(Path())
    return command("verify", "package", "--runs", "1", "--seed", "0", status=status)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (replaced("tables/comparison.tex", r"\d\d\.\d\d", "99.99"), 'comparison.tex is not .* has "99.99"'),
        (replaced("tables/comparison.md", "mine", "ours"), "comparison.md is not what the store gives"),
        (replaced("perturbations.csv", r",0\.5,", ",0.9,"), "perturbations.csv is not"),
        (replaced("report.html", "<h1>", "<h1>99.99"), "report.html is not .* line"),
        (in_page_data, 'report.html is not .* has "99.99"'),
        (lambda: Path("tables/tuning.md").unlink(), "tuning.md is missing"),
        (lambda: Path("tables/more.tex").write_text("99.99"), "does not give tables/more.tex"),
    ],
)
def test_an_edited_report_fails_even_with_a_new_list_of_files(command, plain, edit, named):
    assert re.search(f"Not verified: .*{named}", verified(command, plain, edit, [write_file_list]))


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (in_manifest(swap("label")), "label is mine, not gcn"),
        (in_manifest(swap("runs")), r"gcn on csbm .* runs\[0\]\[0\] is"),
        (in_manifest(one_seed_six_times), r"gcn on csbm .* runs\[0\]"),
        (in_manifest(only_two_seeds), "seeds is 2, not 6"),
        (in_manifest(another_winner), r"winners\[0\].train.lr is 0.5"),
        (in_manifest(lambda manifest: manifest["cells"].pop()), "the suite asks for mine on csbm"),
        (in_manifest(another_row), "the suite does not give better on csbm"),
        (
            in_manifest(lambda manifest: manifest["cited"][0].update(mean=70)),
            r"cited\[0\].mean is 80.0, not 70",
        ),
        (in_manifest(lambda m: m["definition"].update(table={"names": {"gcn": "Ours"}})), "table is None"),
        (replaced("suite.yaml", "epochs: 4", "epochs: 400"), "suite.yaml .* train.epochs is 400, not 4"),
        (replaced("suite.yaml", "seeds: 6", "seeds: 10"), "seeds is 6, not 10"),
        (replaced("code/mine.py", r"1 \* x", "2 * x"), "the code of mine has changed"),
        (in_records(lambda s: s[0]["perturbed"]["drop:0.5"].update(accuracy=1)), r"edited .* csbm \(seed 0"),
        (in_records(lambda stored: stored[0].pop("checksum")), r"edited .* gcn on csbm \(seed 0\)"),
        (in_records(lambda stored: stored[0].update(parameters=1)), r"edited .* gcn on csbm \(seed 0\)"),
        (in_records(better_copy), r"edited .* mine on csbm \(seed 5\)"),
        (in_records(list.pop), "runs of mine on csbm have no record"),
    ],
)
def test_an_edited_store_or_suite_fails_even_with_a_new_report(command, plain, edit, named):
    assert re.search(f"Not verified: .*{named}", verified(command, plain, edit, [report, write_file_list]))


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (replaced("requirements.txt", "torch==", "torch>="), "after the export: requirements.txt"),
        (lambda: Path("README.md").unlink(), "after the export: README.md"),
        (
            lambda: Path("store/records/more.jsonl").touch(),
            "after the export: store/records/more.jsonl",
        ),
        (lambda: (Path("SHA256SUMS").unlink(), shutil.rmtree("nodebench-source")), "lost its list of files"),
    ],
)
def test_any_other_changed_file_is_named(command, plain, edit, named):
    assert named in verified(command, plain, edit)


def test_a_reviewers_own_files_and_a_new_report_pass(command, plain):
    def install():
        for name in (
            ".venv/pyvenv.cfg",
            "nodebench-source/build/x.py",
            "code/__pycache__/mine.pyc",
            "log.txt",
        ):
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).touch()

    assert "Not " not in verified(command, plain, install, [report], status=0)


def redraw():
    replaced("figures/embeddings.csv", r"\d\.\d{3}", "9.999")()
    Path("figures/embeddings.png").write_bytes(b"another picture")


def test_an_edited_figure_fails(command, illustrated):
    printed = verified(command, illustrated, redraw)
    assert "embeddings.csv is not what" in printed and "embeddings.png is not what" in printed
    assert "embeddings.pdf" not in printed and "report.html" not in printed


def test_a_picture_that_the_authors_machine_drew_otherwise_passes_and_is_named(command, illustrated):
    printed = verified(command, illustrated, redraw, [write_file_list], status=0)
    assert "Not checked: this machine draws figures/embeddings.png, figures/embeddings.csv" in printed
