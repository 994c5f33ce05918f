"""The report in Chromium. A page also fails on a console error or on a request for anything but the file."""

import random
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import ROOT, TINY, run_here
from playwright.sync_api import expect, sync_playwright
from scipy import stats
from written_reports import PROMISES

from nodebench.datasets import register_metric
from nodebench.results import load, report
from nodebench.results.figures import KINDS
from nodebench.results.figures.description import FigureRequest
from nodebench.results.figures.ranks import rank_diagram
from nodebench.results.figures.style import model_styles
from nodebench.results.tables.comparison import comparison_tables
from nodebench.results.tables.formats import markdown
from nodebench.results.tables.latex_table import latex
from nodebench.results.tables.names import PaperNames
from nodebench.results.tables.score_style import ScoreStyle
from nodebench.results.tables.summaries import rank_table

pytestmark = pytest.mark.xdist_group("browser")
SCREEN = {"width": 1280, "height": 800}
HOSTILE = "</script><img src=x onerror=alert(1)><b>&amp; %{y}"


class Broken(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x):
        print("<i>last words</i>")
        raise ValueError("<u>no good</u>")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return run_here(
        tmp_path_factory.mktemp("report"),
        datasets=[TINY | {"phi": [-1, 1]}, TINY | {"label": "other"}],
        models=[
            {"name": "gprgnn", "search": {"space": {"lr": [0.001, 0.05]}, "seeds": 1}},
            "mlp",
            {"name": "sgc", "label": HOSTILE},
            {"name": "gcn", "hidden": [2, 8], "layers": [1, 2]},
            Broken,
        ],
        splits=["dense", {"train": 0.3, "val": 0.3}],
        seeds=3,
        train={"epochs": 8},
        save="curves",
        figures=[
            {"kind": "homophily-sweep", "models": ["gprgnn", "mlp", "sgc"]},
            *({"kind": kind, "datasets": "other", "splits": "dense"} for kind in ("cost", "slices")),
            {"kind": "heatmap", "x": "hidden", "y": "layers", "datasets": "other"},
            "ranks",
        ],
    ).folder


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@contextmanager
def opened(browser, folder, **options):
    context = browser.new_context(offline=True, viewport=SCREEN, permissions=["clipboard-read"], **options)
    page, address, trouble = context.new_page(), (folder.resolve() / "report.html").as_uri(), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog.message))
    page.on("request", lambda asked: asked.url.startswith((address, "data:")) or trouble.append(asked.url))
    page.goto(address)
    if options.get("java_script_enabled", True):
        page.wait_for_selector("body[data-drawn]")
    yield page
    context.close()
    assert trouble == []


@pytest.fixture(scope="module")
def small_page(browser, folder):
    with opened(browser, folder) as page:
        yield page


@pytest.fixture(scope="module")
def paper_results():
    return load(ROOT / "results/reference/gprgnn-table")


@pytest.fixture(scope="module")
def paper_folder(tmp_path_factory):
    return report(ROOT / "results/reference/gprgnn-table", out=tmp_path_factory.mktemp("paper")).folder


@pytest.fixture(scope="module")
def paper_page(browser, paper_folder):
    with opened(browser, paper_folder) as page:
        yield page


@pytest.fixture(scope="module")
def figures_page(browser, every_figure):
    with opened(browser, every_figure.folder) as page:
        yield page


@pytest.fixture
def page(small_page):
    yield small_page
    tidy(small_page)


@pytest.fixture
def paper(paper_page):
    yield paper_page
    tidy(paper_page)


def tidy(page):
    """Undo a test's filter for the next, which is much quicker than opening the page again."""
    page.keyboard.press("Escape")
    if page.locator("#filters :checked").count():
        press(page.get_by_role("button", name="Show all"))
        page.wait_for_selector("body[data-drawn]")
    page.evaluate("document.querySelectorAll('#filters details').forEach(list => list.open = false)")
    page.evaluate("scrollTo(0, 0)")


