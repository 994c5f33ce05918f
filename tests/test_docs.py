import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from bs4 import BeautifulSoup
from helpers import ROOT, write_suite

from nodebench.orchestrator import Suite, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(\S+)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
BRIEF = ["--debug", "--seeds", "2", "--set", "train.epochs=2"]
# What a reader has after the tutorial, and the other pages take for granted.
STUDY = {"name": "my-study", "save": ["predictions"]}


def blocks(page, language):
    """The blocks of a language that are not files with a name."""
    return [text for kind, title, text in BLOCK.findall(page.read_text()) if kind == language and not title]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


def write_named_files(page):
    for _, title, text in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(text)


@pages_with("yaml")
def test_the_suites_in_the_docs_run(command, real_data, page):
    """A fragment is laid over a small suite. Each runs at one seed and two epochs."""
    real_data("cora", "texas")
    command("init")
    write_named_files(page)
    for block in blocks(page, "yaml"):
        Path("block.yaml").write_text(block)
        Suite.load(write_suite("block.yaml", **yaml.safe_load(re.sub(r"(\d)e-", r"\1.0e-", block))))
        keys = yaml.safe_load(Path("block.yaml").read_text())
        keys |= {"overrides": [*keys.get("overrides", []), {"train": {"epochs": 2}}]}
        assert run(keys, seeds=1, debug=True).failed == 0


@pages_with("python")
def test_the_python_in_the_docs_runs(command, page):
    command("init")
    run(write_suite(**STUDY), debug=True)
    Path("page.py").write_text("\n".join(blocks(page, "python")))
    result = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pages_with("console")
def test_the_commands_in_the_docs_run(command, monkeypatch, page):
    command("init")
    run(write_suite(**STUDY), debug=True)
    write_named_files(page)
    for line in re.findall(r"^\$ (.*)", "".join(blocks(page, "console")), re.MULTILINE):
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            write_named_files(page)
        else:
            assert program == "nodebench"
            command(*arguments, *(BRIEF if arguments[0] == "run" else []))


@pytest.mark.parametrize("name", ["my_model.py", "study.yaml"])
def test_the_tutorial_shows_what_init_writes(name):
    def content(text):
        return [
            line.partition("#")[0].rstrip() for line in text.splitlines() if line.partition("#")[0].strip()
        ]

    shown = {title: text for _, title, text in BLOCK.findall((ROOT / "docs/tutorial.md").read_text())}
    written = content((ROOT / "orchestrator/cli/starter" / name).read_text())
    assert content(shown[name]) == [line for line in written if not line.startswith('"""')]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    targets = [target for target in re.findall(r"\]\(([^)#]+)", page.read_text()) if "://" not in target]
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_builds_and_loads_nothing_from_another_host():
    """The build is strict, so it fails on a broken link or anchor."""
    build = ["sphinx", "--quiet", "--fail-on-warning", "--conf-dir", ROOT / "docs", ROOT, "site"]
    result = subprocess.run([sys.executable, "-m", *build], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    api = Path("site/docs/api.html").read_text()
    names = re.findall(r"^\| \[`(\S+)`\]", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert [name for name in names if f'href="#nodebench.{name}' not in api] == []
    for path in Path("site").rglob("*.html"):
        loaded = BeautifulSoup(path.read_text(), "html.parser").select("[src], link[href]")
        assert [tag for tag in loaded if "//" in (tag.get("src") or tag["href"])] == []


def test_the_reference_tables_are_those_of_the_code():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    tables = reference["tables"]()
    texts = [page.read_text() for page in PAGES]
    assert {name for text in texts for name in re.findall(r"<!-- reference: (\S+) -->", text)} == set(tables)
    for text in texts:
        assert reference["with_tables"](text, tables) == text, "run make docs"


def test_the_manuals_tables_are_those_of_the_reference_stores(tmp_path):
    refresh = runpy.run_path(str(ROOT / "docs/refresh.py"))
    names = re.findall(r"<!-- table: (\S+) -->", "".join(page.read_text() for page in refresh["PAGES"]))
    suites = [name for name in names if (refresh["REFERENCE"] / name).is_dir()]
    tables = refresh["rebuild"](suites, tmp_path)
    for page in refresh["PAGES"]:
        assert refresh["with_tables"](page.read_text(), tables) == page.read_text(), "run make figures"
