"""Report on every reference store, and bring the manual's pictures and tables up to date. `make figures` runs it.

A generated table stands between `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
import shutil
from pathlib import Path

import pandas as pd

from nodebench.results import report

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "results/reference"
PAGES = [ROOT / "README.md", ROOT / "docs/reproduction.md"]
PICTURES = ["homophily-sweep", "missing-edges"]  # each is a suite and its figure
PAPERS_TABLES = ["gprgnn-table", "graph-mlp-table"]
PAPERS_MODELS = ["gprgnn", "graph-mlp"]
BASELINE_AIM = 2.5  # points


def markdown(table: pd.DataFrame) -> str:
    rule = ["---"] + ["--:"] * (table.shape[1] - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [table.columns, rule, *table.astype(str).to_numpy()])


def headline(published: pd.DataFrame) -> str:
    """The two papers' own models."""
    rows = published[published["model"].isin(PAPERS_MODELS)]
    columns = {
        "model on graph": rows["model"] + " on " + rows["dataset"],
        "seeds": rows["runs"],
        "ours": [f"{row.ours:.1f} ± {row.our_ci95:.1f}" for row in rows.itertuples()],
        "published": rows["published"].map("{:.1f}".format),
        "verdict": rows["verdict"],
    }
    return markdown(pd.DataFrame(columns))


def differences(published: pd.DataFrame) -> str:
    """Models by graphs: our mean, and in brackets ours less the published one."""

    def cell(row: pd.Series) -> str:
        text = f"{row['ours']:.1f} ({row['difference']:+z.1f})"
        return f"**{text}**" if abs(row["difference"]) > BASELINE_AIM else text

    grid = published.assign(cell=published.apply(cell, axis=1)).pivot(
        index="model", columns="dataset", values="cell"
    )
    grid = grid.loc[published["model"].unique(), published["dataset"].unique()]
    gaps = published.loc[~published["model"].isin(PAPERS_MODELS), "difference"]
    tally = (
        f"Of {len(gaps)} baseline cells, {sum(gaps.abs() <= BASELINE_AIM)} are within {BASELINE_AIM} points, "
        f"{sum(gaps > BASELINE_AIM)} further above and {sum(gaps < -BASELINE_AIM)} further below."
    )
    return f"{markdown(grid.fillna('–').reset_index())}\n\n{tally}"


def rebuild(suites: list[str], out: Path) -> dict[str, str]:
    """Write each suite's report under `out`. Returns the manual's tables by name."""
    published = {}
    for suite in sorted(suites):
        for name, table in report(REFERENCE / suite, out=out / suite).tables.items():
            if name.startswith("published-"):
                published[suite] = table
    tables = {suite: differences(table) for suite, table in published.items()}
    return tables | {"headline": headline(pd.concat([published[suite] for suite in PAPERS_TABLES]))}


def with_tables(page: str, tables: dict[str, str]) -> str:
    return re.sub(
        r"(<!-- table: (\S+) -->).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n\n{tables[found[2]]}\n\n{found[3]}",
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    out = ROOT / "runs/reference"
    tables = rebuild([store.parent.name for store in REFERENCE.glob("*/store")], out)
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8"), tables), "utf-8")
    for name in PICTURES:
        shutil.copyfile(out / name / f"figures/{name}.png", ROOT / f"docs/images/{name}.png")
    print(f"The reports are in {out}.")
