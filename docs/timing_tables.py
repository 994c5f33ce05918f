"""The manual's tables of speed, from the files that the benchmarks write."""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import pandas as pd

from nodebench.docs.page_tables import markdown

TIMINGS = Path(__file__).parent.parent / "benchmarks/timings"
NOT_MEASURED = "Not measured yet."
PEERS = {"pyg": "PyG", "dgl": "DGL"}
DENSER = ["computers", "csbm"]  # graphs that are left out of a built-in model's mean
# For each part of studies.py, and each `work` of one: what was done, and what it took.
STUDIES = {
    "orchestration": (
        "{runs:,.0f} trivial runs",
        "{ms_a_run:.1f} ms a run: {before_seconds:.1f} s before the first, {steady_ms_a_run:.1f} ms each, "
        "and {after_seconds:.1f} s after the last",
    ),
    "tune-defaults": ("{runs:.0f} empty trials with Tune's defaults", "{ms_a_run:,.0f} ms a trial"),
    "utilisation": (
        "{runs} runs of {shortest_seconds:.1f} to {longest_seconds:.0f} s",
        "{seconds:.0f} s, with the {cores} cores inside training loops for {share_in_training:.0%} of it",
    ),
    "plan": ("`plan` with {runs:,} stored runs, copies of one", "{seconds:.0f} s, {gigabytes:.2f} GB"),
    "report": ("`report` on them", "{seconds:.0f} s, {gigabytes:.2f} GB"),
    "report.html": ("opening their `report.html`", "{megabytes} MB; {plots_seconds} s with its plots"),
    "scaling": (
        "`gprgnn` on cSBM with {nodes:,} nodes, degree 10 and 64 features",
        "{epoch_seconds:.2f} s an epoch, {gigabytes:.2f} GB",
    ),
    "memory": ("`graph-mlp` on PubMed with r = 4", "{epoch_ms} ms an epoch, {gigabytes:.2f} GB"),
    "csv": (
        "loading a million nodes with 64 features, and ten million edges",
        "{seconds:.0f} s, {gigabytes:.1f} GB",
    ),
    "first plan": ("`plan` on a new graph of ogbn-products' size", "{gigabytes:.1f} GB"),
    "later plan": ("`plan` on it again", "{gigabytes:.1f} GB"),
    "large": (
        "on it, an epoch of the sampled GraphSAGE above and a full evaluation, {workers} at once",
        "{gigabytes:.1f} GB in all processes together",
    ),
}

Timings = dict[str, Any]


def rows_of(timings: Timings) -> pd.DataFrame:
    return pd.DataFrame(timings["rows"])


def pairs(rows: pd.DataFrame, slow: str, fast: str) -> pd.DataFrame:
    """The rows with their `ratio`, and a `cell` that shows both times."""
    cells = [f"{a:.{a < 10:d}f} / {b:.1f}" for a, b in zip(rows[slow], rows[fast], strict=True)]
    return rows.assign(cell=cells, ratio=rows[slow] / rows[fast])


def grid(rows: pd.DataFrame) -> pd.DataFrame:
    """The cells as models by graphs, in the order in which they were measured."""
    cells = rows.pivot(index="model", columns="graph", values="cell")
    return cells.loc[rows["model"].unique(), rows["graph"].unique()].fillna("–")


def with_means(rows: pd.DataFrame, mean_of_all: bool = True) -> pd.DataFrame:
    """The grid, with each model's mean and lowest ratio."""
    ratios = rows.groupby("model")["ratio"]
    table = grid(rows).assign(
        ratio=ratios.agg(geometric_mean).map("{:.1f}×".format), lowest=ratios.min().map("{:.1f}×".format)
    )
    if mean_of_all and len(table) > 1:
        table.loc["all", ["ratio", "lowest"]] = [
            f"**{geometric_mean(rows['ratio']):.1f}×**",
            f"{rows['ratio'].min():.1f}×",
        ]
    return table.fillna("").reset_index()


def against_themselves(timings: Timings) -> str:
    return markdown(with_means(pairs(rows_of(timings), "eager", "accelerated")))


def against_peers(timings: Timings) -> str:
    rows = rows_of(timings)
    tables = []
    for peer in filter(rows.__contains__, PEERS):
        ratios = rows[peer] / rows["accelerated"]
        table = with_means(rows.assign(ratio=ratios, cell=ratios.map("{:.2f}".format)))
        tables.append(markdown(table.rename(columns={"model": f"against {PEERS[peer]}"})))
    return "\n\n".join(tables)