def tick(page, **facets):
    for facet, values in facets.items():
        press(page.locator(f"[data-facet={facet}] summary"))
        for value in values:
            press(page.locator(f"[data-facet={facet}]").get_by_label(value, exact=True), "Space")
    page.wait_for_selector("body[data-drawn]")


def copied(page, section, form):
    press(page.locator(f"[id='{section}'] [data-copy={form}]"))
    return page.evaluate("navigator.clipboard.readText()")


def row(page, table, label):
    return page.locator(f"{table} tbody tr", has=page.get_by_text(label, exact=True)).first.locator("td")


def column(page, number, table="#comparison-dense"):
    return page.locator(f"{table} tbody td:nth-child({number})").all_text_contents()


def press(locator, key="Enter"):
    locator.focus()
    locator.press(key)


def test_it_opens_on_the_answer_and_users_text_stays_text(page):
    for part in ("#status", "#comparison-dense table", "#best h2"):
        expect(page.locator(part)).to_be_in_viewport()
    expect(page.locator("#status")).to_contain_text("18 failed: ValueError: <u>no good</u>")
    expect(page.locator("#best li").first).to_contain_text("best, at a test accuracy of")
    assert HOSTILE in column(page, 1) and page.locator("main img, main u, main i").count() == 0
    assert HOSTILE in page.locator("[data-name=ranks] .ytick").all_text_contents()


def test_sorting_and_filtering_by_keyboard(browser, folder):
    with opened(browser, folder) as page:
        press(page.locator("#comparison-dense th button").nth(1))
        means = [float(text.split()[0]) for text in column(page, 2)[:-1]]
        assert means == sorted(means, reverse=True) and column(page, 2)[-1] == "failed"
        page.keyboard.press("Enter")
        assert [float(text.split()[0]) for text in column(page, 2)[:-1]] == sorted(means)
        tick(page, model=["MLP"], dataset=["cSBM"], split=["dense"])
        expect(page.locator("#comparison-dense th")).to_have_text(["model", "cSBM (phi=-1)", "cSBM (phi=1)"])
        expect(page.locator("#best li:visible")).to_have_count(2)
        assert column(page, 1) == ["MLP"] and column(page, 2, "#datasets") == ["dense"] * 2
        press(page.get_by_role("button", name="Show all"))
        expect(page.locator("#comparison-dense tbody tr")).to_have_count(8)


def test_every_table_and_figure_follows_the_filter_and_an_empty_one_says_why(page):
    tick(page, split=["30/30/40"], model=["MLP"])
    for section in ("#comparison-dense", "#tuning", "#candidates", "#failures", "[data-name=cost]"):
        expect(page.locator(section)).to_contain_text("Nothing here has split 30/30/40 and model MLP")
    expect(page.locator("#comparison-dense [data-copy=latex]")).to_be_disabled()
    expect(page.locator("#pair")).to_contain_text("only one is shown")
    assert column(page, 1, "#settings") == ["MLP"]
    assert page.locator(".figure figure:visible figcaption").all_text_contents() == ["cSBM, 30/30/40 split"]
    expect(page.locator(".legend label:visible")).to_contain_text(["MLP"])
    expect(page.locator(".legend label:visible")).to_have_count(1)
    for section in ("#ranks", "[data-name=ranks]"):
        expect(page.locator(section)).to_contain_text("Ranks need two models")
    expect(page.locator("#best")).to_contain_text("including those not shown")


def test_axis_values_filter_and_leave_the_rows_without_that_axis(page):
    tick(page, phi=["1"], hidden=["8"], dataset=["cSBM"])
    expect(page.locator("#comparison-dense th")).to_have_text(["model", "cSBM (phi=1)"])
    assert [name for name in column(page, 1) if "GCN" in name or name == "MLP"] == [
        "MLP",
        "GCN (hidden=8, layers=1)",
        "GCN (hidden=8, layers=2)",
    ]
    assert set(column(page, 1, "#tuning")) == {"cSBM (phi=1)"}
    assert {x for trace in traces(page, "homophily-sweep")[0] for x in trace["x"]} - {None} == {1}


