"""Report on every reference store, and bring the manual's pictures and tables up to date. `make figures` runs it.

With the argument `timings`, it only rebuilds the tables of speed.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nodebench.datasets.metrics import METRICS
from nodebench.docs.page_tables import markdown, tables_in, with_tables
from nodebench.docs.timing_tables import timing_tables
from nodebench.results import load, report
from nodebench.results.store.current import current_cells
from nodebench.results.store.files import Store
from nodebench.results.tables import formats
from nodebench.results.tables.cited import published_table
from nodebench.results.tables.comparison import comparison_tables
from nodebench.results.tables.names import PaperNames
from nodebench.results.tables.score_style import ScoreStyle

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "results/reference"
PAGES = [
    ROOT / "README.md",
    ROOT / "docs/reproduction.md",
    ROOT / "results/reference/README.md",
    ROOT / "docs/performance.md",
    ROOT / "benchmarks/timings/README.md",
]
PICTURES = {  # each suite's figure
    "homophily-sweep": "homophily-sweep",
    "homophily-sweep-tuned": "homophily-sweep",
    "missing-edges": "missing-edges",
}
PAPERS_TABLES = ["gprgnn-table", "graph-mlp-table"]
INFERRED = "gprgnn-untuned"  # two rows of gprgnn-table, at the setting that the paper seems to have used
HEADLINE = ScoreStyle(
    decimals=1, models=["gprgnn", "appnp", "gcn", "mlp"], datasets=["cora", "citeseer", "chameleon", "actor"]
)
BASELINE_AIM = 2.5  # points
LATER_AIM = 2


def beside_published(rows: pd.DataFrame) -> str:
    """Our scores beside the published ones, a line for each cell. A star marks a figure that was read at third hand."""
    stars = ["\\*" if source == "third hand" else "" for source in rows.get("source", [""] * len(rows))]
    columns = {
        "model on graph": rows["model"] + " on " + rows["dataset"],
        "seeds": rows["runs"],
        "ours": [f"{row.ours:.1f} ± {row.our_ci95:.1f}" for row in rows.itertuples()],
        "published": rows["published"].map("{:.1f}".format) + stars,
        "verdict": rows["verdict"],
    }
    return markdown(pd.DataFrame(columns))


def differences(comparison: pd.DataFrame, published: pd.DataFrame) -> str:
    """Models by graphs: our mean, and in brackets ours less the published one."""
    gap_of = published.set_index(["model", "dataset"])["difference"]

    def cell(row: pd.Series) -> str:
        text = METRICS[row["metric"]].brief(row["mean"])
        gap = gap_of.get((row["label"], row["dataset"]))
        if gap is None:
            return text
        return f"**{text} ({gap:+z.1f})**" if abs(gap) > BASELINE_AIM else f"{text} ({gap:+z.1f})"

    rows = comparison.dropna(subset="mean")
    grid = rows.assign(cell=rows.apply(cell, axis=1)).pivot(index="label", columns="dataset", values="cell")
    grid = grid.loc[rows["label"].unique(), rows["dataset"].unique()].rename_axis("model")
    gaps = published["difference"]
    tally = (
        f"Of the {len(gaps)} cells with a published score, "
        f"{sum(gaps.abs() <= BASELINE_AIM)} are within {BASELINE_AIM} points, "
        f"{sum(gaps > BASELINE_AIM)} further above and {sum(gaps < -BASELINE_AIM)} further below."
    )
    return f"{markdown(grid.fillna('–').reset_index())}\n\n{tally}"


def modern_beside_published() -> pd.DataFrame:
    """A report compares no model that has a transform. LINKX's gives it its authors' graph, so here it counts."""
    cells, _ = current_cells(Store(REFERENCE / "modern"))
    cells = [replace(cell, built_in=True) if cell.model == "linkx" else cell for cell in cells]
    return published_table(cells, "modern").data


def later_baselines(published: pd.DataFrame) -> str:
    rows = published.sort_values("model", kind="stable")
    near = (rows["difference"].abs() <= LATER_AIM) | (rows["verdict"] == "overlap")
    tally = (
        f"Of these {len(rows)} cells, {sum(rows['difference'] < 0)} are below the published score. "
        f"{near.sum()} are within {LATER_AIM} points of it or within the two intervals."
    )
    return f"{beside_published(rows)}\n\n{tally}"


def inductive(comparison: pd.DataFrame) -> str:
    """Models by graphs: the transductive mean, and then the inductive one."""
    rows = comparison.assign(
        graph=comparison["dataset"].str.partition(" (")[0],
        cell=(100 * comparison["mean"]).map("{:.1f}".format),
    )
    cells = rows.groupby(["label", "graph"])["cell"].agg(" → ".join).unstack()
    grid = cells.loc[rows["label"].unique(), rows["graph"].unique()]
    return markdown(grid.rename_axis("model").reset_index())


def headline() -> str:
    """A part of the main table, as a user gets it."""
    results = load(REFERENCE / "gprgnn-table")
    (table,) = comparison_tables(results.cells, HEADLINE)
    shown = replace(table, note=[phrase for phrase in table.note if phrase.of_marks])
    return formats.markdown(shown.renamed(PaperNames(results.cells, results.renamed))).strip()


def overall(published: dict[str, pd.DataFrame]) -> str:
    """How many cells of each group of tables are near the published score."""
    papers = pd.concat([published[suite] for suite in PAPERS_TABLES])
    gprgnn, graph_mlp = (published[suite] for suite in PAPERS_TABLES)
    replaced = pd.concat([gprgnn, published[INFERRED]]).drop_duplicates(["model", "dataset"], keep="last")
    groups = {
        "GPR-GNN's and Graph-MLP's tables": papers,
        "the same, with SGC and SAGE at an inferred setting": pd.concat([replaced, graph_mlp]),
        "later baselines": published["modern"],
        "the heterophily suite": published["heterophily"],
    }
    lines = []
    for name, table in groups.items():
        near = table["difference"].abs() <= BASELINE_AIM
        lines.append((name, f"{near.sum()} of {len(near)} ({near.mean():.0%})"))
    return markdown(pd.DataFrame(lines, columns=["scores", f"within {BASELINE_AIM} points"]))


def rebuild(suites: list[str], out: Path) -> dict[str, str]:
    """Write each suite's report under `out`. Returns the manual's tables by name."""
    tables = timing_tables()
    published = {}
    for suite in sorted(suites):
        found = report(REFERENCE / suite, out=out / suite).tables
        if suite == "inductive":
            tables[suite] = inductive(found["comparison"])
        for name in filter(lambda name: name.startswith("published-"), found):
            if suite == "modern":
                published[suite] = modern_beside_published()
                tables[suite] = later_baselines(published[suite])
            else:
                published[suite] = found[name]
                tables[suite] = differences(found["comparison"], found[name])
    return tables | {
        "headline": headline(),
        "overall": overall(published),
    }


def update_pages(tables: dict[str, str], keep_others: bool = False) -> None:
    for page in PAGES:
        text = page.read_text("utf-8")
        others = tables_in(text) if keep_others else {}
        page.write_text(with_tables(text, others | tables), "utf-8")


def update_all() -> None:
    out = ROOT / "runs/reference"
    tables = rebuild([store.parent.name for store in REFERENCE.glob("*/store")], out)
    update_pages(tables)
    for suite, figure in PICTURES.items():
        shutil.copyfile(out / suite / f"figures/{figure}.png", ROOT / f"docs/images/{suite}.png")
    print(f"The reports are in {out}.")


if __name__ == "__main__":
    if sys.argv[1:] == ["timings"]:
        update_pages(timing_tables(), keep_others=True)
    else:
        update_all()