def replay(timings: Timings) -> str:
    rows = rows_of(timings).assign(ratio=lambda rows: rows["release"] / rows["now"])
    rows["cell"] = rows["ratio"].map("{:.2f}".format)
    is_built_in = rows["model"].str.fullmatch("[a-z]+")
    on_six = rows["graph"] != "texas"
    kinds = {
        "unchanged models, on the six graphs": ~is_built_in & on_six,
        "the same on Texas": ~is_built_in & ~on_six,
        "built-in models, on all seven": is_built_in,
    }
    means = [
        [
            name,
            f"{geometric_mean(ratios):.2f}×",
            f"{ratios.min():.2f}×",
            f"{(ratios < 1).sum()} of {len(ratios)}",
        ]
        for name, ratios in ((name, rows["ratio"][chosen]) for name, chosen in kinds.items())
    ]
    summary = pd.DataFrame(means, columns=["whole runs", "speed", "lowest", "slower cells"])
    return f"{markdown(summary)}\n\n{markdown(grid(rows).reset_index())}"


def replay_memory(timings: Timings) -> str:
    return markdown(rows_of(timings).drop(columns="graph"))


def search(timings: Timings) -> str:
    (row,) = timings["rows"]
    ours = row["accelerated_seconds"]
    eager = row["eager_seconds"] * row["candidates"] / row["eager_candidates"]
    cells = {
        "work": f"{row['candidates']} candidates of {row['epochs']} epochs, {row['model']} on {row['graph']}",
        "accelerated": f"{ours:.0f} s",
        "eager": f"{eager:.0f} s, scaled up from {row['eager_candidates']} candidates",
        "the search's gain": f"{eager / ours:.1f}×",
        "bare epochs": f"{row['bare_seconds']:.0f} s, or {row['bare_seconds'] / ours:.0%} of the search",
    }
    return markdown(pd.DataFrame([cells]))


def memory(timings: Timings) -> str:
    rows = rows_of(timings)
    cells = rows["eager"].astype(str) + " / " + rows["accelerated"].astype(str)
    return markdown(grid(rows.assign(cell=cells)).reset_index())


def profile(timings: Timings) -> str:
    shares = rows_of(timings).set_index(["model", "graph"])
    return markdown(shares.map("{:.0%}".format).reset_index())


def built_in(timings: Timings) -> str:
    rows = pairs(rows_of(timings), "plain", "ours")
    rows["model"] = "`" + rows["model"] + "`"
    is_denser = rows["graph"].isin(DENSER)
    denser = rows[is_denser].assign(cell=rows["cell"] + rows["ratio"].map(" = {:.1f}×".format))
    six = markdown(with_means(rows[~is_denser], mean_of_all=False))
    return f"{six}\n\nWith denser features:\n\n{markdown(grid(denser).reset_index())}"


def sampling(timings: Timings) -> str:
    """Each side's median, and how many times as fast ours are as DGL and as the same module in PyG."""

    def cell(side: str, steps: dict[str, list[float]]) -> str:
        own = median(steps[side])
        rivals = {} if side == "DGL" or side.endswith("in PyG") else {"DGL": "DGL", "PyG": f"{side}, in PyG"}
        gains = [
            f"{median(steps[rival]) / own:.1f}× {name}'s speed"
            for name, rival in rivals.items()
            if rival in steps
        ]
        return f"{own:.2f}" + (f" ({', '.join(gains)})" if gains else "")

    cells = {}
    for graph, rows in rows_of(timings).groupby("graph", sort=False):
        steps = dict(zip(rows["side"], rows["seconds"], strict=True))
        cells[graph] = {side: cell(side, steps) for side in steps}
    return markdown(pd.DataFrame(cells).rename_axis("seconds a step").reset_index())


def studies(timings: Timings) -> str:
    lines = [
        [f"`{row['part']}`", *(text.format(**row) for text in STUDIES[row.get("work", row["part"])])]
        for row in timings["rows"]
    ]
    return markdown(pd.DataFrame(lines, columns=["part", "work", "result"]))


def paper(timings: Timings) -> str:
    rows = rows_of(timings)
    cells = [f"{row.seconds:.0f} s, {row.gigabytes:.1f} GB" for row in rows.itertuples()]
    table = grid(rows.assign(model=rows["work"], graph=rows["nodes"].map("{:,} nodes".format), cell=cells))
    return markdown(table.rename_axis("work").reset_index())