def test_published_scores_and_settings_follow_the_split(paper):
    tick(paper, split=["sparse"])
    sparse = {"Cora", "CiteSeer", "PubMed", "Computers", "Photo"}
    assert set(column(paper, 2, "#published-gprgnn-paper")) == sparse
    assert all(sparse & set(names.split(", ")) for names in column(paper, 2, "#settings"))


def test_the_note_is_a_few_lines(paper, paper_folder):
    note = paper.locator("#comparison .caption")
    seeds = "10 (Cora, CiteSeer, Chameleon, Actor), 5 (PubMed, Computers, Photo, Squirrel), 100 (GPR-GNN on Squirrel"
    assert seeds in note.inner_text() and seeds in (paper_folder / "tables/comparison.tex").read_text()
    assert len(note.inner_text()) < 700
    expect(paper.locator("#best li").first).to_be_in_viewport()


def test_a_whole_table_is_copied_as_its_files_have_it(page, folder, paper, paper_folder):
    for shown, written in [(page, folder), (paper, paper_folder)]:
        shown.bring_to_front()
        for path in written.glob("tables/*.md"):
            assert copied(shown, path.stem, "markdown") == path.read_text()
            assert copied(shown, path.stem, "latex") == path.with_suffix(".tex").read_text()


def test_a_filtered_and_sorted_table_is_copied_as_it_is_shown(browser, paper_folder):
    with opened(browser, paper_folder) as page:
        tick(page, dataset=["Cora", "Texas"], model=["GPR-GNN", "MLP", "GCN"])
        press(page.locator("#comparison th button").nth(1))
        as_markdown, as_latex = (copied(page, "comparison", form) for form in ("markdown", "latex"))
        note = page.locator("#comparison .caption").inner_text()
    assert as_markdown.splitlines() == [
        "| model | Cora | Texas |",
        "| :-- | :-- | :-- |",
        "| GPR-GNN | **79.37 ± 1.32** | **92.38 ± 0.68** |",
        "| GCN | 75.93 ± 1.46 | 75.72 ± 0.90 |",
        "| MLP | 50.04 ± 1.62 | 91.93 ± 0.70† |",
        "",
        note,
    ]
    assert [line.split(" & ")[0] for line in as_latex.splitlines() if " & " in line] == [
        "model",
        "GPR-GNN",
        "GCN",
        "MLP",
    ]
    assert "{tabular}{lll}\n\\toprule\nmodel & Cora & Texas \\\\" in as_latex
    for text in (as_markdown, as_latex):
        assert "Split: sparse (Cora), dense (Texas). Seeds: 10 (Cora), 100 (Texas)." in text
        assert "JKNet" not in text and "PubMed" not in text


@pytest.mark.parametrize("seed", range(6))
def test_a_filtered_copy_is_the_table_that_report_writes_for_those_rows_and_columns(
    paper, paper_results, seed
):
    rng = random.Random(seed)
    models, datasets = (
        rng.sample(sorted({name(cell) for cell in paper_results.cells}), rng.randint(2, 8))
        for name in (lambda cell: cell.label, lambda cell: cell.dataset)
    )
    style = ScoreStyle(models=models, datasets=datasets)
    names = PaperNames(paper_results.cells, paper_results.renamed)
    tick(paper, model=map(names, models), dataset=map(names, datasets))
    paper.bring_to_front()
    shown = list(filter(style.shows, paper_results.cells))
    for table in filter(None, [*comparison_tables(paper_results.cells, style), rank_table(shown)]):
        assert copied(paper, table.name, "latex") == latex(table.renamed(names))
        assert copied(paper, table.name, "markdown") == markdown(table.renamed(names))
    if table.name == "ranks":
        (diagram,) = rank_diagram(FigureRequest(shown, model_styles(shown), names)).panels
        ticks = paper.locator("[data-name=ranks] .ytick").all_text_contents()
        assert ticks == list(diagram.y.ticks.values())
        bars = [trace["y"] for trace in traces(paper, "ranks")[0] if trace.get("meta") == "bar"]
        assert bars == [list(bar.y) for bar in diagram.bars]


