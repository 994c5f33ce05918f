from pathlib import Path

import pandas as pd
import pytest
from helpers import TINY, run_here, suite, write_suite

from nodebench.errors import InputError
from nodebench.orchestrator import plan
from nodebench.results import report

HEADER = "model,dataset,mean,spread,source\n"


def cite(lines, header=HEADER):
    Path("others.csv").write_text(header + lines)
    return "others.csv"


def shown(result):
    return {row[0].text: [entry.text.strip() for entry in row[1:]] for row in result.main_tables[0].rows}


def test_cited_rows_are_marked_everywhere_and_change_nothing_of_ours():
    before = run_here(models=["gcn", "mlp"])
    run_here(models=["gcn", "mlp"], cited=cite("gcnii,cSBM,99.5,0.4,Chen 2020\nx,crosm,50,,Y\n"))
    Path("others.csv").unlink()
    after = report("out")
    assert shown(after) == shown(before) | {"GCNII (cited: Chen 2020)": ["99.50 ± 0.40"]}
    assert [entry.bold for row in after.main_tables[0].rows for entry in row].count(True) >= 1
    assert not any(entry.bold for entry in after.main_tables[0].rows[-1])
    for suffix in ("md", "tex"):
        assert "GCNII (cited: Chen 2020)" in Path(f"out/tables/comparison.{suffix}").read_text()
    row = pd.read_csv("out/tables/comparison.csv").iloc[-1]
    assert (row["mean"], row["cited_spread"], row["source"], row["best"]) == (
        0.995,
        0.004,
        "Chen 2020",
        False,
    )
    assert any("others.csv, line 3: not shown" in note and '"csbm"' in note for note in after.notes)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffModel;Dataset;Mean;Spread;Source\r\nX;csbm;81,5;0,5;A, B\r\n;;;;\r\n".encode(),
        b'source,model,dataset,mean,spread\n"A, B",X,csbm,81.5%,0.5\n"A, B",Y,csbm,OOM,\n',
        "model\tdataset\tmean\tspread\tsource\nX\tcsbm\t81.5\t0.5\tA, B\n".encode("utf-16"),
    ],
)
def test_a_file_is_read_as_a_spreadsheet_saves_it(content):
    Path("others.csv").write_bytes(content)
    rows = shown(run_here(cited="others.csv"))
    assert list(rows) == ["GCN", "X (cited: A, B)"] and rows["X (cited: A, B)"] == ["81.50 ± 0.50"]


@pytest.mark.parametrize(
    ("lines", "keys", "message"),
    [
        ("X,csbm,80,1,A\nY,csbm,0.815,0.01,A\n", {}, "line 3: .* looks like a fraction. Write 81.5"),
        ("X,csbm,815,1,A\n", {}, "line 2: 815 cannot be right"),
        ("X,csbm,high,1,A\n", {}, 'line 2: the mean "high"'),
        ("X,csbm,80 ± 1,,A\n", {}, "line 2: .* to the column spread"),
        ("X,csbm,80,1,\n", {}, "line 2: its source is empty"),
        ("X,csbm,80,1,A\nX,csbm,81,1,A\n", {}, "line 3: others.csv, line 2 has another score"),
        ("X,csbm,80,1,A\n", {"splits": ["dense", "sparse"]}, "line 2: csbm has several splits"),
        ("X,csbm,80,1,A\n", {"datasets": [TINY | {"phi": [0, 1]}]}, "line 2: .* several graphs"),
    ],
)
def test_what_is_ambiguous_is_refused_before_training(lines, keys, message):
    with pytest.raises(InputError, match=message):
        plan(suite(cited=cite(lines), **keys))


def test_report_takes_cited_rows_and_names_without_training(command):
    command("run", write_suite(models=["gcn", "mlp"], train={"epochs": [2, 3]}), "--out", "out", "--debug")
    cited = "cited=" + cite("gcn,csbm,70,,github.com/a/gcn\n")
    printed = command("report", "out", "--set", cited, "--set", "table.names.gcn=Ours + gcn")
    assert "GCN (cited: github.com/a/gcn)" in printed and "Ours + gcn (epochs=2)" in printed
    assert "70.00 |" not in Path("out/tables/comparison.md").read_text().splitlines()[2]
    other = command("report", "out", "--set", cited, "--set", "metric=macro_f1")
    assert "(cited" not in other and "line 2: not shown" in other
    assert 'Did you mean "gcn"' in command("report", "out", "--set", "table.names.gnc=Ours", status=2)
    assert "both be called" in command("report", "out", "--set", "table.names.gcn=MLP", status=2)


def test_names_apply_in_figures_too():
    result = run_here(models=["gcn", "mlp"], train={"epochs": [2, 3]}, table={"names": {"gcn": "Ours"}})
    (figure,) = result.figures.values()
    assert {"Ours", "MLP"} <= {text.get_text() for text in figure.legends[0].get_texts()}
    assert set(result.runs["label"]) == {"gcn", "mlp"}


def test_bold_is_said_to_be_among_our_rows():
    result = run_here(models=["gcn", "mlp"], cited=cite("x,csbm,99.5,0.4,Y\n"))
    assert "Bold: the highest mean of the rows that were run here." in result.main_tables[0].note_text


@pytest.mark.parametrize(
    "keys",
    [
        {"metric": "macro_f1"},
        {"datasets": [TINY | {"metric": "macro_f1"}]},
        {"metric": "macro_f1", "table": {"metrics": ["accuracy", "macro_f1"]}},
    ],
)
def test_under_another_metric_only_scores_that_name_it_are_shown(keys):
    cited = cite("x,csbm,80,1,A,\ny,csbm,70,1,A,macro_f1\n", header=HEADER.replace("\n", ",metric\n"))
    result = run_here(cited=cited, **keys)
    assert list(shown(result)) == ["GCN", "y (cited: A)"]
    assert any("line 2: not shown" in note and "column metric" in note for note in result.notes)


def test_run_with_another_metric_leaves_out_cited_accuracies(command):
    path = write_suite(cited=cite("x,csbm,80,1,A\n"))
    assert "(cited: A)" in command("run", path, "--debug")
    assert "(cited: A)" not in command("run", path, "--debug", "--set", "metric=macro_f1")


def test_a_bibtex_key_is_cited_in_latex():
    run_here(cited=cite("gcnii,csbm,80,Chen 2020,chen_2020\n", header="model,dataset,mean,source,cite\n"))
    assert r"GCNII (cited)~\cite{chen_2020} & " in Path("out/tables/comparison.tex").read_text()
    assert "cite{" not in Path("out/tables/comparison.md").read_text()