def gpu_seeds(timings: Timings) -> str:
    rows = rows_of(timings).set_index("by")
    pace = rows["seconds_a_seed"]
    columns = {
        "seeds": rows["seeds"].astype(str),
        "until the first": rows["first_seconds"].map("{:.1f} s".format),
        "until the last": rows["all_seconds"].map("{:.1f} s".format),
        "a further seed": pace.map("{:.2f} s".format),
        "speed": (pace["plain PyG"] / pace).map("{:.1f}×".format),
    }
    return markdown(pd.DataFrame(columns).rename_axis("GCN on Cora").reset_index())


def gpu_models(timings: Timings) -> str:
    rows = rows_of(timings)
    cells = [f"{row.plain:.2f} / {row.ours:.2f}" for row in rows.itertuples()]
    return markdown(with_means(rows.assign(cell=cells, ratio=rows["plain"] / rows["ours"])))


def gpu_summary(files: dict[str, Timings]) -> str:
    pace = rows_of(files["gpu-seeds"]).set_index("by")["seconds_a_seed"]
    rows = rows_of(files["gpu-models"])
    means = (rows["plain"] / rows["ours"]).groupby(rows["model"]).agg(geometric_mean)
    ours = pace.filter(like="nodebench").iloc[0]
    lines = [
        ["an unchanged GCN's further seeds on Cora", f"{pace['plain PyG'] / ours:.1f}×"],
        [
            f"one run of {len(means)} unchanged models",
            f"{geometric_mean(means):.1f}×, from {means.min():.1f}× to {means.max():.1f}×",
        ],
    ]
    return markdown(pd.DataFrame(lines, columns=[rows["hardware"][0], "against plain PyG"]))


TABLES: dict[str, Callable[[Timings], str]] = {
    "speed": against_themselves,
    "dense": against_themselves,
    "peers": against_peers,
    "search": search,
    "memory": memory,
    "profile": profile,
    "built-in": built_in,
    "replay": replay,
    "replay-memory": replay_memory,
    "sampling": sampling,
    "studies": studies,
    "paper": paper,
    "gpu-seeds": gpu_seeds,
    "gpu-models": gpu_models,
}


def machines(files: dict[str, Timings]) -> str:
    """A line for each machine and set of versions, with the parts that were measured there."""
    parts: dict[tuple[str, str], list[str]] = {}
    for name, timings in files.items():
        listed = ", ".join(f"{package} {version}" for package, version in timings["versions"].items())
        own = (row["hardware"] for row in timings["rows"] if "hardware" in row)
        for hardware in dict.fromkeys(own) or [timings["hardware"]]:
            parts.setdefault((hardware, listed), []).append(f"`{name}`")
    lines = [[*machine, ", ".join(names)] for machine, names in parts.items()]
    return markdown(pd.DataFrame(lines, columns=["hardware", "versions", "parts"]))


def summary(files: dict[str, Timings]) -> str:
    """The headline figures, for the README."""
    lines = []
    if "speed" in files:
        rows = pairs(rows_of(files["speed"]), "eager", "accelerated")
        means = rows.groupby("model")["ratio"].agg(geometric_mean)
        what = f"{len(means)} unchanged PyG models, against themselves"
        lines.append(
            [what, f"{geometric_mean(means):.1f}×, from {means.min():.1f}× to {means.max():.0f}× by model"]
        )
    rows = rows_of(files.get("peers", {"rows": []}))
    for peer in filter(rows.__contains__, PEERS):
        ratios = rows[peer] / rows["accelerated"]
        what = f"{rows['model'].nunique()} of them, against an all-sparse rewrite in {PEERS[peer]}"
        lines.append([what, f"{geometric_mean(ratios):.1f}×, and {ratios.min():.1f}× at the least"])
    if "built-in" in files:
        rows = pairs(rows_of(files["built-in"]), "plain", "ours")
        ratios = rows["ratio"][(rows["model"] == "gprgnn") & ~rows["graph"].isin(DENSER)]
        lines.append(["the built-in GPR-GNN, against the plain PyG script", f"{geometric_mean(ratios):.1f}×"])
    return markdown(pd.DataFrame(lines, columns=["an epoch on one CPU thread", "speed"]))


def timing_tables(folder: Path = TIMINGS) -> dict[str, str]:
    """By their names in the pages, which start with `timing-`."""
    files = {
        name: json.loads(path.read_text()) for name in TABLES if (path := folder / f"{name}.json").exists()
    }
    tables = {name: table(files[name]) if name in files else NOT_MEASURED for name, table in TABLES.items()}
    for name, table in {"machines": machines, "summary": summary}.items():
        tables[name] = table(files) if files else NOT_MEASURED
    tables["gpu-summary"] = (
        gpu_summary(files) if {"gpu-seeds", "gpu-models"} <= files.keys() else NOT_MEASURED
    )
    return {f"timing-{name}": table for name, table in tables.items()}