def test_ticking_one_model_and_then_another_compares_the_two(paper):
    def compared():
        return [select.input_value() for select in paper.locator("#pair select").all()]

    for first, second in [("GPR-GNN", "APPNP"), ("APPNP", "GPR-GNN")]:
        tick(paper, model=[first, second])
        assert sorted(compared()) == ["APPNP", "GPR-GNN"]
        tidy(paper)
        assert len(set(compared())) == 2
    paper.get_by_label("Second model").select_option(first := compared()[0])
    assert compared()[0] != compared()[1] == first


def test_a_reload_keeps_the_filter_and_the_first_click_puts_the_best_rank_on_top(browser, folder):
    with opened(browser, folder) as page:
        tick(page, model=["MLP", HOSTILE])
        page.get_by_role("link", name="Mean ranks").click()
        page.reload()
        page.wait_for_selector("body[data-drawn]")
        assert column(page, 1) == ["MLP", HOSTILE]
        press(page.get_by_role("button", name="Show all"))
        press(page.locator("#ranks th button").last)
        ranks = list(map(float, column(page, 2, "#ranks")))
        assert ranks == sorted(ranks) and ranks[0] < ranks[-1]


def test_each_tick_of_a_logarithmic_axis_has_its_whole_number(browser):
    models = [{"name": "mlp", "hidden": [2, 128]}]
    result = run_here(models=models, figures=["cost"])
    with opened(browser, result.folder) as page:
        plot = page.locator("[data-name=cost] figure", has_text="parameters")
        assert plot.locator(".xtick").all_text_contents() == ["50", "100", "200", "500", "1,000", "2,000"]


def test_a_scores_dialog_has_the_tables_spread_and_whole_curves_with_a_legend(browser):
    result = run_here(seeds=3, table={"spread": "std", "decimals": 1}, train={"epochs": 203}, save="curves")
    with opened(browser, result.folder) as page:
        score = page.locator("#comparison td button")
        press(score)
        expect(page.locator("dialog")).to_contain_text(
            f"{score.inner_text()}, the mean and its standard deviation"
        )
        expect(page.locator("dialog .legend span")).to_have_text(["seed 0", "seed 1", "seed 2"])
        expect(page.locator("dialog .scatterlayer .trace")).to_have_count(3)
        ends = page.locator("dialog .js-plotly-plot").evaluate("plot => plot.data.map(line => line.x.at(-1))")
        assert ends == result.runs["epochs"].tolist()


def overlap(a, b):
    return all(
        a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in [("x", "width"), ("y", "height")]
    )


