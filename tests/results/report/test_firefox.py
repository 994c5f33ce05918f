"""The report's main jobs in Firefox. test_page.py has the details, in Chromium."""

import shutil

import pytest
from firefox import ENTER, RIGHT, TAB, started
from helpers import ROOT

from nodebench.results import report


@pytest.fixture
def firefox(request, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        (pytest.fail if request.config.getoption("--require-browser") else pytest.skip)(
            "needs Firefox: make browser"
        )
    with started(program, tmp_path) as browser:
        yield browser


def test_reading_filtering_and_copying(firefox):
    folder = report(ROOT / "results/reference/gprgnn-table", out="out").folder.resolve()
    firefox.call("WebDriver:Navigate", url=(folder / "report.html").as_uri())
    firefox.wait_until_drawn()
    firefox.press("#comparison [data-copy=latex]", ENTER)
    assert (
        firefox.evaluate("navigator.clipboard.readText()") == (folder / "tables/comparison.tex").read_text()
    )

    assert firefox.texts("#pair tbody tr:nth-child(8) td")[2:7] == [
        "52.89",
        "35.58",
        "17.31",
        "2.94",
        "5 of 100",
    ]
    firefox.press("[data-name=ranks] .plot", RIGHT)
    assert "APPNP 3.70" in firefox.texts("[data-name=ranks] .readout")[0]
    firefox.press("#comparison tbody tr:last-child td:nth-child(4) button", ENTER)
    assert "skipped" in firefox.texts("dialog")[0]
    firefox.press("dialog header button", ENTER)

    firefox.evaluate("document.querySelector('#comparison .scroll').style.width = '368px'")
    firefox.press("#comparison tbody td:last-child button", *[TAB] * 2)
    assert firefox.evaluate(
        "document.activeElement.getBoundingClientRect().left"
        " >= document.querySelector('#comparison td').getBoundingClientRect().right"
    )

    for facet, values in {"dataset": ["Cora", "Texas"], "model": ["GPR-GNN", "MLP", "GCN"]}.items():
        firefox.press(f"[data-facet={facet}] summary", ENTER)
        for value in values:
            firefox.press(f"[data-facet={facet}] [value='{value}']", " ")
    firefox.wait_until_drawn()
    firefox.press("#comparison th:nth-child(2) button", ENTER)
    firefox.press("#comparison [data-copy=markdown]", ENTER)
    header, _, *rows, _, note = firefox.evaluate("navigator.clipboard.readText()").splitlines()
    assert header == "| model | Cora | Texas |" and [row.split()[1] for row in rows] == [
        "GPR-GNN",
        "GCN",
        "MLP",
    ]
    assert [note] == firefox.texts("#comparison .caption")
    assert firefox.texts("[data-name=ranks] .ytick")[1:] == ["GPR-GNN", "MLP", "GCN"]  # on these two graphs
