import re
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT, TINY, run_here
from written_reports import NASTY, text

from nodebench.results import report
from nodebench.results.tables.latex_table import BEYOND_PDFLATEX, latex
from nodebench.results.tables.table import simple_table


def test_the_table_of_ten_graphs_fits_the_page_legibly_with_its_digits_in_line(pdflatex):
    report(ROOT / "results/reference/gprgnn-table", out="out")
    source = text("tables/comparison.tex")
    measured = source.replace(
        r"\begin{tabular}",
        r"\setbox0\hbox{0}\setbox2\hbox{\textbf{0}}\typeout{digits \the\wd0 \the\wd2}\begin{tabular}",
    )
    unscaled = re.sub(r"\\resizebox.*", r"\\mbox{%", measured)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{unscaled}\end{{document}}"
    )
    subprocess.run([pdflatex, "-halt-on-error", "paper.tex"], check=True, stdin=subprocess.DEVNULL)
    log = Path("paper.log").read_text(errors="replace")
    plain, bold = re.search(r"digits ([\d.]+)pt([\d.]+)pt", log).groups()
    assert (
        float(re.search(r"Overfull .hbox .([\d.]+)pt", log)[1])
        < 345 / 4  # so it is scaled to 8 points or more
        and "too large" not in log
        and float(plain) == pytest.approx(float(bold), abs=0.05)
    )
    assert source.count(r"\begin{table}") == 1 and len(re.search(r"\\caption\{(.*)\}", source)[1]) < 120


def test_every_latex_table_compiles(pdflatex):
    models = [{"name": "sgc", "label": label} for label in NASTY]
    run_here(models=models, datasets=[TINY | {"label": "@d_1 & co", "phi": [-1, 1]}], figures=[])
    tables = "".join(rf"\input{{{path}}}" for path in Path("out/tables").glob("*.tex"))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{tables}\end{{document}}"
    )
    subprocess.run([pdflatex, "-halt-on-error", "paper.tex"], check=True, stdin=subprocess.DEVNULL)
    assert Path("paper.aux").read_text().count("newlabel{tab:") == tables.count("input") > 3


def test_a_long_latex_table_goes_on_in_further_floats():
    source = latex(simple_table("t", "Long", "", [{"row": f"r{n}"} for n in range(80)], {}))
    assert source.count(r"\begin{table}") == 3 and source.count("Long, continued") == 2
    assert [f"\nr{n} " in source for n in range(80)] == [True] * 80


def test_tables_of_long_texts_wrap_and_so_stay_legible(pdflatex):
    report(ROOT / "results/reference/gprgnn-table", out="out")
    names = ["settings", "tuning", "candidates", "provenance", "published-gprgnn-paper"]
    unscaled = re.sub(r"\\resizebox.*", r"\\mbox{%", "".join(text(f"tables/{name}.tex") for name in names))
    apart = unscaled.replace(r"\end{table}", r"\end{table}\clearpage")
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{apart}\end{{document}}"
    )
    subprocess.run([pdflatex, "-halt-on-error", "paper.tex"], check=True, stdin=subprocess.DEVNULL)
    log = Path("paper.log").read_text(errors="replace")
    excess = max(map(float, re.findall(r"Overfull .hbox .([\d.]+)pt", log)))
    assert 10 * 345 / (345 + excess) > 7.5 and "too large" not in log  # points, once it is scaled to the line


def compiled(pdflatex, source):
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{source}\end{{document}}"
    )
    subprocess.run([pdflatex, "-halt-on-error", "paper.tex"], check=True, stdin=subprocess.DEVNULL)
    return Path("paper.log").read_text(errors="replace")


def test_an_ablation_has_a_caption_of_its_own_and_is_legible(pdflatex):
    datasets = [TINY | {"label": f"heterophilic {number}"} for number in range(6)]
    label = "without the gate and with a single hop of propagation"
    run_here(datasets=datasets, models=["gcn", {"like": "gcn", "label": label, "layers": 1}], figures=[])
    source = text("tables/ablation.tex")
    assert r"\caption{Ablation of GCN. Test accuracy in \%" in source
    log = compiled(pdflatex, re.sub(r"\\resizebox.*", r"\\mbox{%", source))
    excess = max(map(float, re.findall(r"Overfull .hbox .([\d.]+)pt", log)), default=0)
    assert 10 * 345 / (345 + excess) > 7.5
    assert "tell them apart" not in source + text("tables/comparison.tex")


def test_the_first_line_names_another_engine_exactly_if_pdflatex_lacks_a_character(pdflatex):
    def table_of(label):
        return latex(simple_table("t", "Names", "", [{"row": label}], {}))

    settable = "".join(
        c for c in map(chr, range(0x21, 0x2100)) if c.isprintable() and not re.search(BEYOND_PDFLATEX, c)
    )
    assert {*"éüñçšő"} < {*settable} and "XeLaTeX" not in table_of(settable + "α±e\u0301")
    compiled(pdflatex, table_of(settable + "α±e\u0301"))
    for label in ("我们的模型", "модель", "ą", "≥"):
        assert table_of(label).startswith("% Needs XeLaTeX or LuaLaTeX")