@pytest.mark.parametrize("width", [1280, 400])
def test_the_values_of_a_plot_are_on_the_screen_and_leave_its_marked_point_in_view(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_timeout(300)
    page.wait_for_selector("body[data-drawn]")
    plot = page.locator("[data-name=homophily-sweep] .plot").first
    for block, point in [("end", plot.locator(".point").last), ("start", plot.locator(".point").first)]:
        plot.evaluate("(plot, block) => plot.scrollIntoView({block})", block)
        point.hover(force=True)
        expect(plot.locator(".readout")).to_be_in_viewport(ratio=1)
        box, rings = plot.locator(".readout").bounding_box(), plot.locator(".rings i").all()
        assert any(overlap(ring.bounding_box(), point.bounding_box()) for ring in rings)
        assert not any(overlap(ring.bounding_box(), box) for ring in rings)
        page.keyboard.press("Escape")
        expect(plot.locator(".readout")).to_be_empty()
    page.set_viewport_size(SCREEN)


def test_on_a_phone_rows_have_their_whole_names_beside_any_number(page):
    page.set_viewport_size({"width": 400, "height": 800})
    for table in ("#comparison-dense", "#pair"):
        page.locator(f"{table} .scroll").evaluate("box => box.scrollLeft = box.scrollWidth")
        names = page.locator(f"{table} td:first-child")
        assert names.evaluate_all("all => all.every(name => name.scrollWidth <= name.clientWidth + 1)")
        assert 0 <= names.first.bounding_box()["x"] < 30
    assert "dense" in names.first.evaluate("name => getComputedStyle(name, '::after').content")
    page.set_viewport_size(SCREEN)


def test_a_skipped_cell_shows_no_settings(paper):
    press(row(paper, "#comparison", "Geom-GCN").nth(3).locator("button"))
    expect(paper.locator("dialog")).to_contain_text("skipped")
    expect(paper.locator("dialog")).not_to_contain_text("lr=")


def test_a_seeds_score_is_rounded_once(paper, paper_folder):
    runs = pd.read_csv(paper_folder / "runs.csv").query("dataset == 'pubmed'")
    for number, (_, own) in enumerate(runs.dropna(subset="test_score").groupby("label", sort=False), start=1):
        press(paper.locator(f"#comparison tbody tr:nth-child({number}) td:nth-child(4) button"))
        assert column(paper, 2, "dialog") == [f"{100 * score:.2f}" for score in own["test_score"]]
        paper.keyboard.press("Escape")


def test_a_cell_opens_its_runs(page, folder):
    runs = pd.read_csv(folder / "runs.csv").query("label == 'gprgnn' and phi == -1 and split == 'dense'")
    press(page.locator("#comparison-dense td button").first)
    assert column(page, 2, "dialog") == [f"{100 * score:.2f}" for score in runs["test_score"]]
    scores = 100 * runs["test_score"]
    expect(page.locator("dialog")).to_contain_text(
        f"{scores.mean():.2f} ± {stats.t.ppf(0.975, 2) * scores.sem():.2f}"
    )
    expect(page.locator("dialog")).to_contain_text("lr=")
    expect(page.locator("dialog .scatterlayer .trace")).to_have_count(3)
    page.keyboard.press("Escape")
    press(page.locator("#comparison-dense td button").last)
    expect(page.locator("dialog")).to_contain_text("failed: ValueError: <u>no good</u>")
    expect(page.locator("dialog")).to_contain_text("<i>last words</i>")
    expect(page.locator("dialog")).not_to_contain_text("curves")
    expect(page.locator("dialog pre").first).to_contain_text("in forward")


def test_two_models_paired_differences(page, folder):
    runs = (
        pd.read_csv(folder / "runs.csv").query("phi == -1 and split == 'dense'").set_index(["model", "seed"])
    )
    gaps = 100 * (runs.loc["sgc", "test_score"] - runs.loc["mlp", "test_score"])
    page.get_by_label("First model").select_option(HOSTILE)
    page.get_by_label("Second model").select_option("MLP")
    shown = [float(column(page, number, "#pair")[0]) for number in (5, 6, 7)]
    assert shown == pytest.approx([gaps.mean(), stats.t.ppf(0.975, 2) * gaps.sem(), 3], abs=0.011)


def test_two_models_are_compared_on_their_shared_seeds_and_no_graph_or_seed_is_lost(paper):
    paper.get_by_label("First model").select_option("GPR-GNN")
    paper.get_by_label("Second model").select_option("APPNP")
    expect(row(paper, "#pair", "Squirrel")).to_contain_text(["52.89", "35.58", "17.31", "5 of 100"])
    places = (
        paper.locator("#pair .trace")
        .first.locator(".point")
        .evaluate_all("all => all.map(dot => dot.getAttribute('transform'))")
    )
    assert len(set(places)) == 4 * 10 + 4 * 5 + 2 * 100
    paper.get_by_label("Second model").select_option("Geom-GCN")
    expect(row(paper, "#pair", "PubMed")).to_contain_text(["5 skipped", "0 of 5"])


def traces(page, name):
    """For each of a figure's visible plots, its traces."""
    plots = page.locator(f"[data-name={name}] .js-plotly-plot:visible")
    return plots.evaluate_all("plots => plots.map(plot => plot.data)")


@pytest.mark.parametrize("kind", KINDS)
def test_a_plot_has_the_marks_of_its_caption_in_the_pdfs_order_and_colours(figures_page, every_figure, kind):
    words, marks = PROMISES[kind]
    section = figures_page.locator(f"[data-name={kind}]")
    expect(section.locator(".caption")).to_contain_text(words)
    axes = [ax for ax in every_figure.figures[kind].axes if ax.get_label() != "<colorbar>"]
    for ax, drawn, plot in zip(axes, traces(figures_page, kind), section.locator(".plot").all(), strict=True):
        lines = [line for line in ax.lines if not line.get_label().startswith("_")]
        series, bands, bars = (
            [t for t in drawn if t.get("meta") == role] for role in ("series", "band", "bar")
        )
        for line, trace in zip(lines, series, strict=True):
            assert (trace["name"], trace["line"]["color"]) == (line.get_label(), line.get_color())
            assert trace["x"] + trace["y"] == pytest.approx([*line.get_xdata(), *line.get_ydata()], rel=1e-4)
        assert len(
            {(t["line"]["color"], t["line"]["dash"], t["marker"].get("symbol")) for t in series}
        ) == len(series)
        if marks == "shades":
            assert sum(drawn[0]["z"], []) == pytest.approx(
                list(ax.collections[0].get_array().ravel()), rel=1e-4
            )
            assert plot.locator(".hm image").count() == 1
        elif marks == "bands":
            fills = [fill.get_paths() for fill in ax.collections if hasattr(fill, "get_sizes")]
            tops = [max(path.vertices[:, 1].max() for path in paths) for paths in fills]
            assert [max(filter(None, band["y"]), default=0) for band in bands] == pytest.approx(
                tops, abs=0.02
            )
            assert plot.locator(".js-fill").count() == len(bands) > 0
        elif marks == "error bars":
            assert plot.locator(".errorbar path").count() == len(series)
        elif marks == "bars":
            assert [bar["y"] for bar in bars] == [list(line.get_ydata()) for line in ax.lines[len(lines) :]]
            downwards = sorted(plot.locator(".ytick text").all(), key=lambda text: text.bounding_box()["y"])
            assert [text.text_content() for text in downwards] == [t.get_text() for t in ax.get_yticklabels()]
        else:
            assert plot.locator({"dots": ".point", "lines": ".js-line"}[marks]).count() >= len(series) > 0


def test_every_series_is_read_by_keyboard_and_by_pointer(page, folder):
    figure = page.locator("[data-name=homophily-sweep]")
    plot = figure.locator(".plot").first
    data = pd.read_csv(folder / "figures/homophily-sweep.csv").query("panel == 'csbm, dense split'")

    def at(phi):
        rows = data[data["x"] == phi].itertuples()
        return [f"{row.mean:.2f} ± {row.ci95:.2f}" for row in rows]

    values = plot.locator(".readout p > :last-child")
    press(plot, "End")
    expect(values).to_have_text(at(1))
    plot.press("ArrowLeft")
    expect(values).to_have_text(at(-1))
    expect(plot.locator(".readout")).to_contain_text(HOSTILE)
    plot.locator(".point").last.hover(force=True)
    expect(values).to_have_text(at(1))
    press(figure.get_by_label("MLP"), "Space")
    expect(plot.locator(".point")).to_have_count(4)
    press(figure.get_by_label("MLP"), "Space")


def test_on_a_phone_the_focused_score_is_in_view_and_a_swipe_scrolls(browser, paper_folder):
    with opened(browser, paper_folder, has_touch=True) as page:
        page.set_viewport_size({"width": 400, "height": 800})
        page.locator("#comparison td button").first.focus()
        for key in ["Tab"] * 12 + ["Shift+Tab"] * 12:
            page.keyboard.press(key)
            box, label = (
                page.locator(":focus").bounding_box(),
                page.locator("#comparison td").first.bounding_box(),
            )
            assert label["x"] + label["width"] <= box["x"] <= 400 - box["width"]
        plot = page.locator("[data-name=ranks] .js-plotly-plot")
        plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
        before, span = page.evaluate("scrollY"), plot.evaluate("plot => plot.layout.yaxis.range")
        session = page.context.new_cdp_session(page)
        for kind, y in [("touchStart", 450), *(("touchMove", y) for y in range(440, 300, -20))]:
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 280, "y": y}]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert (
            page.evaluate("scrollY") > before + 50
            and plot.evaluate("plot => plot.layout.yaxis.range") == span
        )


def test_without_scripts_it_shows_the_main_table(browser, folder, page):
    with opened(browser, folder, java_script_enabled=False) as plain:
        entries = plain.locator("#comparison-dense td").all_text_contents()
        assert plain.locator("#comparison-dense table").is_visible()
        assert not plain.locator("button:visible").count()
        expect(plain.locator("#comparison-dense td.bold").first).to_have_css("font-weight", "700")
    assert entries == page.locator("#comparison-dense td").all_text_contents() and HOSTILE in entries


def test_downloading_a_figure(page, folder):
    with page.expect_download() as download:
        press(page.locator("[data-name=cost]").get_by_text("Download PDF"))
    assert Path(download.value.path()).read_bytes() == (folder / "figures/cost.pdf").read_bytes()


def test_it_fits_any_width_in_light_and_dark(page):
    colours = set()
    for width, scheme in [(400, "dark"), (1280, "light")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).color")
        expect(page.locator("[data-name=cost] .xtick text").first).to_have_css("fill", colour)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        colours.add(colour)
    assert len(colours) == 2


def test_a_lower_is_better_metric_sorts_and_counts_its_own_way(browser):
    @register_metric("mistakes", higher_is_better=False, decimals=3)
    def mistakes(logits, labels):
        return float((logits.argmax(axis=1) != labels).sum())

    untrained = {"name": "gcn", "label": "untrained", "train": {"lr": 1e-9}}
    result = run_here(models=[untrained, "gcn"], metric="mistakes", seeds=3, train={"epochs": 30})
    scores = result.runs.pivot(index="seed", columns="label", values="test_score")
    gaps = scores["untrained"] - scores["gcn"]
    with opened(browser, result.folder) as page:
        press(page.locator("#comparison th button").nth(1))
        assert gaps.mean() > 0 and column(page, 1, "#comparison") == ["GCN", "untrained"]
        shown = [column(page, number, "#pair")[0] for number in (5, 8, 9)]
        assert shown == [f"{gaps.mean():.3f}", str(sum(gaps < 0)), str(sum(gaps > 0))]
        assert "points" not in page.locator("#pair").inner_text()


def test_cited_and_renamed_rows_are_filtered_and_copied_but_not_paired_or_ranked(browser):
    source = "A source with a name too long for a row"
    Path("others.csv").write_text(f"model,dataset,mean,spread,source\nTheirs,other,99.5,0.1,{source}\n")
    table = {"names": {"gcn": "Ours"}, "metrics": ["accuracy", "macro_f1"]}
    datasets = [TINY, TINY | {"label": "other"}]
    result = run_here(datasets=datasets, models=["gcn", "mlp"], table=table, cited="others.csv", figures=[])
    theirs = f"Theirs (cited: {source})"
    with opened(browser, result.folder) as page:
        assert column(page, 1, "#comparison") == ["Ours", "MLP", theirs]
        assert copied(page, "comparison", "latex") == (result.folder / "tables/comparison.tex").read_text()
        assert page.get_by_label("First model").locator("option").all_text_contents() == ["Ours", "MLP"]
        assert sorted(column(page, 1, "#ranks")) == ["MLP", "Ours"]
        press(row(page, "#comparison", "Ours").nth(2).locator("button"))
        expect(page.locator("dialog")).to_contain_text("Test macro-F1")
        page.keyboard.press("Escape")
        tick(page, model=["Ours", theirs])
        text = copied(page, "comparison", "markdown")
        assert "| Ours |" in text and "99.50 ± 0.10" in text and source in text
        tick(page, dataset=["cSBM"])
        assert column(page, 1, "#comparison") == ["Ours"]
        assert "cited" not in copied(page, "comparison", "markdown").lower()
